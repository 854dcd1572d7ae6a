"""Scoring a model on data."""

from typing import NamedTuple

import jax
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.running import guard
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import QUICKLY, compiled
from sympzoo.training.pairing import pairs_for

_CHUNK_NUMBERS = 2**16


class Evaluation(NamedTuple):
    """One-step errors in the user's units; infinite if any step had no finite result.

    Attributes:
        mse: The mean squared error, over steps and states.
        rms: Its root.
        worst: The largest error of any state.
        outside: The share of the steps that lay outside the model's limits.
    """

    mse: float
    rms: float
    worst: float
    outside: float


def evaluate(model: Model, data: Dataset) -> Evaluation:
    """Score one step of the model on every pair of the data, within its limits or not."""
    pairs = pairs_for(model, data)
    count, chunk = len(pairs.x), max(1, _CHUNK_NUMBERS // model.dim)
    squares, worst, inside = 0.0, 0.0, 0
    for first in range(0, count, chunk):
        rows = slice(first, first + chunk)
        x_next, within = predicted(model, pairs.rows(rows))
        errors = np.nan_to_num(np.abs(x_next - pairs.x_next[rows]), nan=np.inf, posinf=np.inf)
        with np.errstate(over="ignore"):
            squares += float(np.sum(errors**2))
        worst = max(worst, float(errors.max()))
        inside += int(np.broadcast_to(within, len(errors)).sum())
    mse = squares / pairs.x.size
    return Evaluation(mse, mse**0.5, worst, 1 - inside / count)


def predicted(model: Model, pairs: Pair) -> tuple[np.ndarray, np.ndarray]:
    """The model's step from the start of each pair, and whether that lies within its limits."""
    return jax.device_get(_predict(model, pairs.astype(model.dtype)))


@compiled(options=QUICKLY)
def _predict(model: Model, pairs: Pair) -> tuple[jax.Array, jax.Array]:
    arguments = pairs.x, pairs.dt, pairs.drive
    return over_batch(model.advance, *arguments), guard.inside(model.card, *arguments)
