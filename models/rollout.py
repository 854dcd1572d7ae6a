"""Many steps as one compiled loop."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models import guard
from sympzoo.models.batching import over_batch
from sympzoo.models.compiling import compiled, is_small
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.weights import is_traced

STEPS_IN_A_LEG = 2**20
"""A longer run comes back to Python this often, to notice Ctrl-C or that it has failed."""


class Rollout(NamedTuple):
    """A run, which stands still from the first step that it could not take.

    Attributes:
        path: The kept states, the first included: (kept, *batch, dim). A run in which every state
            has stopped may end early.
        taken: How many steps each state of the batch took.
    """

    path: jax.Array
    taken: Any


def drive_at(index: Any, dt: Any, start: Drive) -> Drive:
    """The drive of a step, given the first step's time and the inputs of every step."""
    return Drive(
        None if start.t is None else start.t + index * dt,
        *(None if u is None else u[index] for u in (start.u, start.u_next)),
    )


def rollout(
    model: Model, x: Any, dt: Any, start: Drive, *, steps: int, every: int, guarded: bool = True
) -> Rollout:
    """Take `steps` steps from `x`, and keep each `every`-th state."""
    batch, traced = x.shape[:-1], is_traced(model, x, dt, start)
    leg = steps if traced else max(1, STEPS_IN_A_LEG // every) * every
    options = {"every": every, "guarded": guarded}
    options["small"] = is_small(model, math.prod(batch))
    paths, taken = [], np.zeros(batch, int)
    for done in range(0, steps, leg):
        rows = min(leg, steps - done) // every
        path, x, taken, going = _leg(model, x, taken, done, dt, start, rows=rows, **options)
        paths.append(path[1:] if done else path)
        if done + leg < steps and not is_traced(going) and not going:
            break
    return Rollout(jnp.concatenate(paths) if len(paths) > 1 else paths[0], taken)


@compiled("rows", "every", "guarded")
def _leg(
    model: Model,
    x: Any,
    taken: Any,
    done: Any,
    dt: Any,
    start: Drive,
    *,
    rows: int,
    every: int,
    guarded: bool,
) -> tuple[jax.Array, ...]:
    """The path from `x`, its last state, the steps taken, and whether any state took them all."""
    card = model.card

    def take_step(state: tuple[Any, Any, Any], _: None) -> tuple[tuple[Any, Any, Any], None]:
        x, taken, index = state
        drive = drive_at(index, dt, start)
        x_next = over_batch(model.advance, x, dt, drive)
        sound = (taken == index) & jnp.isfinite(x_next).all(-1)
        if guarded:
            sound &= guard.inside(card, x, dt, drive)
        return (jnp.where(sound[..., None], x_next, x), taken + sound, index + 1), None

    def keep_state(state: tuple[Any, Any, Any], _: None) -> tuple[tuple[Any, Any, Any], Any]:
        state = jax.lax.scan(take_step, state, length=every)[0]
        return state, state[0]

    (last, taken, done), kept = jax.lax.scan(keep_state, (x, taken, done), length=rows)
    return jnp.concatenate([x[None], kept]), last, taken, (taken == done).any()
