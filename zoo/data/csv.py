"""Recordings in text files, workbooks, MAT-files and DataFrames."""

import dataclasses
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sympzoo.data import cells, stamps, turns
from sympzoo.data.dataset import Dataset
from sympzoo.data.header import Header, plain
from sympzoo.data.roles import Request, Roles
from sympzoo.data.runs import Runs, mended
from sympzoo.data.sources import open_source
from sympzoo.data.table import Source, Table, is_empty
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError

Column = str | int
Columns = Column | Sequence[Column]

_STATED_STEP = re.compile(r"increment|interval|delta|\bdt\b|period|sampl\w*.?(rate|freq)", re.I)
_IN_DEGREES = re.compile(r"[(\[_ ](°|deg|degrees?)[)\]]?$", re.I)


class ReadingWarning(UserWarning):
    """Something in a recording was dropped, cut or assumed. `Dataset.notes` keeps the text."""


def read_csv(
    source: Any,
    *,
    time: Column = "t",
    state: Columns | None = None,
    inputs: Columns = (),
    outputs: Columns = (),
    parameters: Columns = (),
    trajectory: Column | None = None,
    observed: Columns | None = None,
    angles: Columns = (),
    degrees: Columns = (),
    columns: str | Sequence[str] | Mapping[str, Column] | None = None,
    dt: float | None = None,
    missing: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read a recording, with one row for each time.

    The delimiter and the header are found; titles, comments, a row of units and empty rows are
    skipped. Times that are rounded or jitter about a regular clock get that clock's step. An empty
    cell or a short gap is a missing value. A run is cut at a long gap, and where an input is
    missing. Whatever is dropped or cut gives a warning, and is kept in the dataset's `notes`.

    A column is picked by its name, or by its number from 1.

    Args:
        source: The path of a text, .xlsx or .mat file, a DataFrame, or a list of them, whose runs
            are kept apart.
        time: The column of times: numbers, or timestamps, which become seconds.
        state: The states, in the model's order. The default is every column with no other role,
            or none if there are outputs.
        inputs: The columns of the inputs.
        outputs: The columns that were measured and are no states, such as an acceleration.
        parameters: The columns of physical constants, such as a mass that differs between runs.
        trajectory: A column whose value tells the runs in one file apart.
        observed: The states that were measured, if not all were. The others need no column.
        angles: The states that wrap around after one turn.
        degrees: The columns in degrees, or degrees in a unit of time. They become radians.
        columns: New names for the columns in order, or for some of them, as `{"theta": 3}`.
        dt: The step between rows, for a file with no times or with a count of samples.
        missing: Take NaN, NA, over-range marks and the like as missing values, not as errors.
        decimal: "." or ",", for a file that leaves it in doubt.
        encoding: That of text which is not in UTF-8, UTF-16 or Windows-1252.
        sheet: The name of a workbook's sheet. The default is the first.
    """
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise SympzooError("There is no file to read.")
    dt = None if dt is None else checks.positive("dt", dt)
    request = Request(
        time,
        state,
        observed,
        outputs,
        inputs,
        parameters,
        trajectory,
        angles,
        degrees,
        columns,
        bool(dt),
    )
    parts, origins = [], []
    for each in sources:
        names = request.likely_names
        opened = open_source(each, names, decimal=decimal, encoding=encoding, sheet=sheet)
        part, origin = _recording(opened, request, dt, missing)
        if request.state is None:  # The first file settles which states there are.
            request = dataclasses.replace(request, state=part.state_names)
        parts.append(part)
        origins.append(origin)
    data = _joined(parts, stamps.on_one_clock(origins))
    for note in data.notes:
        warnings.warn(note, ReadingWarning, stacklevel=2)
    return data


def _recording(
    source: Source, request: Request, dt: float | None, missing: bool
) -> tuple[Dataset, stamps.Origin | None]:
    """The runs of one source, and the timestamp from which their times count."""
    roles, header, notes = request.matched(source.header)
    positions = header.positions(roles.options)
    table = source.read(positions, roles.trajectory, missing)
    if dt is None:
        table = table.without_empty_rows()
    t, origin = _times(table, header, roles.time, dt)
    values = np.empty((len(t), len(roles.values)))
    for name, column in zip(roles.values, values.T, strict=True):
        column[:] = cells.numbers(table, name, missing=missing)
        if np.isnan(column[0]) and np.isnan(column).all():
            raise table.error(0, f"{name} has no value, here or in any later row.")
        if name in roles.degrees:
            np.deg2rad(column, out=column)
        elif name in roles.angles and name in roles.measured:
            _require_radians(column, name, header.cells[positions[name]], table)
    runs = Runs.of(t, values, _labels(table, *roles.trajectory) if roles.trajectory else None)
    measured = len(roles.measured) + len(roles.outputs)
    data = _dataset(mended(runs, table, measured, len(roles.inputs)), roles, header)
    return dataclasses.replace(data, notes=(*notes, *table.notes)), origin


def _times(
    table: Table, header: Header, name: str | None, dt: float | None
) -> tuple[np.ndarray, stamps.Origin | None]:
    """The time of each row, from its column or from the given step."""
    if name is None or is_empty(table.columns[name]).all():
        if dt is None:
            raise table.error(0, f"{name} is empty throughout. Give the step with `dt=`.")
        if table.has_skipped_lines:
            table.note(0, "some later lines hold no data, and are taken to stand for no time.")
        return dt * np.arange(len(table.lines)), None
    t, origin = stamps.times(table, name)
    steps = np.diff(t[:1000])
    counts_samples = not origin and len(steps) and np.mean(steps == 1) > 0.5
    if dt is not None:
        if not counts_samples:
            raise table.error(0, f"{name} has times, and is no count of samples. Leave `dt=` out.")
        return dt * t, None
    named_as_time = plain(header.label(name)) in ("t", "time")
    if counts_samples and not named_as_time and (stated := _STATED_STEP.search(header.preamble)):
        raise table.error(
            0,
            f"{name} counts samples, and the text above it speaks of {stated[0]!r}. Give the step "
            "between samples with `dt=`.",
        )
    return t, origin


def _require_radians(angle: np.ndarray, name: str, heading: str, table: Table) -> None:
    wraps_at_360 = turns.seem_to_wrap(angle[:, None], np.ones(len(angle), bool), turn=360).any()
    if wraps_at_360 or _IN_DEGREES.search(heading):
        raise table.error(
            0,
            f"{name} seems to be in degrees, and an angle must be in radians. Name it and its rate "
            "with `degrees=`.",
        )


def _labels(table: Table, name: str) -> np.ndarray:
    """The number of each row's run, in the order in which the runs first come."""
    import pandas as pd

    for row in np.flatnonzero(is_empty(table.columns[name]))[:1]:
        raise table.error(row, f"{name} is empty, so the row belongs to no run.")
    numbers, labels = pd.factorize(table.columns[name])
    return pd.factorize(np.array([str(label).strip() for label in labels]))[0][numbers]


def _dataset(runs: Runs, roles: Roles, header: Header) -> Dataset:
    ends = np.cumsum([len(roles.measured), len(roles.outputs), len(roles.inputs)])
    x, y, u, parameters = np.split(runs.values, ends, axis=1)
    if roles.measured != roles.state:
        measured, x = x, np.full((len(x), len(roles.state)), np.nan)
        x[:, [roles.state.index(name) for name in roles.measured]] = measured
    data = Dataset(
        t=runs.t,
        x=x,
        dt=runs.dt,
        u=u if roles.inputs else None,
        y=y if roles.outputs else None,
        state_names=tuple(map(header.label, roles.state)) or None,
        output_names=tuple(map(header.label, roles.outputs)) or None,
        input_names=tuple(map(header.label, roles.inputs)) or None,
        parameters=dict(zip(map(header.label, roles.parameters), parameters.T, strict=True)),
        dt_tolerance=runs.tolerance,
    )
    return data.unwrapped(list(map(roles.state.index, roles.angles))) if roles.angles else data


def _joined(parts: Sequence[Dataset], delays: Sequence[float]) -> Dataset:
    """The runs of all files. Steps that agree within their accuracy become the most accurate."""
    if len(parts) == 1:
        return parts[0]
    best = min(parts, key=lambda part: part.dt_tolerance or np.ptp(part.dt[part.dt > 0]))
    step, slack = best.dt[0], best.dt_tolerance + 1e-12 * best.dt[0]
    aligned = []
    for part, delay in zip(parts, delays, strict=True):
        part = dataclasses.replace(part, t=part.t + delay)
        if np.abs(part.dt[part.dt > 0] - step).max() <= part.dt_tolerance + slack:
            dt = step * (part.dt > 0)
            part = dataclasses.replace(part, dt=dt, dt_tolerance=best.dt_tolerance)
        aligned.append(part)
    return aligned[0].followed_by(*aligned[1:])
