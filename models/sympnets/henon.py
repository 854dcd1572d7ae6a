"""The H-SympNet, or HénonNet: each layer is a Hénon map."""

import numpy as np

from sympzoo.models.sympnets.ridge_sum import (
    ACTIVATIONS,
    NetworkConfig,
    NetworkSympNet,
    RidgeSum,
    alternating,
    on_one_side,
)


class HConfig(NetworkConfig, frozen=True, kw_only=True):
    """Options of `h_sympnet`. `layers` counts Hénon maps, which come in fours."""

    def __post_init__(self) -> None:
        if self.layers % 4:
            raise ValueError(f"layers must be a multiple of 4, got {self.layers}")


class HSympNet(NetworkSympNet):
    """Hénon maps (q, p) → (−p + h ∇α(q), q), with α(q) = aᵀσ(Wq + b).

    Each map is a shear and then a quarter turn. Four turns cancel, so the maps are computed as
    shears alone, whose networks see q, −p, −q and p in turn. J. Burby, Q. Tang and R. Maulik,
    "Fast neural Poincaré maps for toroidal magnetic fields" (2020).
    """

    Options = HConfig

    def stacks(self) -> tuple[RidgeSum]:
        signs = np.resize(np.array([1, -1, -1, 1], self.dtype), self.config.layers)
        kernels = self.kernels[...] * signs[:, None, None]
        return self.ridge_sums(on_one_side(kernels, ~alternating(self.config.layers)), ACTIVATIONS)
