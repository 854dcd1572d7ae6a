"""How much larger a fitted step's error is at other states than at its data.

With J the Jacobian of the data's residuals by the weights, and j that at one state, the leverage
j (JᵀJ + λ)⁻¹ jᵀ is the variance that the data leaves to the step there. Only its ratio to the
leverage of the data is used, and that makes up for most of what the model is too small to fit.
"""

import numpy as np
from scipy.linalg import solve_triangular

from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.limits.coordinates import Coordinates
from sympzoo.training.solvers.problem import Problem

_MOST_WEIGHTS = 1200  # Of a larger model, a random choice stands for the rest.
_ROWS_PER_WEIGHT, _FEWEST_PAIRS = 6, 1000
_MOST_ROWS = 64_000  # A long chain has that many in a few pairs.
_DRAWS = 48  # Random changes of the weights, which give a leverage to within about 10%.
_LEAST_DECAY = 0.01
_NUDGE = 2e-5  # As a share of the data's spread.


class Leverage:
    """The factor by which the error of the longest step exceeds the RMS error on fresh data.

    Args:
        problem: That of single steps, starting from the trained model.
        noise: The RMS error on the data, relative to its spread.

    Attributes:
        on_fresh_data: That factor at each pair, had it been left out of the data.
        beside_data: That factor a hair's breadth from the data. However free the weights are, a
            step cannot go far wrong over so short a way.
    """

    def __init__(self, problem: Problem, coordinates: Coordinates, noise: float) -> None:
        rng, self._problem, self._coordinates = np.random.default_rng(0), problem, coordinates
        self._longest = float(coordinates.own.dt.max())
        self._weights = np.sort(rng.permutation(problem.start.size)[:_MOST_WEIGHTS])
        count = len(self._weights)
        enough = max(_FEWEST_PAIRS, _ROWS_PER_WEIGHT * count // problem.errors)
        enough = min(enough, max(2, _MOST_ROWS // problem.errors))
        pairs = coordinates.pairs.at_most(enough)
        dt = np.full(len(pairs.x), self._longest) * coordinates.units(pairs).time
        jacobian = self._jacobian(pairs._replace(dt=dt), np.eye(count))
        rows = jacobian.reshape(-1, count)
        decay = problem.decay_at(problem.start)[self._weights] + _LEAST_DECAY
        prior = max(noise, np.finfo(problem.dtype).eps) * np.diag(np.sqrt(decay))
        # JᵀJ itself would lose the digits that tell an exact fit's near states from its far ones.
        factor = np.linalg.qr(np.vstack([np.nan_to_num(rows), prior]), mode="r")
        whitening = solve_triangular(factor, np.eye(count))
        own = np.sum((jacobian @ whitening) ** 2, axis=-1)
        left_out = np.sum(own / np.maximum(1 - own, 1e-6), axis=-1)
        self._usual = np.minimum(left_out, np.quantile(left_out, 0.98)).mean() or 1.0
        self._draws = whitening @ rng.normal(size=(count, _DRAWS)) / np.sqrt(_DRAWS)
        self.on_fresh_data = np.sqrt(left_out / self._usual)
        points = coordinates.of(pairs.x, pairs)
        nudges = _NUDGE * centre_and_spread(points)[1] * rng.normal(size=points.shape)
        self.beside_data = float(np.median(self(points + nudges)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """The factor for a step from each point. It is infinite where the step overflows."""
        pairs = self._coordinates.steps_from(points, self._longest)
        with np.errstate(all="ignore"):
            leverage = np.sum(self._jacobian(pairs, self._draws) ** 2, axis=(1, 2))
            return np.where(np.isnan(leverage), np.inf, np.sqrt(leverage / self._usual))

    def _jacobian(self, pairs: Pair, directions: np.ndarray) -> np.ndarray:
        """Each step's derivative along each change of the weights: (pairs, states, changes)."""
        # Where a step from a probe ends is not known, so every step is judged by its start.
        problem = self._problem.on(pairs._replace(x_next=pairs.x))
        factors = problem.error_factors
        result = np.zeros((len(problem) * len(factors), directions.shape[1]))
        for rows, block in problem.jacobians(problem.start, factors):
            result[rows] = block.take(self._weights, axis=1) @ directions
        return result.reshape(len(problem), len(factors), -1)[:, : problem.errors]
