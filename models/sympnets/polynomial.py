"""The P-SympNet: each layer is the flow of a polynomial in one direction."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, NamedTuple, Self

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
from sympzoo.models.sympnets.general import has_one_step
from sympzoo.models.sympnets.growing import GrowingConfig, GrowingSympNet
from sympzoo.models.weights import Draw, assign, multiply, on_host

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

    def for_columns(self) -> Self:
        return self._replace(v=self.v[..., None])

    def hamiltonian(self, z: State) -> Scalar:
        s = self.w @ z
        return s * horner(self.slopes / np.arange(1, len(self.slopes) + 1), s)


class EvenRidge(NamedTuple):
    """A ridge whose Hamiltonian is even: α′(s) = s Σ odd_slopes[i] · s²ⁱ, at half the cost."""

    w: jax.Array
    v: jax.Array
    odd_slopes: jax.Array

    @property
    def slopes(self) -> jax.Array:
        return _with_even_powers(self.odd_slopes)

    def field(self, z: State) -> State:
        s = self.w @ z
        return s * horner(self.odd_slopes, s * s) * self.v

    def for_columns(self) -> Self:
        return self._replace(v=self.v[..., None])

    def hamiltonian(self, z: State) -> Scalar:
        return PolynomialRidge(self.w, self.v, self.slopes).hamiltonian(z)


def _with_even_powers(odd: Any) -> Any:
    """Coefficients of s, s³, … along the last axis, as those of 1, s, s², s³, …"""
    return odd @ np.eye(2 * odd.shape[-1], dtype=odd.dtype)[1::2]


class BoundedRidge(NamedTuple):
    """The Hamiltonian 4 σ(α(wᵀz)): a polynomial ridge near zero, but with a bounded field."""

    ridge: PolynomialRidge | EvenRidge

    def field(self, z: State) -> State:
        level = jax.nn.sigmoid(self.ridge.hamiltonian(z))
        return 4 * level * (1 - level) * self.ridge.field(z)

    def hamiltonian(self, z: State) -> Scalar:
        return 4 * jax.nn.sigmoid(self.ridge.hamiltonian(z))


class PConfig(GrowingConfig, frozen=True, kw_only=True):
    """Options of `p_sympnet`.

    Attributes:
        degree: Of each layer's Hamiltonian. Degree 2 makes the model linear.
        rest: A state known to be at rest, which the model then keeps fixed exactly.
        bounded: Put a sigmoid around each polynomial.
        even: Keep to even powers about `rest`, for an energy that x → −x leaves as it is.
        mirrored: Make the second half of the layers the first with p → −p, in reverse order, for
            an energy that is the same under that. The step then has the flow's time reversal.
    """

    TERMS: ClassVar = {"degree": (2, 10)}

    layers: Layers = 24
    degree: Degree = 6
    rest: tuple[float, ...] | None = None
    bounded: bool = False
    even: bool = False
    mirrored: bool = False

    def __post_init__(self) -> None:
        if self.rest is not None and len(self.rest) != self.dim:
            raise SympzooError(f"rest needs {self.dim} numbers, got {len(self.rest)}.")
        if self.even and self.rest is None:
            raise SympzooError("even needs the centre of the symmetry, as rest.")
        if (self.even and self.degree % 2) or (self.mirrored and self.layers % 2):
            raise SympzooError("even needs an even degree, and mirrored an even number of layers.")


class PSympNet(GrowingSympNet):
    """Layers z + h α′(wᵀz) Jw, with α′(s) = Σ slopes[i] · sⁱ and ‖w‖ = 1.

    It holds any linear symplectic map exactly. B. Tapley, "Symplectic Neural Networks Based on
    Dynamical Systems" (2024).
    """

    Options = PConfig
    AMPLITUDES = ("slopes",)
    config: PConfig

    def __init__(self, config: PConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        if config.rest is not None:
            assign(self.scaling.shift, config.rest)
        layers = config.layers // (1 + config.mirrored)
        self.directions = draw.directions(layers, config.dim, decay=0.0)
        decay = slope_decay(config.degree)[config.rest is not None :: 1 + config.even]
        self.slopes = draw.normal(layers, len(decay), scale=0.01, decay=decay)

    @property
    def rest(self) -> tuple[float, ...] | None:
        return self.config.rest

    @property
    def linear(self) -> bool:
        return self.config.degree == 2 and not self.config.bounded

    @property
    def admits_linear_part(self) -> bool:
        return super().admits_linear_part and not (self.config.even or self.config.mirrored)

    def stacks(self) -> tuple[PolynomialRidge | EvenRidge | BoundedRidge]:
        w, slopes = self._every_layer(unit_rows(self.directions[...]), self.slopes[...], jnp)
        ridges = (
            EvenRidge(w, apply_j(w), slopes)
            if self.config.even
            else PolynomialRidge(w, apply_j(w), self._every_power(slopes))
        )
        return (BoundedRidge(ridges) if self.config.bounded else ridges,)

    def _every_layer(self, w: Any, slopes: Any, xp: Any) -> tuple[Any, Any]:
        """With the mirrored layers, if there are any. Layers lie along the last axis but one."""
        if not self.config.mirrored:
            return w, slopes
        reflect = np.repeat([1, -1], self.dim // 2).astype(w.dtype)
        return (
            xp.concatenate([w, reflect * w[..., ::-1, :]], axis=-2),
            xp.concatenate([slopes, slopes[..., ::-1, :]], axis=-2),
        )

    def _every_power(self, slopes: Any) -> Any:
        """With zeros for the powers that `rest` and `even` leave out."""
        if self.config.even:
            return _with_even_powers(slopes)
        if self.rest is None:
            return slopes
        return slopes @ np.eye(self.config.degree, dtype=slopes.dtype)[1:]

    def rescaled(self, pairs: Pair) -> Self:
        copy = super().rescaled(pairs)
        if self.config.mirrored and self.rest is None:  # The mirror lies at p = 0.
            multiply(copy.scaling.shift, np.argsort(self.canonical_order) < self.dim // 2)
        return copy

    def without_symmetries(self) -> Self:
        if not (self.config.even or self.config.mirrored):
            return self
        config = msgspec.structs.replace(self.config, even=False, mirrored=False, rest=None)
        free = type(self)(config, draw=Draw(dtype=self.dtype)).with_series(self._card.series)
        free.scaling, free._card = nnx.clone(self.scaling), self._card
        for source, target in (self, free), (self.weight_series, free.weight_series):
            if source is not None and target is not None:
                w, slopes = self._every_layer(
                    on_host(source.directions), on_host(source.slopes), np
                )
                assign(target.directions, w)
                assign(target.slopes, self._every_power(slopes))
        return free

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """The best affine step in closed form, if the data has one step and the layers suffice."""
        if self.linear_part is not None:
            copy = nnx.clone(self)
            assign(copy.slopes, 0.0)
            yield copy
        if self.linear_part is not None or self.config.mirrored or not has_one_step(pairs):
            return
        (z, moves), rate = self.states_and_moves(pairs), self.scaling.on_host()[2]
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
        count = len(factors.strengths)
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
        assign(copy.slopes, slopes[:, self.rest is not None :: 1 + self.config.even] / h)
        return copy
