"""Running a model for many steps."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo import devices
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model, States, batched, failed_step
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard, precision
from sympzoo.models.running.arguments import checked_array
from sympzoo.models.running.batching import batch_shape
from sympzoo.models.running.compiling import devices_in_use
from sympzoo.models.running.rollout import Rollout, rollout
from sympzoo.models.running.stepping import drive_at
from sympzoo.models.weights import is_traced

MAX_KEPT_NUMBERS = 10**9

# With fewer states times weights, a CPU has taken a step before a GPU has launched its kernels.
_LEAST_WORK_FOR_ACCELERATOR = 10**5


class Tracking(NamedTuple):
    """What `track` returns.

    Attributes:
        final: Each state after the steps that it survived, (..., dim). That of a lost state is
            still the result of a valid step, and is the one from which no step could be taken.
        survived: How many steps each state took, (...). It is `steps` for one that was not lost.
        path: With `every`, the kept states: (steps / every + 1, ..., dim), and NaN after a loss.
    """

    final: States
    survived: Any
    path: States | None


def simulate(
    model: Model,
    x0: Any,
    dt: float | None = None,
    *,
    steps: int,
    t0: Any = 0.0,
    u: Any = None,
    parameters: Mapping[str, Any] | None = None,
    every: int = 1,
    backward: bool = False,
    extrapolate: bool = False,
) -> States:
    """The path from `x0`, of shape (steps / every + 1, ..., dim), from one compiled loop.

    Args:
        x0: The first states, with any leading batch axes.
        dt: The step. The default is the card's.
        t0: The time of `x0`, for a model that depends on time.
        u: The inputs: (inputs,) to hold them throughout, or (steps, ..., inputs) in the order of
            the run. A model of smooth inputs needs steps + 1 rows.
        parameters: Other values for some of the model's parameters: one, or one for each state.
        every: Keep only each `every`-th state, so that a long run fits in memory.
        backward: Go back in time from `t0`, by the model's exact inverse.
        extrapolate: Go on outside the card's limits.

    Raises:
        OutsideLimitsError: If a state leaves the limits; `track` goes on with the others. Under
            `jit` or `grad`, where nothing can be raised, its run and derivatives are NaN instead.
    """
    drive = Drive(t0, u, parameters=parameters)
    run = _Run.checked(model, x0, dt, drive, steps, every, backward, extrapolate)
    (path, taken), steps = run.taken(until_one_stops=True), run.steps
    if is_traced(path):
        # A product, so that derivatives are NaN too, and not a zero that looks like an optimum.
        return path * jnp.where((taken < steps)[..., None], jnp.nan, 1).astype(path.dtype)
    if np.min(taken, initial=steps) < steps:
        raise run.failure(np.asarray(path[-1]), np.asarray(taken))
    return _as_result(path)


def track(
    model: Model,
    x0: Any,
    dt: float | None = None,
    *,
    steps: int,
    t0: Any = 0.0,
    u: Any = None,
    parameters: Mapping[str, Any] | None = None,
    every: int | None = None,
    backward: bool = False,
    extrapolate: bool = False,
) -> Tracking:
    """Run every state until it leaves the model's limits, or its step has no finite result.

    The arguments are those of `simulate`, but no path is kept unless `every` is given. A step,
    time, input or parameter that all the states share is an error if it is outside the limits.
    """
    drive, stride = Drive(t0, u, parameters=parameters), steps or 1 if every is None else every
    run = _Run.checked(model, x0, dt, drive, steps, stride, backward, extrapolate)
    run.require_shared_drive_inside()
    path, taken = run.taken(until_one_stops=False)
    xp = jnp if is_traced(path) else np
    final, taken = path[-1], xp.asarray(taken)
    if every is None:
        return Tracking(_as_result(final), taken, None)
    rows = np.arange(run.steps // run.every + 1)
    reached = (rows * run.every).reshape(-1, *[1] * taken.ndim) <= taken
    path = xp.where(reached[..., None], xp.asarray(path)[rows.clip(max=len(path) - 1)], np.nan)
    return Tracking(_as_result(final), taken, _as_result(path))


@dataclasses.dataclass(frozen=True)
class _Run:
    """The arguments of a run, checked. `start` is as `rollout` takes it."""

    model: Model
    x0: Any
    dt: Any
    start: Drive
    steps: int
    every: int
    backward: bool
    guarded: bool

    @classmethod
    def checked(
        cls,
        model: Model,
        x0: Any,
        dt: Any,
        drive: Drive,
        steps: int,
        every: int,
        backward: bool,
        extrapolate: bool,
    ) -> "_Run":
        steps, every = checks.whole("steps", steps, 0), checks.whole("every", every, 1)
        if steps % every:
            raise SympzooError(f"steps = {steps} is not a multiple of every = {every}.")
        drive = drive._replace(u_next=drive.u if model.uses_next_input else None)
        x, dt, start = model.arguments(x0, dt, drive)
        if model.angles and not is_traced(x0):
            x = checked_array("x", x0, np.dtype(np.float64))  # Its turns are taken off first.
        if not extrapolate:
            guard.require_current(model.card)
        start = _for_each_step(start, steps)
        batch = batch_shape(x, dt, drive_at(0, dt, start))
        if batch != x.shape[:-1]:
            x = (jnp if is_traced(x) else np).broadcast_to(x, (*batch, model.dim))
        if steps // every * x.size > MAX_KEPT_NUMBERS:
            raise SympzooError(
                f"The path would hold more than {MAX_KEPT_NUMBERS:,} numbers. Keep fewer with "
                "`every=`."
            )
        run = cls(model, x, dt, start, steps, every, backward, not extrapolate)
        for t in run.times:
            precision.require_resolved(t, dt, model.dtype)
        return run

    @property
    def times(self) -> list[Any]:
        """The first and the last, for a model that depends on time."""
        t, span = self.start.t, float(-self.steps if self.backward else self.steps) * self.dt
        return [] if t is None else [t, t + span]

    def taken(self, *, until_one_stops: bool) -> Rollout:
        """The run, on the devices that suit it."""
        model, x, batch = self.model, self.x0, self.x0.shape[:-1]
        traced = is_traced(model, x, self.dt, self.start)
        work = math.prod(batch) * sum(array.size for array in jax.tree.leaves(model))
        with devices.chosen(large=traced or work >= _LEAST_WORK_FOR_ACCELERATOR) as moved:
            if batch and batch[0] % len(devices_in_use()) == 0 and x.size and not traced:
                x = devices.shard(x)
            path, taken = rollout(
                *(moved(model), x, self.dt, self.start),
                steps=self.steps,
                every=self.every,
                guarded=self.guarded,
                backward=self.backward,
                until_one_stops=until_one_stops,
            )
        if not is_traced(path):
            return Rollout(moved(devices.gather(path)), devices.gather(taken))
        for t in self.times:
            taken = jnp.where(precision.resolves(t, self.dt, model.dtype), taken, 0)
        return Rollout(path, taken)

    def require_shared_drive_inside(self) -> None:
        """Refuse what would lose every state at once, since that says nothing about the states."""
        dt, start = self.dt, self.start
        if not (self.guarded and self.steps) or is_traced(dt, start):
            return
        if any(map(np.ndim, (start.parameters or {}).values())):
            return  # Each state then has limits of its own.
        first, last = (drive_at(i, dt, start, backward=self.backward) for i in (0, self.steps - 1))
        t = None if first.t is None or np.ndim(first.t) else np.array([first.t, last.t])
        u, u_next = (u if u is not None and u.ndim == 2 else None for u in (start.u, start.u_next))
        drive = Drive(t, u, u_next, start.parameters)
        guard.require_inside(self.model.card, None, None if np.ndim(dt) else dt, drive)

    def failure(self, last: np.ndarray, taken: np.ndarray) -> SympzooError:
        """The error for the state that stopped first."""
        model, batch, stop = self.model, taken.shape, int(taken.min())
        index = tuple(map(int, np.unravel_index(taken.argmin(), batch)))

        def own(value: Any, axes: int = 0) -> Any:
            return np.asarray(
                np.broadcast_to(value, batch + value.shape[value.ndim - axes :])[index]
            )

        t, u, u_next, parameters = drive_at(stop, self.dt, self.start, backward=self.backward)
        x, dt = last[index].astype(model.dtype), own(self.dt)
        u, u_next = jax.tree.map(lambda each: own(each, 1), (u, u_next))
        drive = Drive(jax.tree.map(own, t), u, u_next, jax.tree.map(own, parameters))
        when = f"The run from x0{list(index)} failed. " * bool(batch) + f"After {stop} steps, "
        if self.backward:
            x = np.asarray(batched(model, x, dt, drive, method="retreat"))
        if self.guarded:
            way_past = guard.EXTRAPOLATE + ", or let `track` go on with the others" * bool(batch)
            x = x if np.isfinite(x).all() else None
            try:
                guard.require_inside(model.card, x, dt, drive, when=when, way_past=way_past)
            except SympzooError as error:
                return error
        return failed_step(when)


def _for_each_step(drive: Drive, steps: int) -> Drive:
    """The drive with a row of inputs for each step, or with a single row that is held."""
    if drive.u is None:
        return drive
    u, smooth = drive.u, drive.u_next is not None
    if u.ndim == 1:
        return drive._replace(u=u[None], u_next=u[None] if smooth else None)
    if len(u) not in (steps + smooth, steps + 1):
        raise SympzooError(f"u needs {steps + smooth} rows for {steps} steps, got shape {u.shape}.")
    if not steps:
        u = np.zeros((2, *u.shape[1:]), u.dtype)
    return drive._replace(u=u[: max(1, steps)], u_next=u[1:] if smooth else None)


def _as_result(array: Any) -> Any:
    """A JAX array, unless JAX would narrow it to float32."""
    fits = jax.dtypes.canonicalize_dtype(array.dtype) == array.dtype
    return jax.device_put(array) if fits and isinstance(array, np.ndarray) else array
