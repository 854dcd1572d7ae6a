"""Pictures of a path from `simulate`, which may hold a batch of runs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.data.turns import wrapped
from sympzoo.models.model import Model
from sympzoo.plots.canvas import (
    Plane,
    figure_of,
    index_of,
    labelled,
    legend,
    plain,
    plane_of,
    runs_of,
    times_of,
)

_MOST_IN_LEGEND, _INVISIBLE = 10, 30.0


def time_series(
    model: Model,
    states: Any,
    interval: float | None = None,
    *,
    t0: float = 0.0,
    ax: Axes | None = None,
) -> Figure:
    """Each state against time. `interval` lies between kept states; the default is one step."""
    runs = runs_of(model, states)
    times = times_of(model, runs, interval, t0)
    ax = labelled(ax, "States", "time", "")
    factors = _magnifications(runs) if model.dim <= _MOST_IN_LEGEND else np.ones(model.dim)
    for i, (name, factor) in enumerate(zip(model.card.state_names, factors, strict=True)):
        label = plain(name) + f" × {factor:,g}" * int(factor > 1)
        ax.plot(times, factor * runs[..., i], f"C{i}", linewidth=0.9)[0].set_label(label)
    if model.dim <= _MOST_IN_LEGEND:
        legend(ax)
    return figure_of(ax)


def phase_portrait(
    model: Model, states: Any, *, plane: Plane | None = None, ax: Axes | None = None
) -> Figure:
    """Each run in the plane of two states: by default, the first position and its momentum."""
    runs, (i, j) = runs_of(model, states), plane_of(model, plane)
    names = model.card.state_names
    ax = labelled(ax, "Phase portrait", names[i], names[j])
    for number, run in enumerate(runs.swapaxes(0, 1)):
        points = _wrapped(model, run)[:, [i, j]]
        jumps = np.abs(np.diff(points - run[:, [i, j]], axis=0)).max(axis=1) > np.pi
        line = np.insert(points, np.flatnonzero(jumps) + 1, np.nan, axis=0)
        if jumps.mean() > 0.2 or _is_sampled_coarsely(run[:, [i, j]]):
            ax.plot(*points.T, f"C{number}.", markersize=1.5)
        else:
            ax.plot(*line.T, f"C{number}", linewidth=0.7 if len(run) < 10_000 else 0.2)
        ax.plot(*points[0], f"C{number}o", markersize=4)
    return figure_of(ax)


def poincare_section(
    model: Model,
    states: Any,
    *,
    crossing: int | str = 0,
    at: float = 0.0,
    plane: Plane | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Where each run rises through `crossing` = `at`, in the plane of the next freedom."""
    runs, k = runs_of(model, states), index_of(model, crossing)
    half, names = max(model.dim // 2, 1), model.card.state_names
    order = model.canonical_order.tolist()
    following = (order.index(k) + 1) % half
    beside = (following, following + half) if half > 1 else (k - 2, k - 1)
    i, j = plane_of(model, plane or [order[index % model.dim] for index in beside])
    ax = labelled(ax, f"Poincaré section, {names[k]} = {at:g} rising", names[i], names[j])
    for run in runs.swapaxes(0, 1):
        heights = np.sin(run[:, k] - at) if k in model.angles else run[:, k] - at
        points = _crossings(run, heights)
        if k in model.angles:
            points = points[np.cos(points[:, k] - at) > 0]
        ax.plot(*_wrapped(model, points)[:, [i, j]].T, ".", markersize=2)
    return figure_of(ax)


def _magnifications(runs: np.ndarray) -> np.ndarray:
    """A power of ten for each state that, in its unit, would be a flat line beside the others."""
    sizes = np.abs(runs).max((0, 1))
    ratios = sizes.max() / np.where(sizes > 1e-12 * sizes.max(), sizes, np.inf)
    return 10 ** np.floor(np.log10(np.where(ratios > _INVISIBLE, ratios, 1.0)))


def _is_sampled_coarsely(points: np.ndarray) -> bool:
    """Whether lines between the points would cut across the orbit."""
    moves = np.diff(points, axis=0)
    return len(points) > 50 and np.abs(np.diff(moves, axis=0)).mean() > 0.6 * np.abs(moves).mean()


def _crossings(run: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The states at which the height rises through zero, from a cubic through four neighbours."""
    before = 1 + np.flatnonzero((heights[1:-2] < 0) & (heights[2:-1] >= 0))
    nodes, powers = np.arange(-1, 3), np.arange(4)
    neighbours = before[:, None] + nodes
    to_cubic = np.linalg.inv(nodes[:, None] ** powers)
    cubics = heights[neighbours] @ to_cubic.T
    s = np.zeros((len(before), 1))
    for halving in range(1, 40):
        later = s + 0.5**halving
        s = np.where(np.sum(cubics * later**powers, axis=1, keepdims=True) < 0, later, s)
    return np.einsum("cn,cnd->cd", s**powers @ to_cubic, run[neighbours])


def _wrapped(model: Model, states: np.ndarray) -> np.ndarray:
    is_angle = np.isin(np.arange(model.dim), model.angles)
    return np.where(is_angle, wrapped(states), states)
