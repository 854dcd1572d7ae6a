"""A, S and R: stencils that have their symmetry and sign for all weights.

The size of each trades against H, V and F, so a learned one has its size fixed.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.errors import SympzooError
from sympzoo.models.pde import stencils
from sympzoo.models.weights import Draw

_LEAST_INERTIA = 1e-3
_ROUNDING = 1e-12


class Operator(nnx.Module):
    """The stencil `size` · `taps()`. The model computes with the taps, which are of order one."""

    size = 1.0

    def taps(self) -> jax.Array:
        raise NotImplementedError


class Given(Operator):
    """The user's stencil."""

    def __init__(self, taps: tuple[float, ...], draw: Draw) -> None:
        self.size = float(np.abs(taps).max())
        self.values = draw.fixed(np.divide(taps, self.size))

    def taps(self) -> jax.Array:
        return self.values[...]


class Inertia(Operator):
    """A = CᵀC plus a little of the identity, with taps that sum to one."""

    def __init__(self, reach: int, draw: Draw) -> None:
        self.weights = draw.param(np.zeros(reach))

    def taps(self) -> jax.Array:
        weights = self.weights[...]
        square = _square(jnp.concatenate([1 - weights.sum(keepdims=True), weights]))
        identity = stencils.widened(np.ones(1, square.dtype), len(square))
        return (1 - _LEAST_INERTIA) * square + _LEAST_INERTIA * identity


class Structure(Operator):
    """S = the central difference, plus learned ones over wider gaps."""

    def __init__(self, reach: int, draw: Draw) -> None:
        self.weights = draw.param(np.zeros(reach - 1))

    def taps(self) -> jax.Array:
        ahead = jnp.pad(self.weights[...], (1, 0), constant_values=0.5)
        return jnp.concatenate([-ahead[::-1], jnp.pad(ahead, (1, 0))])


class Damping(Operator):
    """R = CᵀC. If it is `conserving`, C starts with a difference, so that R keeps the mass."""

    def __init__(self, reach: int, draw: Draw, *, conserving: bool) -> None:
        self.conserving = conserving
        self.weights = draw.param(np.zeros(reach - conserving))

    def taps(self) -> jax.Array:
        root = jnp.pad(self.weights[...], (1, 0), constant_values=1.0)
        if self.conserving:
            root = stencils.product(root, np.array([1, -1], root.dtype))
        return _square(root)


def _square(root: jax.Array) -> jax.Array:
    square = stencils.product(root, root[::-1])
    return (square + square[::-1]) / 2  # Rounding must not break the symmetry.


def inertia(option: str | tuple[float, ...] | None, reach: int, draw: Draw) -> Operator:
    if option is None:
        return Given((1.0,), draw)
    if isinstance(option, str):
        return Inertia(reach, draw)
    demand = "symmetric and positive definite"
    return _given("inertia", option, draw, demand, 1, lambda least: least > 1e-5)


def structure(option: str | tuple[float, ...], reach: int, draw: Draw) -> Operator:
    if isinstance(option, str):
        return Structure(reach, draw)
    return _given("structure", option, draw, "skew", -1, lambda least: True)


def damping(option: str | tuple[float, ...], reach: int, draw: Draw) -> Operator:
    if isinstance(option, str):
        return Damping(reach, draw, conserving=option == "conserving")
    demand = "symmetric and positive semi-definite"
    return _given("damping", option, draw, demand, 1, lambda least: least > -_ROUNDING)


def _given(
    name: str,
    taps: tuple[float, ...],
    draw: Draw,
    demand: str,
    mirror: int,
    accepts: Callable[[float], bool],
) -> Given:
    """The stencil, if its mirror image and its least eigenvalue, relative to its size, suit."""
    values = np.array(taps)
    if len(values) % 2 == 0 or not np.isfinite(values).all() or not values.any():
        raise SympzooError(f"{name} needs an odd number of finite taps, not all zero, got {taps}.")
    size, offsets = np.abs(values).max(), np.arange(len(values)) - len(values) // 2
    symbol = np.cos(np.outer(np.linspace(0, np.pi, 4097), offsets)) @ values
    mirrored = mirror * values[::-1]
    if np.abs(values - mirrored).max() > _ROUNDING * size or not accepts(symbol.min() / size):
        raise SympzooError(f"{name} must be {demand}, which the stencil {taps} is not.")
    return Given(tuple((values + mirrored) / 2), draw)
