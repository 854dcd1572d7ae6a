"""Running a model for many steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo import devices
from sympzoo.models import checks, guard
from sympzoo.models.batching import batch_shape
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model, States, failed_step
from sympzoo.models.pair import Drive
from sympzoo.models.rollout import drive_at, rollout
from sympzoo.models.weights import is_traced

MAX_KEPT_NUMBERS = 10**9


def simulate(
    model: Model,
    x0: Any,
    dt: float | None = None,
    *,
    steps: int,
    t0: Any = 0.0,
    u: Any = None,
    every: int = 1,
    extrapolate: bool = False,
) -> States:
    """The path from `x0`, of shape (steps / every + 1, ..., dim), from one compiled loop.

    Args:
        x0: The first states, with any leading batch axes.
        dt: The step. The default is the card's.
        t0: The time of `x0`, for a model that depends on time.
        u: The inputs: (inputs,) to hold them throughout, or (steps, ..., inputs). A model of
            smooth inputs needs steps + 1 rows.
        every: Keep only each `every`-th state, so that a long run fits in memory.
        extrapolate: Go on outside the card's limits.

    Raises:
        OutsideLimitsError: If the run leaves the limits. Under `jit` or `grad`, where nothing can
            be raised, such a run and its derivatives are NaN instead.
    """
    steps, every = checks.whole("steps", steps, 0), checks.whole("every", every, 1)
    if steps % every:
        raise SympzooError(f"steps = {steps} is not a multiple of every = {every}.")
    x0, dt, start = model.arguments(x0, dt, Drive(t0, u, u if model.uses_next_input else None))
    if not extrapolate:
        guard.require_current(model.card)
    if steps == 0:
        return x0[None]
    start = _for_each_step(start, steps)
    if (batch := batch_shape(x0, dt, drive_at(0, dt, start))) != x0.shape[:-1]:
        x0 = jnp.broadcast_to(x0, (*batch, model.dim))
    if steps // every * x0.size > MAX_KEPT_NUMBERS:
        raise SympzooError(
            f"The path would hold more than {MAX_KEPT_NUMBERS:,} numbers. Keep fewer with `every`."
        )
    if batch and batch[0] % jax.device_count() == 0 and not is_traced(x0):
        x0 = devices.shard(x0)
    path, taken = rollout(model, x0, dt, start, steps=steps, every=every, guarded=not extrapolate)
    if is_traced(path):
        # A product, so that derivatives are NaN too, and not a zero that looks like an optimum.
        return path * jnp.where((taken < steps)[..., None], jnp.nan, 1).astype(path.dtype)
    path, taken = devices.gather(path), np.asarray(devices.gather(taken))
    if (stop := int(np.min(taken, initial=steps))) < steps:
        when = f"After {stop} steps, "
        if not extrapolate:
            guard.require_inside(model.card, None, dt, drive_at(stop, dt, start), when=when)
            stopped = np.asarray(path[-1])[taken == stop]
            guard.require_inside(model.card, stopped, None, Drive(), when=when)
        raise failed_step(when)
    return path


def _for_each_step(drive: Drive, steps: int) -> Drive:
    """The drive with a row of inputs for each step."""
    if drive.u is None:
        return drive
    smooth = drive.u_next is not None
    u, rows = drive.u, steps + smooth
    if u.ndim == 1:
        u = u[None].repeat(rows, axis=0)
    if len(u) not in (rows, steps + 1):
        raise SympzooError(f"u needs {rows} rows for {steps} steps, got shape {u.shape}.")
    return Drive(drive.t, u[:steps], u[1:] if smooth else None)
