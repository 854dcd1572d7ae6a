"""From the rows of one file to runs on a sound clock, with a note of all that is lost."""

import dataclasses
from typing import Self

import numpy as np

from sympzoo.data import clock
from sympzoo.data.table import MAX_ROWS, Table

_SEVERAL_RUNS = (
    "If the file holds several runs, name their column with `trajectory=`. If this column holds "
    "no times, name the one that does with `time=`, or give the step with `dt=`."
)
_RARE = 0.1  # Up to this share of the rows, a repeated time marks an event.


@dataclasses.dataclass(frozen=True)
class Runs:
    """Rows, run after run.

    Attributes:
        values: The measured states, then the inputs, then the parameters.
        first: Whether each row starts a run.
        origins: The row of the table that each row came from, or follows.
        step, tolerance: Those of the regular clock, once one has been found.
    """

    t: np.ndarray
    values: np.ndarray
    first: np.ndarray
    origins: np.ndarray
    step: float | None = None
    tolerance: float = 0.0

    @classmethod
    def of(cls, t: np.ndarray, values: np.ndarray, labels: np.ndarray | None) -> Self:
        """The rows with each label as one run, in the order in which the labels first come."""
        first = np.zeros(len(t), bool)
        first[0] = True
        runs = cls(t, values, first, np.arange(len(t)))
        if labels is None:
            return runs
        if (np.diff(labels) < 0).any():
            runs = runs.take(np.argsort(labels, kind="stable"))
        return dataclasses.replace(runs, first=np.diff(labels[runs.origins], prepend=-1) != 0)

    def take(self, rows: np.ndarray) -> Self:
        columns = {k: a[rows] for k, a in vars(self).items() if isinstance(a, np.ndarray)}
        return dataclasses.replace(self, **columns)

    def cut_before(self, rows: np.ndarray) -> Self:
        first = self.first.copy()
        first[rows] = True
        return dataclasses.replace(self, first=first)

    def series(self, columns: int) -> clock.Series:
        return clock.Series(self.t, self.values[:, :columns], np.flatnonzero(self.first))

    @property
    def last(self) -> np.ndarray:
        return np.roll(self.first, -1)

    @property
    def dt(self) -> np.ndarray:
        return ~self.last * (self.step or np.diff(self.t, append=self.t[-1]))


def require_increasing(
    table: Table, t: np.ndarray, fails: np.ndarray, rows: np.ndarray | None = None, hint: str = ""
) -> None:
    """Refuse the first of the steps that `fails` marks. `rows` has each time's row of the table."""
    for i in np.flatnonzero(fails)[:1] + 1:
        cause = f"time must increase, but {t[i]:.12g} follows {t[i - 1]:.12g}. {hint}"
        raise table.error(i if rows is None else rows[i], cause.strip())


def mended(runs: Runs, table: Table, states: int, inputs: int) -> Runs:
    """The runs on their regular clock, if any, and cut where time or an input is missing."""
    runs = _without_lone_rows(runs, table)
    runs = _with_parameters_held(runs, table, states + inputs)
    if step := clock.one_step(runs.series(0).within(np.diff(runs.t)), runs.t):
        runs = dataclasses.replace(runs, step=step)
    else:
        runs = _with_sound_clock(runs, table, states, inputs)
    return _cut_at_unknowns(runs, table, states, inputs)


def _with_sound_clock(runs: Runs, table: Table, states: int, inputs: int) -> Runs:
    falls = (np.diff(runs.t) < 0) & ~runs.first[1:]
    require_increasing(table, runs.t, falls, runs.origins, _SEVERAL_RUNS)
    if found := clock.on_change(runs.series(states + inputs), MAX_ROWS):
        table.note(0, "rows were written only on a change, so each is held until the next.")
        return _on_grid(runs, *found, states + inputs)
    runs, grid = _timed(runs, table, states)
    if grid and grid.departure:
        table.note(
            0,
            f"the times are rounded or jitter, by up to {grid.departure:.2g}. They were replaced "
            f"by a regular clock with a step of {grid.step:.6g}.",
        )
    return _on_grid(runs, grid, np.zeros(len(runs.t), bool), states + inputs) if grid else runs


def _timed(runs: Runs, table: Table, states: int) -> tuple[Runs, clock.Grid | None]:
    """The runs cut at long gaps and with no repeated time, and their clock if it is regular."""
    series = runs.series(states)
    gaps = clock.long_gaps(series.within(np.diff(runs.t)))
    if len(gaps):
        if grid := clock.in_bursts(series, gaps):
            return runs, grid
        after = np.flatnonzero(~runs.first)[gaps]
        table.note(
            runs.origins[after[0]],
            f"a gap of {runs.t[after[0]] - runs.t[after[0] - 1]:.4g} is too long to bridge. Runs "
            f"were cut at all such gaps ({len(gaps):,}).",
        )
        runs = _without_lone_rows(runs.cut_before(after), table)
    grid = clock.regular_grid(runs.series(states))
    if grid is None and (repeats := (np.diff(runs.t) == 0) & ~runs.first[1:]).any():
        runs = _without_lone_rows(_without_repeats(runs, table, repeats), table)
        grid = clock.regular_grid(runs.series(states))
    return runs, grid


def _without_repeats(runs: Runs, table: Table, repeats: np.ndarray) -> Runs:
    """Of the rows with one time, the last. A simulator writes one on each side of an event."""
    rows = np.flatnonzero(repeats)
    before, after = runs.values[rows], runs.values[rows + 1]
    differs = repeats.copy()
    differs[rows] = ~np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True).all(1)
    if differs.mean() > _RARE:
        require_increasing(table, runs.t, differs, runs.origins, _SEVERAL_RUNS)
    table.note(
        runs.origins[rows[0] + 1],
        f"the time {runs.t[rows[0]]:.12g} is repeated. The last row with each time was kept, and "
        f"the others ({len(rows):,}) were dropped.",
    )
    kept = np.flatnonzero(~np.append(repeats, False))
    first = np.diff(runs.first.cumsum()[kept], prepend=0) > 0
    return dataclasses.replace(runs.take(kept), first=first)


def _without_lone_rows(runs: Runs, table: Table) -> Runs:
    lone = runs.first & runs.last
    if lone.all():
        raise table.error(0, "the data has no run of two rows or more.")
    if not lone.any():
        return runs
    remark = f"the row is alone in its run. All such rows ({lone.sum():,}) were dropped."
    table.note(runs.origins[lone.argmax()], remark)
    return runs.take(np.flatnonzero(~lone))


def _with_parameters_held(runs: Runs, table: Table, first_parameter: int) -> Runs:
    """With each empty cell of a parameter filled from above, as it may be given once for a run."""
    for column in runs.values.T[first_parameter:]:
        known = ~np.isnan(column)
        for row in np.flatnonzero(runs.first & ~known)[:1]:
            raise table.error(runs.origins[row], "a run's first row must give every parameter.")
        column[:] = column[np.maximum.accumulate(np.arange(len(known)) * known)]
    return runs


def _on_grid(runs: Runs, grid: clock.Grid, holds: np.ndarray, first_parameter: int) -> Runs:
    """With a row for every tick. An absent one has missing values, unless the row before holds."""
    ticks = grid.ticks
    if ticks[runs.last].sum() + np.count_nonzero(runs.first) > len(ticks):
        counts = np.where(runs.last, 1, np.diff(ticks, append=0))
        rows = np.repeat(np.arange(len(ticks)), counts)
        absent = np.diff(rows, prepend=-1) == 0
        runs = runs.take(rows)
        runs.first[absent] = False
        runs.values[absent & ~holds[rows], :first_parameter] = np.nan
        ticks = runs.series(0).from_start(np.arange(len(rows)))
    series, t = runs.series(0), grid.step * ticks
    t += np.repeat(runs.t[series.starts], series.lengths) if runs.first[1:].any() else runs.t[0]
    return dataclasses.replace(runs, t=t, step=grid.step, tolerance=grid.tolerance)


def _cut_at_unknowns(runs: Runs, table: Table, states: int, inputs: int) -> Runs:
    """Without the rows in which an input is missing, since no step can be taken from them."""
    if not inputs or not (unknown := np.isnan(runs.values[:, states:][:, :inputs]).any(1)).any():
        return runs
    if unknown.all():
        raise table.error(0, "no row has all the inputs.")
    places = np.count_nonzero(np.diff(unknown, prepend=False) & unknown)
    table.note(
        runs.origins[unknown.argmax()],
        f"an input is missing here or just after. Runs were cut at all such places ({places:,}), "
        f"and the rows in them ({unknown.sum():,}) were dropped.",
    )
    cut = runs.cut_before(np.flatnonzero(np.roll(unknown, 1)))
    return _without_lone_rows(cut.take(np.flatnonzero(~unknown)), table)
