"""How well a fit's data determines its parameters, its damping and its friction.

The covariance is the sandwich (JᵀJ)⁻¹ JᵀΣJ (JᵀJ)⁻¹, where Σ is that of the residuals. Those are
correlated in time, so Σ comes from an autoregressive model of each.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.signal import lfilter

from sympzoo.models.pair import Pair
from sympzoo.models.running.compiling import compiled_for_fit
from sympzoo.training import thresholds
from sympzoo.training.scoring.residuals import whitening_filter
from sympzoo.training.solvers.problem import Problem, Solution, model_of
from sympzoo.training.solvers.search import on_one_thread

_STATES_FOR_TERMS = 200
_FAINTEST_WEIGHT, _RIDGE = 1e-7, 1e-13  # Beside the largest, rounding hides anything less.
_LOOSE_WEIGHTS, _LOOSE_VALUE = 0.3, 0.5


class Uncertainty(NamedTuple):
    """By name. A constant that is not determined has an infinite error, and no correlations."""

    standard_errors: dict[str, float]
    correlations: dict[tuple[str, str], float]


@on_one_thread
def uncertainty_of(solution: Solution) -> Uncertainty:
    problem, theta = solution
    if theta.size > thresholds.MAX_SECOND_ORDER_WEIGHTS:
        return Uncertainty({}, {})
    samples = problem.samples
    x = (
        samples.x
        if isinstance(samples, Pair)
        else samples.guess.reshape(-1, samples.guess.shape[2])
    )
    x = x[np.linspace(0, len(x) - 1, _STATES_FOR_TERMS).astype(int)]
    slopes, values = jax.device_get(
        _constants(theta.astype(problem.dtype), problem.arrays, x, structure=problem.structure)
    )
    if not (names := [name for name, slope in slopes.items() if slope.any()]):
        return Uncertainty({}, {})
    gradients = np.array([slopes[name] for name in names], np.float64).T
    channels = problem.errors if isinstance(samples, Pair) else samples.measured.shape[2]
    covariance, is_free = _covariance(problem, theta, gradients, channels)
    errors = np.sqrt(covariance.diagonal())
    # The weights are of order one. An error near that says nothing, unless the value is far larger.
    is_free |= (errors > _LOOSE_WEIGHTS * np.linalg.norm(gradients, axis=0)) & (
        errors > _LOOSE_VALUE * np.abs([values[name] for name in names])
    )
    known = np.flatnonzero(~is_free & (errors > 0))
    return Uncertainty(
        {name: math.inf if is_free[i] else float(errors[i]) for i, name in enumerate(names)},
        {
            (names[i], names[j]): float(covariance[i, j] / errors[i] / errors[j])
            for i in known
            for j in known
        },
    )


def _covariance(
    problem: Problem, theta: np.ndarray, gradients: np.ndarray, channels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of the constants with these gradients; and which can move with no effect on the residuals."""
    factors = problem.error_factors
    gram: Any = sum(block.T @ block for _, block in problem.jacobians(theta, factors))
    sizes = np.sqrt(gram.diagonal())
    sizes = np.maximum(sizes, _FAINTEST_WEIGHT * sizes.max() or 1.0)[:, None]
    values, vectors = np.linalg.eigh(gram / sizes / sizes.T)
    ridge, along = _RIDGE * max(values.max(), 1.0), vectors.T @ (gradients / sizes)
    values = np.maximum(values, 0.0)[:, None] + ridge
    is_free = 2 * np.sum(ridge * (along / values) ** 2, axis=0) > np.sum(along**2 / values, axis=0)
    pulls = vectors @ (along / values) / sizes

    # How far each residual moves each constant, row by row.
    influence = np.concatenate([block @ pulls for _, block in problem.jacobians(theta, factors)])
    influence = influence.reshape(len(problem), len(factors), -1)[:, : problem.errors]
    residuals = (problem.terms(theta) * factors)[:, : problem.errors].reshape(-1, channels)
    scored = residuals.any(1)
    residuals, influence = residuals[scored], influence.reshape(len(scored), channels, -1)[scored]
    counts, innovations = np.maximum(np.count_nonzero(residuals, axis=0), 1), 0 * residuals
    for i in range(channels):
        taps = whitening_filter(residuals[:, i])
        innovations[:, i] = lfilter(taps, 1.0, residuals[:, i])
        influence[:, i] = lfilter([1.0], taps, influence[::-1, i], axis=0)[::-1]
    noise = innovations.T @ innovations / np.sqrt(np.outer(counts, counts))
    noise *= counts.sum() / max(1, counts.sum() - np.count_nonzero(values > 2 * ridge))
    return np.einsum("tci,cd,tdj->ij", influence, noise, influence, optimize=True), is_free


@compiled_for_fit("structure")
def _constants(theta: jax.Array, arrays: Any, x: jax.Array, *, structure: Any) -> tuple[Any, Any]:
    """The gradient of each constant by the weights, and its value."""

    def constants(theta: jax.Array) -> tuple[Any, Any]:
        model = model_of(theta, arrays, structure)
        found = {name: each() for name, each in (model.parameter_estimates or {}).items()}
        found |= jax.tree.map(jnp.mean, jax.vmap(model.at().constants_at)(x))
        return found, found

    is_empty = not jax.eval_shape(constants, theta)[0]
    return ({}, {}) if is_empty else jax.jacrev(constants, has_aux=True)(theta)
