"""The G-SympNet: each layer is the gradient of a network of p alone, or of q alone."""

from sympzoo.models.sympnets.ridge_sum import (
    ANTIDERIVATIVES,
    NetworkSympNet,
    RidgeSum,
    alternating,
    on_one_side,
)


class GSympNet(NetworkSympNet):
    """The layers q + h Wᵀ(a σ(Wp + b)) and p − h Wᵀ(a σ(Wq + b)) in turn.

    Their Hamiltonians are aᵀ(∫σ)(Wp + b) and aᵀ(∫σ)(Wq + b). P. Jin, Z. Zhang, A. Zhu, Y. Tang and
    G. Karniadakis, "SympNets" (2020).
    """

    def stacks(self) -> tuple[RidgeSum]:
        rows = on_one_side(self.kernels[...], alternating(self.config.layers))
        return self.ridge_sums(rows, ANTIDERIVATIVES)
