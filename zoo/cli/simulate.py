"""`simulate`: a run as a CSV table."""

import csv
import sys
from pathlib import Path
from typing import Annotated, TextIO

import typer

import sympzoo as sz
from sympzoo.cli.options import Name, Overwrite, Plot, numbers


def simulate(
    name: Name,
    x0: Annotated[str, typer.Option(help="The first state, such as 1.0,0.0.")],
    steps: Annotated[int, typer.Option(help="How many steps to take.")] = 1000,
    dt: Annotated[float | None, typer.Option(help="The step. The default is the card's.")] = None,
    t0: Annotated[float, typer.Option(help="The first time.")] = 0.0,
    u: Annotated[str | None, typer.Option(help="Inputs to hold throughout.")] = None,
    every: Annotated[int, typer.Option(help="Keep only each such state.")] = 1,
    extrapolate: Annotated[bool, typer.Option("--extrapolate", help="Lift the limits.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A CSV file.")] = None,
    plot: Plot = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a model, and write its path as CSV."""
    from sympzoo.export.atomic import require_free, staged

    for path in filter(None, (output, plot)):
        require_free(path, overwrite=overwrite)
    model = sz.load(name)
    card, first, inputs = model.card, numbers(x0, "--x0"), u and numbers(u, "--u")
    states = sz.simulate(
        model, first, dt, steps=steps, t0=t0, u=inputs, every=every, extrapolate=extrapolate
    )
    interval = every * ((card.dt if dt is None else dt) or 0.0)
    if plot:
        from sympzoo.cli.pictures import draw_run

        draw_run(model, states, interval, plot, t0=t0, u=inputs, overwrite=overwrite)

    def write(file: TextIO) -> None:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["t", *map(_as_text, card.state_names)])
        table.writerows([f"{t0 + i * interval:.15g}", *x] for i, x in enumerate(states.tolist()))

    if output:
        with (
            staged(output, overwrite=overwrite) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            write(file)
    elif not plot:
        write(sys.stdout)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
