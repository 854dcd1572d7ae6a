"""Recordings in CSV files and DataFrames."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sympzoo.data import cells, clock
from sympzoo.data.dataset import Dataset
from sympzoo.data.table import Table, read_table
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError, unknown

Names = str | Sequence[str]


def read_csv(
    source: Any,
    *,
    time: str = "t",
    state: Names | None = None,
    inputs: Names = (),
    trajectory: str | None = None,
    observed: Names | None = None,
    angles: Names = (),
    missing: bool = False,
    decimal: str | None = None,
) -> Dataset:
    """Read a recording, with one row for each time.

    The delimiter and the header are found; titles, comments, a row of units and empty rows are
    skipped. Steps that agree to within the file's rounding become one step. An empty cell or a
    short gap is a missing value. A run is cut at a long gap, and where an input is missing.

    Args:
        source: A path, a DataFrame, or a list of them, whose runs are kept apart.
        time: The column of times: numbers, or timestamps, which become seconds.
        state: The states, in the model's order. The default is every column with no other role.
        inputs: The columns of the inputs.
        trajectory: A column whose value tells the runs in one file apart.
        observed: The states that were measured, if not all were. The others need no column.
        angles: The states that wrap around at 2π.
        missing: Take NaN, NA and the like as missing values, not as errors.
        decimal: "." or ",", for a file that leaves it in doubt.
    """
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise SympzooError("There is no file to read.")
    inputs, labels = checks.names(inputs), [] if trajectory is None else [trajectory]
    if state is None:
        roles = [time, *inputs, *labels]
        state = list(read_table(sources[0], roles, others=True, most_rows=1).columns)[len(roles) :]
    state = checks.names(state)
    measured = state if observed is None else checks.names(observed)
    if strangers := [name for name in (*measured, *checks.names(angles)) if name not in state]:
        raise unknown("state", strangers[0], state)
    if not measured:
        raise SympzooError("At least one state must be read from the file.")

    runs: list[np.ndarray] = []
    for each in sources:
        table = read_table(each, [time, *measured, *inputs, *labels])
        mark = cells.decimal_mark(table, decimal)
        columns = {name: np.full(len(table.lines), np.nan) for name in state}
        for name in (*measured, *inputs):
            columns[name] = cells.numbers(table, name, mark, missing=missing)
            if np.isnan(columns[name]).all():
                raise table.error(0, f"{name} has no value, here or in any later row.")
        rows = np.column_stack([cells.times(table, time, mark), *columns.values()])
        runs += _runs(table, rows, trajectory)
    data = _dataset(runs, state, inputs)
    return data.unwrapped([state.index(name) for name in checks.names(angles)])


def _runs(table: Table, rows: np.ndarray, trajectory: str | None) -> Iterator[np.ndarray]:
    """The rows of each run, whose first column is time, cut at long gaps."""
    labels = [""] * len(rows) if trajectory is None else table.columns[trajectory]
    members: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        if trajectory is not None and not label:
            raise table.error(row, f"{trajectory} is empty, so the row belongs to no run.")
        members.setdefault(label, []).append(row)
    for index in members.values():
        t = rows[index, 0]
        if len(back := np.flatnonzero(np.diff(t) <= 0)):
            raise table.error(
                index[back[0] + 1],
                f"time must increase, but {t[back[0] + 1]:.12g} follows {t[back[0]]:.12g}. If the "
                "file holds several runs, name their column with trajectory= or --trajectory.",
            )
        if len(t) > 1:
            yield from (run for run in np.split(rows[index], clock.long_gaps(t)) if len(run) > 1)


def _dataset(runs: list[np.ndarray], state: list[str], inputs: list[str]) -> Dataset:
    if not runs:
        raise SympzooError("The data has no run of two rows or more.")
    grid = clock.regular_grid([run[:, 0] for run in runs])
    if grid:
        runs = [_on_grid(run, k, grid.step) for run, k in zip(runs, grid.ticks, strict=True)]
    first_input = 1 + len(state)
    runs = [piece for run in runs for piece in _where_known(run, first_input)]
    if not runs:
        raise SympzooError("No two rows in succession have all their inputs.")
    data = Dataset.from_trajectories(
        [run[:, 0] for run in runs],
        [run[:, 1:first_input] for run in runs],
        [run[:, first_input:] for run in runs] if inputs else None,
        state_names=state,
        input_names=inputs or None,
        missing=True,
    )
    if grid:
        return dataclasses.replace(data, dt=grid.step * (data.dt > 0), dt_tolerance=grid.tolerance)
    return data


def _on_grid(run: np.ndarray, ticks: np.ndarray, step: float) -> np.ndarray:
    """The run with a row for every tick."""
    full = np.full((ticks[-1] + 1, run.shape[1]), np.nan)
    full[ticks] = run
    full[:, 0] = run[0, 0] + step * np.arange(len(full))
    return full


def _where_known(run: np.ndarray, first_input: int) -> list[np.ndarray]:
    """The stretches of a run in which no input is missing."""
    known = np.isfinite(run[:, first_input:]).all(1)
    edges = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    return [run[start:stop] for start, stop in edges if stop - start > 1]
