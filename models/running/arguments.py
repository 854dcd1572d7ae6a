"""The arguments of a step as a user passes them, made into arrays and checked."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.pair import Drive
from sympzoo.models.signature import Signature
from sympzoo.models.weights import is_traced


def checked_array(name: str, value: Any, dtype: np.dtype, length: int | None = None) -> Any:
    """A finite array, whose last axis has this length if one is given. It may be traced."""
    try:
        array = (jnp if is_traced(value) else np).asarray(value, dtype)
    except (TypeError, ValueError) as error:
        raise SympzooError(f"{name} is not an array of numbers: {error}") from None
    if length is not None and array.shape[-1:] != (length,):
        raise SympzooError(f"{name} needs a last axis of length {length}, got {array.shape}.")
    if not is_traced(array) and not np.isfinite(array).all():
        raise SympzooError(f"{name} holds NaN or infinity.")
    return array


def checked_drive(signature: Signature, drive: Drive, dtype: np.dtype) -> Drive:
    """The drive as arrays, provided that it holds just what the step takes."""
    if signature.uses_time and drive.t is None:
        raise SympzooError("This model depends on time: pass t.")
    for name, needed in (("u", bool(signature.inputs)), ("u_next", signature.uses_next_input)):
        if needed != (getattr(drive, name) is not None):
            listed = f", with a value for {', '.join(signature.inputs)}"
            problem = f"needs {name}{listed}" if needed else f"takes no {name}"
            raise SympzooError(f"This model {problem}.")
    u, u_next = (
        None if u is None else checked_array("u", u, dtype, len(signature.inputs))
        for u in (drive.u, drive.u_next)
    )
    t = checked_array("t", drive.t, dtype) if signature.uses_time else None
    return Drive(t, u, u_next, checked_parameters(signature, drive.parameters, dtype) or None)


def checked_parameters(signature: Signature, values: Any, dtype: np.dtype) -> dict[str, Any]:
    """Values for some of the model's parameters, as arrays."""
    if not isinstance(values, Mapping | None):
        raise SympzooError(f"parameters must be a dictionary of names and values, got {values!r}.")
    for name in values or ():
        if name not in signature.parameters:
            raise unknown("parameter", str(name), signature.parameters)
    return {name: checked_array(name, value, dtype) for name, value in (values or {}).items()}
