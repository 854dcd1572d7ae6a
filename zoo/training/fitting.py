"""`fit`: from a model and data to a trained copy of the model."""

import dataclasses
import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

from sympzoo.data.dataset import Dataset
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.training.pairing import matched, named_after
from sympzoo.training.plan import train
from sympzoo.training.progress import progress_line
from sympzoo.training.search import Iteration, Search, Stop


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
    check: bool = True,
    seed: int = 0,
    snapshots: str | os.PathLike[str] | None = None,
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
        check: Refuse data that seems not to suit the model, such as columns out of order.
        snapshots: A folder that keeps the best model so far. The same call goes on from there
            after a kill.
        progress: Show a live line. By default only terminals and notebooks do.
    """
    for name, value in (
        ("iterations", iterations),
        ("max_seconds", max_seconds),
        ("penalty", penalty),
    ):
        if value is not None and not 0 <= value < math.inf:
            raise SympzooError(f"{name} must be zero or more, got {value}.")
    data, saved = matched(model, data), None
    if snapshots is not None:
        from sympzoo.training.snapshots import Snapshots  # It imports orbax, which is slow.

        saved = Snapshots(snapshots, model, data, seed)
        model, iterations = saved.start, iterations and max(0, iterations - saved.iterations_done)

    with progress_line(progress) as show:

        def watch(search: Search) -> None:
            show(search)
            if saved:
                saved(search)

        search = Search(
            optimizer=optimizer,
            penalty=penalty,
            iterations=iterations,
            max_seconds=max_seconds,
            seed=seed,
            watch=watch,
        )
        model = named_after(model, data)
        model, window, held_out = train(
            search, model, data, validation=validation, window=window, freeze=freeze, check=check
        )
    if search.stop == "diverged":
        warnings.warn("The fit diverged. Its best weights from before were kept.", stacklevel=2)
    return FitResult(model, search.history, search.score.mse, search.stop, window, data, held_out)
