"""`simulate`: a run as a CSV table."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import sympzoo as sz
from sympzoo.cli import recordings
from sympzoo.cli.options import Name, Overwrite, Plot, numbers, option
from sympzoo.models.card import Card
from sympzoo.models.errors import SympzooError

_USUAL_STEPS = 1000


class _Schedule(NamedTuple):
    """When a run starts, its step and length, and its inputs. None leaves it to the defaults."""

    t0: float | None
    dt: float | None
    steps: int | None
    u: Any


def simulate(
    name: Name,
    x0: Annotated[str | None, option("The first state, such as 1,0. Or else one is drawn.")] = None,
    steps: Annotated[int | None, option("How many steps to take. The default is 1,000.")] = None,
    dt: Annotated[float | None, option("The step. The default is the card's.")] = None,
    t0: Annotated[float | None, option("The first time. The default is 0.")] = None,
    u: Annotated[str | None, option("Inputs to hold throughout.")] = None,
    drive: Annotated[Path | None, option("A CSV file of the times and inputs to follow.")] = None,
    time: recordings.Time = "t",
    decimal: recordings.Decimal = None,
    every: Annotated[int, option("Keep only each such state.")] = 1,
    seed: Annotated[int, option("For the state that is drawn.")] = 0,
    extrapolate: Annotated[bool, option("Lift the limits.", "--extrapolate")] = False,
    output: Annotated[Path | None, option("A CSV file.", "--output", "-o")] = None,
    plot: Plot = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a model, and write its path as CSV."""
    import numpy as np

    from sympzoo.cli.outputs import require_outputs, write_picture, write_table

    require_outputs(output, plot, overwrite=overwrite)
    model = sz.load(name)
    card, run = model.card, _Schedule(t0, dt, steps, numbers(u, "--u") if u else None)
    if drive:
        run = _following(drive, card, run, time=time, decimal=decimal)
    elif card.input_names and not u:
        raise SympzooError(f"This model needs {', '.join(card.input_names)}: give --u or --drive.")
    t0, dt = run.t0 or 0.0, card.dt if run.dt is None else run.dt
    states = sz.simulate(
        model,
        numbers(x0, "--x0") if x0 else _drawn_state(card, seed),
        dt,
        steps=_USUAL_STEPS if run.steps is None else run.steps,
        t0=t0,
        u=run.u,
        every=every,
        extrapolate=extrapolate,
    )
    interval = every * (dt or 0.0)
    if plot:
        from sympzoo.plots.overviews import of_run

        picture = of_run(model, states, interval, t0=t0, u=run.u[::every] if drive else run.u)
        write_picture(picture, plot, overwrite=overwrite)
    if output or not plot:
        times = t0 + interval * np.arange(len(states))
        write_table(times, states, card.state_names, output, overwrite=overwrite)


def _drawn_state(card: Card, seed: int) -> Any:
    if card.system not in sz.list_systems():
        raise SympzooError(f"Give the first state with --x0, as {','.join(card.state_names[:12])}.")
    system = sz.system(card.system)
    region = "starts" if "starts" in system.regions else card.recipe.get("region")
    return system.sample_states(1, seed=seed, region=region)[0]


def _following(path: Path, card: Card, asked: _Schedule, **reading: Any) -> _Schedule:
    """The schedule in a file, or its first steps."""
    from sympzoo.data.csv import read_inputs

    if asked._replace(steps=None) != (None,) * 4:
        raise SympzooError("--drive gives the times and the inputs: leave out --t0, --dt and --u.")
    if not card.input_names:
        raise SympzooError("This model takes no inputs, so there is nothing to --drive.")
    t0, dt, u = read_inputs(path, card.input_names, **reading)
    steps = len(u) - 1 if asked.steps is None else asked.steps
    if steps >= len(u):
        raise SympzooError(f"{path} has inputs for {len(u) - 1:,} steps, not {steps:,}.")
    return _Schedule(t0, dt, steps, u[: steps + 1])
