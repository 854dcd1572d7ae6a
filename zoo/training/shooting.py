"""Runs of many steps from starting states that the data decides: multiple shooting.

Each window's start is solved for inside the residual (variable projection; Golub and Pereyra,
1973), so an optimiser sees only the weights. Windows lie end to end in lanes of one length, so
that longer windows need nothing more compiled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sympzoo.models.integrators.solve import solve_positive
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.training.problem import Objective, Terms

_PENALISED_ROWS = 8


class Lane(NamedTuple):
    """Windows end to end. All but `observed` have an entry for each row.

    Attributes:
        observed: The indices of the measured states.
        measured: Their values, and zero where one is missing.
        scored: The weight of each value's error, and zero where it does not count.
        trust: One over the noise of each value that helps to decide its window's start.
        guess: An estimate of the whole state, from which the starts are refined.
        first: The row at which this row's window starts.
    """

    observed: Any
    measured: Any
    scored: Any
    trust: Any
    guess: Any
    first: Any
    dt: Any
    drive: Drive


def free_run(model: Model, lane: Lane) -> jax.Array:
    """The state at each row, when every window runs from its guess."""

    def step(x: jax.Array, row: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
        is_first, guess, dt, drive = row
        x = jnp.where(is_first, guess, x)
        return model.advance(x, dt, drive), x

    return jax.lax.scan(step, lane.guess[0], _rows(lane))[1]


def refined(model: Model, lane: Lane) -> tuple[jax.Array, jax.Array]:
    """The run from the guesses, and its change under one Gauss–Newton step on the starts."""

    def moved(offset: jax.Array) -> tuple[jax.Array, jax.Array]:
        path = free_run(model, lane._replace(guess=lane.guess + offset * model.scaling.scale[...]))
        return path, path

    by_start, path = jax.jacfwd(moved, has_aux=True)(jnp.zeros_like(lane.guess[0]))
    misfit = _seen(lane, path) - lane.measured
    return path, -_explained(lane, by_start, misfit[..., None])[..., 0]


def _rows(lane: Lane) -> tuple[Any, ...]:
    return lane.first == jnp.arange(len(lane.first)), lane.guess, lane.dt, lane.drive


def _seen(lane: Lane, states: jax.Array) -> jax.Array:
    return states[:, lane.observed.astype(int)]


def _explained(lane: Lane, by_start: jax.Array, misfits: jax.Array) -> jax.Array:
    """For each column of misfits, the change of path by which other starts best account for it."""
    trust = lane.trust[..., None]
    slope = _seen(lane, by_start) * trust

    def summed(right: jax.Array) -> jax.Array:
        return _window_sums(lane, _product(slope.mT, right))

    # The identity is a prior: a start that the data leaves open stays within the data's range.
    identity = jnp.eye(slope.shape[-1], dtype=slope.dtype)
    inverse = jax.vmap(solve_positive, (0, None))(summed(slope) + identity, identity)
    return _product(_product(by_start, inverse), summed(misfits * trust))


def _window_sums(lane: Lane, values: jax.Array) -> jax.Array:
    """At each row, the sum over its window. A scatter could not be part of a single kernel."""

    def add(total: jax.Array, row: tuple[Any, Any]) -> tuple[jax.Array, jax.Array]:
        is_first, value = row
        return jnp.where(is_first, 0, total + value), total + value

    from_the_end = jax.lax.scan(add, 0 * values[0], (_rows(lane)[0], values), reverse=True)[1]
    return from_the_end[lane.first.astype(int)]


def _product(left: jax.Array, right: jax.Array) -> jax.Array:
    """A product of many tiny matrices, which XLA fuses when it is written out."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _solved(model: Model, lane: Lane, steps: int) -> Lane:
    def improve(guess: jax.Array, _: None) -> tuple[jax.Array, None]:
        return jnp.add(*refined(model, lane._replace(guess=guess))), None

    return lane._replace(guess=jax.lax.scan(improve, lane.guess, length=steps)[0])


def _penalties(model: Model, lane: Lane) -> jax.Array:
    rows = jnp.linspace(0, len(lane.dt) - 2, _PENALISED_ROWS).astype(int)
    drive = jax.tree.map(lambda column: column[rows], lane.drive)
    pairs = Pair(lane.guess[rows], lane.guess[rows + 1], lane.dt[rows], drive)
    return jax.vmap(model.penalty)(pairs).ravel() / _PENALISED_ROWS**0.5


def _terms(model: Model, lane: Lane) -> Terms:
    errors = _seen(lane, _solved(model, lane, 2).guess) - lane.measured
    return jnp.where(lane.scored, lane.scored * errors, 0).ravel(), _penalties(model, lane)


def _jacobian(model_of: Callable[[jax.Array], Model], theta: jax.Array, lane: Lane) -> jax.Array:
    """Each step's derivatives, carried along the window, less what its start would absorb."""
    model, dim = model_of(theta), lane.guess.shape[1]
    fresh = jnp.eye(dim, dim + theta.size, dtype=theta.dtype) * model.scaling.scale[...][:, None]

    def step(carry: tuple[Any, Any], row: tuple[Any, ...]) -> tuple[tuple[Any, Any], jax.Array]:
        is_first, guess, dt, drive = row
        x, slopes = jnp.where(is_first, guess, carry[0]), jnp.where(is_first, fresh, carry[1])
        x_next, pull_back = jax.vjp(lambda x, w: model_of(w).advance(x, dt, drive), x, theta)
        by_state, by_weights = jax.vmap(pull_back)(jnp.eye(dim, dtype=x.dtype))
        return (
            x_next,
            _product(by_state, slopes) + jnp.pad(by_weights, ((0, 0), (dim, 0))),
        ), slopes

    slopes = jax.lax.scan(step, (lane.guess[0], fresh), _rows(_solved(model, lane, 1)))[1]
    by_start, by_weights = slopes[..., :dim], slopes[..., dim:]
    projected = _seen(lane, by_weights - _explained(lane, by_start, _seen(lane, by_weights)))
    scored = lane.scored[..., None]
    errors = jnp.where(scored, scored * projected, 0).reshape(-1, theta.size)
    return jnp.concatenate([errors, jax.jacrev(lambda w: _penalties(model_of(w), lane))(theta)])


WINDOWS = Objective(_terms, _jacobian, loops=True)
