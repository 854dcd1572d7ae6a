"""The learned forms of the outputs y = h(x, u), which a sensor gives and which are no states."""

import jax
import numpy as np
from flax import nnx

from sympzoo.models.phnn.networks import LIGHT_DECAY, Network
from sympzoo.models.scaling import centre_and_spread
from sympzoo.models.weights import Draw, assign, on_host


class Affine(nnx.Module):
    def __init__(self, inputs: int, outputs: int, draw: Draw) -> None:
        self.constant = draw.param(np.zeros(outputs), decay=0.0)
        self.linear = draw.param(np.eye(inputs, outputs), decay=LIGHT_DECAY)

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.constant[...] + x @ self.linear[...]


class Readout(nnx.Module):
    """From the scaled state and inputs to outputs in the user's units. With no `width`, affine."""

    def __init__(self, inputs: int, outputs: int, width: int | None, draw: Draw) -> None:
        self.shift, self.scale = draw.fixed(np.zeros(outputs)), draw.fixed(np.ones(outputs))
        self.map = (
            Network(inputs, width, np.zeros(outputs), draw)
            if width
            else Affine(inputs, outputs, draw)
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.shift[...] + self.scale[...] * self.map(x)

    def adopt_units(self, y: np.ndarray) -> None:
        """Take those of these outputs, unless the weights were trained in others."""
        if (on_host(self.scale) == 1).all():
            assign(self.scale, centre_and_spread(y)[1])

    def correct(self, x: np.ndarray, errors: np.ndarray) -> None:
        """Add the affine function of `x` that is nearest to these errors."""
        centre, offset = x.mean(0), errors.mean(0)
        slopes = np.linalg.lstsq(x - centre, errors - offset, rcond=1e-4)[0]
        assign(self.shift, on_host(self.shift) + offset - centre @ slopes)
        assign(self.map.linear, on_host(self.map.linear) + slopes / on_host(self.scale))
