"""The G-SympNet of Jin, Zhang, Zhu, Tang and Karniadakis (2020)."""

from sympzoo.models.sympnets.ridge_sum import (
    ANTIDERIVATIVES,
    NetworkSympNet,
    RidgeSum,
    alternating,
    on_one_side,
)


class GSympNet(NetworkSympNet):
    """Layers with the Hamiltonians aᵀ(∫σ)(Wp + b) and aᵀ(∫σ)(Wq + b) in turn."""

    def stacks(self) -> tuple[RidgeSum]:
        rows = on_one_side(self.kernels[...], alternating(self.config.layers))
        return self.ridge_sums(rows, ANTIDERIVATIVES)
