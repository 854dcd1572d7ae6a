"""What the plots share: their axes, and the reading of their arguments."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.model import Model

Plane = Sequence[int | str]
"""Two states, by name or by index."""


def panels(count: int) -> list[Axes]:
    """The axes of a new figure, two to a row."""
    columns, rows = min(count, 2), math.ceil(count / 2)
    figure = Figure(figsize=(5.6 * columns, 4 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def labelled(ax: Axes | None, title: str, x: str, y: str) -> Axes:
    """These axes or new ones, with labels."""
    ax = panels(1)[0] if ax is None else ax
    ax.set(title=plain(title), xlabel=plain(x), ylabel=plain(y))
    return ax


def legend(ax: Axes) -> None:
    """A row above the curves, which it does not hide."""
    lines = [line for line in ax.lines if not str(line.get_label()).startswith("_child")]
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.14 * (high - low) * math.ceil(len(lines) / 4))
    labels = [str(line.get_label()) for line in lines]
    ax.legend(lines, labels, loc="upper center", ncols=4, fontsize="small", frameon=False)


def figure_of(ax: Axes) -> Figure:
    return cast(Figure, ax.figure.figure)


def plain(text: str) -> str:
    """Text that matplotlib will not read as a formula."""
    return text.replace("$", r"\$")


def runs_of(model: Model, states: Any) -> np.ndarray:
    """A path from `simulate` as (time, runs, dim)."""
    states = np.asarray(states, np.float64)
    if states.ndim < 2 or states.shape[-1] != model.dim or len(states) < 2:
        raise SympzooError(f"A path has the shape (time, ..., {model.dim}), got {states.shape}.")
    return states.reshape(len(states), -1, model.dim)


def times_of(model: Model, runs: np.ndarray, interval: float | None, t0: float) -> np.ndarray:
    if interval is None and (interval := model.card.dt) is None:
        raise SympzooError("This model has no default step: pass the interval between states.")
    return t0 + interval * np.arange(len(runs))


def index_of(model: Model, state: int | str) -> int:
    names = model.card.state_names
    if state in range(model.dim):
        return int(state)
    if state not in names:
        raise unknown("state", str(state), names)
    return names.index(state)


def plane_of(model: Model, plane: Plane | None) -> tuple[int, int]:
    """The indices of two states. The default is the first position and its momentum."""
    first = 0, int(model.canonical_order[model.dim // 2])
    indices = [index_of(model, state) for state in plane or first]
    if len(indices) != 2 or indices[0] == indices[1]:
        raise SympzooError(
            f"A plane is two different states, got {plane or model.card.state_names}."
        )
    return indices[0], indices[1]
