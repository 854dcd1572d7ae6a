"""Many steps as one compiled loop."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sympzoo.models import guard
from sympzoo.models.model import Model, over_batch
from sympzoo.models.pair import Drive


class Rollout(NamedTuple):
    """A run, which stands still from the first step that it could not take.

    Attributes:
        path: The kept states, the first included: (kept, *batch, dim).
        taken: How many steps each state of the batch took.
    """

    path: jax.Array
    taken: jax.Array


def drive_at(index: Any, dt: Any, start: Drive) -> Drive:
    """The drive of a step, given the first step's time and the inputs of every step."""
    return Drive(
        None if start.t is None else start.t + index * dt,
        *(None if u is None else u[index] for u in (start.u, start.u_next)),
    )


@functools.partial(jax.jit, static_argnames=("steps", "every", "guarded"))
def rollout(
    model: Model, x: Any, dt: Any, start: Drive, *, steps: int, every: int, guarded: bool
) -> Rollout:
    """Take `steps` steps from `x`, and keep each `every`-th state."""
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

    first = (x, jnp.zeros(x.shape[:-1], int), jnp.zeros((), int))
    (_, taken, _), kept = jax.lax.scan(keep_state, first, length=steps // every)
    return Rollout(jnp.concatenate([x[None], kept]), taken)
