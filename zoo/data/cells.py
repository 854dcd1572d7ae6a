"""Cells of text as numbers."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from sympzoo.data.table import Table

CLOCK = re.compile(r"\d{1,9}(:\d\d){1,2}([.,]\d+)?")
_STAMP = re.compile(
    r"(\d+(?P<sign>[-/.])\w+(?P=sign)\d+([ T]+|$))?"
    rf"({CLOCK.pattern} ?([A-Za-z]{{1,4}}|[-+][\d:]+)?)?"
)
NOT_AVAILABLE = {"nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--"}
_OVER_RANGE = re.compile(r"[-+−]?(∞|inf|infinity|1\.#inf\d*|ol|ovf|ovld|overflow|overload)", re.I)
# SCPI instruments write the first two for infinity and NaN. The last is the largest float32.
_OVER_RANGE_VALUES = np.array([9.9e37, 9.91e37, 3.40282e38])
_NUMBER = {
    mark: re.compile(
        rf"[-+−]?((\d+([{mark}]\d*)?|[{mark}]\d+)([eEdD][-+−]?\d+)?"
        rf"|[1-9]\d{{0,2}}([{group}'’ \xa0\u202f]\d{{3}})+([{mark}]\d*)?)",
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
_TAKE_AS_MISSING = "To take that as a missing value, pass `missing=True`."


def is_number(cell: str) -> bool:
    return any(number.fullmatch(cell) for number in _NUMBER.values())


def is_value(cell: str) -> bool:
    """Whether it is a number or a time."""
    return bool(cell) and (is_number(cell) or bool(_STAMP.fullmatch(cell)))


def is_word(cell: str) -> bool:
    """Whether it is neither a value nor what stands in for one."""
    stands_in = not cell or cell.casefold() in NOT_AVAILABLE or _OVER_RANGE.fullmatch(cell)
    return not stands_in and not is_value(cell)


def are_remarks(cells: Iterable[str]) -> bool:
    """Whether these cells hold words, and nothing that could be a measurement."""
    filled = [cell for cell in cells if cell]
    return bool(filled) and all(is_word(cell) and cell[0].isalpha() for cell in filled)


def decimal_marks(cells: Iterable[str]) -> list[str]:
    """The mark of the first cell to leave no doubt, as "0,5" does and "1,250" does not; or both."""
    for cell in cells:
        if len(marks := [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]) == 1:
            return marks
    return list(_NUMBER)


def decimal_mark(table: Table, labels: Collection[str], *, has_points: bool = False) -> str:
    """That of the table's text. With `has_points`, the source is known to write 1.250 for 1¼."""
    text = [c for name, c in table.columns.items() if c.dtype == object and name not in labels]
    marks = decimal_marks(cell for row in zip(*text, strict=True) for cell in row)
    if len(marks) == 1:
        return marks[0]
    for row, cells in enumerate(zip(*text, strict=True)):
        for cell in cells:
            if ("," in cell or ("." in cell and not has_points)) and is_number(cell):
                raise table.error(
                    row,
                    f"the mark in {cell!r} may set off decimals or thousands. Say which is the "
                    "decimal mark with `decimal=`.",
                )
    return "."


def numbers(table: Table, name: str, *, missing: bool) -> np.ndarray:
    """A column with NaN for an empty cell and, if `missing`, for NA or an over-range mark."""
    cells = table.columns[name]
    if cells.dtype.kind in "mM":
        raise table.error(0, f"{name} holds times, not numbers. Name the states with `state=`.")
    values = _parsed(table, name, missing) if cells.dtype == object else np.asarray(cells, float)
    if values.min() > -1e37 and values.max() < 1e37:  # As nearly always. A NaN fails this too.
        return values
    if not missing and not table.from_text and cells.dtype != object:
        for row in np.flatnonzero(np.isnan(values))[:1]:
            raise table.error(row, f"{name} is NaN. {_TAKE_AS_MISSING}")
    large = np.flatnonzero(np.abs(values) >= 1e37)
    size = np.abs(values[large])
    is_mark = np.isinf(size) | np.isclose(size[:, None], _OVER_RANGE_VALUES, rtol=1e-5).any(1)
    for row in large[~is_mark & (size > 1e150)][:1]:
        raise table.error(row, f"{name} is too large to compute with.")
    if len(marked := large[is_mark]):
        shown = "infinite" if np.isinf(values[marked[0]]) else f"{values[marked[0]]:.3G}"
        cause = f"{name} is {shown}, which marks a reading out of range."
        if not missing:
            raise table.error(marked[0], f"{cause} {_TAKE_AS_MISSING}")
        table.note(marked[0], f"{cause} All such values ({len(marked):,}) are taken as missing.")
        values = values.copy()
        values[marked] = np.nan
    return values


def _parsed(table: Table, name: str, missing: bool) -> np.ndarray:
    cells, mark = table.columns[name].tolist(), table.decimal

    def stand_in(match: re.Match[str]) -> str:
        cell = match[0].strip()
        if not cell or (missing and cell.casefold() in NOT_AVAILABLE):
            return "nan"
        if _OVER_RANGE.fullmatch(cell):
            return "inf"
        if _NUMBER[mark].fullmatch(cell):
            return cell
        row = cells.index(match[0])
        if cell.casefold() in NOT_AVAILABLE:
            raise table.error(row, f"{name} is {cell!r}. {_TAKE_AS_MISSING}")
        is_text = not any(map(is_value, cells[:20]))
        hint = " If the column is no state, name those that are with `state=`." * is_text
        raise table.error(row, f"{name} is {cell[:40]!r}, not a number such as 1{mark}5.{hint}")

    # A whole column at once is several times faster than cell by cell.
    text = _NO_NUMBER[mark].sub(stand_in, "\n".join(cells)).translate(_TO_PYTHON[mark])
    return np.array(text.split("\n"), np.float64)
