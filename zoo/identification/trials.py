"""Fitting one structure, and judging it by free runs over data that its fit has not seen."""

import dataclasses
import math
import time
import warnings

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian
from sympzoo.identification.structure import Structure
from sympzoo.models.errors import SympzooError
from sympzoo.models.weights import weight_count
from sympzoo.training import outliers, thresholds
from sympzoo.training.fitting import FitResult, fit
from sympzoo.training.scoring.cross_validation import optimism
from sympzoo.training.scoring.forecasting import Forecast, forecast
from sympzoo.training.scoring.residuals import whitening_filter

_FEW_STEPS = 2000
_ON_ALL_ROWS = {"validation": 0, "penalty": 30}

_PRICE_OF_SIZE, _FREE_WEIGHTS = 0.1, 10  # Ten times the weights must cut the error by a fifth.
# The error on unseen rows is then only estimated, and is too hopeful for a large model.
_PRICE_IF_SHORT = 0.5


@dataclasses.dataclass(frozen=True)
class Trial:
    """One line of the table that `identify` prints.

    Attributes:
        change: How it differs from the trial that it set out from.
        seed: Of its first weights.
        error: Of its held-out free runs, as a share of the data's deviation. Infinite if it failed.
        seconds: On the wall clock.
        fault: Why it could not be fitted, if so.
        is_final: Whether it leaves nothing to explain but rounding, or white noise.
        result: Of its fit, unless that failed.
    """

    structure: Structure
    change: str
    seed: int
    error: float
    weights: int
    seconds: float
    fault: str | None = None
    is_final: bool = False
    result: FitResult | None = dataclasses.field(default=None, repr=False)

    @property
    def cost(self) -> float:
        """What `identify` minimises: the error, with a price on size."""
        on_all_rows = _ON_ALL_ROWS.items() <= self.structure.of_fit.items()
        price = _PRICE_IF_SHORT if on_all_rows else _PRICE_OF_SIZE
        size = (self.weights + _FREE_WEIGHTS) ** price
        return max(self.error, thresholds.GOOD_ENOUGH) * size


def is_short(data: Dataset) -> bool:
    """Such a recording cannot spare any rows, so its fits take them all, and a stronger penalty."""
    return len(data) <= _FEW_STEPS


def tried(
    structure: Structure, change: str, data: Dataset, *, seed: int, fit_seed: int, seconds: float
) -> Trial:
    """Every fit with one `fit_seed` holds out the same rows."""
    began = time.monotonic()
    structure = structure.having(**_ON_ALL_ROWS) if is_short(data) else structure
    try:
        model = structure.model_for(data, seed)
        with warnings.catch_warnings(action="ignore"):  # Only the winner's warnings matter.
            result = fit(
                model,
                structure.prepared(data),
                max_seconds=seconds,
                seed=fit_seed,
                progress=False,
                **structure.of_fit,
            )
        (error, is_final), weights = _held_out_error(result), weight_count(model)
        if is_short(data) and math.isfinite(error):
            error *= optimism(result.solutions[-1], _ON_ALL_ROWS["penalty"])
    except SympzooError as fault:
        spent = time.monotonic() - began
        return Trial(structure, change, seed, math.inf, 0, spent, str(fault))
    spent = time.monotonic() - began
    return Trial(structure, change, seed, error, weights, spent, is_final=is_final, result=result)


def _held_out_error(result: FitResult) -> tuple[float, bool]:
    """The error, and whether it is final.

    It comes from forecasts of a few swings each and, under inputs, from one run over the recording.
    The latter shows a slow drift, and needs no warm-up in the held-out rows. With no input it would
    lose the phase of even a good model, so then it must only stay finite.
    """
    model, data = result.model, result.data
    deviation = np.nanstd(data.measured, axis=0)
    steps = thresholds.WINDOW_RADIANS * rows_per_radian(data)
    ahead, whole = forecast(model, result.held_out, steps=steps), forecast(model, data)
    if np.isinf(ahead.rmse).any() or np.isinf(whole.rmse).any():
        return math.inf, False
    # A geometric mean lets quiet stretches count, and lets no chaotic one decide alone.
    squares = np.split(_squared_errors(ahead, deviation), ahead.starts[1:] + 1)
    error = math.exp(np.nanmean([np.log(_root_mean(each)) for each in squares]))
    is_held_out = outliers.like(data, result.held_out)
    drift = _root_mean(_squared_errors(whole, deviation)[is_held_out])
    error = error if data.u is None or np.isnan(drift) else math.sqrt(error * drift)
    run = ahead if data.u is None else whole
    residuals = (each[~np.isnan(each)] for each in (run.predicted - run.data.measured).T)
    # Separate pairs have no memory, however wrong the model is.
    is_white = result.window > 1 and all(len(whitening_filter(each)) == 1 for each in residuals)
    return error, is_white or error <= thresholds.GOOD_ENOUGH


def _squared_errors(ahead: Forecast, deviation: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return ((ahead.predicted - ahead.data.measured) / deviation) ** 2


def _root_mean(squares: np.ndarray) -> float:
    known = squares[~np.isnan(squares)]
    return math.sqrt(known.mean()) + 1e-300 if len(known) else math.nan
