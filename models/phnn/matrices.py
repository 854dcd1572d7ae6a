"""The learned forms of S, R, M, G and the friction, each with its property for all weights."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from numpy.typing import ArrayLike

from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.networks import LIGHT_DECAY, Network, features, pick, positive_root
from sympzoo.models.scaling import State
from sympzoo.models.weights import Draw, assign

_FIRST_DAMPING_ROOT = _FIRST_FRICTION_ROOT = 0.3
# The gradient of indexing is a scatter, which would keep a small model from being one kernel.
_MAX_PLACED_BY_PRODUCT = 100


class Entries(nnx.Module):
    """A matrix whose free entries are constants, or a network of `inputs` states."""

    def __init__(
        self, start: np.ndarray, free: ArrayLike, config: PHConfig, draw: Draw, *, inputs: int
    ) -> None:
        self.shape, self.angles = start.shape, config.angles
        self.free = tuple(np.flatnonzero(free).tolist())
        first = start.ravel()[list(self.free)]
        self.values: Network | nnx.Param = (
            Network(inputs + len(config.angles), config.width, first, draw)
            if inputs
            else draw.param(first, decay=0.0 if len(first) == len(start) else LIGHT_DECAY)
        )

    def __call__(self, y: jax.Array) -> jax.Array:
        source = self.values
        values = source(features(y, self.angles)) if isinstance(source, Network) else source[...]
        # The entries that are not free read a zero that is put in front.
        place = np.zeros(self.shape, np.int32)
        place.flat[list(self.free)] = 1 + np.arange(len(self.free))
        if place.size <= _MAX_PLACED_BY_PRODUCT:
            return np.eye(1 + len(values), dtype=y.dtype)[place][..., 1:] @ values
        return jnp.concatenate([jnp.zeros(1, y.dtype), values])[place]

    def set(self, matrix: np.ndarray) -> None:
        """Take the free entries of this matrix as the constant part."""
        constant = self.values.constant if isinstance(self.values, Network) else self.values
        assign(constant, matrix.ravel()[list(self.free)])


class Structure(nnx.Module):
    """S = A − Aᵀ."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        dim, even = config.dim, config.dim // 2 * 2
        start = 0.1 * draw.noise(dim, dim)
        start[:even, :even] += canonical_matrix(even)
        inputs = dim if config.structure == "network" else 0
        self.upper = Entries(start, np.tri(dim, k=-1).T, config, draw, inputs=inputs)

    def __call__(self, y: State) -> jax.Array:
        upper = self.upper(y)
        return upper - upper.T


class Damping(nnx.Module):
    """R = BBᵀ on the chosen states, with B diagonal or triangular."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.states, count = config.damped, len(config.damped)
        free = np.eye(count) if config.damping == "diagonal" else np.tri(count)
        inputs = config.dim if config.damping == "network" else 0
        self.root = Entries(_FIRST_DAMPING_ROOT * np.eye(count), free, config, draw, inputs=inputs)

    def __call__(self, y: State) -> jax.Array:
        root = pick(self.states, y).T @ self.root(y)
        return root @ root.T

    def set(self, matrix: np.ndarray, *, least: float) -> np.ndarray:
        """Become this R, with its eigenvalues raised to `least`, and return the result."""
        chosen = pick(self.states, matrix)
        root = positive_root(chosen @ matrix @ chosen.T, least)
        self.root.set(root)
        return chosen.T @ root @ root.T @ chosen


class Friction(nnx.Module):
    """The size of the Coulomb friction on each state, which is never negative."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.states = config.rubbed
        self.root = draw.param(np.full(len(self.states), _FIRST_FRICTION_ROOT), decay=0.0)

    def __call__(self, y: State) -> State:
        return self.root[...] ** 2 @ pick(self.states, y)


class InputNetwork(nnx.Module):
    """G(x), with a row for each of the chosen states."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        start = 0.1 * draw.noise(len(config.driven), config.inputs)
        self.entries = Entries(start, np.ones_like(start), config, draw, inputs=config.dim)

    def __call__(self, y: State) -> jax.Array:
        return self.entries(y)


class Mass(nnx.Module):
    """M = BBᵀ, kept positive definite.

    A linkage has this form, with B the Jacobian of its bodies' positions, which is linear in the
    sines and cosines of its angles. So where M varies, B has two columns for each position.
    """

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        count = config.dim // 2
        if config.mass == "network":
            start = np.eye(count, 2 * count) + 0.1 * draw.noise(count, 2 * count)
            self.root = Entries(start, np.ones_like(start), config, draw, inputs=count)
        else:
            self.root = Entries(np.eye(count), np.tri(count), config, draw, inputs=0)

    def __call__(self, q: jax.Array) -> jax.Array:
        root = self.root(q)
        return root @ root.T + 1e-4 * np.eye(len(q), dtype=q.dtype)
