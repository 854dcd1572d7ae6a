"""The picture of a fit's report."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian
from sympzoo.plots.canvas import figure_of, labelled, legend, panels, plain
from sympzoo.plots.forecasting import MOST_STATES, draw_residuals, draw_state, measured_states
from sympzoo.plots.training import training_curve
from sympzoo.training.scoring.report import Report, known_rows

_TERMS = {
    "energy": ("Learned energy of the data", "H"),
    "damping": ("Damping", "diagonal of R"),
    "friction": ("Coulomb friction", "size"),
    "force": ("Force", "F"),
}


def fit_report(report: Report) -> Figure:
    """Forecasts against held-out data, their errors, the training, and what was learned."""
    known, terms = known_rows(report.recording, report.states)[0], report.terms
    drawings: list[Callable[[Report, Axes], None]] = [_forecasts, _errors, _training]
    drawings += [_amplitude] * ("energy" not in terms and report.forecast.steps > 1)
    drawings += [partial(_term, name, known, values) for name, values in terms.items()]
    axes = panels(len(drawings))
    for draw, ax in zip(drawings, axes, strict=True):
        draw(report, ax)
    return figure_of(axes[0])


def _forecasts(report: Report, ax: Axes) -> None:
    draw_state(report.forecast, measured_states(report.forecast)[0], ax, _rows_of(report))


def _errors(report: Report, ax: Axes) -> None:
    draw_residuals(report.forecast, ax, _rows_of(report))


def _rows_of(report: Report) -> str:
    return "row" if report.result.held_out is report.result.data else "held-out row"


def _training(report: Report, ax: Axes) -> None:
    training_curve(report.result, ax=ax)


def _amplitude(report: Report, ax: Axes) -> None:
    """For a model with no energy of its own: what is proportional to it in a small swing."""
    data = report.recording
    labelled(ax, "Energy of the data, by its squared amplitude", "t", "share of the mean")
    x = data.measured[:, measured_states(report.forecast)]
    deviations = np.nanstd(x, axis=0)
    z = (x - np.nanmean(x, axis=0)) / np.where(deviations > 0, deviations, 1.0)
    size = np.nan_to_num(z**2).sum(1)
    for run in data.runs():
        width = min(12 * rows_per_radian(data), run.stop - run.start)
        kernel = np.hanning(width + 2)[1:-1] / np.hanning(width + 2).sum()
        t, smooth = (np.convolve(each[run], kernel, "valid") for each in (data.t, size))
        ax.plot(t, smooth / size.mean(), "C0", linewidth=1, marker="." if len(t) == 1 else "")
    ax.set_ylim(bottom=0)


def _term(name: str, known: np.ndarray, values: np.ndarray, report: Report, ax: Axes) -> None:
    title, label = _TERMS.get(name, (name, ""))
    labelled(ax, title, "t", label)
    if values.ndim == 1:
        _along(ax, report.recording, known, values, None)
    else:
        _each_state(report, ax, known, values)
    if name in ("damping", "friction"):
        ax.set_ylim(0, 1.3 * ax.get_ylim()[1])


def _each_state(report: Report, ax: Axes, known: np.ndarray, values: np.ndarray) -> None:
    for i in np.flatnonzero(values.any(0))[: 2 * MOST_STATES]:
        _along(ax, report.recording, known, values[:, i], plain(report.model.card.state_names[i]))
    if values.any():
        legend(ax)


def _along(
    ax: Axes, data: Dataset, known: np.ndarray, values: np.ndarray, label: str | None
) -> None:
    """One line against time, broken between runs."""
    line = np.full(len(known), np.nan)
    line[known] = values
    ends = np.flatnonzero(data.dt == 0) + 1
    ax.plot(np.insert(data.t, ends, np.nan), np.insert(line, ends, np.nan), lw=1, label=label)
