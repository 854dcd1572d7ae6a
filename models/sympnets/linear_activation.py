"""The LA-SympNet: linear shears, with activations between them."""

from typing import Annotated

import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.models.config import Layers
from sympzoo.models.sympnets.general import GeneralConfig, GeneralSympNet
from sympzoo.models.sympnets.one_sided import (
    Activations,
    OneSided,
    PackedQuadratic,
    Quadratic,
    unpacked,
)
from sympzoo.models.sympnets.ridge_sum import Activation, alternating
from sympzoo.models.weights import Draw

_MOST_UNPACKED_AT_ONCE = 64  # In rows of a matrix.


class LAConfig(GeneralConfig, frozen=True, kw_only=True):
    """Options of `la_sympnet`: `layers` linear blocks, of `sublayers` shears each."""

    layers: Layers = 24
    sublayers: Annotated[int, msgspec.Meta(ge=1, le=16)] = 3
    activation: Activation = "tanh"


class LASympNet(GeneralSympNet):
    """Blocks of the shears q + h (Sp + b) and p − h (Sq + b) in turn, each S symmetric.

    Between one block and the next comes q + h a σ(p) or p − h a σ(q). P. Jin, Z. Zhang, A. Zhu,
    Y. Tang and G. Karniadakis, "SympNets" (2020).
    """

    Options = LAConfig
    config: LAConfig

    def __init__(self, config: LAConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        n, shears = config.dim // 2, (config.sublayers, config.layers)
        self.triangles = draw.normal(*shears, n * (n + 1) // 2, scale=0.1, decay=0.01)
        self.biases = draw.normal(min(2, config.sublayers), config.layers, n, scale=0.1, decay=0.01)
        self.amplitudes = draw.normal(config.layers - 1, n, scale=0.1, decay=0.01)

    def stacks(self) -> tuple[OneSided, ...]:
        n, layers = self.dim // 2, self.config.layers
        biases = jnp.pad(self.biases[...], ((0, max(0, self.config.sublayers - 2)), (0, 0), (0, 0)))
        quadratics: list[Quadratic | PackedQuadratic]
        if n <= _MOST_UNPACKED_AT_ONCE:
            quadratics = [*map(Quadratic, unpacked(self.triangles[...], n), biases)]
        else:  # One at a time, so that each is used while it is in the cache.
            quadratics = [*map(PackedQuadratic, self.triangles[...], biases)]
        shears = [OneSided(np.full(layers, i % 2 == 1), each) for i, each in enumerate(quadratics)]
        # No activation follows the last block.
        amplitudes = jnp.pad(self.amplitudes[...], ((0, 1), (0, 0)))
        activations = Activations(amplitudes, self.config.activation)
        return (*shears, OneSided(alternating(layers), activations))
