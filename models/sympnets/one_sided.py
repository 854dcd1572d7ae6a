"""Shears whose Hamiltonian is a function of q alone, or of p alone."""

from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.ridge_sum import ACTIVATIONS, ANTIDERIVATIVES, Activation


class Quadratic(NamedTuple):
    """½ sᵀ matrix s + biasᵀs, with a symmetric matrix."""

    matrix: jax.Array
    bias: jax.Array

    def __call__(self, s: jax.Array) -> Scalar:
        return s @ (self.matrix @ s / 2 + self.bias)

    def gradient(self, s: jax.Array) -> jax.Array:
        return self.matrix @ s + self.bias


class PackedQuadratic(NamedTuple):
    """The same, from the upper triangle of its matrix."""

    triangle: jax.Array
    bias: jax.Array

    def __call__(self, s: jax.Array) -> Scalar:
        return Quadratic(unpacked(self.triangle, len(s)), self.bias)(s)

    def gradient(self, s: jax.Array) -> jax.Array:
        return (unpacked(self.triangle, len(s)) * s).sum(1) + self.bias


def unpacked(triangles: jax.Array, size: int) -> jax.Array:
    """The symmetric matrices whose upper triangles lie, row after row, along the last axis."""
    place = np.zeros((size, size), np.int32)
    place[np.triu_indices(size)] = np.arange(triangles.shape[-1])
    return triangles.at[..., np.maximum(place, place.T)].get(mode="promise_in_bounds")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Activations:
    """Σ aᵢ (∫σ)(sᵢ)."""

    amplitudes: jax.Array
    activation: Activation = dataclass_field(metadata={"static": True})

    def __call__(self, s: jax.Array) -> Scalar:
        return self.amplitudes @ ANTIDERIVATIVES[self.activation](s)

    def gradient(self, s: jax.Array) -> jax.Array:
        return self.amplitudes * ACTIVATIONS[self.activation](s)


class OneSided(NamedTuple):
    """The Hamiltonian potential(q) if `on_q`, and otherwise potential(p)."""

    on_q: Any
    potential: Quadratic | PackedQuadratic | Activations

    def field(self, z: State) -> State:
        slope = self.potential.gradient(self._side(z))
        return jnp.concatenate([slope * ~self.on_q, -slope * self.on_q])

    def hamiltonian(self, z: State) -> Scalar:
        return self.potential(self._side(z))

    def _side(self, z: State) -> jax.Array:
        return jnp.where(self.on_q, z[: len(z) // 2], z[len(z) // 2 :])
