"""The learned forms of the force F. Each gives one number for each state that it acts on."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.networks import (
    LIGHT_DECAY,
    CornerNetwork,
    TimeNetwork,
    corner,
    features,
    pick,
)
from sympzoo.models.scaling import State
from sympzoo.models.weights import Draw


class Force(nnx.Module):
    """A force of the state and of the time, which runs from −1 to 1 over the data."""

    constant: nnx.Param

    def __call__(self, y: State, t: Any) -> jax.Array:
        raise NotImplementedError


class TimeForce(Force):
    """A network of the time, or of the time and the state."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.angles, self.reads_state = config.angles, config.force == "both"
        inputs = (config.dim + len(config.angles)) * self.reads_state
        self.network = TimeNetwork(inputs, config.force_width, len(config.forced), draw)

    @property
    def constant(self) -> nnx.Param:  # type: ignore[override]
        return self.network.constant

    @property
    def amplitudes(self) -> nnx.Param:
        return self.network.outer

    def __call__(self, y: State, t: Any) -> jax.Array:
        return self.network(t, features(y, self.angles) if self.reads_state else None)


class PeriodicForce(Force):
    """A Fourier series in the time, whose frequency is learned too."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.constant = draw.param(np.zeros(len(config.forced)), decay=LIGHT_DECAY)
        self.frequency = draw.param(np.pi, decay=0.0)
        self.amplitudes = draw.normal(2 * config.harmonics, len(config.forced), scale=0.001)

    def __call__(self, y: State, t: Any) -> jax.Array:
        multiples = np.arange(1, self.amplitudes.shape[0] // 2 + 1, dtype=y.dtype)
        phases = self.frequency[...] * t * multiples
        waves = jnp.concatenate([jnp.cos(phases), jnp.sin(phases)])
        return self.constant[...] + waves @ self.amplitudes[...]


class StateForce(Force):
    """A network of the whole state."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.angles, start = config.angles, np.zeros(len(config.forced))
        inputs = config.dim + len(self.angles)
        self.network = CornerNetwork(inputs, config.force_width, start, draw, gain=0.03)

    @property
    def constant(self) -> nnx.Param:  # type: ignore[override]
        return self.network.constant

    def __call__(self, y: State, t: Any) -> jax.Array:
        return self.network(features(y, self.angles))


class LocalForce(Force):
    """On each state, a line with rounded corners in that state alone: a leak, or a friction law."""

    def __init__(self, config: PHConfig, draw: Draw) -> None:
        self.states, count = config.forced, len(config.forced)
        corners = max(2, config.force_width // count)
        knots = np.linspace(-1, 1, corners + 2)[1:-1, None].repeat(count, axis=1)
        self.constant = draw.param(np.zeros(count), decay=LIGHT_DECAY)
        self.slope = draw.param(np.zeros(count))
        self.knots = draw.param(knots, decay=0.0)
        self.log_sharpness = draw.param(np.full_like(knots, np.log(corners)), decay=LIGHT_DECAY)
        self.bends = draw.normal(corners, count, scale=0.001)

    def __call__(self, y: State, t: Any) -> jax.Array:
        own = pick(self.states, y) @ y
        corners = corner(own - self.knots[...], self.log_sharpness[...])
        return self.constant[...] + self.slope[...] * own + (self.bends[...] * corners).sum(0)


FORCES: dict[Any, Any] = {
    "time": TimeForce,
    "both": TimeForce,
    "periodic": PeriodicForce,
    "state": StateForce,
    "local": LocalForce,
}
