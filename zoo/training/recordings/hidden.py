"""The first guess of the states that were not measured."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag, null_space

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, hides_only_rates, rows_per_radian, warmup_rows, with_rates
from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.compiling import QUICKLY, compiled
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.recordings.segments import Segments, pieces
from sympzoo.training.recordings.subspace import LinearModel

_MOST_RATES, _NEWTON_STEPS, _CHUNK = 3, 4, 1024
_FAINTEST_MODE = 1e-6  # As a share of the strongest.
_WARMUPS_IN_A_WINDOW = 4


def state_guesser(model: Model, training: Dataset) -> Callable[[Dataset], Dataset]:
    """What gives any part of the recording a value for every state in every row.

    Only the steps that are left in its result are fit to train on.
    """
    pace, hidden = rows_per_radian(training), training.hidden
    if hidden.any() and isinstance(model, FlowModel) and model.defines_its_states:
        return lambda data: _by_inversion(model, filled(data, pace), data, pace)
    if hides_only_rates(training):
        return lambda data: filled(data, pace)
    if model.scaling.was_adopted:
        return lambda data: _by_own_runs(model, data)
    return _by_linear_model(model, training)


def _by_linear_model(model: Model, training: Dataset) -> Callable[[Dataset], Dataset]:
    """The runs of a stable linear model, in canonical coordinates of order one.

    Those are its modes, unless something measured must be a state. Then the positions are mixed
    to give that, and the momenta so that they stay conjugate.
    """
    positions, places = -(-model.dim // 2), np.flatnonzero(~training.hidden)
    if not len(places) and "output" in model.functions:
        places = np.arange(min(model.output_count, positions))
    linear = LinearModel.of(
        training, model.dim, smooth_inputs=model.uses_next_input, states_seen=len(places)
    ).polished(training)
    sizes = np.sqrt(np.mean(linear.along(training).states ** 2, axis=0))
    sizes = np.maximum(sizes, _FAINTEST_MODE * sizes.max() or 1.0)
    mixing = (linear.c * sizes)[: len(places), :positions]
    mixing = np.vstack([mixing, null_space(mixing).T])[:positions]
    of_momenta = np.eye(model.dim // 2) if model.dim % 2 else np.linalg.pinv(mixing).T
    to_hidden = block_diag(mixing, of_momenta)[len(places) :] / sizes

    def guessed(data: Dataset) -> Dataset:
        run, x = linear.along(data), np.zeros_like(data.x)
        x[:, places] = run.through_states[:, : len(places)]
        x[:, np.delete(range(model.dim), places)] = run.states @ to_hidden.T
        return _in_windows(data, x, run.last_rows)

    return guessed


def _by_own_runs(model: Model, data: Dataset) -> Dataset:
    """A trained model's states may be any coordinates at all, so only it can tell them."""
    windows = pieces(data.runs(), _WARMUPS_IN_A_WINDOW * warmup_rows(data))
    middle = np.where(np.isnan(data.x), model.scaling.on_host()[0], data.x)
    segments, spread = (
        Segments.of(model, data, middle, windows),
        centre_and_spread(data.measured)[1],
    )
    segments, sound = segments.with_starts_from_afar(model, spread)
    guess = np.where(sound[:, None, None], segments.stacked.guess, middle[segments.rows])
    return _in_windows(data, segments.along_rows(guess, middle), segments.rows[:, -1])


def _in_windows(data: Dataset, x: np.ndarray, last_rows: np.ndarray) -> Dataset:
    dt = data.dt.copy()
    dt[last_rows] = 0.0
    return dataclasses.replace(data, x=x, dt=dt)


def _by_inversion(model: FlowModel, start: Dataset, data: Dataset, pace: int) -> Dataset:
    """The states at which the model gives what was measured, and its first few rates of change.

    So a hidden momentum comes out as the mass times the rate of its position.
    """
    hidden, x, rows = data.hidden, start.x, len(data.t)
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
    return dataclasses.replace(start, x=x)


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
