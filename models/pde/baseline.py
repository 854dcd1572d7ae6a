"""A convolutional network with no structure, to compare `pde_phnn` with."""

import jax.numpy as jnp

from sympzoo.models.pde.config import BaselineConfig
from sympzoo.models.pde.density import Layer, Window
from sympzoo.models.pde.grid_model import GridModel
from sympzoo.models.scaling import State
from sympzoo.models.weights import Draw


class PdeBaseline(GridModel):
    """u̇ = a convolution, then a pointwise network, plus F. It conserves nothing."""

    Options = BaselineConfig
    config: BaselineConfig

    def __init__(self, config: BaselineConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        features = 2 * config.reach + 1
        self.window = Window(tuple(range(features)), draw)
        self.hidden = Layer(features, config.width, draw, scale=0.5)
        self.readout = draw.normal(features + config.width, scale=0.0, decay=1e-4)
        self.bias = draw.param(0.0)

    @property
    def reach(self) -> int:
        return self.config.reach

    def local_term(self, z: State) -> State:
        features = jnp.stack(self.window(z))
        channels = jnp.concatenate([features, jnp.tanh(self.hidden(features))])
        return self.readout[...] @ channels + self.bias[...]
