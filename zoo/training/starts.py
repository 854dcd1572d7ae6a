"""The weights that a fit starts from."""

from collections.abc import Iterator

import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.training import thresholds
from sympzoo.training.solvers.problem import Problem


def best_start(model: Model, problem: Problem, pairs: Pair, seed: int) -> Model:
    """The best of the model as it is, rescaled to the data, and guessed from the data."""

    def error(candidate: Model) -> float:
        return problem.starting_from(candidate).score_at_start().relative

    rescaled = model.rescaled_keeping(pairs, problem.frozen)
    candidates = [rescaled, *(() if problem.frozen else rescaled.first_guesses(pairs, seed))]
    standing_still = np.mean(((pairs.x_next - pairs.x) / problem.spread[: model.dim]) ** 2)
    was_trained = model.scaling.on_host()[2] != 1
    share = thresholds.KEEP_UNITS_IF_TRAINED if was_trained else thresholds.KEEP_UNITS_IF_NEW
    if error(model) < share * standing_still:
        candidates.append(model)
    return min(candidates, key=error) if len(candidates) > 1 else rescaled


def restarts(model: Model, problem: Problem, pairs: Pair, seed: int) -> Iterator[Model]:
    """New random weights, for when a fit stalls."""
    for attempt in range(0 if problem.frozen or problem.costly else thresholds.MAX_RESTARTS):
        yield model.redrawn(1000 * seed + attempt + 1001).rescaled(pairs)
