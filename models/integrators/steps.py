"""Steps for simulation and export. An implicit one is NaN where its solve does not converge."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.polynomial.polynomial import polyvander

from sympzoo.models.integrators import schemes
from sympzoo.models.integrators.solve import fixed_point
from sympzoo.models.integrators.splitting import shares_in_turn
from sympzoo.models.integrators.stages import StageField, at_stages
from sympzoo.models.scaling import Scalar, State

Step = Callable[[StageField, State, Scalar], State]
StepName = Literal["rk4", "midpoint", "gauss4", "gauss6"]


def euler(field: StageField, z: State, h: Scalar) -> State:
    return z + h * field(z, 0.0)


def rk4(field: StageField, z: State, h: Scalar) -> State:
    return z + h * schemes.rk4(field, z, z, h)


def gauss_legendre(field: StageField, z: State, h: Scalar, *, stages: int) -> State:
    """Collocation of order 2 · stages: symmetric, and symplectic for a Hamiltonian field."""
    nodes, weights = _quadrature(stages)
    # Row i integrates the polynomial through the stages from 0 to node i.
    powers = polyvander(nodes, stages)
    tableau = (powers[:, 1:] / np.arange(1, stages + 1)) @ np.linalg.inv(powers[:, :-1])

    def update(states: jax.Array) -> jax.Array:
        return z + h * _combine(tableau, at_stages(field, states, nodes))

    states = fixed_point(update, jnp.stack([z] * stages))
    return z + h * _combine(weights, at_stages(field, states, nodes))


def discrete_gradient(
    field_of_gradient: Callable[[State, Any, State], State],
    energy: Callable[[State], Scalar],
    z: State,
    h: Scalar,
) -> State:
    """A step of order 2 whose ∇̄H has ∇̄H · (z₁ − z₀) = H(z₁) − H(z₀), so the budget is exact.

    `field_of_gradient(z, share, gradient)` is the field with ∇̄H in place of ∇H. ∇̄H is the mean
    of ∇H along the step, with the correction of O. Gonzalez (1996) for the quadrature's error.
    """
    nodes, weights = _quadrature(3)
    # Below this squared length the quadrature is exact, and the correction would be rounding.
    shortest = float(jnp.finfo(z.dtype).eps) ** 0.4
    start_energy = energy(z)

    def update(end: State) -> State:
        move = end - z
        mean = _combine(weights, jax.vmap(jax.grad(energy))(z + _combine(nodes[:, None], [move])))
        missing = energy(end) - start_energy - mean @ move
        gradient = mean + missing / jnp.maximum(move @ move, shortest) * move
        return z + h * field_of_gradient(z + move / 2, 0.5, gradient)

    return fixed_point(update, z)


def splitting(field: StageField, z: State, h: Scalar, *, flow: Step) -> State:
    """An explicit step of order 4 that moves q and p in turn, each by `flow` with the other held.

    For a conservative H = T(p) + V(q), `euler` is the exact flow and the step is symplectic.
    With damping or a force, `rk4` keeps the order. Time passes while q moves.
    """
    lengths = shares_in_turn(4)
    moves_q = np.arange(len(lengths)) % 2 == 0
    parts = moves_q[:, None] == (np.arange(len(z)) < len(z) // 2)
    spans = lengths * moves_q

    def move(z: State, row: Any) -> tuple[State, None]:
        part, length, start, span = row
        return flow(lambda z, share: part * field(z, start + share * span), z, length * h), None

    rows = (parts, lengths, np.cumsum(spans) - spans, spans)
    return jax.lax.scan(move, z, tuple(column.astype(z.dtype) for column in rows))[0]


STEPS: dict[str, Step] = {
    "rk4": rk4,
    "midpoint": functools.partial(gauss_legendre, stages=1),
    "gauss4": functools.partial(gauss_legendre, stages=2),
    "gauss6": functools.partial(gauss_legendre, stages=3),
}


def _quadrature(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss–Legendre nodes and weights on [0, 1]."""
    nodes, weights = leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _combine(coefficients: np.ndarray, stages: Any) -> jax.Array:
    stages = jnp.asarray(stages)
    return jnp.tensordot(coefficients.astype(stages.dtype), stages, axes=1)
