"""Many steps of a batch of states, in legs that each come back to Python."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import blocks
from sympzoo.models.running.compiling import devices_in_use, on_one_cpu, under_a_trace
from sympzoo.models.running.precision import without_turns
from sympzoo.models.running.stepping import Leg, Progress, whole_batch
from sympzoo.models.weights import is_traced

STEPS_IN_A_LEG = 2**20
"""A longer run comes back to Python this often, to notice Ctrl-C and the states that stopped."""

_STATE_STEPS_IN_A_LEG, _FEWEST_STEPS_IN_A_LEG = 2**26, 256  # A large batch comes back sooner.
_FEWEST_STATES_FOR_VECTORS = 16


class Rollout(NamedTuple):
    """A run, in which each state stands still from the first step that it could not take.

    Attributes:
        path: The kept states, the first included: (kept, *batch, dim). A run in which every state
            has stopped may end early.
        taken: How many steps each state of the batch took.
    """

    path: Any
    taken: Any


def rollout(
    model: Model,
    x: Any,
    dt: Any,
    start: Drive,
    *,
    steps: int,
    every: int,
    guarded: bool = True,
    backward: bool = False,
    until_one_stops: bool = False,
) -> Rollout:
    """Take `steps` steps from `x`, and keep each `every`-th state.

    In float32, an angle that has gone round many times would lose its digits. So its whole turns
    are counted apart, and the path is float64. `x` may be float64 for the same reason.

    Args:
        start: The first time, and the inputs of every step or a single row to hold.
    """
    batch, traced = x.shape[:-1], under_a_trace() or is_traced(model, x, dt, start)
    count, angles = math.prod(batch), _counted_angles(model, guarded=guarded)
    in_blocks = not traced and on_one_cpu() and count > blocks.block_size(model)
    in_vectors = not traced and model.layered and count >= _FEWEST_STATES_FOR_VECTORS
    leg = Leg(
        rows=0,
        every=every if traced else None,
        guarded=guarded,
        backward=backward,
        angles=tuple(angles.tolist()),
        platform=devices_in_use()[0].platform if in_vectors else None,
    )
    x, turns = without_turns(x, angles) if angles.any() else (x, None)
    progress = Progress(x.astype(model.dtype), turns, np.zeros(batch, int))
    kept = [jax.tree.map(lambda a: a[None], progress[:2])]
    if in_blocks:
        kept, progress = jax.device_get(kept), jax.tree.map(np.array, progress)
    take: Any = blocks.in_blocks if in_blocks else whole_batch
    options = {} if in_blocks else {"small": blocks.is_one_kernel(model, count)}
    longest = np.clip(
        _STATE_STEPS_IN_A_LEG // max(1, count), _FEWEST_STEPS_IN_A_LEG, STEPS_IN_A_LEG
    )
    for done, rows, between in _legs(steps, every, steps if traced else int(longest)):
        end, leg = done + rows * between, dataclasses.replace(leg, rows=rows)
        drive = _inputs_between(start, done, end)
        progress, new = take(model, progress, done, between, dt, drive, leg=leg, **options)
        over = end < steps and not _goes_on(progress.taken == end, until_one_stops)
        if over or end % every == 0:
            kept.append(new)
        if over:
            break
    xp = jnp if traced or not on_one_cpu() else np
    path, turns = jax.tree.map(lambda *parts: xp.concatenate(parts), *kept)
    if turns is not None:
        path = path + 2 * np.pi * (turns if traced else np.asarray(turns, np.float64))
    return Rollout(path, progress.taken)


def _counted_angles(model: Model, *, guarded: bool) -> np.ndarray:
    """Marks the angles that may go round in float32."""
    angles = model.angles if model.dtype == np.float32 else ()
    turning = [i for i in angles if not (guarded and model.card.box[i])]
    return np.isin(np.arange(model.dim), turning)


def _legs(steps: int, every: int, longest: int) -> Iterator[tuple[int, int, int]]:
    """For each leg: the steps before it, the states that it keeps, and the steps between those."""
    done = 0
    while done < steps:
        rows, between = min(longest, steps - done) // every, every
        if every > longest:
            rows, between = 1, min(longest, every - done % every)
        yield done, rows, between
        done += rows * between


def _inputs_between(start: Drive, first: int, end: int) -> Drive:
    u, u_next = (u if u is None or len(u) == 1 else u[first:end] for u in (start.u, start.u_next))
    return start._replace(u=u, u_next=u_next)


def _goes_on(going: Any, until_one_stops: bool) -> bool:
    return bool(going.all() if until_one_stops else going.any())
