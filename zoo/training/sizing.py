"""Fitting single steps with a model that is far from the identity, or whose size is open.

The error of a model that is too small for exact data is no noise, so the penalty, which is weighed
as if it were, is relaxed for as long as the held-out data is fitted as well as the rest.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.training import thresholds
from sympzoo.training.growth import Size, enlarged, grow
from sympzoo.training.single_steps import fit_steps, subsample
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search, affordable_iterations, operations


def fit_and_grow(
    search: Search, starts: Iterable[Model], training: Problem, held_out: Pair
) -> Problem:
    """Fit, and enlarge the model for as long as that pays. Returns the best model's problem."""
    sizing = _Sizing(search, training, held_out)
    is_far = training.model(training.start).far_from_identity
    with search.interruptible():
        if is_far:
            sizing.run(training.starting_from(next(iter(starts))), roughly=True, penalty_factor=1.0)
        else:
            fit_steps(search, starts, training, held_out)
        grow(search.model, sizing.train, sizing.larger, goal=thresholds.GOOD_ENOUGH)
        if is_far or sizing.problem is not training:
            sizing.run(sizing.problem.starting_from(search.model), roughly=False)
    return sizing.problem


@dataclasses.dataclass
class _Sizing:
    """The runs of one search at several sizes, under one budget of work.

    Attributes:
        problem: That of the size which has the best model.
        work_left: In operations. It binds only if the user gave no number of iterations.
    """

    search: Search
    problem: Problem
    held_out: Pair

    def __post_init__(self) -> None:
        usual = affordable_iterations(self.problem) * operations(self.problem)
        self.work_left = min(thresholds.WORK_OF_GROWTH * usual, thresholds.MOST_WORK_OF_GROWTH)

    def train(self, model: Model) -> tuple[Model, float]:
        """Try a larger model, which is kept only if it gains clearly."""
        search, old = self.search, self.problem
        if model.config != search.model.config:
            problem, penalty_factor = self._problem_of(model), self._penalty_factor()
            with search.on_trial(thresholds.GAIN_OF_A_SIZE**2):
                self.run(problem, roughly=True, penalty_factor=penalty_factor)
            self.problem = problem if search.model.config == model.config else old
        elif model.far_from_identity and self._penalty_factor() < 1:
            self.run(old.starting_from(model), roughly=True)
        return search.model, math.sqrt(search.score.relative)

    def larger(self, sizes: Sequence[Size]) -> Model | None:
        """The next size, if the data can determine it and the budget can pay for it."""
        problem = self.problem
        if self._is_over() or problem.frozen or self._penalty_factor() == 1:
            return None
        most = len(problem) * problem.errors // thresholds.FEWEST_RESIDUALS_PER_WEIGHT
        most = min(most, thresholds.MAX_SECOND_ORDER_WEIGHTS)
        model = enlarged(sizes[-1].model, most_weights=most, seed=self.search.seed)
        if model is None:
            return None
        iterations = self._iterations_for(subsample(self._problem_of(model)))
        return model if iterations >= thresholds.FEWEST_ITERATIONS_OF_A_SIZE else None

    def run(self, problem: Problem, *, roughly: bool, penalty_factor: float | None = None) -> None:
        """Go on from `problem.start`. A rough run sees a subsample, and ends sooner."""
        search, lines = self.search, len(self.search.history)
        training = subsample(problem) if roughly else problem
        if lines and self._is_over():
            return
        search.run(
            training,
            problem.on(self.held_out),
            iterations=self._iterations_for(training),
            tolerance=thresholds.SLOWING_DOWN if roughly else thresholds.CRAWLING,
            penalty_factor=penalty_factor or self._penalty_factor(),
        )
        self.work_left -= (len(search.history) - lines) * operations(training)

    def _is_over(self) -> bool:
        search = self.search
        return search.cut_short or search.stop == "exact" or search.iterations_left == 0

    def _iterations_for(self, problem: Problem) -> int:
        if self.search.iterations_left is not None:
            return self.search.iterations_left
        return min(
            affordable_iterations(problem), max(1, int(self.work_left / operations(problem)))
        )

    def _penalty_factor(self) -> float:
        """Small, unless the best model so far fits its training data far better than the rest."""
        best = min(self.search.history, key=lambda line: line.validation_mse)
        overfits = best.validation_mse > thresholds.OVERFITTING * best.training_mse
        return 1.0 if overfits else thresholds.PENALTY_ON_EXACT_DATA

    def _problem_of(self, model: Model) -> Problem:
        return Problem.of(model, self.problem.samples, self.problem.spread)
