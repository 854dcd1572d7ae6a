"""How much worse a fit would be on stretches that it had not seen, with no further fit.

Leaving out a stretch whose rows of the Jacobian are J changes its residuals r to
r + J (G − JᵀJ)⁻¹ Jᵀr, to first order, where G is the matrix of the fit's normal equations.
This is Allen's PRESS (1974), for stretches in place of single rows.
"""

import math

import numpy as np

from sympzoo.training.solvers.problem import Solution
from sympzoo.training.solvers.search import on_one_thread

_STRETCHES = 16
_RIDGE = 1e-12  # As a share of the largest curvature, for the weights that nothing determines.


@on_one_thread
def optimism(solution: Solution, penalty: float) -> float:
    """The factor by which the RMS error on the training data understates that on new data."""
    problem, theta = solution
    terms = problem.terms(theta)
    factors = problem.error_factors
    jacobian = np.concatenate([block for _, block in problem.jacobians(theta, factors)])
    residuals = (terms * factors).ravel()
    decay = penalty * problem.score(terms).relative * problem.decay_at(theta)
    gram = jacobian.T @ jacobian + np.diag(decay)
    gram += _RIDGE * gram.diagonal().max() * np.eye(len(gram))
    squares = 0.0
    for rows in np.array_split(np.flatnonzero(residuals), _STRETCHES):
        slopes, left_out = jacobian[rows], residuals[rows]
        change = np.linalg.solve(gram - slopes.T @ slopes, slopes.T @ left_out)
        squares += np.sum((left_out + slopes @ change) ** 2)
    return math.sqrt(squares / (residuals @ residuals)) if squares else 1.0
