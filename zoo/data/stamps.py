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
    """The first timestamp of a file, on a clock of this kind.

    Attributes:
        readings: In nanoseconds. There are two where the day and the month may be swapped.
    """

    kind: Literal["date", "duration", "time of day"]
    readings: tuple[int, ...]


def times(table: Table, name: str) -> tuple[np.ndarray, Origin | None]:
    """Numbers as they are, and timestamps as seconds since the first, which is the origin."""
    column, origin = table.columns[name], None
    first = column[0].strip() if column.dtype == object else ""
    if cells.CLOCK.fullmatch(first):
        t, origin = _times_of_day(table, column)
    elif column.dtype.kind in "mM" or (_DATE.match(first) and not cells.is_number(first)):
        readings = _dates(table, column) if first else [column]
        t = (readings[0] - readings[0][0]) / np.timedelta64(1, "s")
        is_date = readings[0].dtype.kind == "M"
        origin = Origin("date" if is_date else "duration", tuple(map(_first_nanosecond, readings)))
    else:
        t = cells.numbers(table, name, missing=True)
    for row in np.flatnonzero(np.isnan(t))[:1]:
        cause = "has no value" if is_empty(column)[row] else f"is {str(column[row])[:40]!r}"
        raise table.error(row, f"{name} {cause}, and every row needs a time.")
    return t, origin


def _first_nanosecond(stamps: np.ndarray) -> int:
    tick = np.timedelta64(1, np.datetime_data(stamps.dtype)[0])  # type: ignore[call-overload]
    return int(stamps[0].astype(np.int64)) * int(tick // np.timedelta64(1, "ns"))


def on_one_clock(origins: Sequence[Origin | None]) -> list[float]:
    """The seconds from the earliest timestamp of its kind to each file's first.

    Of the ways to read the timestamps, the one that puts the files closest together is taken.
    """
    delays, day = [0.0] * len(origins), _DAY * _NANOSECONDS
    for kind in {origin.kind for origin in origins if origin}:
        files = {i: each.readings for i, each in enumerate(origins) if each and each.kind == kind}
        ways = [[readings[way] for readings in files.values()] for way in (0, -1)]
        if kind == "time of day" and max(ways[0]) < day:  # Files after midnight follow the others.
            ways.append([start + day * (start < max(ways[0]) - 0.75 * day) for start in ways[0]])
        starts = min(ways, key=lambda way: max(way) - min(way))
        for i, start in zip(files, starts, strict=True):
            delays[i] = (start - min(starts)) / _NANOSECONDS
    return delays


def _times_of_day(table: Table, column: np.ndarray) -> tuple[np.ndarray, Origin]:
    t = np.array([_clock_seconds(cell.strip()) for cell in column])
    period, event = (_DAY, "midnight") if column[0].count(":") == 2 else (_HOUR, "the hour")
    passes = np.diff(t, prepend=t[0]) < -0.9 * period
    if passes.any() and np.nanmax(t) < period:
        table.note(int(passes.argmax()), f"the clock passes {event}, and was counted on.")
        t += period * passes.cumsum()
    return np.round(t - t[0], 9), Origin("time of day", (round(t[0] * _NANOSECONDS),))


def _clock_seconds(cell: str) -> float:
    if not cells.CLOCK.fullmatch(cell):
        return np.nan
    *larger, seconds = cell.replace(",", ".").split(":")
    return 60 * int(larger[-1]) + _HOUR * int(larger[0]) * (len(larger) > 1) + float(seconds)


def _dates(table: Table, column: np.ndarray) -> list[np.ndarray]:
    """Each reading of dates or durations, with NaT for a cell that is none."""
    import pandas as pd

    stamps = pd.Series(column, dtype=object)
    if "," in column[0] or "," in column[-1] or "," in column[min(1, len(column) - 1)]:
        stamps = stamps.str.replace(r"(?<=:\d\d),", ".", regex=True)

    def read(form: str, *, dayfirst: bool = False) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            when = pd.to_datetime(stamps, format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        return when.dt.tz_convert(None).to_numpy()

    if " days " in stamps[0]:  # Durations, as pandas writes them.
        return [pd.to_timedelta(stamps, errors="coerce").to_numpy()]
    if ISO_DATE.match(stamps[0]):
        return [read("ISO8601")]
    if re.match(r"\d{4}\D", stamps[0]):  # The month always follows a year that comes first.
        return [read("mixed")]
    # A number above twelve, in any row, is a day.
    is_day = stamps.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max() > 12
    if is_day.any():
        return [read("mixed", dayfirst=bool(is_day[0]))]
    if re.match(r"\d\d?\.\d\d?\.", stamps[0]):  # Those who write dots put the day first.
        return [read("mixed", dayfirst=True)]
    month_first, day_first = read("mixed"), read("mixed", dayfirst=True)
    apart = abs(month_first - month_first[0] - (day_first - day_first[0]))
    for row in np.flatnonzero(apart > np.timedelta64(0, "s"))[:1]:
        raise table.error(
            row,
            f"it is not clear whether the day or the month comes first in {column[row]!r}. "
            "Write dates as year-month-day.",
        )
    return [month_first, day_first]
