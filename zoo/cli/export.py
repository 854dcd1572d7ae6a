"""`sympzoo export` and `sympzoo parity`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sympzoo.catalogue import list_models
from sympzoo.cli.options import AsJson, Name, Overwrite, option, print_json
from sympzoo.cli.parameters import Values, ValuesOrInputs, load_with, values_and_inputs
from sympzoo.models.errors import SympzooError

if TYPE_CHECKING:
    from sympzoo.export.report import ParityReport


def export(
    name: Name,
    output: Annotated[Path, option("A .onnx, .c or .fmu file.", "--output", "-o")],
    dt: Annotated[float | None, option("Fix the step, instead of an input dt.")] = None,
    parameter: ValuesOrInputs = None,
    steps: Annotated[int, option("Steps in each call.")] = 1,
    whole_path: Annotated[bool, option("Output every step's state too.", "--whole-path")] = False,
    inverse: Annotated[bool, option("Export the inverse of the step.", "--inverse")] = False,
    energy: Annotated[bool, option("Output a PHNN's energy too.", "--energy")] = False,
    jacobian: Annotated[bool, option("Output the step's derivatives too.", "--jacobian")] = False,
    survived: Annotated[bool, option("Output each state's count of steps.", "--survived")] = False,
    force_input: Annotated[bool, option("Take a PHNN's force as inputs.", "--force-input")] = False,
    guard: Annotated[bool, option("Give NaN outside the model's limits.")] = True,
    dtype: Annotated[Literal["float64", "float32"] | None, option("Of the file.")] = None,
    platform: Annotated[
        list[str] | None, option("Give an FMU a library for win64, darwin64, aarch64-darwin, ...")
    ] = None,
    reference: Annotated[bool, option("Write test values beside the file.", "--reference")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a model's step as ONNX, C or an FMU, once it is shown to agree with JAX."""
    with _status(f"Exporting {output}"):
        import sympzoo as sz

        values, inputs = values_and_inputs(parameter)
        model: Any = load_with(name, values)
        if force_input and not hasattr(model, "with_force"):
            raise SympzooError(f"A {model.card.architecture} has no force.")
        report = sz.export.to_file(
            model.with_force("input") if force_input else model,
            output,
            dt=dt,
            parameters=inputs,
            steps=steps,
            whole_path=whole_path,
            inverse=inverse,
            energy=energy,
            jacobian=jacobian,
            survived=survived,
            guard=guard,
            dtype=dtype,
            platforms=platform or (),
            reference=reference,
            overwrite=overwrite,
        )
    _print(report, as_json)


def parity(
    names: Annotated[list[str] | None, typer.Argument(help="The default is every model.")] = None,
    file: Annotated[Path | None, option("Check this file against one model.")] = None,
    file_format: Annotated[
        Literal["onnx", "c", "fmu"], option("Without --file, export this.", "--format")
    ] = "onnx",
    runtime: Annotated[
        Literal["opencv", "openvino"] | None, option("Run an ONNX --file in this runtime.")
    ] = None,
    parameter: Values = None,
    as_json: AsJson = False,
) -> None:
    """Check exports against JAX: one step, a long run, symplecticity and the guard."""
    if file and len(names or ()) != 1:
        raise SympzooError("--file needs the name of one model to compare it with.")
    if (runtime or parameter) and not file:
        raise SympzooError("--runtime and --parameter are for checking a --file.")
    import sympzoo as sz

    if file and names:
        with _status(f"Checking {file}"):
            report = sz.export.check_parity(load_with(names[0], parameter), file, runtime=runtime)
        _print(report, as_json)
        raise typer.Exit(not report.passed)
    results = {name: _sweep_one(name, file_format, as_json) for name in names or list_models()}
    failed = [name for name, figures in results.items() if not figures["passed"]]
    if as_json:
        print_json(results)
    else:
        typer.echo(f"{len(results) - len(failed)} of {len(results)} agree with JAX.")
    raise typer.Exit(bool(failed))


def _sweep_one(name: str, file_format: str, quiet: bool) -> dict[str, Any]:
    import sympzoo as sz

    model = sz.load(name)
    try:
        with _status(name), tempfile.TemporaryDirectory() as scratch:
            report = sz.export.to_file(model, Path(scratch, f"step.{file_format}"))
    except SympzooError as error:
        typer.echo(f"FAIL {name}: {error}", err=True)
        return {"passed": False, "error": str(error)}
    if not quiet:
        errors = "  ".join(f"{key} {check.error:<7.2g}" for key, check in report.checks.items())
        typer.echo(f"ok   {name:<44} {errors}".rstrip())
    return _figures(report)


def _status(text: str) -> Any:
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(text))


def _figures(report: "ParityReport") -> dict[str, Any]:
    return {"passed": report.passed} | {key: c._asdict() for key, c in report.checks.items()}


def _print(report: "ParityReport", as_json: bool) -> None:
    if as_json:
        print_json(_figures(report))
    else:
        typer.echo(str(report))
