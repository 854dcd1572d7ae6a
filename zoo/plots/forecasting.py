"""Pictures of forecasts against the data that they follow."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.data.signals import rows_per_radian
from sympzoo.plots.canvas import figure_of, labelled, legend, panels, plain
from sympzoo.training.scoring.forecasting import Forecast

MOST_STATES = 4

_MOST_RADIANS = 150


def forecasts(forecast: Forecast) -> Figure:
    """The first measured states and outputs with their forecasts, and the residuals of them all."""
    shown = measured_states(forecast)[: MOST_STATES - 1]
    *axes, last = panels(len(shown) + 1)
    for state, ax in zip(shown, axes, strict=True):
        draw_state(forecast, state, ax)
    draw_residuals(forecast, last)
    return figure_of(last)


def measured_states(forecast: Forecast) -> list[int]:
    """The columns of `data.measured` that are drawn."""
    return list(range(len(forecast.measured_rmse)))[:MOST_STATES]


def draw_state(forecast: Forecast, state: int, ax: Axes, rows_of: str = "row") -> None:
    """As many of the first rows as can be told apart."""
    data, name = forecast.data, list(forecast.measured_rmse)[state]
    rows = np.arange(min(len(data.t), max(200, _MOST_RADIANS * rows_per_radian(data))))
    labelled(ax, f"Forecasts of {name}", rows_of, name)
    ax.plot(rows, data.measured[rows, state], ".", color="0.55", markersize=3, label="measured")
    ax.plot(rows, forecast.predicted[rows, state], label="forecast", **_style(forecast))
    legend(ax)


def draw_residuals(forecast: Forecast, ax: Axes, rows_of: str = "row") -> None:
    labelled(ax, "Residuals of the forecasts", rows_of, "error / the state's deviation")
    for i in measured_states(forecast):
        measured = forecast.data.measured[:, i]
        errors = (forecast.predicted[:, i] - measured) / (np.nanstd(measured) or 1.0)
        ax.plot(errors, label=plain(list(forecast.measured_rmse)[i]), **_style(forecast))
    legend(ax)


def _style(forecast: Forecast) -> dict[str, Any]:
    """The ends of separate steps have no neighbours to draw a line to."""
    if forecast.steps == 1:
        return {"linestyle": "", "marker": "o", "markersize": 4, "fillstyle": "none", "mew": 0.6}
    return {"linewidth": 0.8, "alpha": 0.9}
