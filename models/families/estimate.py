"""A parameter as something that a fit can move, without leaving its range."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from sympzoo.models.cards.parameters import Parameter
from sympzoo.models.weights import Draw

_INSIDE_THE_ENDS = 0.999  # At an end itself, the sine below has no slope to leave it by.


class Estimate(nnx.Module):
    """A value of the parameter for every real `position`, which changes by about one at most."""

    def __init__(self, parameter: Parameter, draw: Draw) -> None:
        self.start, self.low, self.high = parameter.value, parameter.low, parameter.high
        position = 0.0
        if self.low is not None and self.high is not None:
            share = (2 * self.start - self.low - self.high) / (self.high - self.low)
            position = math.asin(min(max(share, -_INSIDE_THE_ENDS), _INSIDE_THE_ENDS))
        self.position = draw.param(position, decay=0.0)

    def __call__(self) -> jax.Array:
        position, low, high = self.position[...], self.low, self.high
        if low is not None and high is not None:
            return low + (high - low) * (1 + jnp.sin(position)) / 2
        if (end := high if low is None else low) is not None and end != self.start:
            return end + (self.start - end) * jnp.exp(position)
        return self.start + (abs(self.start) or 1.0) * position
