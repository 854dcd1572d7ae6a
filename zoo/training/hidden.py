"""The first guess of the states that were not measured."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, with_rates
from sympzoo.models.compiling import QUICKLY, compiled
from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive

_MOST_RATES, _NEWTON_STEPS, _CHUNK = 3, 4, 1024


def guessed_states(model: Model, data: Dataset, pace: int) -> Dataset:
    """A copy with a value for every state in every row, smoothed over `pace` rows."""
    guess = filled(data, pace)
    if data.hidden.any() and isinstance(model, FlowModel) and model.defines_its_states:
        return dataclasses.replace(guess, x=_by_inversion(model, data, guess.x, pace))
    return guess


def _by_inversion(model: FlowModel, data: Dataset, x: np.ndarray, pace: int) -> np.ndarray:
    """The states at which the model gives what was measured, and its first few rates of change.

    So a hidden momentum comes out as the mass times the rate of its position.
    """
    hidden, rows = data.hidden, len(x)
    count = min(math.ceil(data.dim / data.measured.shape[1]) - 1, _MOST_RATES)
    targets = with_rates(data, data.measured, count, pace).reshape(rows, -1)
    u = None if data.u is None else with_rates(data, data.u, count, pace)
    drive = model.signature.taken_from(Drive(data.t, u, None, data.parameters))
    sizes, options = targets.std(0) + 1e-300, {"observed": tuple(data.observed), "count": count}
    if model.scaling.was_adopted:
        x = np.where(hidden, model.scaling.on_host()[0], x)
    for first in range(0, rows, _CHUNK):
        chunk = np.arange(first, first + _CHUNK).clip(max=rows - 1)
        arguments = jax.tree.map(lambda column: column[chunk].astype(model.dtype), drive)  # noqa: B023
        for _ in range(_NEWTON_STEPS):
            here = x[chunk].astype(model.dtype)
            slopes, values = jax.device_get(_linearised(model, here, arguments, **options))
            slopes = np.nan_to_num(slopes[..., hidden] / sizes[:, None], posinf=0, neginf=0)
            misfits = np.nan_to_num((targets[chunk] - values) / sizes, posinf=0, neginf=0)
            norms = np.linalg.norm(slopes, axis=1).mean(0) + 1e-300
            change = np.linalg.pinv(slopes / norms, rcond=1e-3) @ misfits[..., None]
            x[np.ix_(chunk, hidden)] = here[:, hidden] + change[..., 0] / norms
    return x


@compiled("observed", "count", options=QUICKLY)
def _linearised(
    model: FlowModel, x: Any, drive: Drive, *, observed: tuple[int, ...], count: int
) -> tuple[jax.Array, jax.Array]:
    """The derivative by the state of what is measured and of its rates, and their values."""

    def of_row(x: jax.Array, drive: Drive) -> tuple[jax.Array, jax.Array]:
        member = model.at(None, drive)

        def measured(x: jax.Array, u: Any) -> jax.Array:
            now = Drive(drive.t, None if u is None else u[0])
            return member.signals(x, now)[np.array(observed)]

        def rate_of(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
            def rate(x: jax.Array, u: Any) -> jax.Array:
                speed = member.vector_field(x, drive.t, None if u is None else u[0])
                change = None if u is None else jnp.roll(u, -1, axis=0)
                return jax.jvp(function, (x, u), (speed, change))[1]

            return rate

        functions: list[Callable[..., jax.Array]] = [measured]
        for _ in range(count):
            functions.append(rate_of(functions[-1]))
        values = jnp.concatenate([function(x, drive.u) for function in functions])
        return values, values

    return jax.vmap(jax.jacfwd(of_row, has_aux=True))(x, drive)
