"""Running a model on from its data, in a loop that is compiled once for any number of steps."""

from typing import Any

import jax
import numpy as np

from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import QUICKLY, compiled, is_small
from sympzoo.models.weights import weight_count
from sympzoo.training.limits.coordinates import last_steps

_ROWS = 64
_MOST_RUNS, _SHORTEST_RUN = 32, 8
_KEPT_STATES = 30_000
_MOST_STEPS = 120_000
_WORK = 1e8  # Steps times weights.
_WORK_OF_A_FIELD = 10  # An integrator evaluates its field about this often in a step.


def run_ends(pairs: Pair) -> Pair:
    """The first and last steps of the data's runs, or of an even choice of them.

    Separate pairs have none.
    """
    last = last_steps(pairs)
    runs = np.column_stack([np.append(0, last[:-1] + 1), last])
    runs = runs[np.ptp(runs, axis=1) >= _SHORTEST_RUN]
    chosen = np.linspace(0, len(runs) - 1, min(len(runs), _MOST_RUNS), dtype=int)
    return pairs.rows(runs[chosen].ravel())


def continued(model: Model, ends: Pair) -> np.ndarray:
    """States along the runs that begin with these steps: (rows, runs, dim), ever further apart."""
    work = len(ends.x) * max(1, weight_count(model))
    work *= _WORK_OF_A_FIELD if isinstance(model, FlowModel) else 1
    legs = max(2, _KEPT_STATES // (_ROWS * len(ends.x)))
    mean_gap = min(_WORK / work, _MOST_STEPS) / (legs * _ROWS)
    # Uneven gaps cannot fall into step with an orbit's period.
    rng = np.random.default_rng(0)
    gaps = np.sort(rng.uniform(0, 2 * mean_gap, legs * _ROWS)) + rng.uniform(1, 2, legs * _ROWS)
    path = [ends.x[None]]
    for leg in gaps.reshape(legs, _ROWS):
        path.append(_states(model, ends._replace(x=path[-1][-1]), leg))
    return np.concatenate(path)


def first_steps(model: Model, pairs: Pair, steps: int, *, batch: int) -> np.ndarray:
    """The states after each of a few steps under held inputs: (steps, pairs, dim).

    Args:
        batch: How many run at once. That of `continued` needs nothing more compiled.
    """
    batches = np.resize(np.arange(len(pairs.x)), (-(-len(pairs.x) // batch), batch))
    paths = [_states(model, pairs.rows(rows), np.arange(_ROWS) < steps) for rows in batches]
    return np.concatenate(paths, axis=1)[:steps, : len(pairs.x)]


def _states(model: Model, pairs: Pair, gaps: np.ndarray) -> np.ndarray:
    (x, _, dt, drive, _), small = pairs.astype(model.dtype), is_small(model, len(pairs.x))
    return np.asarray(_run(model, x, dt, drive, gaps.astype(np.int32), small=small), np.float64)


@compiled(options=QUICKLY)
def _run(model: Model, x: Any, dt: Any, drive: Drive, gaps: Any) -> jax.Array:
    def step(_: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
        x, t = state
        return over_batch(model.advance, x, dt, drive._replace(t=t)), None if t is None else t + dt

    def leg(state: tuple[Any, Any], gap: jax.Array) -> tuple[tuple[Any, Any], jax.Array]:
        state = jax.lax.fori_loop(0, gap, step, state)
        return state, state[0]

    return jax.lax.scan(leg, (x, drive.t), gaps)[1]
