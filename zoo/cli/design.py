"""`design`: from a Hamiltonian to an exported integrator."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sympzoo as sz
from sympzoo.cli.options import AsJson, Overwrite, numbers, print_fields, print_json
from sympzoo.models.errors import SympzooError

if TYPE_CHECKING:
    from sympzoo.design import Attempt


def design(
    hamiltonian: Annotated[str, typer.Argument(help='A formula, such as "p^2/2 - cos(q)".')],
    dt: Annotated[float, typer.Option(help="The step.")],
    tolerance: Annotated[float, typer.Option(help="The largest error of a state in one step.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .onnx, .c or .fmu file.")],
    depth: Annotated[float | None, typer.Option(help="Cover this energy above a minimum.")] = None,
    rest: Annotated[str, typer.Option(help="A state near that minimum.")] = "0",
    low: Annotated[str | None, typer.Option(help="Or cover a box, from this corner...")] = None,
    high: Annotated[str | None, typer.Option(help="...to this one.")] = None,
    state: Annotated[str | None, typer.Option(help="Positions, then momenta: x,y,px,py.")] = None,
    angles: Annotated[str | None, typer.Option(help="The positions that turn full circle.")] = None,
    steps: Annotated[int, typer.Option(help="The length of the long runs.")] = 100_000,
    max_seconds: Annotated[float, typer.Option(help="The time allowed for training.")] = 600.0,
    seed: int = 0,
    save: Annotated[Path | None, typer.Option(help="Keep the best model in this folder.")] = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit and export an integrator for a Hamiltonian, or say what accuracy is within reach."""
    from sympzoo import storage
    from sympzoo.export import files

    region: sz.Well | sz.Box
    if depth is not None and low is None and high is None:
        region = sz.Well(depth, numbers(rest, "--rest"))
    elif depth is None and low and high:
        region = sz.Box(numbers(low, "--low"), numbers(high, "--high"))
    else:
        raise SympzooError("Give the region as either --depth, or --low and --high.")
    files.require_destination(output, overwrite=overwrite)
    if save:
        storage.require_destination(save, overwrite=overwrite)

    result = sz.design_integrator(
        hamiltonian,
        region,
        dt=dt,
        tolerance=tolerance,
        state_names=_names(state) or None,
        angles=_names(angles),
        steps=steps,
        max_seconds=max_seconds,
        seed=seed,
        watch=_show,
    )
    if save:
        sz.save(result.model, save, overwrite=overwrite)
    if result.met:
        files.to_file(result.model, output, overwrite=overwrite)
    card = result.model.card
    figures = {
        "met": result.met,
        "states": card.state_names if as_json else ", ".join(card.state_names),
        "architecture": card.architecture,
        "layers": card.settings["layers"],
        "degree": card.settings["degree"],
        "worst_error": result.worst_error,
        "energy_error": result.energy_error,
        "runs_that_left": result.runs_that_left,
    }
    (print_json if as_json else print_fields)(figures)
    if not result.met:
        kept = f" The best model is in {save}." if save else ""
        raise SympzooError(
            f"Nothing was exported: {'; '.join(result.shortfalls)}. Try a shorter step, a smaller "
            f"region or a looser tolerance.{kept}"
        )


def _names(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def _show(attempt: "Attempt") -> None:
    layers, degree, error = attempt
    typer.echo(f"{layers} layers of degree {degree}: worst error {error:.1e}", err=True)
