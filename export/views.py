"""Values of a graph as views of flat arrays, so that moving elements about costs nothing."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    """Elements of a named array. Slicing or reshaping `places` does the same to the value.

    Attributes:
        offset: What to add to each place, as C, if that is known only when the code runs.
    """

    name: str
    places: np.ndarray
    dtype: np.dtype
    offset: str = ""

    @classmethod
    def whole(cls, name: str, shape: Sequence[int], dtype: Any) -> "View":
        return cls(name, np.arange(math.prod(shape)).reshape(shape), np.dtype(dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape


Value = View | np.ndarray
"""A constant is a numpy array."""


def rearranged(value: Value, move: Callable[[np.ndarray], Any]) -> Any:
    """The value after a function that only moves elements."""
    if isinstance(value, View):
        return value._replace(places=np.asarray(move(value.places)))
    return np.asarray(move(value))
