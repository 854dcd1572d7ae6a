"""The columns of a DataFrame, which keep the types that they have."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sympzoo.data import cells, table
from sympzoo.data.header import Header
from sympzoo.data.table import Table, as_text
from sympzoo.models.errors import SympzooError

_SAMPLE_ROWS = 200


class Frame:
    """A DataFrame as a source. An index that has a name, or holds times, is a column too."""

    def __init__(self, frame: Any, name: str, decimal: str | None) -> None:
        if not 0 < len(frame) <= table.MAX_ROWS:
            raise SympzooError(
                f"{name} has {len(frame):,} rows; 1 to {table.MAX_ROWS:,} can be read."
            )
        self.lines, self.name, self.decimal = frame.index, name, decimal
        named = not all(re.fullmatch(r"(column_)?\d+", str(each)) for each in frame.columns)
        header = Header(list(map(str, frame.columns)), name, [])
        if frame.index.name is None and frame.index.dtype.kind in "mM" and not header.matches("t"):
            frame = frame.rename_axis("t")
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        self.frame = frame
        top = frame.iloc[:_SAMPLE_ROWS]
        worded = [
            i
            for i, dtype in enumerate(top.dtypes)
            if dtype.kind == "O" and cells.are_remarks(as_array(top.iloc[:, i].dropna()))
        ]
        names = list(map(str, frame.columns))
        self.header = Header(names, name, range(len(names)), named, worded=worded)

    def read(self, positions: Mapping[str, int], labels: Collection[str], missing: bool) -> Table:
        columns = {name: as_array(self.frame.iloc[:, i]) for name, i in positions.items()}
        found = Table(columns, self.lines, f"{self.name}, row", ".", [], from_text=False)
        return found._replace(decimal=self.decimal or cells.decimal_mark(found, labels))


def as_array(column: Any) -> np.ndarray:
    match column.dtype.kind:
        case "i" | "u" if not column.hasnans:  # Long labels must not be rounded.
            return column.to_numpy(np.int64)
        case "b" | "i" | "u" | "f":
            return column.to_numpy(np.float64, na_value=np.nan)
        case "M":
            return (column.dt.tz_convert(None) if column.dt.tz else column).to_numpy()
        case "m":
            return column.to_numpy()
    return as_text([str(cell).strip().replace("\n", " ") for cell in column])
