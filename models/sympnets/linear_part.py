"""The linear part of a map that is far from the identity, taken out in closed form.

The step is written as E ∘ layers ∘ N. N makes the data as round as a symplectic map can, which for
a matched beam gives its normal-form coordinates, and E ∘ N is the best affine step. So the layers
stay near the identity, and every direction is of like size to them. N and E are products of
transvections, which are symplectic however their numbers are rounded.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.canonical import apply_j, canonical_matrix
from sympzoo.models.scaling import State
from sympzoo.models.sympnets import transvections
from sympzoo.models.sympnets.shear import through_shears
from sympzoo.models.weights import Draw, assign

_FLATTEST = 1e-4  # Data with no width in some direction is taken to have this share of its length.


class AffineStep(NamedTuple):
    """The step z → z + change @ z + offset, and the N of the data that it was fitted to."""

    change: np.ndarray
    offset: np.ndarray
    rounding: np.ndarray

    @property
    def distance(self) -> float:
        """From the identity. A rotation by φ in normal-form coordinates has 2 sin(φ / 2)."""
        return float(np.linalg.norm(self.rounding @ self.change @ np.linalg.inv(self.rounding), 2))


def best_affine_step(z: np.ndarray, moves: np.ndarray, *, keeps_zero: bool) -> AffineStep | None:
    """The symplectic step nearest to a regression on states (q, p); None if none is near."""
    rounding = _rounding(z - z.mean(axis=0))
    features = np.hstack([z @ rounding.T, np.full((len(z), 1), float(not keeps_zero))])
    weights = np.linalg.lstsq(features, moves)[0]
    weights += np.linalg.lstsq(features, moves - features @ weights)[0]  # The last digit.
    if (round_change := transvections.made_symplectic(rounding @ weights[:-1].T)) is None:
        return None
    change = np.linalg.solve(rounding, round_change @ rounding)
    offset = (moves - z @ change.T).mean(axis=0) * (not keeps_zero)
    return AffineStep(change, offset, rounding)


def _rounding(z: np.ndarray) -> np.ndarray:
    """The positive symplectic N for which Nz has the least variance.

    With Σ the covariance, N² is the geometric mean of Σ⁻¹ and JΣJᵀ.
    """

    def power(matrix: np.ndarray, exponent: float) -> np.ndarray:
        values, vectors = np.linalg.eigh(matrix)
        return vectors * values**exponent @ vectors.T

    identity, j = np.eye(z.shape[1]), canonical_matrix(z.shape[1])
    covariance = z.T @ z / (np.sum(z * z) or 1.0) + _FLATTEST**2 * identity
    root, inverse_root = power(covariance, 0.5), power(covariance, -0.5)
    left, singular, _ = np.linalg.svd(root @ j @ root)
    rounding = power(inverse_root @ (left * singular @ left.T) @ inverse_root, 0.5)
    change = transvections.made_symplectic(rounding - identity)
    return identity if change is None else identity + change


class LinearPart(nnx.Module):
    """N and E, each with room for 2 · dim transvections. No optimiser sees them."""

    def __init__(self, dim: int, draw: Draw) -> None:
        self.directions = draw.fixed(np.zeros((2, 2 * dim, dim)))
        self.strengths = draw.fixed(np.zeros((2, 2 * dim)))
        self.offset = draw.fixed(np.zeros(dim))

    def adopt(self, step: AffineStep | None) -> None:
        """Become this step, or the identity."""
        directions, strengths = np.zeros(self.directions.shape), np.zeros(self.strengths.shape)
        if step is not None:
            identity = np.eye(len(step.offset))
            way_out = (identity + step.change) @ np.linalg.inv(step.rounding)
            for i, matrix in enumerate([step.rounding, way_out]):
                factors = transvections.factor(matrix - identity)
                count = len(factors.strengths)
                directions[i, :count], strengths[i, :count] = factors
        assign(self.directions, directions)
        assign(self.strengths, strengths)
        assign(self.offset, 0.0 if step is None else step.offset)

    def before_layers(self, z: State, *, backwards: bool) -> State:
        if backwards:
            return self._apply(1, z - self.offset[...], backwards=True)
        return self._apply(0, z, backwards=False)

    def after_layers(self, z: State, *, backwards: bool) -> State:
        if backwards:
            return self._apply(0, z, backwards=True)
        return self._apply(1, z, backwards=False) + self.offset[...]

    def _apply(self, which: int, z: State, *, backwards: bool) -> State:
        w = self.directions[which]
        layers = _Transvection(w, apply_j(w), self.strengths[which])
        sign = jnp.asarray(-1 if backwards else 1, z.dtype)
        return through_shears((layers,), z, sign, reverse=backwards)


class _Transvection(NamedTuple):
    """The field strength · (wᵀz) v, with v = Jw."""

    w: jax.Array
    v: jax.Array
    strength: jax.Array

    def field(self, z: State) -> State:
        return self.strength * (self.w @ z) * self.v

    def for_columns(self) -> Self:
        return self._replace(v=self.v[..., None])
