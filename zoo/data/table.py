"""The wanted columns of a file or a DataFrame, before they are taken as numbers or times."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from sympzoo.data.header import Header
from sympzoo.models.errors import SympzooError

MAX_ROWS = 2_000_000
MAX_BYTES = 500_000_000


class Table(NamedTuple):
    """Columns by name, and where each row came from.

    Attributes:
        columns: Arrays of numbers, dates or durations, or arrays of objects that hold text.
        place: Words that, with one of `lines`, point the user to a row.
        decimal: The decimal mark of numbers in text.
        notes: What was dropped or assumed, which each step of the reading adds to.
        from_text: Whether `lines` are those of a file, and NaN stands for an empty cell.
    """

    columns: dict[str, np.ndarray]
    lines: Any
    place: str
    decimal: str
    notes: list[str]
    from_text: bool = True

    def error(self, row: int, cause: str) -> SympzooError:
        return SympzooError(f"{self.place} {self.lines[row]}: {cause}")

    def note(self, row: int, remark: str) -> None:
        self.notes.append(f"{self.place} {self.lines[row]}: {remark}")

    @property
    def has_skipped_lines(self) -> bool:
        rows = len(self.lines)
        return self.from_text and self.lines[rows - 1] - self.lines[0] >= rows

    def without_empty_rows(self) -> "Table":
        """Rows are empty where a run stands beside a longer one."""
        empty = np.ones(len(self.lines), bool)
        for cells in self.columns.values():
            empty &= is_empty(cells)
            if not empty.any():
                return self
        if empty.all():
            raise self.error(0, f"{' and '.join(self.columns)} have no value in any row.")
        columns = {name: cells[~empty] for name, cells in self.columns.items()}
        return self._replace(columns=columns, lines=np.asarray(self.lines)[~empty])


class Source(Protocol):
    """An opened file or DataFrame."""

    header: Header

    def read(self, positions: Mapping[str, int], labels: Collection[str], missing: bool) -> Table:
        """These columns.

        Args:
            labels: The names of those that hold no measurements, whatever they look like.
            missing: Whether a cell that says NA may be returned as an empty one.
        """


def is_empty(cells: np.ndarray) -> np.ndarray:
    return cells == "" if cells.dtype == object else np.isnan(cells)


def as_text(cells: Sequence[str]) -> np.ndarray:
    return np.array(cells, object)
