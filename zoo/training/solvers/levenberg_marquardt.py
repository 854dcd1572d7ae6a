"""Levenberg–Marquardt with geodesic acceleration (Transtrum and Sethna, 2012).

The penalties are weighted by the present mean squared error, as in a Bayesian fit whose noise is
unknown. So they decide what the data leaves open, and vanish as the fit becomes exact.

The normal equations are formed and solved where the Jacobian lies: by JAX on an accelerator or on
several devices, and by numpy on one CPU, where that needs nothing compiled.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import numpy as np
import scipy.linalg

from sympzoo import devices
from sympzoo.models.running.compiling import on_one_cpu
from sympzoo.training.solvers.problem import Problem, Score

# A Jacobian larger than both of these is computed again when it is needed again.
_KEPT_NUMBERS, _KEPT_SHARE_OF_MEMORY = 2**25, 1 / 4
_PROBE = 0.1  # The share of a step over which its curvature is measured.
_MAX_ACCELERATION = 0.75  # As a share of the velocity. Beyond it, the curvature is not believed.
_MAX_REFUSALS = 24
_MAX_PENALTY_SHARE = 0.5


class NotDifferentiableError(ArithmeticError):
    """The errors are finite, and their derivatives are not."""


def levenberg_marquardt(problem: Problem, penalty: float) -> Iterator[tuple[np.ndarray, Score]]:
    """Yield ever better weights with their training score, until no step helps."""
    theta, terms = problem.start, problem.terms(problem.start)
    damping = None
    while True:
        # The normal equations square the condition number, so those of float32 need float64 too.
        with jax.enable_x64(jax.enable_x64.value or not on_one_cpu()):
            local = _Linearisation(problem, theta, terms, penalty)
            # Start gently from random weights, but boldly from ones that already fit.
            damping = damping or min(1e-3 * local.largest, local.present_cost)
            for refusals in range(_MAX_REFUSALS):
                damping = max(damping, 1e-17 * local.largest, 1e-300)
                if better := local.step(damping):
                    break
                damping *= 2 if refusals < 3 else 8
            else:
                return
        theta, terms = better
        damping /= 3
        yield theta, problem.score(terms)


class _Linearisation:
    """The normal equations at one set of weights, accumulated chunk by chunk."""

    @np.errstate(over="ignore", invalid="ignore")
    def __init__(
        self, problem: Problem, theta: np.ndarray, terms: np.ndarray, penalty: float
    ) -> None:
        self.problem, self.theta, on_device = problem, theta, not on_one_cpu()
        self._numpy: Any = jax.numpy if on_device else np
        self._linalg: Any = jax.scipy.linalg if on_device else scipy.linalg
        decay = problem.decay_at(theta)
        # The cap keeps the penalty from outweighing scarce data and pulling every weight to zero.
        cap = _MAX_PENALTY_SHARE * len(problem) * problem.errors / (1 + decay @ theta**2)
        strength = min(penalty, cap) * problem.score(terms).relative
        penalty_factor = np.full(problem.penalties, np.sqrt(strength / len(problem)))
        self.factors = np.concatenate([1 / problem.spread, penalty_factor])
        self.decay = strength * decay
        self.residuals = (terms * self.factors).ravel()
        self.present_cost = self.cost(theta, terms)
        self._blocks: Callable[[], Iterable[tuple[slice, Any]]]
        self._blocks = lambda: problem.jacobians(theta, self.factors, on_device=on_device)
        room = max(_KEPT_NUMBERS, _KEPT_SHARE_OF_MEMORY * devices.capacity())
        if terms.size * theta.size <= room:
            self._blocks = list(self._blocks()).copy
        self.gram, self.gradient = self._numpy.diag(self.decay), self.decay * theta
        for rows, block in self._blocks():
            self.gram += block.T @ block
            self.gradient = self.residuals[rows] @ block + self.gradient
        self.largest = float(np.max(_on_host(self.gram.diagonal())))
        if not np.isfinite(self.largest):
            raise NotDifferentiableError

    def cost(self, theta: np.ndarray, terms: np.ndarray) -> float:
        return float(np.sum((terms * self.factors) ** 2) + self.decay @ theta**2)

    @np.errstate(over="ignore", invalid="ignore")
    def step(self, damping: float) -> tuple[np.ndarray, np.ndarray] | None:
        """New weights and their terms, unless the step does not help."""
        damped = self._numpy.diag(np.full(self.theta.size, damping))
        damped += self.gram
        try:
            factor = self._linalg.cho_factor(damped.T, overwrite_a=True, check_finite=False)
        except scipy.linalg.LinAlgError:
            return None

        def solve(right: Any) -> np.ndarray:
            return _on_host(self._linalg.cho_solve(factor, right, check_finite=False))

        velocity = -solve(self.gradient)
        if not np.isfinite(velocity).all():  # That is how JAX's factorisation fails.
            return None
        acceleration = -solve(self._pull_of_curvature(velocity))
        if not np.linalg.norm(acceleration) <= _MAX_ACCELERATION * np.linalg.norm(velocity):
            acceleration = np.zeros_like(velocity)
        theta = self.theta + velocity + acceleration / 2
        terms = self.problem.terms(theta)
        return (theta, terms) if self.cost(theta, terms) < self.present_cost else None

    def _pull_of_curvature(self, velocity: np.ndarray) -> Any:
        """Jᵀ r″ along the velocity, by a finite difference, which needs nothing compiled."""
        probe = (self.problem.terms(self.theta + _PROBE * velocity) * self.factors).ravel()
        slope = (probe - self.residuals) / _PROBE
        pull = sum((slope[rows] - block @ velocity) @ block for rows, block in self._blocks())
        return 2 / _PROBE * pull


def _on_host(vector: Any) -> np.ndarray:
    return np.asarray(devices.gather(vector))
