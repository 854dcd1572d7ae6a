"""A SympNet that is exactly 2π-periodic in its angles, so that a pendulum can go over the top."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.canonical import apply_j
from sympzoo.models.config import Layers
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.growing import GrowingConfig, GrowingSympNet
from sympzoo.models.sympnets.polynomial import Degree, PolynomialRidge
from sympzoo.models.weights import Draw, assign, on_host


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


class FourierConfig(GrowingConfig, frozen=True, kw_only=True):
    """Options of `fourier_sympnet`.

    Attributes:
        angles: Which positions are angles in radians. The default is all of them.
        harmonics: The terms of each layer's Fourier series.
        degree: Of the polynomial ridge that follows each series.
    """

    TERMS: ClassVar = {"harmonics": (1, 5), "degree": (2, 8)}

    layers: Layers = 12
    angles: tuple[int, ...] | None = None
    harmonics: Annotated[int, msgspec.Meta(ge=1, le=32)] = 2
    degree: Degree = 4


class FourierSympNet(GrowingSympNet):
    """Layers z + h K′(wᵀz) Jw, in which K is a Fourier series and a polynomial in turn.

    A series' w has whole numbers on the angles, and a polynomial's has zeros there. These are the
    ridge layers of B. Tapley, "Symplectic Neural Networks Based on Dynamical Systems" (2024).
    """

    Options = FourierConfig
    AMPLITUDES = ("series", "slopes")
    config: FourierConfig

    def __init__(self, config: FourierConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        positions, count = self._positions, len(self.angles)
        if not count or len(set(self.angles) & set(positions)) != count:
            raise SympzooError(f"angles must be different positions from 0 to {positions[-1]}.")
        layers, others = config.layers, config.dim - count
        self.tilts = draw.normal(layers, others, scale=0.2)
        self.series = draw.normal(2, layers, config.harmonics, scale=0.01)
        self.directions = draw.directions(layers, others)
        self.slopes = draw.normal(layers, config.degree, scale=0.01)

    @property
    def angles(self) -> tuple[int, ...]:
        return self._positions if self.config.angles is None else self.config.angles

    @property
    def period(self) -> int:
        return len(_windings(self._axes[0]))

    @property
    def _positions(self) -> tuple[int, ...]:
        return tuple(self.canonical_order[: self.dim // 2].tolist())

    @property
    def _axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The unit vectors of the angles and of the other states, in the order (q, p)."""
        axes, angles = (
            np.eye(self.dim, dtype=self.dtype),
            list(map(self._positions.index, self.angles)),
        )
        return axes[angles], np.delete(axes, angles, axis=0)

    def stacks(self) -> tuple[FourierRidge, PolynomialRidge]:
        angles, others = self._axes
        windings = np.resize(_windings(angles), (self.config.layers, self.dim))
        w = self.directions[...] @ others
        return (
            FourierRidge(windings + self.tilts[...] @ others, *self.series[...]),
            PolynomialRidge(w, apply_j(w), self.slopes[...]),
        )

    def rescaled(self, pairs: Pair) -> Self:
        # The turns that a long run has made say nothing of the size of its motion.
        is_angle = np.isin(range(self.dim), self.angles) & (np.ptp(pairs.x, axis=0) > 4 * np.pi)
        turns = is_angle * 2 * np.pi * np.round(pairs.x / (2 * np.pi))
        return super().rescaled(pairs._replace(x=pairs.x - turns, x_next=pairs.x_next - turns))

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """If an angle moves far, the twist of the map by regression, shared among the ridges."""
        (z, moves), (angles, others) = self.states_and_moves(pairs.at_most(2000)), self._axes
        if np.abs(moves @ angles.T).max() < np.pi / 2:
            return
        h, w = pairs.at_most(2000).dt * self.scaling.on_host()[2], on_host(self.directions) @ others
        powers = ((z + moves / 2) @ w.T)[..., None] ** np.arange(self.config.degree)
        fields = np.einsum("n,nlk,ld->ndlk", h, powers, apply_j(w)).reshape(moves.size, -1)
        copy = nnx.clone(self)
        slopes = np.linalg.lstsq(fields, moves.ravel(), rcond=1e-2)[0]
        assign(copy.slopes, slopes.reshape(self.slopes.shape))
        yield copy


def _windings(angles: np.ndarray) -> np.ndarray:
    """What the layers take in turn: each angle alone, then differences and sums of neighbours."""
    differences, sums = angles[:-1] - angles[1:], angles[:-1] + angles[1:]
    return np.array([*angles, *differences, *differences, *sums])
