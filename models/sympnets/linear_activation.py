"""The LA-SympNet of Jin, Zhang, Zhu, Tang and Karniadakis (2020)."""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.models.canonical import turn
from sympzoo.models.config import Layers
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.sympnets.units import (
    ANTIDERIVATIVES,
    Activation,
    Units,
    alternating,
    on_one_side,
)
from sympzoo.models.weights import Draw


class LinearShear(NamedTuple):
    """The Hamiltonian ½ zᵀ hessian z + biasᵀz, in q alone or in p alone."""

    hessian: jax.Array
    bias: jax.Array

    def field(self, z: State) -> State:
        return z @ turn(self.hessian) + turn(self.bias)

    def hamiltonian(self, z: State) -> Scalar:
        return z @ (self.hessian @ z / 2 + self.bias)


class LAConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of `la_sympnet`: `layers` linear blocks, of `sublayers` shears each."""

    layers: Layers = 24
    sublayers: Annotated[int, msgspec.Meta(ge=1, le=16)] = 3
    activation: Activation = "tanh"


class LASympNet(SympNet):
    """Blocks of linear shears, with aᵀ(∫σ)(p) or aᵀ(∫σ)(q) between one block and the next."""

    Options = LAConfig
    config: LAConfig

    def __init__(self, config: LAConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        n, shears = config.dim // 2, (config.sublayers, config.layers)
        self.triangles = draw.normal(*shears, n * (n + 1) // 2, scale=0.1, decay=0.01)
        self.biases = draw.normal(min(2, config.sublayers), config.layers, n, scale=0.1, decay=0.01)
        self.amplitudes = draw.normal(config.layers - 1, n, scale=0.1, decay=0.01)

    def stacks(self) -> tuple[LinearShear | Units, ...]:
        n, layers = self.dim // 2, self.config.layers
        place = np.zeros((n, n), int)
        place[np.triu_indices(n)] = np.arange(n * (n + 1) // 2)
        matrices = self.triangles[...][..., np.maximum(place, place.T)]
        biases = jnp.pad(self.biases[...], ((0, max(0, self.config.sublayers - 2)), (0, 0), (0, 0)))
        shears = []
        for sublayer, (matrix, bias) in enumerate(zip(matrices, biases, strict=True)):
            on_q = np.full(layers, sublayer % 2 == 1)
            hessian = on_one_side(on_one_side(matrix, on_q).mT, on_q)
            shears.append(LinearShear(hessian, on_one_side(bias, on_q)))
        rows = on_one_side(
            jnp.tile(jnp.eye(n, dtype=self.dtype), (layers, 1, 1)), alternating(layers)
        )
        # No activation follows the last block.
        amplitudes = jnp.pad(self.amplitudes[...], ((0, 1), (0, 0)))
        profile = ANTIDERIVATIVES[self.config.activation]
        return (*shears, Units(rows, jnp.zeros_like(amplitudes), amplitudes, profile))
