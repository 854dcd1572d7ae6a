"""Inputs against time, from a file, as a model's steps see them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.data import cells, clock
from sympzoo.data.table import read_table
from sympzoo.models.errors import SympzooError

MAX_STEPS = 100_000_000


class Schedule(NamedTuple):
    """Inputs, (rows, inputs), at increasing times that need not be evenly spaced."""

    t: np.ndarray
    u: np.ndarray

    @property
    def step(self) -> float | None:
        """That of its clock, if it has a regular one."""
        grid = clock.regular_grid([self.t])
        return grid.step if grid else None

    def sampled(self, dt: float, *, smooth: bool) -> np.ndarray:
        """A row for each multiple of `dt` within it: interpolated, or what holds at mid-step."""
        steps = (self.t[-1] - self.t[0]) / dt + 0.25  # The last time may have been rounded down.
        if steps > MAX_STEPS:
            raise SympzooError(f"The inputs span more than {MAX_STEPS:,} steps of {dt:g}.")
        times = self.t[0] + dt * np.arange(math.floor(steps) + 1)
        if smooth:
            return np.column_stack([np.interp(times, self.t, column) for column in self.u.T])
        return self.u[np.searchsorted(self.t, times + 0.49 * dt) - 1]


def read_schedule(
    source: Any, inputs: Sequence[str], *, time: str = "t", decimal: str | None = None
) -> Schedule:
    table = read_table(source, [time, *inputs])
    mark = cells.decimal_mark(table, decimal)
    t = cells.times(table, time, mark)
    u = np.column_stack([cells.numbers(table, name, mark, missing=True) for name in inputs])
    for row, column in np.argwhere(np.isnan(u))[:1]:
        raise table.error(row, f"{inputs[column]} has no value.")
    for row in np.flatnonzero(np.diff(t) <= 0)[:1]:
        raise table.error(row + 1, f"time must increase, but {t[row + 1]:.12g} does not.")
    if len(t) < 2:
        raise table.error(0, "a last row must say when the inputs end.")
    return Schedule(t, u)
