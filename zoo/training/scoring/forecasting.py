"""Free-running forecasts along a recording, each from a state found in a few warm-up rows."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import (
    as_states,
    filled,
    hides_only_rates,
    noise_level,
    rows_per_radian,
    warmup_rows,
)
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model, failed_step
from sympzoo.models.running import guard
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.pairing import matched
from sympzoo.training.recordings.segments import Segments
from sympzoo.training.recordings.shooting import signals

_FREE_PADDING = 100_000  # So many needless steps take less time than compiling another length.


@dataclasses.dataclass(frozen=True)
class Forecast:
    """Forecasts that follow one another along a recording.

    Attributes:
        x: The states forecast for each row of the data, hidden ones too. NaN in the warm-up.
        y: The same for the outputs, if the model has any.
        starts: The row from which each forecast runs.
        steps: How many steps the longest one takes.
        rmse: Of each output, if the data has any, and otherwise of each state. NaN for one that is
            hidden, and infinite if a forecast blew up.
        outside: The share of the forecast rows that lay outside the model's limits.
        is_poor: Whether they are far from the data, even allowing for its noise.
        notes: What the user should know before trusting the model.
        data: What was forecast, with the model's angles unwrapped.
        measured_rmse: For each column of `data.measured`, by its name.
    """

    x: np.ndarray = dataclasses.field(repr=False)
    y: np.ndarray | None = dataclasses.field(repr=False)
    starts: np.ndarray = dataclasses.field(repr=False)
    steps: int
    rmse: np.ndarray
    outside: float
    is_poor: bool
    notes: list[str]
    data: Dataset = dataclasses.field(repr=False)
    state_names: tuple[str, ...] = dataclasses.field(repr=False)
    measured_rmse: dict[str, float] = dataclasses.field(repr=False)

    @property
    def predicted(self) -> np.ndarray:
        """The forecasts of `data.measured`."""
        return (self.x if self.y is None else np.hstack([self.x, self.y]))[:, self.data.observed]

    @property
    def figures(self) -> dict[str, Any]:
        """The error of all that was measured, beside the data's own deviation."""
        deviations = np.nanstd(self.data.measured, axis=0).tolist()
        return {
            "forecast_steps": self.steps,
            "forecast_rmse": self.measured_rmse,
            "data_deviation": dict(zip(self.measured_rmse, deviations, strict=True)),
            "share_outside_limits": self.outside,
        }


def forecast(
    model: Model, data: Dataset, *, steps: int | None = None, warmup: int | None = None
) -> Forecast:
    """Run the model along each run of the data, within its limits or not, and score it.

    Args:
        steps: Start afresh after this many steps. The default is to run to the end.
        warmup: How many rows, up to the one it starts from, decide a forecast's first state.
            With 1, that is the measured row. The default is about one radian of a swing.
    """
    data = matched(model, data)
    warmup = _warmup(data, warmup)
    spans = list(
        _spans(data, checks.whole("steps", len(data.t) if steps is None else steps, 1), warmup)
    )
    if not spans:
        raise SympzooError(f"No run is longer than the warm-up of {warmup} rows.")
    starts, guess = np.array([span.start for span in spans]), np.zeros_like(data.x)
    guess[starts] = _states_at(model, data, starts, warmup)
    run = np.full((len(data.t), model.dim + model.output_count), np.nan)
    taken = [_run_along(model, data, guess, group, into=run) for group in _of_like_length(spans)]
    steps_taken = jax.tree.map(lambda *parts: np.concatenate(parts), *taken)
    rows = np.concatenate([np.arange(span.start + 1, span.stop) for span in spans])
    found = run[rows[:, None], data.observed]
    errors = np.where(np.isfinite(found), found, np.inf) - data.measured[rows]
    with np.errstate(over="ignore", invalid="ignore"):
        rmse = np.sqrt(np.nansum(errors**2, axis=0) / np.sum(~np.isnan(errors), axis=0))
        outside = 1 - float(np.mean(guard.inside(model.card, *steps_taken)))
    notes = _notes_on(data, rmse)
    is_poor = bool(notes)
    if outside:
        breach = guard.first_breach(model.card, *steps_taken)
        notes.append(f"In {100 * outside:.3g}% of the steps a limit was passed: {breach}.")
    card, of_all = model.card, np.full(run.shape[1], np.nan)
    names, of_all[data.observed] = card.state_names + card.output_names, rmse
    return Forecast(
        x=run[:, : model.dim],
        y=run[:, model.dim :] if model.output_count else None,
        starts=starts,
        steps=max(span.stop - span.start for span in spans) - 1,
        rmse=of_all[: model.dim] if data.y is None else of_all[model.dim :],
        outside=outside,
        is_poor=is_poor,
        notes=notes,
        data=data,
        state_names=card.state_names,
        measured_rmse={names[i]: float(of_all[i]) for i in data.observed},
    )


def estimate_state(model: Model, data: Dataset, *, warmup: int | None = None) -> np.ndarray:
    """The whole state at the data's last row, from `warmup` rows: a start for `simulate`."""
    data = matched(model, data)
    run = data.runs()[-1]
    rows = warmup_rows(data) if warmup is None else checks.whole("warmup", warmup, 1)
    rows = min(rows, run.stop - run.start)
    if np.isnan(data.measured[run.stop - rows : run.stop]).all(0).any():
        raise SympzooError(f"A state is missing from all of the last {rows} rows.")
    state = _states_at(model, data, np.array([run.stop - 1]), rows)[0]
    if not np.isfinite(state).all():
        raise failed_step("In the warm-up, ")
    return state


def _of_like_length(spans: list[slice]) -> list[list[slice]]:
    """One group, which compiles once, unless padding to the longest would be most of the work."""
    lengths = np.array([span.stop - span.start for span in spans])
    if lengths.max() * len(spans) <= 4 * lengths.sum() + _FREE_PADDING:
        return [spans]
    kinds = np.log2(lengths) // 2
    return [list(itertools.compress(spans, kinds == kind)) for kind in np.unique(kinds)]


def _run_along(
    model: Model, data: Dataset, guess: np.ndarray, spans: list[slice], *, into: np.ndarray
) -> tuple[Any, ...]:
    """Write the run from the first row of each span. Returns each step's state, dt and drive."""
    segments = Segments.of(model, data, guess, spans)
    path, is_step = segments.run(signals, model), segments.in_data[:, 1:]
    into[segments.rows[:, 1:][is_step]] = path[:, 1:][is_step]
    arguments = path[..., : model.dim], segments.stacked.dt, segments.stacked.drive
    return jax.tree.map(lambda column: column[:, :-1][is_step], arguments)


def _notes_on(data: Dataset, rmse: np.ndarray) -> list[str]:
    if np.isinf(rmse).any():
        return ["A forecast blew up. Are the data's units those that the model was trained in?"]
    deviation, noise = np.nanstd(data.measured, axis=0), noise_level(as_states(data, data.measured))
    if (rmse < np.clip(3 * noise, deviation / 5, deviation / 2)).all():
        return []
    return [
        "The forecasts are far from the data. Unless the motion is chaotic, a state or an input "
        "may be missing, or the model may be too small."
    ]


def _warmup(data: Dataset, asked: int | None) -> int:
    if asked is not None:
        return checks.whole("warmup", asked, 1)
    return min(warmup_rows(data), max(run.stop - run.start for run in data.runs()) // 2)


def _spans(data: Dataset, steps: int, warmup: int) -> Iterator[slice]:
    """The rows of each forecast. One is put off until its warm-up has seen every measured state."""
    seen = np.cumsum(np.pad(~np.isnan(data.measured), ((1, 0), (0, 0))), axis=0)
    for run in data.runs():
        start = run.start + warmup - 1
        while start < run.stop - 1:
            if ready := (seen[start + 1] > seen[start + 1 - warmup]).all():
                yield slice(start, min(start + steps + 1, run.stop))
            start += steps if ready else 1


def _states_at(model: Model, data: Dataset, rows: np.ndarray, warmup: int) -> np.ndarray:
    """The ends of the model's runs that best fit the `warmup` rows up to each of these."""
    if warmup * len(data.observed) < data.dim or (warmup == 1 and data.hidden.any()):
        raise SympzooError(f"A warm-up of {warmup} rows cannot determine {data.dim} states.")
    if warmup == 1:
        return data.x[rows]
    # The warm-up rows alone, so that not even the first guess has seen what is to be forecast.
    early = data.only([slice(row + 1 - warmup, row + 1) for row in rows])
    if hides_only_rates(data):
        guess = filled(early, rows_per_radian(data)).x
    else:  # The states may be any coordinates at all, so their middle is the safest start.
        guess = np.where(np.isnan(early.x), model.scaling.on_host()[0], early.x)
    segments = Segments.of(model, early, guess, early.runs())
    segments, sound = segments.with_starts_from_afar(model, centre_and_spread(data.measured)[1])
    return np.where(sound[:, None], segments.stacked.guess[:, -1], np.nan)
