"""Whichever of the plots suit a model or a run, side by side."""

import textwrap
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.plots import energy, orbits
from sympzoo.plots.canvas import figure_of, panels, plain, runs_of
from sympzoo.plots.fields import space_time
from sympzoo.plots.training import weight_sizes

_MOST_SWINGS = 12


def of_model(model: Model) -> Figure:
    """The size of the weights, and the learned energy if there is one."""
    drawings = [partial(weight_sizes, model)]
    has_energy = model.symplectic or hasattr(model, "energy")
    if has_energy and model.dim > 1 and model.grid_spacing is None:
        drawings.append(partial(energy.energy_landscape, model))
    return _side_by_side(drawings)


def of_run(model: Model, states: Any, interval: float, *, t0: float = 0.0, u: Any = None) -> Figure:
    """The states against time and against each other, the energy, and a Poincaré section."""
    if model.grid_spacing is not None:
        drawings = [partial(space_time, states, interval, spacing=model.grid_spacing, t0=t0)]
    else:
        drawings = [partial(_first_swings, model, states, interval, t0)]
        drawings += [partial(orbits.phase_portrait, model, states)] * (model.dim > 1)
    if model.symplectic:
        drawings.append(partial(energy.energy_error, model, states, interval, t0=t0))
    elif model.energy_account:
        drawings.append(partial(energy.energy_budget, model, states, interval, t0=t0, u=u))
    if model.symplectic and model.dim == 4:
        drawings.append(partial(orbits.poincare_section, model, states))
    return _side_by_side(drawings)


def of_long_runs(
    model: Model, states: Any, interval: float, true_energy: energy.Energy | None
) -> Figure:
    """Where runs from low energy to high went, and how well they kept the true energy, if any."""
    drawings = [partial(orbits.phase_portrait, model, states)]
    if true_energy:
        drawings.append(partial(energy.energy_error, model, states, interval, energy=true_energy))
    return _side_by_side(drawings)


def _first_swings(model: Model, states: Any, interval: float, t0: float, *, ax: Axes) -> Figure:
    """As much of the run as can be read: more swings would be a solid block."""
    rises = np.diff(runs_of(model, states)[:, 0], axis=0) > 0
    peaks = np.cumsum(rises[:-1] & ~rises[1:], axis=0).max(axis=1)
    shown = 2 + int(np.searchsorted(peaks, _MOST_SWINGS))
    if len(states) < 3 * shown:
        return orbits.time_series(model, states, interval, t0=t0, ax=ax)
    orbits.time_series(model, states[:shown], interval, t0=t0, ax=ax)
    ax.set_title(f"States, in the first {100 * shown / len(states):.2g}% of the run")
    return figure_of(ax)


def _side_by_side(drawings: list[partial[Figure]]) -> Figure:
    """A plot that cannot be made, such as the energy of a diverging series, says why instead."""
    axes = panels(len(drawings))
    for draw, ax in zip(drawings, axes, strict=True):
        try:
            draw(ax=ax)
        except SympzooError as error:
            ax.set_axis_off()
            ax.text(0.5, 0.5, textwrap.fill(plain(str(error)), 50), ha="center", va="center")
    return figure_of(axes[0])
