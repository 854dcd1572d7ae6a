"""Runs of many steps from starting states that the data decides: multiple shooting.

Each window's start is solved for inside the residual (variable projection; Golub and Pereyra,
1973), so an optimiser sees only the weights. Windows lie end to end in segments of one length,
so that longer windows need nothing more compiled.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from sympzoo.models.integrators.solve import inverse_of_positive
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.training.solvers.problem import Objective, Terms

_PENALISED_ROWS = 8


class Segment(NamedTuple):
    """Windows end to end. All but `observed` have an entry for each row.

    Attributes:
        observed: The indices of what is measured, among the states and then the outputs.
        measured: Their values, and zero where one is missing.
        weight: Of each value's error, and zero where it does not count.
        inverse_noise: One over the noise of each value that helps to decide its window's start.
        guess: An estimate of the whole state, from which the starts are refined.
        window_start: The row at which this row's window starts.
    """

    observed: Any
    measured: Any
    weight: Any
    inverse_noise: Any
    guess: Any
    window_start: Any
    dt: Any
    drive: Drive


def free_run(model: Model, segment: Segment) -> jax.Array:
    """The state at each row, when every window runs from its guess."""

    def step(x: jax.Array, row: tuple[Any, ...]) -> tuple[jax.Array, jax.Array]:
        is_first, guess, dt, drive = row
        x = jnp.where(is_first, guess, x)
        return model.advance(x, dt, drive), x

    return jax.lax.scan(step, segment.guess[0], _rows(segment))[1]


def signals(model: Model, segment: Segment) -> jax.Array:
    """The state and the outputs at each row of that run."""
    return jax.vmap(model.signals)(free_run(model, segment), segment.drive)


def refined(model: Model, segment: Segment) -> tuple[jax.Array, jax.Array, jax.Array]:
    """That run, what is measured of it, and its change by a Gauss–Newton step on the starts.

    The step takes its slopes from runs with nudged starts, which compile far sooner than exact
    derivatives do. The cost is least at the best start, so their error hardly reaches it.
    """
    guess, scale = segment.guess, model.scaling.scale[...]
    rounding = jnp.finfo(guess.dtype).eps * (1 + jnp.max(jnp.abs(guess) / scale))
    nudge = jax.lax.stop_gradient(jnp.sqrt(rounding))
    offsets = nudge * scale * jnp.eye(1 + model.dim, model.dim, -1, guess.dtype)
    paths = jax.vmap(lambda offset: signals(model, segment._replace(guess=guess + offset)))(offsets)
    path, seen = paths[0], _seen(segment, paths[0])
    by_start = jax.lax.stop_gradient(jnp.moveaxis(paths[1:] - path, 0, -1) / nudge)
    change = -_absorbed_by_starts(segment, by_start, (seen - segment.measured)[..., None])
    return path[:, : model.dim], seen, change[:, : model.dim, 0]


def _rows(segment: Segment) -> tuple[Any, ...]:
    return (
        segment.window_start == jnp.arange(len(segment.window_start)),
        segment.guess,
        segment.dt,
        segment.drive,
    )


def _seen(segment: Segment, states: jax.Array) -> jax.Array:
    return states[:, segment.observed.astype(int)]


def _absorbed_by_starts(segment: Segment, by_start: jax.Array, misfits: jax.Array) -> jax.Array:
    """For each column of misfits, the change of path by which other starts best account for it."""
    inverse_noise = segment.inverse_noise[..., None]
    slope = _seen(segment, by_start) * inverse_noise

    def summed(right: jax.Array) -> jax.Array:
        return _window_sums(segment, _product(slope.mT, right))

    # The identity is a prior: a start that the data leaves open stays within the data's range.
    identity = jnp.eye(slope.shape[-1], dtype=slope.dtype)
    inverse = jax.vmap(inverse_of_positive)(summed(slope) + identity)
    return _product(_product(by_start, inverse), summed(misfits * inverse_noise))


def _window_sums(segment: Segment, values: jax.Array) -> jax.Array:
    """At each row, the sum over its window. A scatter could not be part of a single kernel."""

    def add(total: jax.Array, row: tuple[Any, Any]) -> tuple[jax.Array, jax.Array]:
        is_first, value = row
        return jnp.where(is_first, 0, total + value), total + value

    from_the_end = jax.lax.scan(add, 0 * values[0], (_rows(segment)[0], values), reverse=True)[1]
    return from_the_end[segment.window_start.astype(int)]


def _product(left: jax.Array, right: jax.Array) -> jax.Array:
    """A product of many tiny matrices, which XLA fuses when it is written out."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)


def _solved(model: Model, segment: Segment, steps: int) -> Segment:
    def improve(guess: jax.Array, _: Any) -> tuple[jax.Array, None]:
        path, _, change = refined(model, segment._replace(guess=guess))
        return path + change, None

    return segment._replace(guess=jax.lax.scan(improve, segment.guess, length=steps)[0])


def _penalties(model: Model, segment: Segment) -> jax.Array:
    rows = jnp.linspace(0, len(segment.dt) - 2, _PENALISED_ROWS).astype(int)
    drive = jax.tree.map(lambda column: column[rows], segment.drive)
    pairs = Pair(segment.guess[rows], segment.guess[rows + 1], segment.dt[rows], drive)
    penalties = jax.vmap(lambda pair: model.at(pair.dt, pair.drive).penalty(pair))(pairs)
    return penalties.ravel() / _PENALISED_ROWS**0.5


def _terms(model: Model, segment: Segment) -> Terms:
    path = jax.vmap(model.signals)(_solved(model, segment, 2).guess, segment.drive)
    errors = _seen(segment, path) - segment.measured
    return jnp.where(segment.weight, segment.weight * errors, 0).ravel(), _penalties(model, segment)


def _jacobian(
    model_of: Callable[[jax.Array], Model], theta: jax.Array, segment: Segment
) -> jax.Array:
    """Each step's derivatives, carried along the window, less what its start would absorb."""
    model, dim = model_of(theta), segment.guess.shape[1]
    fresh = jnp.eye(dim, dim + theta.size, dtype=theta.dtype) * model.scaling.scale[...][:, None]

    def step(carry: tuple[Any, Any], row: tuple[Any, ...]) -> tuple[tuple[Any, Any], jax.Array]:
        is_first, guess, dt, drive = row
        x, slopes = jnp.where(is_first, guess, carry[0]), jnp.where(is_first, fresh, carry[1])

        def carried(function: Callable[[Model, jax.Array], jax.Array]) -> tuple[Any, Any]:
            value, pull_back = jax.vjp(lambda x, w: function(model_of(w), x), x, theta)
            by_state, by_weights = jax.vmap(pull_back)(jnp.eye(len(value), dtype=x.dtype))
            return value, _product(by_state, slopes) + jnp.pad(by_weights, ((0, 0), (dim, 0)))

        of_signals = slopes
        if model.output_count:
            of_outputs = carried(lambda model, x: model.observe(x, drive))[1]
            of_signals = jnp.concatenate([slopes, of_outputs])
        return carried(lambda model, x: model.advance(x, dt, drive)), of_signals

    slopes = jax.lax.scan(step, (segment.guess[0], fresh), _rows(_solved(model, segment, 1)))[1]
    by_start, by_weights = slopes[..., :dim], slopes[..., dim:]
    projected = _seen(
        segment, by_weights - _absorbed_by_starts(segment, by_start, _seen(segment, by_weights))
    )
    weight = segment.weight[..., None]
    errors = jnp.where(weight, weight * projected, 0).reshape(-1, theta.size)
    return jnp.concatenate([errors, jax.jacrev(lambda w: _penalties(model_of(w), segment))(theta)])


WINDOWS = Objective(_terms, _jacobian, loops=True)
