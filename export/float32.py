"""What a float32 file must do or refuse, since its host stores states and times in seven digits."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model

MAX_RATIO = 2**17
"""Up to this many steps from zero, float32 holds a time to a 128th of a step."""

MAX_OFFSET = 2**13
"""Up to this many times its range from zero, float32 holds a state to a 2,000th of that range."""


def latest_time(model: Model, dt: float | None) -> float:
    """How far from zero a time may be."""
    return MAX_RATIO * max(abs(dt or 0), model.card.dt or 0.1 / model.scaling.on_host()[2])


def require_enough_digits(model: Model, dt: float | None) -> None:
    """Refuse a model whose states or times lie so far from zero that float32 blurs them."""
    shift, scale, _ = model.scaling.on_host()
    centres, offsets = (np.broadcast_to(each, model.dim) for each in (shift, abs(shift / scale)))
    span = model.card.limits and model.card.limits.time
    if offsets.max() > MAX_OFFSET:
        name, value = model.card.state_names[offsets.argmax()], centres[offsets.argmax()]
    elif span and max(map(abs, span)) > latest_time(model, dt):
        name, value = "the time", max(span, key=abs)
    else:
        return
    raise SympzooError(
        f"Near {value:.8g}, float32 holds {name} only to {abs(np.spacing(np.float32(value))):.2g}, "
        f"which is too coarse for this model. Export float64, or fit with {name} counted from "
        "nearer its values."
    )


def turning_angles(model: Model) -> np.ndarray:
    """Whether each state is an angle that may grow without bound."""
    return np.array([i in model.angles and not model.card.box[i] for i in range(model.dim)])


def wrapped(x: Any, angles: np.ndarray) -> Any:
    """The states with those that are `angles` brought to within π of zero."""
    turns = jnp.round(x * (angles / (2 * np.pi)).astype(x.dtype))
    return x - turns * (2 * np.pi)
