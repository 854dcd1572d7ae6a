"""A column of times as seconds, whether it holds numbers, dates, durations or times of day."""

import re
import warnings
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sympzoo.data import cells
from sympzoo.data.table import Table, is_empty

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(.\d\d:[^AaPp]*)?$")
_DATE = re.compile(r"\d.*\d:\d\d|\d+([-/.])\d+\1\d+$")
_HOUR, _DAY = 3600, 86400
_NANOSECONDS = 10**9


class Origin(NamedTuple):
    """The first timestamp of a file, in nanoseconds on a clock of this kind."""

    kind: Literal["date", "duration", "time of day"]
    nanoseconds: int


def times(table: Table, name: str) -> tuple[np.ndarray, Origin | None]:
    """Numbers as they are, and timestamps as seconds since the first, which is the origin."""
    column, origin = table.columns[name], None
    first = column[0].strip() if column.dtype == object else ""
    if cells.CLOCK.fullmatch(first):
        t, origin = _times_of_day(table, column)
    elif column.dtype.kind in "mM" or (_DATE.match(first) and not cells.is_number(first)):
        stamps = _dates(table, column) if first else column
        t = (stamps - stamps[0]) / np.timedelta64(1, "s")
        per_tick = np.timedelta64(1, np.datetime_data(stamps.dtype)[0]) // np.timedelta64(1, "ns")
        ticks = int(stamps[0].astype(np.int64))
        origin = Origin("date" if stamps.dtype.kind == "M" else "duration", ticks * int(per_tick))
    else:
        t = cells.numbers(table, name, missing=True)
    for row in np.flatnonzero(np.isnan(t))[:1]:
        cell = "" if is_empty(column)[row] else str(column[row])[:40]
        raise table.error(row, f"{name} is {cell!r}, which is no time.")
    return t, origin


def on_one_clock(origins: Sequence[Origin | None]) -> list[float]:
    """The seconds from the earliest timestamp of its kind to each file's first."""
    day = _DAY * _NANOSECONDS
    latest = max((o.nanoseconds for o in origins if o and o.kind == "time of day"), default=0)

    def since_epoch(origin: Origin) -> int:
        is_next_day = (
            origin.kind == "time of day" and day > latest > origin.nanoseconds + 0.75 * day
        )
        return origin.nanoseconds + day * is_next_day

    earliest = {
        kind: min(since_epoch(o) for o in origins if o and o.kind == kind)
        for kind in {o.kind for o in origins if o}
    }
    return [(since_epoch(o) - earliest[o.kind]) / _NANOSECONDS if o else 0.0 for o in origins]


def _times_of_day(table: Table, column: np.ndarray) -> tuple[np.ndarray, Origin]:
    t = np.array([_clock_seconds(cell.strip()) for cell in column])
    period, event = (_DAY, "midnight") if column[0].count(":") == 2 else (_HOUR, "the hour")
    passes = np.diff(t, prepend=t[0]) < -0.9 * period
    if passes.any() and np.nanmax(t) < period:
        table.note(int(passes.argmax()), f"the clock passes {event}, and was counted on.")
        t += period * passes.cumsum()
    return np.round(t - t[0], 9), Origin("time of day", round(t[0] * _NANOSECONDS))


def _clock_seconds(cell: str) -> float:
    if len(cell) > 40 or not cells.CLOCK.fullmatch(cell):
        return np.nan
    *larger, seconds = cell.replace(",", ".").split(":")
    return 60 * int(larger[-1]) + _HOUR * int(larger[0]) * (len(larger) > 1) + float(seconds)


def _dates(table: Table, column: np.ndarray) -> np.ndarray:
    """Dates or durations, with NaT for a cell that is none."""
    import pandas as pd

    stamps = pd.Series(column, dtype=object)
    if "," in column[0] or "," in column[-1] or "," in column[min(1, len(column) - 1)]:
        stamps = stamps.str.replace(r"(?<=:\d\d),", ".", regex=True)

    def read(form: str, *, dayfirst: bool = False) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            when = pd.to_datetime(stamps, format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        return when.dt.tz_convert(None).to_numpy()

    if " days " in stamps[0]:  # Durations, as pandas writes them.
        return pd.to_timedelta(stamps, errors="coerce").to_numpy()
    if ISO_DATE.match(stamps[0]):
        return read("ISO8601")
    # A number above twelve, in any row, is a day.
    is_day = stamps.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max() > 12
    if is_day.any():
        return read("mixed", dayfirst=bool(is_day[0]))
    month_first, day_first = read("mixed"), read("mixed", dayfirst=True)
    for row in np.flatnonzero(abs(month_first - month_first[0] - (day_first - day_first[0])) > 0):
        raise table.error(
            row,
            f"it is not clear whether the day or the month comes first in {column[row]!r}. "
            "Write dates as year-month-day.",
        )
    return month_first
