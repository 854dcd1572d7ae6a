"""A stretch of a run as one compiled loop, with the guard in it."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import compiled
from sympzoo.models.running.layer_loop import laid_out_for
from sympzoo.models.running.precision import without_turns


class Progress(NamedTuple):
    """Where each state of a batch stands.

    Attributes:
        turns: In float32, the whole turns of its angles, which `x` leaves out. Otherwise None.
        taken: How many steps it has taken. It stands still from the first that it cannot take.
    """

    x: Any
    turns: Any
    taken: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class Leg:
    """What is fixed when a stretch is compiled.

    Attributes:
        rows: How many states are kept.
        every: The steps between them. If None, it is an argument, so that another number compiles
            nothing, and the loop ends once all states have stopped. But reverse mode needs it here.
        angles: Marks the states whose turns are counted apart.
        platform: The one for which the layers are laid out, if they are.
    """

    rows: int
    every: int | None
    guarded: bool
    backward: bool
    angles: tuple[bool, ...]
    platform: str | None


def drive_at(index: Any, dt: Any, start: Drive, *, backward: bool = False, first: Any = 0) -> Drive:
    """The drive of a step, as the forward step between the same two times has it.

    Args:
        start: The run's first time, and the inputs of each step from the step `first` on. A single
            row of inputs is held.
    """
    t = None if start.t is None else start.t + (-1 - index if backward else index) * dt
    u, u_next = (
        None if u is None else u[index - first if len(u) > 1 else 0]
        for u in (start.u, start.u_next)
    )
    return Drive(
        t, *((u_next, u) if backward and u_next is not None else (u, u_next)), start.parameters
    )


def take_leg(
    model: Model, progress: Progress, done: Any, every: Any, dt: Any, start: Drive, leg: Leg
) -> tuple[Progress, tuple[Any, Any]]:
    """The progress after a leg that begins `done` steps into the run, and its kept x and turns."""
    card = model.card
    if "t" not in card.series and not any(map(np.ndim, jax.tree.leaves((dt, start.parameters)))):
        model = model.at(dt, start)  # Its weights are then summed once, and not at each step.
    move = model.retreat if leg.backward else model.advance

    def take_step(index: Any, progress: Progress) -> Progress:
        x, turns, taken = progress
        drive = drive_at(index, dt, start, backward=leg.backward, first=done)
        with laid_out_for(leg.platform):
            x_next = over_batch(move, x, dt, drive)
        sound = (taken == index) & jnp.isfinite(x_next).all(-1)
        if leg.guarded:  # The limits describe where a forward step may start.
            sound &= guard.inside(card, x_next if leg.backward else x, dt, drive)
        x = jnp.where(sound[..., None], x_next, x)
        if turns is not None:
            x, more = without_turns(x, np.array(leg.angles))
            turns += more
        return Progress(x, turns, taken + sound)

    def take_row(progress: Progress, row: Any) -> tuple[Progress, tuple[Any, Any]]:
        first = done + row * every

        def step(state: tuple[Any, Progress]) -> tuple[Any, Progress]:
            return state[0] + 1, take_step(*state)

        def is_going(state: tuple[Any, Progress]) -> Any:
            return (state[0] < first + every) & (state[1].taken == state[0]).any()

        if leg.every is None:
            progress = jax.lax.while_loop(is_going, step, (first, progress))[1]
        else:
            progress = jax.lax.fori_loop(0, leg.every, lambda _, s: step(s), (first, progress))[1]
        return progress, (progress.x, progress.turns)

    return jax.lax.scan(take_row, progress, jnp.arange(leg.rows))


@compiled("leg")
def whole_batch(
    model: Model, progress: Progress, done: Any, every: Any, dt: Any, start: Drive, *, leg: Leg
) -> tuple[Progress, tuple[Any, Any]]:
    """`take_leg`, compiled."""
    return take_leg(model, progress, done, every, dt, start, leg)
