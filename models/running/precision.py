"""Times and angles grow without bound, until rounding swallows a step's change of them."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from sympzoo.models.errors import SympzooError
from sympzoo.models.weights import is_traced

_COARSEST_TIME = 1 / 64  # As a share of the step. In float32 that is 2**17 steps from zero.

# 2π in two parts, of which the first times a few turns is exact in float32.
_TURN = (6.28125, 2 * np.pi - 6.28125)


def resolves(t: Any, dt: Any, dtype: np.dtype) -> Any:
    """Whether the dtype holds these times finely enough for this step. Traceable."""
    return (abs(t) * float(np.finfo(dtype).eps) <= _COARSEST_TIME * abs(dt)) | (dt == 0)


def require_resolved(t: Any, dt: Any, dtype: np.dtype) -> None:
    """Refuse times that the dtype blurs, where they are known."""
    if t is None or is_traced(t, dt):
        return
    t, dt = np.broadcast_arrays(t, dt)
    if not (fine := resolves(t, dt, dtype)).all():
        time, step = t[~fine][0], dt[~fine][0]
        remedy = "Use a float64 model, or count" if dtype == np.float32 else "Count"
        raise SympzooError(
            f"Near t = {time:.8g}, {dtype} holds the time only to "
            f"{abs(np.spacing(dtype.type(time))):.2g}, which is too coarse for steps of "
            f"{step:.4g}. {remedy} the time from nearer the run."
        )


def without_turns(x: Any, angles: np.ndarray) -> tuple[Any, Any]:
    """The states with the marked `angles` within π of zero, and the whole turns taken off them."""
    turns = (jnp if is_traced(x) else np).round(x * (angles / (2 * np.pi)).astype(x.dtype))
    return x - turns * _TURN[0] - turns * _TURN[1], turns.astype(np.int32)
