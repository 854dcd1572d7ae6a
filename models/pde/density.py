"""What a network sees of each point, and the local densities of H and V."""

import functools
import itertools
import operator

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from numpy.typing import ArrayLike

from sympzoo.models.activations import log_cosh
from sympzoo.models.pde import stencils
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, assign


class Window(nnx.Module):
    """A narrow convolution: the field's differences of some orders, each scaled to order one."""

    def __init__(self, orders: tuple[int, ...], draw: Draw) -> None:
        self.orders = tuple(sorted(set(orders)))
        self.sizes = draw.fixed(np.ones(len(self.orders)))

    def __call__(self, z: State) -> list[jax.Array]:
        differences = stencils.differences(z, self.orders)
        return [each / self.sizes[i] for i, each in enumerate(differences)]

    def adopt(self, fields: np.ndarray) -> None:
        wrapped = np.pad(fields, ((0, 0), (0, self.orders[-1])), "wrap")
        sizes = [np.abs(np.diff(wrapped, n)).max() if n else 1.0 for n in self.orders]
        assign(self.sizes, np.where(np.greater(sizes, 1e-12), sizes, 1.0))


class Layer(nnx.Module):
    """The inputs of `width` units, at each point."""

    def __init__(self, features: int, width: int, draw: Draw, *, scale: ArrayLike = 2.0) -> None:
        self.width = width
        self.directions = draw.param(np.multiply(scale, draw.noise(width, features)), decay=1e-4)
        self.biases = draw.normal(width, 1, decay=1e-2)

    def __call__(self, features: jax.Array) -> jax.Array:
        return self.directions[...] @ features + self.biases[...]


class Density(nnx.Module):
    """Σ over the grid of a polynomial in the window, plus `width` units log cosh."""

    def __init__(self, orders: tuple[int, ...], degree: int, width: int, draw: Draw) -> None:
        self.window = Window(orders, draw)
        features = range(len(self.window.orders))
        self.monomials = tuple(
            factors
            for power in range(1, degree + 1)
            for factors in itertools.combinations_with_replacement(features, power)
        )
        # A stiff term has large coefficients, so they hardly decay.
        self.coefficients = draw.normal(len(self.monomials), scale=0.0, decay=1e-8)
        # Most slopes are far below the steepest, so a density of slopes needs sharp units too.
        sharpness = 1.0 if 0 in orders else np.geomspace(1, 64, width)[:, None]
        self.hidden = Layer(len(features), width, draw, scale=sharpness)
        self.heights = draw.normal(width, scale=1e-9, decay=1e-2)

    def __call__(self, z: State) -> Scalar:
        features = self.window(z)
        density = sum(
            functools.reduce(operator.mul, [features[i] for i in factors], self.coefficients[n])
            for n, factors in enumerate(self.monomials)
        )
        if self.hidden.width:
            density += self.heights[...] @ log_cosh(self.hidden(jnp.stack(features)))
        return jnp.sum(density)
