"""What a fit found, in figures and in words."""

import dataclasses
import math
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian
from sympzoo.models.model import Model
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.fitting import FitResult
from sympzoo.training.pairing import pairs_for
from sympzoo.training.scoring.aliasing import MAX_RATE_TIMES_STEP, rate_times_step
from sympzoo.training.scoring.forecasting import Forecast, forecast
from sympzoo.training.scoring.residuals import share_from_inputs
from sympzoo.wording import aligned

_MOST_RUNS, _MOST_ROWS = 100, 20_000
_CLEAR_LOSS = 0.8  # Of the squared amplitude, from the first third of a run to the last.
_RUNAWAY = 3.0  # A run this many half ranges from the middle of the data has left it for good.
_CLEAR_SHARE, _NEGLIGIBLE, _TIED = 0.2, 1e-3, 0.995

_WHAT_TO_TRY = (
    "`identify` tries other structures for you. By hand, try angles, a mass, friction, another "
    "energy or damping, more states, or longer windows with `window=`."
)
_ON_INPUTS = (
    "The residual of {} still follows the inputs, which explain {:.0%} of what is new in it. So "
    "the model misses part of their effect: try smooth inputs, past inputs, or more states."
)


@dataclasses.dataclass(frozen=True)
class Report:
    """A fit, judged by forecasts. Print it, or draw it with `plots.fit_report`.

    Attributes:
        held_out, forecast: Held-out data, or the start of it, and the forecasts along it.
        recording, states: The data, or the start of it, and its rows with nothing left unknown
            but a warm-up.
        terms: The model's energy, damping and force at those rows, as far as the data tells them.
        figures: Every number in the text.
        notes: What the user should know before trusting the model.
    """

    model: Model
    held_out: Dataset
    forecast: Forecast
    recording: Dataset
    states: np.ndarray
    terms: dict[str, np.ndarray]
    figures: dict[str, Any]
    notes: list[str]
    result: FitResult

    def __str__(self) -> str:
        figures = {name.replace("_", " "): value for name, value in self.figures.items()}
        return "\n\nNote: ".join([aligned(figures), *self.notes])


def report(result: FitResult) -> Report:
    """Forecast the held-out data, read off the model's terms, and say what does not suit."""
    model, data, names = result.model, result.data, result.model.card.state_names
    held_out, recording = _start_of(result.held_out), _start_of(data)
    steps = max(result.window, 32 * rows_per_radian(data))
    warmup = 1 if result.window == 1 and not data.hidden.any() else None
    ahead, states = forecast(model, held_out, steps=steps, warmup=warmup), recording.x
    if data.hidden.any():
        states = np.where(np.isnan(states), forecast(model, recording, steps=steps).x, states)
    missing = np.delete(np.isnan(data.measured), result.outliers, axis=0)
    figures: dict[str, Any] = {
        "model": model.card.architecture,
        "steps": len(data),
        "runs": len(data.runs()),
        "missing_values": int(missing.sum()),
        "outliers": len(result.outliers),
        "steps_per_window": result.window,
        "iterations": result.history[-1].number,
        "stopped": result.stopped,
        **ahead.figures,
    }
    notes = [*data.notes, *result.warnings]
    if result.held_out is data:
        notes.append("Nothing was held out, so the forecasts are of the training data.")
    notes += ahead.notes
    if ahead.is_poor:
        notes.append(_WHAT_TO_TRY)
    if shares := _shares_from_inputs(ahead):
        figures["residual_from_inputs"] = shares
        rmse, deviation = figures["forecast_rmse"], figures["data_deviation"]
        for name, share in shares.items():
            if share > _CLEAR_SHARE and rmse[name] > _NEGLIGIBLE * deviation[name]:
                notes.append(_ON_INPUTS.format(name, share))
    for i in data.wrapping():
        notes.append(f"{names[i]} jumps by about 2π. If it is an angle, name it with `angles=`.")

    if len(data) > len(data.runs()):
        whole = forecast(model, data, warmup=warmup)
        figures["whole_run_rmse"] = whole.figures["forecast_rmse"]
        notes += _on_running_away(model, whole)

    terms = model.terms_along(*known_rows(recording, states)[1:])
    rate = rate_times_step(model, pairs_for(model, dataclasses.replace(recording, x=states)))
    if rate > MAX_RATE_TIMES_STEP:
        terms = {}
        notes.append(
            f"At such long steps the model's terms are not determined: |λ|·dt ≈ {rate:.2g}, "
            "where λ is the motion's fastest rate. The model may forecast such steps well, but its "
            "energy, damping and force are not the system's. Sample faster to learn those."
        )
    else:
        errors = result.standard_errors
        free = [name for name, error in errors.items() if error == math.inf]
        figures |= _constants(model, terms, errors, free)
        for name in {"damping", "friction"} - figures.keys():  # None of it is determined.
            terms.pop(name, None)
        notes += [*model.remarks(), *_on_uncertainty(free, result.correlations)]

    if model.keeps_energy and (kept := _energy_kept(model, recording, warmup)) < _CLEAR_LOSS:
        notes.append(
            f"The data loses energy: its squared amplitude falls by {1 - kept:.0%} from the first "
            f"third to the last. This {model.card.architecture} conserves energy, so its long "
            "forecasts will be too large. Fit a phnn, which learns the damping."
        )
    return Report(model, held_out, ahead, recording, states, terms, figures, notes, result)


def known_rows(data: Dataset, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any, Any]:
    """Which rows have a whole state; and the state, time and inputs there."""
    known = np.isfinite(states).all(1)
    return known, states[known], data.t[known], None if data.u is None else data.u[known]


def _start_of(data: Dataset) -> Dataset:
    runs = data.runs()[:_MOST_RUNS]
    return data.only([slice(r.start, min(r.stop, r.start + _MOST_ROWS // len(runs))) for r in runs])


def _constants(
    model: Model, terms: dict[str, np.ndarray], errors: dict[str, float], free: list[str]
) -> dict[str, Any]:
    """What is determined of the parameters, the mean damping and friction, and the RMS force."""
    sizes: dict[str, Any] = {
        name: terms[name].mean(0) for name in ("damping", "friction") if name in terms
    }
    if "force" in terms:
        sizes["force_rms"] = np.sqrt(np.mean(terms["force"] ** 2, axis=0))
    figures = {
        term: {
            name: float(size)
            for name, size in zip(model.card.state_names, values, strict=False)
            if size and f"{term} on {name}" not in free
        }
        for term, values in sizes.items()
    }
    errors = {name: error for name, error in errors.items() if name not in free}
    figures["parameters"] = {k: v for k, v in model.parameters.items() if k in errors}
    return {name: each for name, each in (figures | {"standard_errors": errors}).items() if each}


def _on_uncertainty(free: list[str], correlations: dict[tuple[str, str], float]) -> list[str]:
    notes = [
        f"The errors of {a} and {b} have a correlation of {value:.4f}, so the data tells little "
        "but a combination of the two."
        for (a, b), value in correlations.items()
        if a < b and _TIED < abs(value) < 1 - 1e-9
    ]
    if free:
        notes.append(
            f"The data does not determine {', '.join(free)}: other values fit it as well. Give "
            "what you know, such as a mass or the inputs' gain, or measure more of the state."
        )
    return notes


def _shares_from_inputs(ahead: Forecast) -> dict[str, float]:
    """For all that was measured, the share of its residual that follows the inputs."""
    data = ahead.data
    if data.u is None:
        return {}
    recorded = data.u[:, : data.u.shape[1] // (1 + data.past_inputs)]
    residuals = (ahead.predicted - data.measured).T
    shares = (share_from_inputs(each, recorded) for each in residuals)
    return dict(zip(ahead.measured_rmse, shares, strict=True))


def _on_running_away(model: Model, whole: Forecast) -> list[str]:
    """A note if one free run along each recording leaves the range that the data keeps to."""
    data = whole.data
    bounded = ~np.isin(data.observed, model.angles)
    centre, spread = centre_and_spread(data.measured[:, bounded])
    distances = np.abs(whole.predicted[:, bounded] - centre) / spread
    (rows,) = np.nonzero((distances > _RUNAWAY).any(1))
    if not len(rows) and not np.isinf(whole.rmse).any():
        return []
    when = f" at t = {data.t[rows[0]]:.12g}" if len(rows) else ""
    return [
        f"The model is unstable, and the data is not: run freely along the whole recording, it "
        f"leaves the data's range{when}. Trust it for short forecasts alone. Longer windows, with "
        "`window=`, or a model whose damping cannot add energy may mend that."
    ]


def _energy_kept(model: Model, data: Dataset, warmup: int | None) -> float:
    """The data's squared amplitude late in its runs, over that early in them.

    It is one unless the model's own runs stay clearly larger, since energy that only moves from
    one state to another can look like a loss.
    """
    thirds = [np.array_split(np.r_[run], 3) for run in data.runs() if run.stop - run.start >= 30]
    if not thirds:
        return 1.0
    scale = np.nanvar(data.measured, axis=0)

    def size(x: np.ndarray, third: int) -> float:
        spreads = [np.ma.masked_invalid(x[rows[third]]).var(0) for rows in thirds]
        return float(np.ma.filled(np.ma.mean(np.ma.stack(spreads) / scale), np.nan))

    early, late = size(data.measured, 0), size(data.measured, 2)
    if not late < _CLEAR_LOSS * early:
        return 1.0
    return (
        late / early
        if late < _CLEAR_LOSS * size(forecast(model, data, warmup=warmup).predicted, 2)
        else 1.0
    )
