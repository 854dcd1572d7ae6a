"""From a function of one state to one of any leading axes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Drive


def batch_shape(x: Any, dt: Any, drive: Drive) -> tuple[int, ...]:
    """The leading axes that one step's arguments broadcast to."""
    shapes = {name: leading for name, (_, leading) in _arguments(x, dt, drive).items()}
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise SympzooError(f"The batch axes do not match: {listed}.") from None


def over_batch(function: Callable[[Any, Any, Drive], Any], x: Any, dt: Any, drive: Drive) -> Any:
    """Apply a function of one state, step and drive. What the batch shares is computed once."""
    batch, arguments, axes = batch_shape(x, dt, drive), [], []
    for value, leading in _arguments(x, dt, drive).values():
        axes.append(0 if leading else None)
        arguments.append(
            jax.numpy.broadcast_to(value, batch + value.shape[len(leading) :]) if leading else value
        )

    def mapped(x: Any, dt: Any, t: Any, u: Any, u_next: Any, *values: Any) -> Any:
        parameters = dict(zip(drive.parameters or (), values, strict=True))
        return function(x, dt, Drive(t, u, u_next, parameters or None))

    for _ in batch:
        mapped = jax.vmap(mapped, axes)
    return mapped(*arguments)


def _arguments(x: Any, dt: Any, drive: Drive) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """Each argument by name, with its leading axes."""
    return {
        "x": (x, x.shape[:-1]),
        "dt": (dt, np.shape(dt)),
        "t": (drive.t, np.shape(drive.t)),
        "u": (drive.u, np.shape(drive.u)[:-1]),
        "u_next": (drive.u_next, np.shape(drive.u_next)[:-1]),
        **{f"parameter {k}": (v, np.shape(v)) for k, v in (drive.parameters or {}).items()},
    }
