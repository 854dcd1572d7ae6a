"""The small networks that the terms are made of."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from numpy.typing import ArrayLike

from sympzoo.models.activations import log_cosh
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, on_host

LIGHT_DECAY = 0.01
"""For the constant, linear and quadratic parts, so that they explain whatever they can."""


def pick(indices: Sequence[int], like: jax.Array | np.ndarray) -> np.ndarray:
    """The matrix that takes these entries out of a vector; from the right, it puts them back."""
    return np.eye(len(like), dtype=like.dtype)[list(indices)]


def features(y: State, angles: tuple[int, ...]) -> jax.Array:
    """The state with sin θ for each angle θ, and then each 1 − cos θ. All are zero at y = 0."""
    if not angles:
        return y
    chosen = pick(angles, y)
    theta = chosen @ y
    return jnp.concatenate([y * (1 - chosen.sum(0)) + jnp.sin(theta) @ chosen, 1 - jnp.cos(theta)])


def positive_root(matrix: np.ndarray, least: float) -> np.ndarray:
    """The triangular B with BBᵀ = matrix, once its eigenvalues are raised to `least`."""
    values, vectors = np.linalg.eigh(matrix)
    return np.linalg.qr((vectors * np.sqrt(np.maximum(values, least))).T).R.T


def corner(s: jax.Array, log_sharpness: jax.Array) -> jax.Array:
    """A softplus, up to a constant, that can sharpen into the corner of a saturation."""
    sharpness = jnp.exp(log_sharpness)
    return (s + log_cosh(sharpness * s) / sharpness) / 2


class Network(nnx.Module):
    """A constant, plus a linear map, plus a layer of tanh units. It starts close to `start`.

    An optimiser takes short steps in the weights. So a small `gain` on the output makes a network
    the last to take up what other terms could explain too.
    """

    def __init__(
        self, inputs: int, width: int, start: ArrayLike, draw: Draw, gain: float = 1.0
    ) -> None:
        outputs, self.gain = np.size(start), gain
        self.constant = draw.param(np.ravel(start), decay=LIGHT_DECAY)
        self.linear = draw.normal(inputs, outputs, scale=0.0, decay=0.1 * gain**2)
        self.inner = draw.normal(inputs, width, scale=1.5 / np.sqrt(inputs), decay=LIGHT_DECAY)
        self.bias = draw.normal(width, scale=0.7, decay=LIGHT_DECAY)
        self.outer = draw.normal(width, outputs, scale=0.01, decay=gain**2)

    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = self.activate(x @ self.inner[...] + self.bias[...])
        return self.constant[...] + self.gain * (x @ self.linear[...] + hidden @ self.outer[...])

    def activate(self, levels: jax.Array) -> jax.Array:
        return jnp.tanh(levels)


class CornerNetwork(Network):
    """The same with softplus units, each of its own sharpness."""

    def __init__(
        self, inputs: int, width: int, start: ArrayLike, draw: Draw, gain: float = 1.0
    ) -> None:
        super().__init__(inputs, width, start, draw, gain)
        self.log_sharpness = draw.param(np.zeros(width), decay=LIGHT_DECAY)

    def activate(self, levels: jax.Array) -> jax.Array:
        return corner(levels, self.log_sharpness[...])


class TimeNetwork(nnx.Module):
    """tanh units that start evenly spread over times from −1 to 1, and may read `inputs` too."""

    def __init__(self, inputs: int, width: int, outputs: int, draw: Draw) -> None:
        self.constant = draw.param(np.zeros(outputs), decay=LIGHT_DECAY)
        # Neighbouring units overlap enough for their sum to follow a smooth signal closely.
        self.slope = max(1.0, width / 7)
        self.knots = draw.param(np.linspace(-1.15, 1.15, width), decay=0.0)
        self.log_slopes = draw.normal(width, scale=0.01)
        self.inner = draw.normal(inputs, width, scale=0.01)
        self.outer = draw.normal(width, outputs, scale=0.001, decay=0.1)

    def __call__(self, t: Scalar, x: jax.Array | None = None) -> jax.Array:
        level = self.slope * jnp.exp(self.log_slopes[...]) * (t - self.knots[...])
        if x is not None:
            level += x @ self.inner[...]
        return self.constant[...] + jnp.tanh(level) @ self.outer[...]

    def units_on_host(self, times: np.ndarray) -> np.ndarray:
        """Each unit's value at each time, with the other inputs at zero."""
        knots, log_slopes = on_host(self.knots), on_host(self.log_slopes)
        return np.tanh(self.slope * np.exp(log_slopes) * (times[:, None] - knots))
