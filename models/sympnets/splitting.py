"""The splitting SympNet, or SRNN: a classical splitting of a learned T(p) + V(q)."""

from typing import Annotated

import jax
import jax.numpy as jnp
import msgspec

from sympzoo.models.config import Width
from sympzoo.models.integrators.splitting import SplittingOrder, shares_in_turn
from sympzoo.models.sympnets.one_sided import OneSided, Quadratic
from sympzoo.models.sympnets.ridge_sum import (
    ANTIDERIVATIVES,
    Activation,
    RidgeSum,
    alternating,
    on_one_side,
)
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.weights import Draw


class SplittingConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of `splitting_sympnet`: `substeps` steps of Verlet's method, or one of Yoshida's."""

    width: Width = 24
    order: SplittingOrder = 4
    substeps: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1
    activation: Activation = "tanh"


class SplittingSympNet(SympNet):
    """The drifts q + cᵢ h ∇T(p) and the kicks p − dᵢ h ∇V(q) of a splitting, in turn.

    T and V are each ½ sᵀQs + aᵀ(∫σ)(Ws + b), and all stages share them. Z. Chen, J. Zhang,
    M. Arjovsky and L. Bottou, "Symplectic Recurrent Neural Networks" (2019).
    """

    Options = SplittingConfig
    config: SplittingConfig

    def __init__(self, config: SplittingConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        n = config.dim // 2
        # The first axis holds T, then V.
        self.quadratics = draw.normal(2, n, n, scale=0.01)
        self.kernels = draw.normal(2, config.width, n, scale=0.7 / n**0.5, decay=0.01)
        self.biases = draw.normal(2, config.width, scale=0.5)
        self.amplitudes = draw.normal(2, config.width, scale=0.01, decay=0.01)

    def stacks(self) -> tuple[OneSided, RidgeSum]:
        shares = shares_in_turn(self.config.order, self.config.substeps).astype(self.dtype)
        on_q = alternating(len(shares))

        def by_stage(weights: jax.Array) -> jax.Array:
            return jnp.where(on_q.reshape(-1, *[1] * (weights.ndim - 1)), weights[1], weights[0])

        matrices = by_stage(self.quadratics[...] + self.quadratics[...].mT) / 2
        quadratics = Quadratic(matrices * shares[:, None, None], jnp.zeros_like(matrices[:, 0]))
        units = RidgeSum(
            on_one_side(by_stage(self.kernels[...]), on_q),
            by_stage(self.biases[...]),
            by_stage(self.amplitudes[...]) * shares[:, None],
            ANTIDERIVATIVES[self.config.activation],
        )
        return OneSided(on_q, quadratics), units
