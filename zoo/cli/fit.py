"""`fit`: from a recording to a saved model and a report."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

import sympzoo as sz
from sympzoo.cli import recordings
from sympzoo.cli.options import AsJson, Overwrite, Settings, option, parse_settings, print_json
from sympzoo.cli.parameters import FirstValues, declared, load_with
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.registry import ARCHITECTURES

_of_fit = functools.partial(option, panel="Fitting")

Destination = Annotated[Path, option("The folder for the model.", "--output", "-o")]
Picture = Annotated[Path | None, option("The picture. The default is OUTPUT.png.")]


@recordings.with_reading_options
def fit(
    name: Annotated[str, typer.Argument(help="An architecture, or a model to fine-tune.")],
    files: recordings.Files,
    output: Destination,
    reading: recordings.RecordingOptions,
    past_inputs: recordings.PastInputs = 0,
    settings: Settings = None,
    parameter: FirstValues = None,
    validation: Annotated[float, _of_fit("The share of the data to hold out.")] = 0.15,
    window: Annotated[int | None, _of_fit("Steps to a window. By default, as noise needs.")] = None,
    penalty: Annotated[float, _of_fit("Larger values give a smoother model.")] = 1.0,
    iterations: Annotated[int | None, _of_fit("The most iterations.")] = None,
    max_seconds: Annotated[float | None, _of_fit("A budget in wall-clock time.")] = None,
    freeze: Annotated[str | None, _of_fit("Names or patterns of weights to keep.")] = None,
    estimate: Annotated[str | None, _of_fit("The parameters to find from the data.")] = None,
    keep_outliers: Annotated[bool, _of_fit("Fit every row.", "--keep-outliers")] = False,
    check: Annotated[bool, _of_fit("Refuse data that seems not to suit the model.")] = True,
    seed: Annotated[int, _of_fit("For the first weights and the held-out part.")] = 0,
    snapshots: Annotated[Path | None, _of_fit("A folder from which a killed fit goes on.")] = None,
    plot: Picture = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model to recordings, save it, and report how well it forecasts."""
    saved = _saved_model(name, settings, parameter)
    data = reading.read_for(saved, files, any_names=True) if saved else reading.read(files)
    if past_inputs:
        data = data.with_past_inputs(past_inputs)

    from sympzoo.cli.outputs import require_apart
    from sympzoo.models import checks

    plot = checked_picture(output, plot, files, overwrite=overwrite)
    require_apart(output, plot, snapshots)
    result = sz.fit(
        saved or _new_model(name, data, reading.angle_indices(data), settings, parameter, seed),
        data,
        validation=validation,
        window=window,
        penalty=penalty,
        iterations=iterations,
        max_seconds=max_seconds,
        freeze=checks.names(freeze),
        estimate=checks.names(estimate),
        keep_outliers=keep_outliers,
        check=check,
        seed=seed,
        snapshots=snapshots,
    )
    save_and_report(result, output, plot, as_json=as_json, overwrite=overwrite)


def checked_picture(output: Path, plot: Path | None, files: list[Path], *, overwrite: bool) -> Path:
    """Where the picture goes, provided that both it and the model can be written."""
    from sympzoo.cli.outputs import picture_beside, require_apart, require_outputs
    from sympzoo.storage import require_destination

    require_destination(output, overwrite=overwrite)
    plot = plot or picture_beside(output, overwrite=overwrite)
    require_outputs(output, plot, reads=files, overwrite=overwrite)
    require_apart(output, plot)
    return plot


def save_and_report(
    result: "sz.FitResult",
    output: Path,
    plot: Path,
    *,
    as_json: bool,
    overwrite: bool,
    more_json: dict[str, Any] | None = None,
) -> None:
    from sympzoo.cli.outputs import write_picture

    sz.save(result.model, output, overwrite=overwrite)
    report = sz.report(result)
    write_picture(sz.plots.fit_report(report), plot, overwrite=overwrite)
    if as_json:
        print_json(report.figures | {"notes": report.notes} | (more_json or {}))
    else:
        typer.echo(f"{report}\n\nSaved the model in {output}, and the picture as {plot}.")


def _saved_model(
    name: str, settings: list[str] | None, parameter: list[str] | None
) -> "sz.Model | None":
    """The model to fine-tune, unless the name is an architecture's."""
    if name in ARCHITECTURES.entries:
        if Path(name).is_dir():
            raise SympzooError(
                f"{name!r} is both an architecture and a folder here. "
                f"Write ./{name} for the folder."
            )
        return None
    known = [*ARCHITECTURES.entries, *sz.list_models(), *sz.list_systems()]
    if name not in known and Path(name).name == name and not Path(name).is_dir():
        raise unknown("architecture or model", name, known)
    if settings:
        raise SympzooError(f"--set shapes a new model, and {name} is a saved one.")
    return load_with(name, parameter)


def _new_model(
    name: str,
    data: "sz.Dataset",
    angles: list[int],
    settings: list[str] | None,
    parameter: list[str] | None,
    seed: int,
) -> "sz.Model":
    """With the data's parameters, and its inputs and angles where it can take them."""
    import numpy as np

    takes = ARCHITECTURES.resolve(name).Options.__struct_fields__
    implied = {"inputs": len(data.input_names or ()), "angles": angles}
    implied["outputs"] = len(data.output_names or ())
    options: dict[str, Any] = {k: value for k, value in implied.items() if value and k in takes}
    columns = {k: float(np.median(a)) for k, a in data.parameters.items()}
    options |= {"parameters": columns | declared(parameter), "state_names": data.state_names}
    if "inputs" in options:
        options["input_names"] = data.input_names
    options |= parse_settings(settings)
    if not (dim := data.dim or options.pop("dim", None)):
        raise SympzooError("No state was measured, so say how many there are, as in --set dim=2.")
    if clash := options.keys() & {"dim", "seed"}:
        raise SympzooError(f"--set cannot change {clash.pop()}: use --state or --seed.")
    return sz.create(name, dim, seed=seed, **options)
