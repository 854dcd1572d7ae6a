"""A field over space and time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.plots.canvas import figure_of


def space_time(
    path: Any,
    dt: float = 1.0,
    *,
    spacing: float = 1.0,
    t0: float = 0.0,
    truth: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """One run of shape (time, points), with x across and t upwards.

    Args:
        dt: The time between its rows.
        spacing: The distance between its columns.
        truth: The same run of the true system. It and the error get panels of their own.
    """
    path = checks.numbers("path", path, (None, None))
    dt, spacing = checks.positive("dt", dt), checks.positive("spacing", spacing)
    colours: dict[str, Any] = {"vmin": path.min(), "vmax": path.max()}
    panels = {"u": (path, colours)}
    if truth is not None:
        truth = checks.numbers("truth", truth, path.shape)
        colours = {"vmin": np.min([path, truth]), "vmax": np.max([path, truth])}
        panels = {
            "model": (path, colours),
            "truth": (truth, colours),
            "model − truth": (path - truth, {"cmap": "RdBu_r", "norm": CenteredNorm()}),
        }
    times, points = path.shape
    extent = (-spacing / 2, spacing * (points - 0.5), t0 - dt / 2, t0 + dt * (times - 0.5))
    if ax is None:
        figure = Figure(figsize=(1 + 3.8 * len(panels), 3.8), layout="constrained")
        row = list(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0])
    elif truth is None:
        figure, row = figure_of(ax), [ax]
    else:
        raise SympzooError("With a truth there are three panels, which one `ax` cannot hold.")
    for axes, (title, (values, style)) in zip(row, panels.items(), strict=True):
        figure.colorbar(axes.imshow(values, origin="lower", aspect="auto", extent=extent, **style))
        axes.set(title=title, xlabel="x")
    row[0].set_ylabel("t")
    return figure
