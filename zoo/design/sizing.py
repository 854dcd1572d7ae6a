"""The cheapest model that reaches a goal at one step, or over one range of steps."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sympzoo.design.candidates import Candidate, first_candidates
from sympzoo.models.cards.record import Interval
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.weights import weight_count
from sympzoo.systems.custom import CustomSystem
from sympzoo.training.growth import Size, grow
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search
from sympzoo.training.starts import best_start

FRESH_STEPS = 4000

_POOL = 20_000  # The exact steps from which each round of training takes its own.
_RESIDUALS_FOR_A_WEIGHT, _FEWEST_PAIRS = 5, 200
_HARD_SHARE = 0.25  # So many of them are drawn where the model is at its worst.
_PENALTY = 0.01
_ROUND = 60  # Iterations between two looks at the worst error.
_GAIN_OF_A_ROUND, _ROUNDS_IN_SIGHT = 1.5, 6
_GAIN_OF_A_MOVE = 3.0  # A way of growing that gains less gives the other way its turn.
_PATIENCE = 3


class Attempt(NamedTuple):
    """A size of model, the worst validation error that it has reached, and its longest step."""

    layers: int
    degree: int
    worst_error: float
    dt: float


class Sized(NamedTuple):
    """The best model of a search, with its worst validation error and the cost of its step."""

    model: Model
    error: float
    cost: float
    sizing: "Sizing"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sizing:
    """Trains models on the exact steps of one length, or of one range.

    Attributes:
        goal: For the worst validation error.
        attempts: Gains an entry for each size that has been trained.
    """

    truth: CustomSystem
    steps: Interval
    goal: float
    seed: int
    attempts: list[Attempt]
    watch: Callable[[Attempt], None]

    @functools.cached_property
    def pool(self) -> Pair:
        return self._drawn(_POOL, 0)

    @functools.cached_property
    def validation(self) -> Pair:
        return self._drawn(FRESH_STEPS, 1)

    @functools.cached_property
    def test(self) -> Pair:
        """Steps that choose nothing."""
        return self._drawn(FRESH_STEPS, 2)

    def cheapest(self, deadline: float, most_cost: float = math.inf) -> Sized:
        """The first model to reach the goal as they grow, or else the most accurate."""
        results = []
        for first in first_candidates(self.truth, self.steps, self.goal):
            results.append(self._grown(first, deadline, most_cost))
            if results[-1].error <= self.goal or time.monotonic() > deadline:
                break
            if most_cost < math.inf:  # A less promising architecture will not beat a model in hand.
                break
        return min(results, key=lambda result: result.error)

    def _drawn(self, count: int, which: int) -> Pair:
        family = self.truth.family(self.steps)
        pairs = family.sample(count, seed=3 * self.seed + which, dense_at_ends=True).pairs()
        drive = pairs.drive if self.truth.takes_time else pairs.drive._replace(t=None)
        return pairs._replace(drive=drive).at_most(count)

    def _grown(self, first: Candidate, deadline: float, most_cost: float) -> Sized:
        tried, moves = [first], [Candidate.with_more_layers, Candidate.with_more_terms]

        def larger(sizes: Sequence[Size]) -> Model | None:
            if time.monotonic() > deadline or (first.linear and not first.series):
                return None
            if len(sizes) > 1 and sizes[-2].error < _GAIN_OF_A_MOVE * sizes[-1].error:
                moves.reverse()
            for _ in moves:
                candidate = moves[0](tried[-1])
                if candidate != tried[-1] and candidate.is_affordable:
                    tried.append(candidate)
                    fits = candidate.cost <= most_cost
                    return candidate.model(self.seed) if fits else None
                moves.reverse()
            return None

        train = functools.partial(self._trained, deadline=deadline)
        sizes = grow(first.model(self.seed), train, larger, goal=self.goal, patience=_PATIENCE)
        best = int(np.argmin([size.error for size in sizes]))
        return Sized(*sizes[best], tried[best].cost, self)

    def _trained(self, model: Model, deadline: float) -> tuple[Model, float]:
        """Train in rounds, for as long as they gain much or the goal is in sight."""
        count = _FEWEST_PAIRS + _RESIDUALS_FOR_A_WEIGHT * weight_count(model) // model.dim
        pairs, rng = self.pool.rows(slice(count)), np.random.default_rng(self.seed)
        model, worst = model.shaped_for(pairs), math.inf
        problem = Problem.of(model, pairs, model.spread_of(self.pool.x))
        problem = problem.starting_from(best_start(model, problem, pairs, self.seed))
        held_out, sizes = problem.on(self.validation.at_most(count)), model.card.settings
        while True:
            seconds = max(0.0, deadline - time.monotonic())
            search = Search(penalty=_PENALTY, max_seconds=seconds, seed=self.seed)
            search.run(problem, held_out, iterations=_ROUND)
            if search.stop == "interrupted":
                raise KeyboardInterrupt
            problem = problem.starting_from(search.model)
            before, worst = worst, float(_errors(problem, self.validation).max())
            model, worst = (search.model, worst) if worst <= before else (model, before)
            attempt = Attempt(sizes["layers"], sizes["degree"], worst, self.steps[1])
            self.watch(attempt)
            enough = min(_GAIN_OF_A_ROUND, (worst / self.goal) ** (1 / _ROUNDS_IN_SIGHT))
            if worst <= self.goal or search.stop != "iterations" or not before > enough * worst:
                self.attempts.append(attempt)
                return model, worst
            problem = problem.on(self._with_hard_steps(problem, count, rng))

    def _with_hard_steps(self, problem: Problem, count: int, rng: np.random.Generator) -> Pair:
        """Steps from all over the pool, and some from where the problem's start is at its worst."""
        errors = _errors(problem, self.pool)
        # Adding Gumbel noise to the logarithms draws in proportion to the squared error.
        hardest = np.argsort(-2 * np.log(errors + 1e-300) - rng.gumbel(size=len(errors)))
        hard = int(_HARD_SHARE * count)
        return self.pool.rows(np.concatenate([hardest[:hard], np.arange(count - hard)]))


def _errors(problem: Problem, pairs: Pair) -> np.ndarray:
    """The largest error of any state in each step, at the problem's start."""
    errors = np.abs(problem.on(pairs).terms(problem.start)[:, : problem.errors]).max(axis=1)
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
