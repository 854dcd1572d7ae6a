"""The G-SympNet of Jin, Zhang, Zhu, Tang and Karniadakis (2020)."""

from sympzoo.models.sympnets.units import ANTIDERIVATIVES, Units, UnitsNet, alternating, on_one_side


class GSympNet(UnitsNet):
    """Layers with the Hamiltonians aᵀ(∫σ)(Wp + b) and aᵀ(∫σ)(Wq + b) in turn."""

    def stacks(self) -> tuple[Units]:
        rows = on_one_side(self.kernels[...], alternating(self.config.layers))
        return self.units(rows, ANTIDERIVATIVES)
