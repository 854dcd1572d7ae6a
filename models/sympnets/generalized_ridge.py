"""The GR-SympNet: each layer is the flow of a network of n commuting directions."""

import jax
import jax.numpy as jnp

from sympzoo.models.sympnets.ridge_sum import (
    ACTIVATIONS,
    NetworkConfig,
    NetworkSympNet,
    RidgeSum,
    alternating,
)
from sympzoo.models.weights import Draw


class GRConfig(NetworkConfig, frozen=True, kw_only=True):
    """Options of `gr_sympnet`. `diagonal` makes A and B diagonal, as they are for one freedom."""

    diagonal: bool = False


class GRSympNet(NetworkSympNet):
    """Layers z + h J∇K, with K(q, p) = aᵀσ(W(Ap + Bq) + b).

    A = I + S₃S₂ and B = S₃ + S₃S₂S₁ + S₁, with symmetric Sᵢ, make ABᵀ symmetric and so the
    layer a shear. A and B change places on every other layer.
    B. Tapley, "Symplectic Neural Networks Based on Dynamical Systems" (2024).
    """

    Options = GRConfig
    config: GRConfig

    def __init__(self, config: GRConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        n = config.dim // 2
        if self._diagonal:
            self.mixing = draw.directions(config.layers, n, 2)
        else:
            self.mixing = draw.normal(3, config.layers, n, n, scale=0.3 / n**0.5)

    @property
    def _diagonal(self) -> bool:
        return self.config.diagonal or self.dim == 2

    def stacks(self) -> tuple[RidgeSum]:
        on_p, on_q = self._mixed(self.kernels[...])
        swapped = alternating(self.config.layers)[:, None, None]
        rows = [jnp.where(swapped, on_p, on_q), jnp.where(swapped, on_q, on_p)]
        return self.ridge_sums(jnp.concatenate(rows, axis=-1), ACTIVATIONS)

    def _mixed(self, kernels: jax.Array) -> tuple[jax.Array, jax.Array]:
        """W A and W B."""
        mixing = self.mixing[...]
        if self._diagonal:
            return kernels * mixing[:, None, :, 0], kernels * mixing[:, None, :, 1]
        s1, s2, s3 = (mixing + mixing.mT) / 2
        on_p = kernels + kernels @ s3 @ s2
        return on_p, kernels @ s3 + on_p @ s1
