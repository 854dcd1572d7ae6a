"""`simulate`: a run as a CSV table."""

import math
from pathlib import Path
from typing import Annotated, Any

import sympzoo as sz
from sympzoo.cli import recordings
from sympzoo.cli.options import Name, Overwrite, Plot, numbers, option
from sympzoo.cli.parameters import Values, load_with
from sympzoo.models.cards.card import Card
from sympzoo.models.errors import SympzooError

_USUAL_STEPS = 1000


@recordings.with_reading_options
def simulate(
    name: Name,
    reading: recordings.TableOptions,
    x0: Annotated[str | None, option("The first state: 1,0. A system can draw one.")] = None,
    steps: Annotated[int | None, option("How many steps to take. The default is 1,000.")] = None,
    dt: Annotated[float | None, option("The step. The default is the card's.")] = None,
    t0: Annotated[float | None, option("The first time. The default is 0.")] = None,
    u: Annotated[str | None, option("Inputs to hold throughout.")] = None,
    drive: Annotated[Path | None, option("A CSV file of the times and inputs to follow.")] = None,
    every: Annotated[int, option("Keep only each such state.")] = 1,
    seed: Annotated[int, option("For the state that is drawn.")] = 0,
    backward: Annotated[bool, option("Go back in time.", "--backward")] = False,
    extrapolate: Annotated[bool, option("Lift the limits.", "--extrapolate")] = False,
    parameter: Values = None,
    output: Annotated[Path | None, option("A CSV file.", "--output", "-o")] = None,
    plot: Plot = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a model, and write its path as CSV."""
    import numpy as np

    from sympzoo.cli.outputs import files_of_model, require_outputs, write_picture, write_table
    from sympzoo.data.past_inputs import lagged
    from sympzoo.models import checks

    require_outputs(output, plot, reads=[drive, *files_of_model(name)], overwrite=overwrite)
    model = load_with(name, parameter)
    card, every = model.card, checks.whole("every", every, 1)
    recorded, past_inputs = model.signature.recorded_inputs, card.past_inputs
    if bool(recorded) != bool(u or drive):
        needed = f"needs {', '.join(recorded)}: give --u or --drive"
        raise SympzooError(f"This model {needed if recorded else 'takes no inputs'}.")
    held: Any = numbers(u, "--u") if u else None
    if drive:
        if u or backward or t0 is not None:
            raise SympzooError(
                "--drive gives the times and the inputs: leave out --t0 and --u, and --backward."
            )
        schedule = reading.schedule(drive, recorded)
        t0, dt = float(schedule.t[0]), checks.positive("dt", _step_for(card, dt, schedule.step))
        held = lagged(schedule.sampled(dt, smooth=model.uses_next_input), past_inputs)
        steps = (len(held) - 1) // every * every if steps is None else steps
        if steps >= len(held):
            raise SympzooError(f"{drive} has inputs for {len(held) - 1:,} steps, not {steps:,}.")
        held = held[: steps + 1]
    elif u and len(held) == len(recorded):
        held *= 1 + past_inputs
    t0, dt = t0 or 0.0, card.dt if dt is None else dt
    states = sz.simulate(
        model,
        numbers(x0, "--x0") if x0 else _drawn_state(card, seed),
        dt,
        steps=_USUAL_STEPS if steps is None else steps,
        t0=t0,
        u=held,
        every=every,
        backward=backward,
        extrapolate=extrapolate,
    )
    interval = (-every if backward else every) * (dt or 0.0)
    if plot:
        from sympzoo.plots.overviews import of_run

        picture = of_run(model, states, interval, t0=t0, u=held[::every] if drive else held)
        write_picture(picture, plot, overwrite=overwrite)
    if output or not plot:
        times = t0 + interval * np.arange(len(states))
        if card.output_names:
            y = model.output(states, held[::every] if drive else held)  # type: ignore[attr-defined]
            states = np.hstack([states, y])  # type: ignore[assignment]
        write_table(
            times, states, card.state_names + card.output_names, output, overwrite=overwrite
        )


def _drawn_state(card: Card, seed: int) -> Any:
    if card.system not in sz.list_systems():
        raise SympzooError(f"Give the first state with --x0, as {','.join(card.state_names[:12])}.")
    known = sz.system(card.system).parameters
    values = {name: each.value for name, each in card.parameters.items() if name in known}
    system = sz.system(card.system, **values)
    region = "starts" if "starts" in system.regions else card.recipe.get("region")
    return system.sample_states(1, seed=seed, region=region)[0]


def _step_for(card: Card, asked: float | None, of_file: float | None) -> float | None:
    """The step that was asked for, the file's if the model takes it, or else the model's own."""
    if asked is not None:
        return asked
    shortest, longest = (card.limits and card.limits.dt) or (0.0, card.dt or math.inf)
    return of_file if of_file and shortest <= of_file <= longest else card.dt
