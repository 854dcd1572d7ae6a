"""Fitting exact data on single steps: from one start after another, and on a part of it first."""

import math
from collections.abc import Iterable

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.training.problem import Problem
from sympzoo.training.search import Search, affordable_iterations

_EASING = 0.01


def fit_steps(search: Search, starts: Iterable[Model], training: Problem, held_out: Pair) -> None:
    """Fit from one start after another, for as long as each halves the error."""
    before = math.inf
    for start in starts:
        problem = training.starting_from(start)
        _descend(search, problem, problem.on(held_out))
        if search.ended or search.score.relative > before / 2:
            return
        before = search.score.relative


def _descend(search: Search, training: Problem, validation: Problem) -> None:
    polishing = None
    if search.is_second_order(training) and len(training) > training.enough:
        polishing = _fit_part(search, training, validation)
        if search.cut_short:
            return
        training = training.starting_from(search.model)
        search.forget_score()
    search.run(training, validation, iterations=polishing)
    last = search.history[-1]
    if search.stop == "stalled" and search.penalty and last.validation_mse < 3 * last.training_mse:
        # The penalty can hold a model on a plateau that only large weights would leave.
        training = training.starting_from(search.model)
        search.run(training, validation, iterations=polishing, easing=_EASING)


def _fit_part(search: Search, training: Problem, validation: Problem) -> int:
    """Fit as much of the data as is enough. Returns the iterations to spend on all of it."""
    polishing, before_that = affordable_iterations(training) // 20, None
    if search.iterations is not None:
        polishing = min(polishing, search.iterations // 10 + 1)
        before_that = search.iterations - polishing
    part, held_out = _part(training), _part(validation)
    search.run(part, held_out, iterations=before_that)
    errors = [line.training_mse for line in search.history[-4:]]
    if search.stop == "iterations" and errors[-1] < 0.8 * errors[0]:
        whole = training.starting_from(search.model)
        if whole.score(whole.terms(whole.start)).mse < 1.5 * errors[-1]:
            # The error is still falling, and as much on the rest: more data has nothing to add.
            search.run(part.starting_from(search.model), held_out, iterations=polishing)
            return 0
    return polishing


def _part(problem: Problem) -> Problem:
    return problem.on(problem.samples.at_most(problem.enough))
