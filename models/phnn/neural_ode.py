"""The baseline: a vector field with no structure."""

from collections.abc import Iterator
from typing import Any, Literal, Self

import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.cards.card import default_state_names
from sympzoo.models.config import Width
from sympzoo.models.flow import FlowConfig, FlowModel
from sympzoo.models.pair import Pair
from sympzoo.models.phnn.networks import CornerNetwork, Network, TimeNetwork
from sympzoo.models.phnn.regression import Slopes
from sympzoo.models.scaling import State
from sympzoo.models.weights import Draw, assign


class NeuralODEConfig(FlowConfig, frozen=True, kw_only=True):
    """`time` makes the field f(x, u, t) if "joint", and f(x, u) + g(t) if "separate"."""

    width: Width = 32
    activation: Literal["tanh", "softplus"] = "tanh"
    time: Literal["joint", "separate"] | None = None


class NeuralODE(FlowModel):
    """ẋ as a linear map plus a network. R. Chen and others, "Neural ODEs" (2018)."""

    Options = NeuralODEConfig
    config: NeuralODEConfig

    def __init__(self, config: NeuralODEConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        inputs = config.dim + config.inputs + (config.time == "joint")
        network = Network if config.activation == "tanh" else CornerNetwork
        self.network = network(inputs, config.width, np.zeros(config.dim), draw)
        self.of_time = nnx.data(
            TimeNetwork(0, config.width, config.dim, draw) if config.time == "separate" else None
        )

    @property
    def default_names(self) -> tuple[str, ...]:
        return default_state_names(self.dim, canonical=False)

    @property
    def uses_time(self) -> bool:
        return self.config.time is not None

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        copy, slopes = nnx.clone(self), Slopes.of(self, pairs)
        if copy.of_time is None:
            field = slopes.regress(slopes.t[:, None] if self.uses_time else None)
            linear = np.hstack([field.state, field.inputs, field.signals])
        else:
            field = slopes.regress(copy.of_time.units_on_host(slopes.t))
            linear = np.hstack([field.state, field.inputs])
            assign(copy.of_time.outer, field.signals.T)
        assign(copy.network.linear, linear.T)
        assign(copy.network.constant, field.constant)
        yield copy

    def field(self, y: State, t: Any, u: Any) -> State:
        inputs = [y] if u is None else [y, u / self.input_scale[...]]
        if self.config.time == "joint":
            inputs.append(self.scaled_time(t)[None])
        speed = self.network(jnp.concatenate(inputs))
        return speed if self.of_time is None else speed + self.of_time(self.scaled_time(t))
