"""What a fit found, in figures and in words."""

import dataclasses
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian
from sympzoo.models.model import Model
from sympzoo.models.phnn.model import PseudoHamiltonian
from sympzoo.training.fitting import FitResult
from sympzoo.training.forecasting import Forecast, forecast
from sympzoo.wording import aligned

_MOST_RUNS, _MOST_ROWS = 100, 20_000
_CLEAR_LOSS = 0.8  # Of the squared amplitude, from the first third of a run to the last.


@dataclasses.dataclass(frozen=True)
class Report:
    """A fit, judged by forecasts. Print it, or draw it with `plots.fit_report`.

    Attributes:
        held_out, forecast: Held-out data, or the start of it, and the forecasts along it.
        recording, states: The data, or the start of it, and its rows with nothing left unknown
            but a warm-up.
        figures: Every number in the text.
        notes: What the user should know before trusting the model.
    """

    model: Model
    held_out: Dataset
    forecast: Forecast
    recording: Dataset
    states: np.ndarray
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
    measured = np.flatnonzero(~data.hidden)
    figures: dict[str, Any] = {
        "model": model.card.architecture,
        "steps": len(data),
        "runs": len(data.runs()),
        "missing_values": int(np.isnan(data.x[:, measured]).sum()),
        "steps_per_window": result.window,
        "iterations": result.history[-1].number,
        "stopped": result.stopped,
        **ahead.figures,
    }
    notes = []
    if result.held_out is data:
        notes.append("Nothing was held out, so the forecasts are of the training data.")
    notes += ahead.notes
    for i in data.wrapping():
        notes.append(f"{names[i]} jumps by about 2π. If it is an angle, say so with --angles.")
    if isinstance(model, PseudoHamiltonian):
        figures |= _terms(model, recording, states)
        if model.learned_force is not None and model.config.rest is None:
            notes.append(
                "No data can tell a constant force from a slope of the energy, so the force was "
                "given a mean of zero. The option `rest` settles it."
            )
    if model.keeps_energy and (kept := _energy_kept(model, recording, warmup)) < _CLEAR_LOSS:
        notes.append(
            f"The data loses energy: its squared amplitude falls by {1 - kept:.0%} from the first "
            f"third to the last. This {model.card.architecture} conserves energy, so its long "
            "forecasts will be too large. Fit a phnn, which learns the damping."
        )
    return Report(model, held_out, ahead, recording, states, figures, notes, result)


def known_rows(data: Dataset, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any, Any]:
    """Which rows have a whole state; and the state, time and inputs there."""
    known = np.isfinite(states).all(1)
    return known, states[known], data.t[known], None if data.u is None else data.u[known]


def _start_of(data: Dataset) -> Dataset:
    runs = data.runs()[:_MOST_RUNS]
    return data.only([slice(r.start, min(r.stop, r.start + _MOST_ROWS // len(runs))) for r in runs])


def _terms(model: PseudoHamiltonian, data: Dataset, states: np.ndarray) -> dict[str, Any]:
    """The mean of R's diagonal and the RMS of F, over the data."""
    (_, x, t, u), names, terms = known_rows(data, states), model.card.state_names, {}
    if model.config.damping is not None:
        damping = np.diagonal(np.asarray(model.dissipation(x)).mean(0))
        terms["damping"] = {names[i]: float(damping[i]) for i in np.flatnonzero(damping)}
    if model.config.force is not None:
        force = np.sqrt(np.mean(np.asarray(model.force(x, t, u)) ** 2, axis=0))
        terms["force_rms"] = {names[i]: float(force[i]) for i in np.flatnonzero(force)}
    return terms


def _energy_kept(model: Model, data: Dataset, warmup: int | None) -> float:
    """The data's squared amplitude late in its runs, over that early in them.

    It is one unless the model's own runs stay clearly larger, since energy that only moves from
    one state to another can look like a loss.
    """
    thirds = [np.array_split(np.r_[run], 3) for run in data.runs() if run.stop - run.start >= 30]
    if not thirds:
        return 1.0
    scale = np.nanvar(data.x[:, ~data.hidden], axis=0)

    def size(x: np.ndarray, third: int) -> float:
        spreads = [np.ma.masked_invalid(x[rows[third]][:, ~data.hidden]).var(0) for rows in thirds]
        return float(np.ma.filled(np.ma.mean(np.ma.stack(spreads) / scale), np.nan))

    early, late = size(data.x, 0), size(data.x, 2)
    if not late < _CLEAR_LOSS * early:
        return 1.0
    return (
        late / early
        if late < _CLEAR_LOSS * size(forecast(model, data, warmup=warmup).x, 2)
        else 1.0
    )
