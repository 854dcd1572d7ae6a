"""The layer that several families share: the flow of a network with one hidden layer."""

from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.activations import log_cosh
from sympzoo.models.canonical import apply_j
from sympzoo.models.config import Layers, Width
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.general import GeneralConfig, GeneralSympNet
from sympzoo.models.weights import Draw

Activation = Literal["tanh", "sigmoid", "sin"]
Elementwise = Callable[[jax.Array], jax.Array]

ACTIVATIONS: dict[Activation, Elementwise] = {
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "sin": jnp.sin,
}
ANTIDERIVATIVES: dict[Activation, Elementwise] = {
    "tanh": log_cosh,
    "sigmoid": lambda s: s / 2 + log_cosh(s / 2),
    "sin": lambda s: -jnp.cos(s),
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RidgeSum:
    """The Hamiltonian Σ aᵢ profile(cᵢᵀz + bᵢ), whose rows cᵢ satisfy cᵢᵀ J cⱼ = 0.

    The units may share a single row.
    """

    rows: jax.Array
    biases: jax.Array
    amplitudes: jax.Array
    profile: Elementwise = dataclass_field(metadata={"static": True})

    def field(self, z: State) -> State:
        return jax.grad(self._network)(self.rows @ z) @ apply_j(self.rows)

    def hamiltonian(self, z: State) -> Scalar:
        return self._network(self.rows @ z)

    def _network(self, s: jax.Array) -> Scalar:
        return self.amplitudes @ self.profile(s + self.biases)


class NetworkConfig(GeneralConfig, frozen=True, kw_only=True):
    """`width` is the number of hidden units in each layer."""

    layers: Layers = 12
    width: Width = 8
    activation: Activation = "tanh"


class NetworkSympNet(GeneralSympNet):
    """A SympNet whose layers are networks of dim / 2 coordinates that commute with one another."""

    Options = NetworkConfig
    config: NetworkConfig

    def __init__(self, config: NetworkConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        shape, inputs = (config.layers, config.width), config.dim // 2
        self.kernels = draw.normal(*shape, inputs, scale=0.4 / inputs**0.5, decay=3.0)
        self.biases = draw.normal(*shape, scale=0.5)
        self.amplitudes = draw.normal(*shape, scale=0.01, decay=0.03)

    def ridge_sums(
        self, rows: jax.Array, profiles: dict[Activation, Elementwise]
    ) -> tuple[RidgeSum]:
        profile = profiles[self.config.activation]
        return (RidgeSum(rows, self.biases[...], self.amplitudes[...], profile),)


def on_one_side(rows: jax.Array, on_q: np.ndarray) -> jax.Array:
    """Stacked rows of length n, as rows of length 2n that see only q, or else only p."""
    on_q = on_q.reshape(-1, *[1] * (rows.ndim - 1))
    return jnp.concatenate([rows * on_q, rows * ~on_q], axis=-1)


def alternating(count: int) -> np.ndarray:
    """False, True, False, ..."""
    return np.arange(count) % 2 == 1
