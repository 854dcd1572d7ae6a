"""A learned force F(u, x, t) at each point."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.pde.config import GridConfig
from sympzoo.models.pde.density import Layer
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw


class Force(nnx.Module):
    """A Fourier series in x, whose coefficients are a small network of u and t.

    Attributes:
        points: After how many points it repeats.
        amplitudes: (channels, harmonics). The first of each is the constant.
    """

    def __init__(self, config: GridConfig, draw: Draw) -> None:
        self.sees_field = config.force_sees("u")
        self.points = config.force_points or config.dim
        self.modes = config.force_modes * config.force_sees("x")
        features = self.sees_field + config.force_sees("t") * (2 if config.force_period else 1)
        width = config.force_width if features else 0
        self.hidden = Layer(features, width, draw)
        self.amplitudes = draw.normal(1 + features + width, 1 + 2 * self.modes, scale=0.0)

    def __call__(self, z: State, times: list[Scalar]) -> State:
        ones = jnp.ones(len(z) if self.sees_field else 1, z.dtype)
        channels = jnp.stack([ones] + [z] * self.sees_field + [each * ones for each in times])
        if self.hidden.width:
            channels = jnp.concatenate([channels, jnp.tanh(self.hidden(channels[1:]))])
        profiles = self.amplitudes[...] @ self._waves(len(z)).astype(z.dtype)
        # Not `.sum(0)`: under vmap and jacfwd, jaxlib 0.10's YNNPACK fusion made garbage of that.
        return functools.reduce(operator.add, channels * profiles)

    def _waves(self, points: int) -> np.ndarray:
        angles = 2 * np.pi / self.points * np.outer(np.arange(self.modes) + 1, np.arange(points))
        return np.concatenate([np.ones((1, points)), np.cos(angles), np.sin(angles)])
