"""Users' arguments as checked values, or else as an error that names the argument."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from sympzoo.models.errors import SympzooError


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        end = "up" if most == math.inf else f"to {most:,}"
        raise SympzooError(f"{name} must be a whole number from {least:,} {end}, got {value!r}.")
    return int(value)


def positive(name: str, value: Any) -> float:
    if not (
        np.ndim(value) == 0 and isinstance(np.asarray(value).item(), Real) and 0 < value < math.inf
    ):
        raise SympzooError(f"{name} must be positive, got {value}.")
    return float(value)


def positives(**values: Any) -> dict[str, float]:
    return {name: positive(name, value) for name, value in values.items()}


def numbers(
    name: str, value: Any, shape: tuple[int | None, ...], *, missing: bool = False
) -> np.ndarray:
    """A finite float64 array of this shape, where None is any length but zero.

    Args:
        missing: Let NaN through.
    """
    try:
        array = np.asarray(value, np.float64)
    except (TypeError, ValueError) as error:
        raise SympzooError(f"{name} is not an array of numbers: {error}") from None
    lengths = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or not array.size or any(n not in (None, m) for m, n in lengths):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise SympzooError(f"{name} needs the shape ({wanted}), got {array.shape}.")
    if len(bad := np.argwhere(np.isinf(array) if missing else ~np.isfinite(array))):
        raise SympzooError(
            f"{name}{bad[0].tolist() or ''} is {array[tuple(bad[0])]}, not a number."
        )
    return array


def names(value: str | Sequence[str] | None) -> list[str]:
    """Different names, given as a list or between commas."""
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",")] if value else None
    listed = [] if value is None else list(value)
    if not all(isinstance(name, str) for name in listed) or len(set(listed)) < len(listed):
        raise SympzooError(f"Expected different names, got {listed}.")
    return listed
