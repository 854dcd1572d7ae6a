"""Whether the data's steps are short enough to determine a model's vector field."""

import jax
import numpy as np

from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import QUICKLY, compiled

MAX_RATE_TIMES_STEP = 2.0
"""Beyond it, quite different fields take the same steps."""

_WHOLE_TURN_TOLERANCE = 0.02


def rate_times_step(model: Model, pairs: Pair) -> float:
    """|λ|·dt of the model's vector field, as nine tenths of the data stay below it.

    Measured derivatives determine a field at any step, and the fastest modes of a grid are not
    those that its data moves in. So this is zero for both, as it is for a model with no field.
    """
    if not isinstance(model, FlowModel) or model.grid_spacing or pairs.dxdt is not None:
        return 0.0
    pairs = pairs.at_most(200)
    jacobians = np.nan_to_num(_field_jacobians(model, pairs.astype(model.dtype)))
    rates, modes = np.linalg.eig(jacobians * pairs.dt[:, None, None])
    return float(np.quantile(np.abs(_unaliased(rates, modes)).max(1), 0.9))


def _unaliased(rates: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """Each λ·dt, with the whole turns between two rows that a damped mode gives away.

    A momentum is a mass times the rate of its position, so it leads that by the phase of λ. If only
    a λ that makes whole turns more in a step has that phase, the fit has found its alias.
    """
    if modes.shape[1] % 2:
        return rates
    q, p = np.split(modes, 2, axis=1)
    turning = rates.real * np.tan(np.angle(np.sum(q.conj() * p, axis=1)))
    missed = (turning - rates.imag) / (2 * np.pi)
    is_alias = (np.abs(missed - missed.round()) < _WHOLE_TURN_TOLERANCE) & (np.abs(missed) < 10)
    return np.where(is_alias, rates + 2j * np.pi * missed.round(), rates)


@compiled(options=QUICKLY)
def _field_jacobians(model: FlowModel, pairs: Pair) -> jax.Array:
    def at_one(x: jax.Array, dt: jax.Array, drive: Drive) -> jax.Array:
        return jax.jacfwd(model.at(dt, drive).vector_field)(x, drive.t, drive.u)

    return over_batch(at_one, pairs.x, pairs.dt, pairs.drive)
