"""What a float32 file must do or refuse, since its host stores states and times in seven digits."""

from typing import Any

import numpy as np

from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.running.precision import resolves

MAX_OFFSET = 2**13
"""Up to this many times its range from zero, float32 holds a state to a 2,000th of that range."""


def holds_time(model: Model, t: Any, dt: float | None) -> Any:
    """Whether float32 resolves these times, for the model's usual step or a longer one."""
    step = max(abs(dt or 0), model.card.dt or 0.1 / model.scaling.on_host()[2])
    return resolves(t, step, np.dtype(np.float32))


def require_enough_digits(model: Model, dt: float | None) -> None:
    """Refuse a model whose states or times lie so far from zero that float32 blurs them."""
    shift, scale, _ = model.scaling.on_host()
    centres, offsets = (np.broadcast_to(each, model.dim) for each in (shift, abs(shift / scale)))
    span = model.card.limits and model.card.limits.time
    if offsets.max() > MAX_OFFSET:
        name, value = model.card.state_names[offsets.argmax()], centres[offsets.argmax()]
    elif span and not holds_time(model, max(map(abs, span)), dt):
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
    card = model.card
    repeated = card.limits.angles if card.limits else ()
    turning = [i for i in model.angles if i in repeated or not card.box[i]]
    return np.isin(np.arange(model.dim), turning)
