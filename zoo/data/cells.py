"""Cells of text as numbers and as times."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from sympzoo.data.table import Table
from sympzoo.models.errors import SympzooError

_NOT_AVAILABLE = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--"}
_CLOCK = re.compile(r"\d+(:\d\d){1,2}([.,]\d+)?")
_DATE = re.compile(r"\d.*\d:\d\d|\d+([-/.])\d+\1\d+$")
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?((\d+|[1-9]\d{{0,2}}([{group}'’ \xa0\u202f]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eEdD][-+−]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_NO_NUMBER = {
    mark: re.compile(rf"^(?!(?:{number.pattern})$).*", re.ASCII | re.MULTILINE)
    for mark, number in _NUMBER.items()
}
_TO_PYTHON = {
    mark: str.maketrans(f"{mark}−dD", ".-ee", f"{group}'’ \xa0\u202f")
    for mark, group in (".,", ",.")
}


def decimal_mark(table: Table, given: str | None) -> str:
    """The given one, or that of the first cell to leave no doubt: "0,5", but not "1,250"."""
    if given not in (None, ".", ","):
        raise SympzooError(f"The decimal mark is '.' or ',', got {given!r}.")
    if mark := given or table.decimal:
        return mark
    doubtful = None
    for row, cells in enumerate(zip(*table.columns.values(), strict=True)):
        for cell in cells:
            marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
            if marks and not doubtful and ("," in cell or "." in cell):
                doubtful = row, cell
    if doubtful:
        raise table.error(
            doubtful[0],
            f"the mark in {doubtful[1]!r} may set off decimals or thousands. Say which is the "
            "decimal mark with decimal= or --decimal.",
        )
    return "."


def numbers(table: Table, name: str, mark: str, *, missing: bool) -> np.ndarray:
    """A column, with NaN for an empty cell and, if `missing`, for one that says NaN or the like."""
    cells = table.columns[name]

    def missing_value(match: re.Match[str]) -> str:
        cell = match[0]
        if not cell or (missing and cell.casefold() in _NOT_AVAILABLE):
            return "nan"
        if cell.casefold() in _NOT_AVAILABLE:
            hint = "To take that as a missing value, use missing=True or --missing."
            raise table.error(cells.index(cell), f"{name} is {cell!r}. {hint}")
        cause = f"{name} is {cell[:40]!r}, not a number such as 1{mark}5."
        raise table.error(cells.index(cell), cause)

    # A whole column at once is several times faster than cell by cell.
    text = _NO_NUMBER[mark].sub(missing_value, "\n".join(cells)).translate(_TO_PYTHON[mark])
    values = np.array(text.split("\n"), np.float64)
    if len(huge := np.flatnonzero(np.abs(values) > 1e150)):
        raise table.error(huge[0], f"{name} is too large to compute with.")
    return values


def times(table: Table, name: str, mark: str) -> np.ndarray:
    """A column of numbers as it is, and one of timestamps as seconds since its first row."""
    cells = table.columns[name]
    if _CLOCK.fullmatch(cells[0]):
        t = np.array([_clock_seconds(cell) for cell in cells])
        t = np.round(t - t[0], 9)
    elif _DATE.match(cells[0]) and not _NUMBER[mark].fullmatch(cells[0]):
        t = _elapsed(table, cells)
    else:
        t = numbers(table, name, mark, missing=True)
    if len(bad := np.flatnonzero(~np.isfinite(t))):
        raise table.error(bad[0], f"{name} is {cells[bad[0]][:40]!r}, which is no time.")
    return t


def _clock_seconds(cell: str) -> float:
    if not _CLOCK.fullmatch(cell):
        return np.nan
    return float(np.polyval([float(part) for part in cell.replace(",", ".").split(":")], 60))


def _elapsed(table: Table, cells: Sequence[str]) -> np.ndarray:
    """Seconds since the first timestamp, and NaN for a cell that is none."""
    import pandas as pd

    stamps = pd.Series(cells).str.replace(r"(?<=:\d\d),", ".", regex=True)

    def read(form: str, *, dayfirst: bool = False) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            when = pd.to_datetime(stamps, format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        return (when - when[0]).dt.total_seconds().to_numpy()

    if " days " in stamps[0]:  # A DataFrame's durations.
        return pd.to_timedelta(stamps, errors="coerce").dt.total_seconds().to_numpy()
    if re.match(r"\d{4}-\d\d-\d\d(.\d\d:[^AaPp]*)?$", stamps[0]):
        return read("ISO8601")
    # A number above twelve, in any row, is a day.
    is_day = stamps.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max() > 12
    if is_day.any():
        return read("mixed", dayfirst=bool(is_day[0]))
    month_first, day_first = read("mixed"), read("mixed", dayfirst=True)
    if len(differ := np.flatnonzero(np.abs(month_first - day_first) > 0)):
        raise table.error(
            differ[0],
            f"it is not clear whether the day or the month comes first in {cells[differ[0]]!r}. "
            "Write dates as year-month-day.",
        )
    return month_first
