"""The R-SympNet: each layer is the flow of a network of one direction."""

from sympzoo.models.config import Layers, Width
from sympzoo.models.sympnets.general import GeneralSympNet
from sympzoo.models.sympnets.ridge_sum import ACTIVATIONS, NetworkConfig, RidgeSum
from sympzoo.models.weights import Draw


class RConfig(NetworkConfig, frozen=True, kw_only=True):
    """Options of `r_sympnet`."""

    layers: Layers = 24
    width: Width = 4


class RSympNet(GeneralSympNet):
    """Layers z + h J∇K, with K(z) = 4 Σ aᵢ σ(½ wᵀz + bᵢ).

    B. Tapley, "Symplectic Neural Networks Based on Dynamical Systems" (2024).
    """

    Options = RConfig
    config: RConfig

    def __init__(self, config: RConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        self.directions = draw.normal(config.layers, config.dim, scale=0.6 / config.dim**0.5)
        self.biases = draw.normal(config.layers, config.width, scale=0.5)
        self.amplitudes = draw.normal(config.layers, config.width, scale=0.01)

    def stacks(self) -> tuple[RidgeSum]:
        # Gentle slopes with large amplitudes fit smooth energies best. These factors make such
        # weights of ordinary size.
        one_row, amplitudes = self.directions[...][:, None, :] / 2, 4 * self.amplitudes[...]
        profile = ACTIVATIONS[self.config.activation]
        return (RidgeSum(one_row, self.biases[...], amplitudes, profile),)
