"""The weights that a fit starts from."""

from collections.abc import Iterator

import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.training.problem import Problem

_MAX_RESTARTS = 3


def best_start(model: Model, problem: Problem, pairs: Pair, seed: int, *, guess: bool) -> Model:
    """The best of the model as it is, rescaled to the data, and guessed from the data."""

    def error(candidate: Model) -> float:
        start = problem.starting_from(candidate)
        return start.score(start.terms(start.start)).relative

    rescaled = model.rescaled(pairs)
    candidates = [rescaled, *(rescaled.first_guesses(pairs, seed) if guess else ())]
    # To keep its own units a model must beat standing still, and an untrained one by far.
    still = np.mean(((pairs.x_next - pairs.x) / problem.spread[: model.dim]) ** 2)
    was_scaled = model.scaling.on_host()[2] != 1
    if error(model) < still * (0.5 if was_scaled else 1e-4):
        candidates.append(model)
    return min(candidates, key=error) if len(candidates) > 1 else rescaled


def restarts(model: Model, pairs: Pair, seed: int) -> Iterator[Model]:
    """New random weights, for when a fit stalls."""
    for attempt in range(_MAX_RESTARTS):
        yield model.redrawn(1000 * seed + attempt + 1001).rescaled(pairs)
