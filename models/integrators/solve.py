"""Fixed points and small linear systems, in plain operations that export and differentiate."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Update = Callable[[jax.Array], jax.Array]

MAX_ITERATIONS = 200


class _Progress(NamedTuple):
    value: jax.Array
    change: jax.Array
    previous_change: jax.Array
    converged: jax.Array
    iterations: jax.Array


def fixed_point(update: Update, guess: jax.Array) -> jax.Array:
    """The y with update(y) = y, to rounding, or NaN if iterating does not find it.

    Derivatives come from the implicit function theorem, not from the iterations.
    """

    def solve_linear(defect: Update, target: jax.Array) -> jax.Array:
        return _iterate(lambda y: target + (y - defect(y)), target)

    return jax.lax.custom_root(
        lambda y: y - update(y),
        guess,
        solve=lambda _, guess: _iterate(update, guess),
        tangent_solve=lambda defect, target: jax.lax.custom_linear_solve(
            defect, target, solve_linear, transpose_solve=solve_linear
        ),
    )


def solve_positive(matrix: jax.Array, target: jax.Array | np.ndarray) -> jax.Array:
    """matrix⁻¹ · target for a small positive definite matrix."""
    return inverse_of_positive(matrix) @ target


@jax.custom_jvp
def inverse_of_positive(matrix: jax.Array) -> jax.Array:
    """By elimination in place. Its derivative has a rule, which is far less to compile."""
    for i, is_pivot in enumerate(np.eye(len(matrix), dtype=bool)):
        row, column = jnp.where(is_pivot, 1, matrix[i]) / matrix[i, i], matrix[:, i]
        rest = jnp.where(is_pivot, 0, matrix) - jnp.outer(column, row)
        matrix = jnp.where(is_pivot[:, None], row, rest)
    return matrix


@inverse_of_positive.defjvp
def _(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    inverse = inverse_of_positive(*primals)
    return inverse, -inverse @ tangents[0] @ inverse


def _iterate(update: Update, guess: jax.Array) -> jax.Array:
    eps = float(jnp.finfo(guess.dtype).eps)

    def unfinished(now: _Progress) -> jax.Array:
        # A change of NaN ends it, or one lost state would hold up its whole batch.
        return ~now.converged & (now.iterations < MAX_ITERATIONS) & (now.change >= 0)

    def improve(now: _Progress) -> _Progress:
        value = update(now.value)
        change, size = jnp.abs(value - now.value).sum(), jnp.abs(value).sum()
        # Rounding inside `update` can keep the change above eps. A change that is tiny and no
        # smaller than two iterations ago has reached that floor.
        stalled = (change >= now.previous_change) & (change <= eps**0.75 * (1 + size))
        converged = (change <= 2 * eps * size) | stalled
        return _Progress(value, change, now.change, converged, now.iterations + 1)

    unknown = jnp.full((), jnp.inf, guess.dtype)
    first = _Progress(guess, unknown, unknown, jnp.zeros((), bool), jnp.zeros((), jnp.int32))
    last = jax.lax.while_loop(unfinished, improve, first)
    return jnp.where(last.converged, last.value, jnp.nan)
