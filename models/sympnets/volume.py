"""A volume-preserving network of ridge shears, for flows with no divergence."""

import jax.numpy as jnp

from sympzoo.models.config import Layers
from sympzoo.models.errors import SympzooError
from sympzoo.models.sympnets.polynomial import Degree, PolynomialRidge, slope_decay, unit_rows
from sympzoo.models.sympnets.shear import ShearConfig, ShearNet
from sympzoo.models.weights import Draw


class VolumeConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of `volnet`. `degree` is that of each layer's α."""

    layers: Layers = 16
    degree: Degree = 6


class VolNet(ShearNet):
    """Layers z + h α′(wᵀz) v, with α′(s) = Σ slopes[i] · sⁱ, unit v and w, and vᵀw = 0.

    Each has determinant one, in any dimension. B. Tapley's package strupnet has such a family.
    """

    Options = VolumeConfig
    config: VolumeConfig

    def __init__(self, config: VolumeConfig, *, draw: Draw) -> None:
        if config.dim < 2:
            raise SympzooError("A volnet needs at least two states.")
        super().__init__(config, draw=draw)
        self.directions = draw.directions(config.layers, config.dim, decay=0.0)
        self.pushes = draw.directions(config.layers, config.dim, decay=0.0)
        decay = slope_decay(config.degree)
        self.slopes = draw.normal(config.layers, config.degree, scale=0.01, decay=decay)

    def stacks(self) -> tuple[PolynomialRidge]:
        w, push = unit_rows(self.directions[...]), self.pushes[...]
        v = unit_rows(push - w * jnp.sum(w * push, axis=1, keepdims=True))
        return (PolynomialRidge(w, v, self.slopes[...]),)
