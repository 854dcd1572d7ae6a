"""The P-SympNet: each layer is the flow of a polynomial in one direction."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.activations import horner
from sympzoo.models.canonical import apply_j
from sympzoo.models.config import Layers
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets import transvections
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.weights import Draw, assign, on_host

Degree = Annotated[int, msgspec.Meta(ge=2, le=32)]


def slope_decay(degree: int) -> tuple[float, ...]:
    """Higher powers cost more, since they are what runs wild between and beyond the samples."""
    return tuple(10.0 * 9.0 ** max(0, power - 1) for power in range(degree))


def unit_rows(rows: jax.Array) -> jax.Array:
    """Directions of length one, so that a long one cannot hide a steep layer from the penalty."""
    return rows / jnp.sqrt(jnp.sum(rows * rows, axis=-1, keepdims=True))


class PolynomialRidge(NamedTuple):
    """The field α′(wᵀz) v, with α′(s) = Σ slopes[i] · sⁱ. If v = Jw, α is its Hamiltonian."""

    w: jax.Array
    v: jax.Array
    slopes: jax.Array

    def field(self, z: State) -> State:
        return horner(self.slopes, self.w @ z) * self.v

    def hamiltonian(self, z: State) -> Scalar:
        s = self.w @ z
        return s * horner(self.slopes / np.arange(1, len(self.slopes) + 1), s)


class BoundedRidge(NamedTuple):
    """The Hamiltonian 4 σ(α(wᵀz)): a polynomial ridge near zero, but with a bounded field."""

    ridge: PolynomialRidge

    def field(self, z: State) -> State:
        level = jax.nn.sigmoid(self.ridge.hamiltonian(z))
        return 4 * level * (1 - level) * self.ridge.field(z)

    def hamiltonian(self, z: State) -> Scalar:
        return 4 * jax.nn.sigmoid(self.ridge.hamiltonian(z))


class PConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of `p_sympnet`.

    Attributes:
        degree: Of each layer's Hamiltonian. Degree 2 makes the model linear.
        rest: A state known to be at rest, which the model then keeps fixed exactly.
        bounded: Put a sigmoid around each polynomial.
    """

    layers: Layers = 24
    degree: Degree = 6
    rest: tuple[float, ...] | None = None
    bounded: bool = False


class PSympNet(SympNet):
    """Layers with the Hamiltonians Σ aᵢ (wᵀx)ⁱ. It holds any linear symplectic map exactly."""

    Options = PConfig
    config: PConfig

    def __init__(self, config: PConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        if config.rest is not None:
            if len(config.rest) != config.dim:
                raise SympzooError(f"rest needs {config.dim} numbers, got {len(config.rest)}.")
            assign(self.scaling.shift, config.rest)
        self.directions = draw.directions(config.layers, config.dim, decay=0.0)
        decay = slope_decay(config.degree)[config.rest is not None :]
        self.slopes = draw.normal(config.layers, len(decay), scale=0.01, decay=decay)

    @property
    def rest(self) -> tuple[float, ...] | None:
        return self.config.rest

    @property
    def linear(self) -> bool:
        return self.config.degree == 2 and not self.config.bounded

    def stacks(self) -> tuple[PolynomialRidge | BoundedRidge]:
        w, slopes = unit_rows(self.directions[...]), self.slopes[...]
        if self.rest is not None:
            slopes = jnp.pad(slopes, ((0, 0), (1, 0)))
        ridges = PolynomialRidge(w, apply_j(w), slopes)
        return (BoundedRidge(ridges) if self.config.bounded else ridges,)

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """The best affine step in closed form, if the data has one step and the layers suffice."""
        if np.ptp(pairs.dt) > 1e-9 * pairs.dt[0]:
            return
        shift, scale, rate = self.scaling.on_host()
        z, moves = (pairs.x - shift) / scale, (pairs.x_next - pairs.x) / scale
        features = np.hstack([z, np.full((len(z), 1), float(self.rest is None))])
        weights = np.linalg.lstsq(features, moves)[0]
        weights += np.linalg.lstsq(features, moves - features @ weights)[0]  # The last digit.
        change = transvections.made_symplectic(weights[:-1].T)
        if change is None:
            return
        factors = transvections.factor(change, symmetric=self.config.symmetric)
        if len(factors.strengths) <= self.config.layers:
            offset = weights[-1] + (weights[:-1].T - change) @ z.mean(axis=0)
            yield self.with_affine_step(factors, offset, h=float(pairs.dt[0]) * rate)

    def with_affine_step(
        self, factors: transvections.Transvections, offset: np.ndarray, *, h: float
    ) -> Self:
        """A copy whose step of `h`, in its own units, is the product of `factors` plus `offset`.

        The other layers keep their directions, for training to use. `rest` rules out an offset.
        """
        count, first = len(factors.strengths), int(self.rest is not None)
        directions = on_host(self.directions).astype(np.float64)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        slopes = np.zeros((self.config.layers, self.config.degree))
        directions[:count], slopes[:count, 1] = factors
        # An entry this small moves a state by less than its last digit. Always losing that move
        # would make the energy drift.
        directions[np.abs(directions) < 5e-15] = 0.0
        if self.rest is None:
            used = slice(max(count, self.dim))
            layers = transvections.Transvections(directions[used], slopes[used, 1])
            symmetric = self.config.symmetric
            slopes[used, 0] = transvections.pushes_for(offset, layers, symmetric=symmetric)
        copy = nnx.clone(self)
        assign(copy.directions, directions)
        assign(copy.slopes, slopes[:, first:] / h)
        return copy
