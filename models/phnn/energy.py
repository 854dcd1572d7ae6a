"""The learned forms of the energy H. Each is zero at y = 0, where only a tilt gives it a slope."""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.activations import log_cosh
from sympzoo.models.errors import SympzooError
from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.networks import LIGHT_DECAY, features, pick, positive_root
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, assign

MAX_MONOMIALS = 5000


class Quadratic(nnx.Module):
    """½ xᵀQx, with Q positive definite if it is to be convex."""

    def __init__(self, size: int, draw: Draw, *, convex: bool) -> None:
        self.convex = convex
        self.entries = draw.param(np.eye(size), decay=LIGHT_DECAY)

    def __call__(self, x: jax.Array) -> Scalar:
        image = x @ self.entries[...]
        return (image @ image + 1e-6 * (x @ x) if self.convex else image @ x) / 2


class Ridges(nnx.Module):
    """Softplus units, each less its tangent at zero. With no negative heights the sum is convex."""

    def __init__(self, size: int, width: int, draw: Draw, *, convex: bool) -> None:
        self.convex = convex
        self.inner = draw.normal(size, width, scale=1 / np.sqrt(size), decay=LIGHT_DECAY)
        self.bias = draw.normal(width, scale=0.7, decay=LIGHT_DECAY)
        self.heights = draw.normal(width, scale=0.1 if convex else 0.001)

    def __call__(self, x: jax.Array) -> Scalar:
        s, bias, heights = x @ self.inner[...], self.bias[...], self.heights[...]
        units = log_cosh(s + bias) - log_cosh(bias) - jnp.tanh(bias) * s
        return units @ (heights * heights if self.convex else heights)


class Stops(nnx.Module):
    """One-sided springs on one state, each less its tangent at zero.

    Their force is a line with corners, which can sharpen into an end stop or an overflow.
    """

    def __init__(self, count: int, draw: Draw) -> None:
        self.knots = draw.normal(count, scale=0.7, decay=LIGHT_DECAY)
        self.log_sharpness = draw.param(np.ones(count), decay=LIGHT_DECAY)
        self.stiffness = draw.normal(count, scale=0.01, decay=LIGHT_DECAY)

    def __call__(self, x: jax.Array) -> Scalar:
        knots, rounding = self.knots[...], jnp.exp(-2 * self.log_sharpness[...])
        size, size_at_zero = (jnp.sqrt(s * s + rounding) for s in (x - knots, knots))
        stretch, at_zero = (size + x - knots) / 2, (size_at_zero - knots) / 2
        energies = stretch * stretch / 2 - at_zero * at_zero * (0.5 + x / size_at_zero)
        return energies @ self.stiffness[...]


class Monomials(nnx.Module):
    """Every monomial from the third degree up. Unlike a network, they extrapolate a polynomial."""

    def __init__(self, size: int, degree: int, draw: Draw) -> None:
        if math.comb(size + degree, degree) > MAX_MONOMIALS:
            raise SympzooError(f"The polynomial would have more than {MAX_MONOMIALS:,} terms.")
        self.size, self.degree = size, degree
        self.coefficients = draw.normal(len(self._factors()), scale=0.001)

    def _factors(self) -> np.ndarray:
        """The factors of each monomial, as indices into (1, x)."""
        every = itertools.combinations_with_replacement(range(self.size + 1), self.degree)
        return np.array([factors for factors in every if factors[-3]])

    def __call__(self, x: jax.Array) -> Scalar:
        padded = jnp.concatenate([jnp.ones(1, x.dtype), x])
        choices = np.eye(self.size + 1, dtype=x.dtype)[self._factors().T]
        return math.prod(choice @ padded for choice in choices) @ self.coefficients[...]


class Energy(nnx.Module):
    """H as a sum over groups of states: one, each alone, q and p apart, or the potential's q."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        dim, half = config.dim, config.dim // 2
        if config.energy == "local":
            states = range(dim if config.mass is None else half)
            self.groups: tuple[tuple[int, int], ...] = tuple((i, i + 1) for i in states)
        elif config.mass is not None:
            self.groups = ((0, half),)
        else:
            self.groups = ((0, half), (half, dim)) if config.energy == "separable" else ((0, dim),)
        self.tilted = tuple(
            i for i in range(self.groups[-1][1]) if config.rest is None and i not in config.angles
        )
        self.tilt = draw.param(np.zeros(len(self.tilted)), decay=0.0)
        if config.energy == "linear":
            self.groups = ()
        self.parts = nnx.List(_Part(config, low, high, draw) for low, high in self.groups)

    def __call__(self, y: State) -> Scalar:
        groups = zip(self.parts, self.groups, strict=True)
        total: Any = (
            sum(part(y[low:high]) for part, (low, high) in groups) if self.groups else 0 * y[0]
        )
        return total + self.tilt[...] @ (pick(self.tilted, y) @ y) if self.tilted else total

    def set_quadratic(self, hessian: np.ndarray, tilt: np.ndarray) -> None:
        """Take these derivatives at y = 0, but for what the network adds."""
        assign(self.tilt, tilt[list(self.tilted)])
        for part, (low, high) in zip(self.parts, self.groups, strict=True):
            part.set_quadratic(hessian[low:high, low:high], tilt[low:high])


class _Part(nnx.Module):
    def __init__(self, config: PHConfig, low: int, high: int, draw: Draw) -> None:
        self.angles = tuple(i - low for i in config.angles if low <= i < high)
        size, convex = high - low + len(self.angles), config.energy == "convex"
        self.terms: nnx.List = nnx.List([Quadratic(size, draw, convex=convex)])
        if config.energy == "polynomial" and config.degree > 2:
            self.terms.append(Monomials(size, config.degree, draw))
        elif config.energy == "local":
            self.terms.append(Stops(config.width, draw))
        elif config.energy not in ("quadratic", "polynomial"):
            self.terms.append(Ridges(size, config.width, draw, convex=convex))
        # The weights of each 1 − cos θ, and of each sin θ unless the rest state rules them out.
        sines = self.angles if config.rest is None else ()
        self.waved = (*sines, *range(high - low, size))
        self.waves = draw.param(np.zeros(len(self.waved)), decay=0.0)

    def __call__(self, y: jax.Array) -> Scalar:
        x = features(y, self.angles)
        total: Any = sum(term(x) for term in self.terms)
        return total + self.waves[...] @ (pick(self.waved, x) @ x) if self.waved else total

    def set_quadratic(self, hessian: np.ndarray, tilt: np.ndarray) -> None:
        # An angle's own curvature goes to 1 − cos θ, which is what gravity gives.
        quadratic, angles = self.terms[0], list(self.angles)
        slopes = np.append(tilt, hessian[angles, angles])
        entries = np.pad(hessian, (0, len(angles)))
        entries[angles, angles] = 0.0
        assign(self.waves, slopes[list(self.waved)])
        assign(quadratic.entries, positive_root(entries, 1e-2) if quadratic.convex else entries)
