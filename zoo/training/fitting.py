"""`fit`: from a model and data to a trained copy of the model."""

import dataclasses
import functools
import math
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from flax import nnx

from sympzoo import devices
from sympzoo.data.dataset import Dataset
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.weights import named_variables, weight_count
from sympzoo.training import outliers, parameters, thresholds
from sympzoo.training.freezing import frozen_names
from sympzoo.training.pairing import matched, named_after
from sympzoo.training.plan import Plan, Trained, train
from sympzoo.training.progress import progress_line
from sympzoo.training.solvers.problem import Solution
from sympzoo.training.solvers.search import Iteration, Search, Stop

if TYPE_CHECKING:
    from sympzoo.training.scoring.uncertainty import Uncertainty


@dataclasses.dataclass(frozen=True)
class FitResult:
    """What `fit` returns.

    Attributes:
        model: The weights with the best validation error, with the data's names and limits.
        validation_mse: That error: the mean over held-out steps and states, in the user's units.
            After a fit on windows it is the error of forecasts, not of single steps.
        stopped: Why the fit ended.
        window: The steps in the longest windows that were fitted; 1 for single steps.
        data, held_out: All the data, and the part that chose the weights. Outliers are NaN in them.
        outliers: The numbers of the data's rows that were set aside. A pair is two rows.
        solutions: Of its least-squares problems, from which the standard errors are worked out.
    """

    model: Model = dataclasses.field(repr=False)
    history: list[Iteration] = dataclasses.field(repr=False)
    validation_mse: float
    stopped: Stop
    window: int
    data: Dataset = dataclasses.field(repr=False)
    held_out: Dataset = dataclasses.field(repr=False)
    outliers: np.ndarray = dataclasses.field(repr=False)
    solutions: tuple[Solution, ...] = dataclasses.field(repr=False)

    @property
    def standard_errors(self) -> dict[str, float]:
        """Of each parameter that was estimated, and of the mean "damping on p" and its like.

        They allow for residuals that are correlated in time. One that the data cannot determine is
        infinite.
        """
        return {k: v for each in self._uncertainties for k, v in each.standard_errors.items()}

    @property
    def correlations(self) -> dict[tuple[str, str], float]:
        """Between the errors of any two of those that are determined."""
        return {k: v for each in self._uncertainties for k, v in each.correlations.items()}

    @functools.cached_property
    def _uncertainties(self) -> list["Uncertainty"]:
        from sympzoo.training.scoring.uncertainty import uncertainty_of  # It imports scipy.signal.

        return [uncertainty_of(solution) for solution in self.solutions]

    @property
    def warnings(self) -> list[str]:
        """What `fit` warned of."""
        found = [outliers.note_on(self.data, self.outliers)] if len(self.outliers) else []
        if self.stopped == "diverged":
            found.append(
                "The fit diverged: its error or the derivative of that stopped being finite. Its "
                "best weights from before were kept."
            )
        return found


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
    freeze: Any = (),
    estimate: Sequence[str] = (),
    check: bool = True,
    keep_outliers: bool = False,
    seed: int = 0,
    snapshots: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> FitResult:
    """Train a copy of a model, new or pretrained. Ctrl-C returns the best model so far.

    Args:
        validation: The share of the data to hold out, or a dataset. With 0, the training error
            chooses the weights.
        window: Fit runs of up to this many steps, each from an unknown start; 1 fits single steps.
            By default, windows are used if the data is noisy, or has outputs or hidden states.
        optimizer: Any optax optimiser. The default is Levenberg–Marquardt up to 3,000 weights.
        iterations: The most iterations; one of optax's is 50 updates. The default goes by size.
        max_seconds: A budget in wall-clock time. Without one, a seed fixes the result.
        penalty: How strongly to keep the layers near the identity.
        freeze: The weights to leave as they are: names or patterns such as "directions", or NNX
            filters such as `nnx.PathContains("bias")`.
        estimate: The parameters to find from the data. A new model estimates all that the data
            lacks, and a trained one holds them by default.
        check: Refuse data that seems not to suit the model, such as columns out of order.
        keep_outliers: Fit every row. By default gross outliers are set aside, with a warning.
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
    data = matched(model, data)
    if model.output_count and data.y is None:
        raise SympzooError(
            "The model has outputs, and the data has none. Name them with `outputs=`."
        )
    if isinstance(validation, Dataset):
        validation = matched(model, validation, like=data)
        if not keep_outliers:
            validation = outliers.without(validation, outliers.far_out(validation))
    elif not 0 <= validation <= 0.9:
        raise SympzooError(f"validation is a share from 0 to 0.9, or a Dataset, got {validation}.")
    plan = Plan(validation=validation, window=window, check=check, keep_outliers=keep_outliers)
    new_search = functools.partial(
        Search, optimizer=optimizer, penalty=penalty, max_seconds=max_seconds, seed=seed
    )

    estimated, freeze = parameters.to_estimate(model, data, estimate, freeze)
    model = parameters.at_the_datas_values(model, data)
    earlier: tuple[Solution, ...] = ()
    if first := parameters.through_weights(model, estimated):
        result = _estimate_alone(new_search(iterations=iterations), model, data, first, plan)
        model, estimated = result.model, [name for name in estimated if name not in first]
        if not estimated and frozen_names(model, freeze).issuperset(_weights(model)):
            return result
        earlier = result.solutions
    model = parameters.member_for(model, data)
    plan = dataclasses.replace(plan, frozen=frozen_names(model, freeze))
    if not estimated and plan.frozen.issuperset(_weights(model)):
        raise SympzooError("The model has no weights left to train.")

    saved = None
    if snapshots is not None:
        from sympzoo.training.snapshots import Snapshots  # It imports orbax, which is slow.

        saved = Snapshots(snapshots, model, data, plan, penalty=penalty, seed=seed)
        model, iterations = saved.start, iterations and max(0, iterations - saved.iterations_done)

    with progress_line(progress) as show, devices.chosen(large=_is_large(model, data)) as moved:

        def watch(search: Search) -> None:
            last = search.history[-1]
            show(
                f"iteration {last.number}  training MSE {last.training_mse:.2e}  "
                f"best validation MSE {search.score.mse:.2e}"
            )
            if saved:
                saved(search)

        search = new_search(iterations=iterations, watch=watch)
        start = parameters.with_estimates(named_after(model, data), estimated)
        trained = train(search, moved(start), data, plan)
    result = _result(
        parameters.without_estimates(moved(trained.model)), trained, search, data, plan
    )
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return dataclasses.replace(result, solutions=earlier + result.solutions)


def _estimate_alone(
    search: Search, model: Model, data: Dataset, names: list[str], plan: Plan
) -> FitResult:
    """Fit these parameters with every weight held, so that the model stays a family."""
    start = parameters.with_estimates(named_after(model, data), names)
    trained = train(search, start, data, dataclasses.replace(plan, frozen=_weights(model)))
    found = model.with_parameters(**parameters.estimates_of(trained.model))
    return _result(found, trained, search, data, plan)


def _result(model: Model, trained: Trained, search: Search, data: Dataset, plan: Plan) -> FitResult:
    holds_out = isinstance(plan.validation, Dataset) or plan.validation
    return FitResult(
        model=model,
        history=search.history,
        validation_mse=search.score.mse,
        stopped=search.stop,
        window=trained.window,
        data=trained.data,
        held_out=trained.held_out if holds_out else trained.data,
        outliers=np.flatnonzero((np.isnan(trained.data.measured) > np.isnan(data.measured)).any(1)),
        solutions=(search.solution,),
    )


def _weights(model: Model) -> frozenset[str]:
    return frozenset(named_variables(model, nnx.Param))


def _is_large(model: Model, data: Dataset) -> bool:
    """By the operations that the normal equations take."""
    operations = len(data) * data.dim * weight_count(model) ** 2
    return operations >= thresholds.FEWEST_OPERATIONS_FOR_ACCELERATOR
