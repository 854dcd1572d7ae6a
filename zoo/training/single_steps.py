"""Fitting exact data on single steps: from one start after another, and on a subsample first."""

import math
from collections.abc import Iterable

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.training import thresholds
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search, affordable_iterations


def fit_steps(search: Search, starts: Iterable[Model], training: Problem, held_out: Pair) -> None:
    """Fit from one start after another, for as long as each gains clearly on the last."""
    before = math.inf
    for start in starts:
        problem = training.starting_from(start)
        _descend(search, problem, problem.on(held_out))
        if search.ended or search.score.relative > before / thresholds.GAIN_OF_A_RESTART:
            return
        before = search.score.relative


def _descend(search: Search, training: Problem, validation: Problem) -> None:
    polishing = None
    if search.is_second_order(training) and len(training) > training.subsample_size:
        polishing = _fit_subsample(search, training, validation)
        if search.cut_short:
            return
        training = training.starting_from(search.model)
        search.forget_score()
    search.run(training, validation, iterations=polishing)
    last = search.history[-1]
    underfits = last.validation_mse < thresholds.UNDERFITTING * last.training_mse
    if search.stop == "stalled" and search.penalty and underfits:
        # The penalty can hold a model on a plateau that only large weights would leave.
        training, relaxed = training.starting_from(search.model), thresholds.RELAXED_PENALTY
        search.run(training, validation, iterations=polishing, penalty_factor=relaxed)


def _fit_subsample(search: Search, training: Problem, validation: Problem) -> int:
    """Fit as much of the data as is enough. Returns the iterations to spend on all of it."""
    polishing, before_that = int(thresholds.POLISHING_SHARE * affordable_iterations(training)), None
    if search.iterations is not None:
        polishing = min(polishing, search.iterations // 10 + 1)
        before_that = search.iterations - polishing
    part, held_out = subsample(training), subsample(validation)
    search.run(part, held_out, iterations=before_that)
    errors = [line.training_mse for line in search.history[-4:]]
    if search.stop == "iterations" and errors[-1] < thresholds.STILL_FALLING * errors[0]:
        on_all = training.starting_from(search.model).score_at_start().mse
        if on_all < thresholds.AS_GOOD_ON_THE_REST * errors[-1]:
            search.run(part.starting_from(search.model), held_out, iterations=polishing)
            return 0
    return polishing


def subsample(problem: Problem) -> Problem:
    """The problem on as many of its samples as determine the weights."""
    return problem.on(problem.samples.at_most(problem.subsample_size))
