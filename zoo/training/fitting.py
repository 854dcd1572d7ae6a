"""`fit`: from a model and data to a trained copy of the model."""

import dataclasses
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.pairing import limited_to, named_after, pairs_for
from sympzoo.training.problem import Problem
from sympzoo.training.progress import progress_line
from sympzoo.training.search import Iteration, Search, Stop

_MAX_RESTARTS = 3


@dataclasses.dataclass(frozen=True)
class FitResult:
    """What `fit` returns.

    Attributes:
        model: The weights with the best validation error, with the data's names and limits.
        validation_mse: That error: the mean over held-out steps and states, in the user's units.
        stopped: Why the fit ended.
    """

    model: Model = dataclasses.field(repr=False)
    history: list[Iteration] = dataclasses.field(repr=False)
    validation_mse: float
    stopped: Stop


def fit(
    model: Model,
    data: Dataset,
    *,
    validation: float | Dataset = 0.15,
    optimizer: Any = None,
    iterations: int | None = None,
    max_seconds: float | None = None,
    penalty: float = 1.0,
    freeze: Sequence[str] = (),
    seed: int = 0,
    progress: bool | None = None,
) -> FitResult:
    """Train a copy of a model, new or pretrained. Ctrl-C returns the best model so far.

    Args:
        validation: The share of the data to hold out, or a dataset. With 0, the training error
            chooses the weights.
        optimizer: Any optax optimiser. The default is Levenberg–Marquardt up to 3,000 weights.
        iterations: The most iterations; one of optax's is 50 updates. The default goes by size.
        max_seconds: A budget in wall-clock time. Without one, a seed fixes the result.
        penalty: How strongly to keep the layers near the identity.
        freeze: Names or patterns of the weights to leave as they are, such as "directions".
        progress: Show a live line. By default only terminals and notebooks do.
    """
    for name, value in (
        ("iterations", iterations),
        ("max_seconds", max_seconds),
        ("penalty", penalty),
    ):
        if value is not None and not 0 <= value < math.inf:
            raise SympzooError(f"{name} must be zero or more, got {value}.")
    everything = pairs_for(model, data)
    model = named_after(model, data)
    model.check_data(everything)
    pairs, held_out = (pairs_for(model, part) for part in _split(data, validation, seed))
    training = Problem.of(model, pairs, centre_and_spread(pairs.x)[1], freeze=freeze)

    with progress_line(progress) as watch:
        search = Search(
            optimizer=optimizer,
            penalty=penalty,
            iterations=iterations,
            max_seconds=max_seconds,
            seed=seed,
            watch=watch,
        )
        start = _best_start(model, training, pairs, seed, guess=not freeze)
        for attempt in range(1 + _MAX_RESTARTS):
            before, problem = search.score.relative, training.starting_from(start)
            search.run(problem, problem.on(held_out))
            if search.ended or freeze or search.score.relative > before / 2:
                break
            start = model.redrawn(1000 * seed + attempt + 1001).rescaled(pairs)

    trained = limited_to(search.model.settled(everything), everything, data.dt_tolerance)
    if search.stop == "diverged":
        warnings.warn("The fit diverged. Its best weights from before were kept.", stacklevel=2)
    return FitResult(trained, search.history, search.score.mse, search.stop)


def _split(data: Dataset, validation: float | Dataset, seed: int) -> tuple[Dataset, Dataset]:
    if isinstance(validation, Dataset):
        return data, validation
    if not 0 <= validation <= 0.9:
        raise SympzooError(f"validation is a share from 0 to 0.9, or a Dataset, got {validation}.")
    if validation and len(data) < 5:
        raise SympzooError(f"{len(data)} steps are too few to hold any out. Pass validation=0.")
    return data.split(validation, seed) if validation else (data, data)


def _best_start(model: Model, problem: Problem, pairs: Pair, seed: int, *, guess: bool) -> Model:
    """The best of the model as it is, rescaled to the data, and guessed from the data."""

    def error(candidate: Model) -> float:
        start = problem.starting_from(candidate)
        return start.score(start.terms(start.start)).relative

    rescaled = model.rescaled(pairs)
    candidates = [rescaled, *(rescaled.first_guesses(pairs, seed) if guess else ())]
    # A model that predicts no better than standing still has no claim to keep its own units.
    if error(model) < np.mean(((pairs.x_next - pairs.x) / problem.spread[: model.dim]) ** 2) / 2:
        candidates.append(model)
    return min(candidates, key=error)
