"""`fit`: from a model and data to a trained copy of the model."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, noise_level, rows_per_radian
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.pairing import limited_to, matched, named_after, pairs_for
from sympzoo.training.problem import Problem
from sympzoo.training.progress import progress_line
from sympzoo.training.search import Iteration, Search, Stop
from sympzoo.training.windows import fit_windows, rough_fit, stretches_to_hold_out

MAX_WINDOW = 5000
_MAX_STATES_FOR_WINDOWS = 32  # Above it, their cost is paid only when the user asks.
_MAX_RESTARTS = 3


@dataclasses.dataclass(frozen=True)
class FitResult:
    """What `fit` returns.

    Attributes:
        model: The weights with the best validation error, with the data's names and limits.
        validation_mse: That error: the mean over held-out steps and states, in the user's units.
            After a fit on windows it is the error of forecasts, not of single steps.
        stopped: Why the fit ended.
        window: The steps in the longest windows that were fitted; 1 for single steps.
        data, held_out: All the data, and the part that chose the weights.
    """

    model: Model = dataclasses.field(repr=False)
    history: list[Iteration] = dataclasses.field(repr=False)
    validation_mse: float
    stopped: Stop
    window: int
    data: Dataset = dataclasses.field(repr=False)
    held_out: Dataset = dataclasses.field(repr=False)


def fit(
    model: Model,
    data: Dataset,
    *,
    validation: float | Dataset = 0.15,
    window: int | None = None,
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
        window: Fit runs of up to this many steps, each from an unknown start; 1 fits single steps.
            By default, windows are used if the data is noisy or a state is hidden.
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
    data = matched(model, data)
    model, noise = named_after(model, data), noise_level(data)
    windows = _windows_needed(data, window)
    # Noise can only be told from rough but exact motion once a first fit has been made.
    maybe_noisy = window is None and noise.any() and data.dim <= _MAX_STATES_FOR_WINDOWS
    stretches = stretches_to_hold_out(data) if windows or maybe_noisy else 40
    parts = _split(model, data, validation, seed, stretches)
    everything, pairs, held_out = (
        pairs_for(model, filled(part, rows_per_radian(data)) if windows else part)
        for part in (data, *parts)
    )
    model.check_data(everything)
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
        if windows or maybe_noisy:
            errors = rough_fit(search, training.starting_from(start), held_out)
            start, windows = search.model, windows or bool((errors > noise)[noise > 0].any())
        steps, cut_short = 1, search.stop in ("time", "interrupted")
        if windows and not cut_short:
            try:
                steps, states = fit_windows(search, *parts, steps=window, freeze=freeze)
                everything = pairs_for(model, states) if data.hidden.any() else everything
            except KeyboardInterrupt:  # The search catches it only while it iterates.
                search.stop = "interrupted"
        elif not cut_short:
            seeds = range(1000 * seed + 1001, 1000 * seed + 1001 + (0 if freeze else _MAX_RESTARTS))
            restarts = (model.redrawn(each).rescaled(pairs) for each in seeds)
            _fit_steps(search, itertools.chain([start], restarts), training, held_out)

    trained = limited_to(search.model.settled(everything), everything, data.dt_tolerance)
    if search.stop == "diverged":
        warnings.warn("The fit diverged. Its best weights from before were kept.", stacklevel=2)
    return FitResult(trained, search.history, search.score.mse, search.stop, steps, data, parts[1])


def _fit_steps(search: Search, starts: Iterable[Model], training: Problem, held_out: Pair) -> None:
    """Fit single steps from one start after another, for as long as each halves the error."""
    before = math.inf
    for start in starts:
        problem = training.starting_from(start)
        search.run(problem, problem.on(held_out))
        if search.ended or search.score.relative > before / 2:
            return
        before = search.score.relative


def _windows_needed(data: Dataset, window: int | None) -> bool:
    """Whether the user asks for windows, or too few steps were measured in full to do without."""
    if window is None:
        return bool(np.isnan(data.x).any()) and 2 * len(data.pairs().x) < len(data)
    if not isinstance(window, Integral) or not 1 <= window <= MAX_WINDOW:
        raise SympzooError(f"window is a whole number from 1 to {MAX_WINDOW:,}, got {window!r}.")
    if window == 1 and data.hidden.any():
        raise SympzooError("Hidden states cannot be found from single steps. Leave `window` out.")
    if window > 1 and 2 * len(data.runs()) > len(data):
        raise SympzooError("Windows need runs of several steps, and this data is separate pairs.")
    return window > 1


def _split(
    model: Model, data: Dataset, validation: float | Dataset, seed: int, stretches: int
) -> tuple[Dataset, Dataset]:
    if isinstance(validation, Dataset):
        validation = matched(model, validation)
        if (validation.hidden != data.hidden).any():
            raise SympzooError("The validation data must measure the same states as the data.")
        return data, validation
    if not 0 <= validation <= 0.9:
        raise SympzooError(f"validation is a share from 0 to 0.9, or a Dataset, got {validation}.")
    if validation and len(data) < 5:
        raise SympzooError(f"{len(data)} steps are too few to hold any out. Pass validation=0.")
    return data.split(validation, seed, stretches=stretches) if validation else (data, data)


def _best_start(model: Model, problem: Problem, pairs: Pair, seed: int, *, guess: bool) -> Model:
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
