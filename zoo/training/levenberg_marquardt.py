"""Levenberg–Marquardt with geodesic acceleration (Transtrum and Sethna, 2012).

The penalties are weighted by the present mean squared error, as in a Bayesian fit whose noise is
unknown. So they decide what the data leaves open, and vanish as the fit becomes exact.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from sympzoo import devices
from sympzoo.training.problem import Problem, Score

_KEPT_NUMBERS = 2**25  # A larger Jacobian is computed again when it is needed again.
_PROBE = 0.1  # The share of a step over which its curvature is measured.
_MAX_BEND = 0.75
_MAX_REFUSALS = 24
_MAX_PENALTY_SHARE = 0.5


def levenberg_marquardt(problem: Problem, penalty: float) -> Iterator[tuple[np.ndarray, Score]]:
    """Yield ever better weights with their training score, until no step helps."""
    theta, terms = problem.start, problem.terms(problem.start)
    damping = None
    while True:
        local = _Linearisation(problem, theta, terms, penalty)
        if not np.isfinite(local.gram).all():
            return
        largest = float(local.gram.diagonal().max())
        # Start gently from random weights, but boldly from ones that already fit.
        damping = damping or min(1e-3 * largest, local.present_cost)
        for refusals in range(_MAX_REFUSALS):
            damping = max(damping, 1e-17 * largest, 1e-300)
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

    def __init__(
        self, problem: Problem, theta: np.ndarray, terms: np.ndarray, penalty: float
    ) -> None:
        self.problem, self.theta = problem, theta
        decay = problem.decay_at(theta)
        # The cap keeps the penalty from outweighing scarce data and pulling every weight to zero.
        cap = _MAX_PENALTY_SHARE * len(problem) * problem.errors / (1 + decay @ theta**2)
        strength = min(penalty, cap) * problem.score(terms).relative
        penalty_factor = np.full(problem.penalties, np.sqrt(strength / len(problem)))
        self.factors = np.concatenate([1 / problem.spread, penalty_factor])
        self.decay = strength * decay
        self.residuals = (terms * self.factors).ravel()
        self.present_cost = self.cost(theta, terms)
        self._blocks: Callable[[], Iterable[tuple[slice, np.ndarray]]]
        self._blocks = lambda: problem.jacobians(theta, self.factors)
        if terms.size * theta.size <= _KEPT_NUMBERS:
            self._blocks = list(self._blocks()).copy
        gram, gradient = np.zeros((theta.size, theta.size)), np.zeros(theta.size)
        for rows, block in self._blocks():
            gram += block.T @ block
            gradient += self.residuals[rows] @ block
        self.gram = devices.total(gram) + np.diag(self.decay)
        self.gradient = devices.total(gradient) + self.decay * theta

    def cost(self, theta: np.ndarray, terms: np.ndarray) -> float:
        return float(np.sum((terms * self.factors) ** 2) + self.decay @ theta**2)

    @np.errstate(over="ignore", invalid="ignore")
    def step(self, damping: float) -> tuple[np.ndarray, np.ndarray] | None:
        """New weights and their terms, unless the step does not help."""
        damped = self.gram.copy()
        damped.flat[:: len(damped) + 1] += damping
        try:
            factor = cho_factor(damped.T, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return None
        velocity = -cho_solve(factor, self.gradient, check_finite=False)
        acceleration = -cho_solve(factor, self._pull_of_curvature(velocity), check_finite=False)
        if not np.linalg.norm(acceleration) <= _MAX_BEND * np.linalg.norm(velocity):
            acceleration = np.zeros_like(velocity)
        theta = self.theta + velocity + acceleration / 2
        terms = self.problem.terms(theta)
        return (theta, terms) if self.cost(theta, terms) < self.present_cost else None

    def _pull_of_curvature(self, velocity: np.ndarray) -> np.ndarray:
        """Jᵀ r″ along the velocity, by a finite difference, which needs nothing compiled."""
        probe = (self.problem.terms(self.theta + _PROBE * velocity) * self.factors).ravel()
        slope = (probe - self.residuals) / _PROBE
        pull = np.zeros_like(velocity)
        for rows, block in self._blocks():
            pull += (slope[rows] - block @ velocity) @ block
        return 2 / _PROBE * devices.total(pull)
