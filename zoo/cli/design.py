"""`design`: from a Hamiltonian to an exported integrator."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sympzoo as sz
from sympzoo.cli.options import (
    AsJson,
    Overwrite,
    Plot,
    numbers,
    option,
    parse_settings,
    print_figures,
)
from sympzoo.models.errors import SympzooError

if TYPE_CHECKING:
    from sympzoo.design import Attempt


def design(
    hamiltonian: Annotated[str, typer.Argument(help='A formula, such as "p^2/2 - cos(q)".')],
    dt: Annotated[float, option("The step.")],
    tolerance: Annotated[float, option("The largest error of a state in one step.")],
    output: Annotated[Path, option("A .onnx, .c or .fmu file.", "--output", "-o")],
    depth: Annotated[float | None, option("Cover this energy above a minimum.")] = None,
    rest: Annotated[str, option("A state near that minimum.")] = "0",
    low: Annotated[str | None, option("Or cover a box, from this corner...")] = None,
    high: Annotated[str | None, option("...to this one.")] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the formula: g=9.81."),
    ] = None,
    state: Annotated[str | None, option("Positions, then momenta: x,y,px,py.")] = None,
    angles: Annotated[str | None, option("The positions that turn full circle.")] = None,
    steps: Annotated[int, option("The length of the long runs.")] = 100_000,
    max_seconds: Annotated[float, option("The time allowed for training.")] = 600.0,
    seed: Annotated[int, option("For the states and the first weights.")] = 0,
    save: Annotated[Path | None, option("Keep the best model in this folder.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit and export an integrator for a Hamiltonian, or say what accuracy is within reach."""
    from sympzoo import storage
    from sympzoo.cli.outputs import require_apart, require_outputs, write_picture
    from sympzoo.export import files

    region: sz.Well | sz.Box
    if depth is not None and low is None and high is None:
        region = sz.Well(depth, numbers(rest, "--rest"))
    elif depth is None and low and high:
        region = sz.Box(numbers(low, "--low"), numbers(high, "--high"))
    else:
        raise SympzooError("Give the region as either --depth, or --low and --high.")
    files.require_destination(output, overwrite=overwrite)
    require_outputs(save, plot, overwrite=overwrite)
    require_apart(output, save)
    if save:
        storage.require_destination(save, overwrite=overwrite)

    result = sz.design_integrator(
        hamiltonian,
        region,
        dt=dt,
        tolerance=tolerance,
        state_names=state,
        angles=angles or (),
        parameters={k: _one_number(k, v) for k, v in parse_settings(parameters).items()},
        steps=steps,
        max_seconds=max_seconds,
        seed=seed,
        watch=_show,
    )
    if save:
        sz.save(result.model, save, overwrite=overwrite)
    if plot:
        from sympzoo.plots.overviews import of_long_runs

        picture = of_long_runs(result.model, *result.long_runs, result.system.energy)
        write_picture(picture, plot, overwrite=overwrite)
    if result.met:
        files.to_file(result.model, output, overwrite=overwrite)
    card = result.model.card
    figures = {
        "met": result.met,
        "states": card.state_names,
        "momentum_of": dict(
            zip(card.state_names, card.state_names[result.model.dim // 2 :], strict=False)
        ),
        "architecture": card.architecture,
        "layers": card.settings["layers"],
        "degree": card.settings["degree"],
        "worst_error": result.worst_error,
        "energy_error": result.energy_error,
        "runs_that_left": result.runs_that_left,
    }
    print_figures(figures, as_json)
    if not result.met:
        kept = f" The best model is in {save}." if save else ""
        raise SympzooError(
            f"Nothing was exported: {'; '.join(result.shortfalls)}. Try a shorter step, a smaller "
            f"region or a looser tolerance.{kept}"
        )
    typer.echo(f"Exported {output}, which agrees with JAX.", err=True)


def _one_number(name: str, value: object) -> float:
    if "," in str(value):
        raise SympzooError(f"--set takes one number for {name}. Repeat it for each parameter.")
    return numbers(str(value), f"--set {name}")[0]


def _show(attempt: "Attempt") -> None:
    layers, degree, error = attempt
    typer.echo(f"{layers} layers of degree {degree}: worst error {error:.1e}", err=True)
