"""The change from the user's units to the ones a model computes in."""

import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from sympzoo.models.pair import Pair
from sympzoo.models.weights import Draw, assign, on_host

State = Float[Array, " dim"]
Scalar = Float[Array, ""]


class Scaling(nnx.Module):
    """z = (x − shift) / scale and h = rate · dt, so that states and speeds are of order one.

    `length` is the length of the state, or one where every state shares a unit.
    """

    def __init__(self, length: int, draw: Draw) -> None:
        self.shift = draw.fixed(np.zeros(length))
        self.scale = draw.fixed(np.ones(length))
        self.rate = draw.fixed(1.0)

    def inward(self, x: State) -> State:
        return (x - self.shift[...]) / self.scale[...]

    def outward(self, z: State) -> State:
        return z * self.scale[...] + self.shift[...]

    def adopt(self, pairs: Pair, shift: ArrayLike, scale: ArrayLike) -> None:
        """Take this shift and scale, and the unit of time in which the data moves at speed one."""
        speed = (pairs.x_next - pairs.x) / pairs.dt[:, None] / scale
        size = (pairs.x - shift) / scale
        moves = np.any(speed) and np.any(size)
        assign(self.shift, shift)
        assign(self.scale, scale)
        assign(self.rate, np.linalg.norm(speed) / np.linalg.norm(size) if moves else 1.0)

    @property
    def was_adopted(self) -> bool:
        """Whether the units came from data."""
        return bool(on_host(self.rate) != 1)

    def on_host(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Shift, scale and rate for numpy."""
        return on_host(self.shift), on_host(self.scale), float(on_host(self.rate))


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and half the range of each column; a constant column has a spread of one."""
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
