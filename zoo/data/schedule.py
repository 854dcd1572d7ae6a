"""Inputs against time, from a file, as a model's steps see them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.data import cells, clock, stamps
from sympzoo.data.header import likely_names
from sympzoo.data.runs import require_increasing
from sympzoo.data.sources import open_source
from sympzoo.models.errors import SympzooError

MAX_STEPS = 100_000_000


class Schedule(NamedTuple):
    """Inputs, (rows, inputs), at increasing times that need not be evenly spaced."""

    t: np.ndarray
    u: np.ndarray
    notes: tuple[str, ...] = ()

    @property
    def step(self) -> float | None:
        """That of its clock, if it has a regular one."""
        grid = clock.regular_grid(clock.Series(self.t, self.u[:, :0], np.zeros(1, int)))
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
    source: Any,
    inputs: str | Sequence[str],
    *,
    time: str = "t",
    columns: Any = None,
    **opening: str | None,
) -> Schedule:
    """The inputs in a file. The options, and those in `opening`, are as for `read_csv`."""
    opened = open_source(source, likely_names([time, inputs], columns), **opening)
    header = opened.header.renamed(columns)
    inputs = header.listed(inputs)
    header, notes = header.for_names([time, *inputs])
    positions = header.positions({time: "time"} | dict.fromkeys(inputs, "inputs"))
    table = opened.read(positions, (), missing=True).without_empty_rows()
    t, _ = stamps.times(table, time)
    u = np.column_stack([cells.numbers(table, name, missing=True) for name in inputs])
    for row, column in np.argwhere(np.isnan(u))[:1]:
        raise table.error(row, f"{inputs[column]} has no value.")
    require_increasing(table, t, np.diff(t) <= 0)
    if len(t) < 2:
        raise table.error(0, "a last row must say when the inputs end.")
    return Schedule(t, u, (*notes, *table.notes))
