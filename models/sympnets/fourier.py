"""A SympNet that is exactly 2π-periodic in its angles, so that a pendulum can go over the top."""

import itertools
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from sympzoo.models.canonical import apply_j
from sympzoo.models.config import Layers
from sympzoo.models.errors import SympzooError
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.polynomial import Degree, PolynomialRidge
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.weights import Draw


class FourierRidge(NamedTuple):
    """The Hamiltonian Σ aₘ sin(m s) + bₘ cos(m s) over m = 1, 2, ..., where s = wᵀz."""

    w: jax.Array
    sines: jax.Array
    cosines: jax.Array

    def field(self, z: State) -> State:
        return jax.grad(self._series)(self.w @ z) * apply_j(self.w)

    def hamiltonian(self, z: State) -> Scalar:
        return self._series(self.w @ z)

    def _series(self, s: Scalar) -> Scalar:
        phases = s * np.arange(1, len(self.sines) + 1, dtype=self.sines.dtype)
        return self.sines @ jnp.sin(phases) + self.cosines @ jnp.cos(phases)


class FourierConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of `fourier_sympnet`.

    Attributes:
        angles: Which positions are angles in radians. The default is all of them.
        harmonics: The terms of each layer's Fourier series.
        degree: Of the polynomial ridge that follows each series.
    """

    layers: Layers = 12
    angles: tuple[int, ...] | None = None
    harmonics: Annotated[int, msgspec.Meta(ge=1, le=32)] = 2
    degree: Degree = 4


class FourierSympNet(SympNet):
    """Layers z + h K′(wᵀz) Jw, in which K is a Fourier series and a polynomial in turn.

    A series' w has whole numbers on the angles, and a polynomial's has zeros there. These are the
    ridge layers of B. Tapley, "Symplectic Neural Networks Based on Dynamical Systems" (2024).
    """

    Options = FourierConfig
    config: FourierConfig

    def __init__(self, config: FourierConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        n, count = config.dim // 2, len(self.angles)
        if not count or len(set(self.angles) & set(range(n))) != count:
            raise SympzooError(f"angles must be different positions from 0 to {n - 1}.")
        layers, others = config.layers, config.dim - count
        self.tilts = draw.normal(layers, others, scale=0.2)
        self.series = draw.normal(2, layers, config.harmonics, scale=0.01)
        self.directions = draw.directions(layers, others)
        self.slopes = draw.normal(layers, config.degree, scale=0.01)

    @property
    def angles(self) -> tuple[int, ...]:
        return tuple(range(self.dim // 2)) if self.config.angles is None else self.config.angles

    def stacks(self) -> tuple[FourierRidge, PolynomialRidge]:
        axes = np.eye(self.dim, dtype=self.dtype)
        angles, others = axes[list(self.angles)], np.delete(axes, self.angles, axis=0)
        windings = np.array(list(itertools.islice(_windings(angles), self.config.layers)))
        w = self.directions[...] @ others
        return (
            FourierRidge(windings + self.tilts[...] @ others, *self.series[...]),
            PolynomialRidge(w, apply_j(w), self.slopes[...]),
        )


def _windings(angles: np.ndarray) -> "itertools.cycle[np.ndarray]":
    """Each angle alone, then the differences and sums of neighbours, over and over."""
    differences, sums = angles[:-1] - angles[1:], angles[:-1] + angles[1:]
    return itertools.cycle([*angles, *differences, *differences, *sums])
