"""Text in which every line is an ordinary row, which pandas parses many times faster than we do."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.data import cells, table
from sympzoo.data.frames import as_array
from sympzoo.data.stamps import ISO_DATE

_COMMENT = re.compile(rb"\n[#%] [^\r\n]*\r?")
_USUAL_NA = ["nan", "NaN", "NA", "N/A", "#N/A", "null"]
_NUMBER, _WHOLE, _DATE, _TEXT, _UNREAD = "f8", "i8", "date", "O", "S1"


class Body(NamedTuple):
    """The rows in `data` from `offset` on, under a header of `named` columns."""

    data: bytes
    offset: int
    delimiter: str
    named: int

    def columns(
        self,
        sample: Sequence[Sequence[str]],
        positions: Mapping[str, int],
        labels: Collection[str],
        mark: str,
        missing: bool,
    ) -> dict[str, np.ndarray] | None:
        """The wanted columns, or None if any line is unlike those of the sample."""
        if not sample or len(set(map(len, sample))) > 1 or mark == self.delimiter:
            return None
        width = len(sample[0])
        if width <= max(positions.values()):
            return None
        surplus = range(self.named, width)  # Such cells must be empty.
        kinds = dict.fromkeys(range(width), _UNREAD) | dict.fromkeys(surplus, _NUMBER)
        kinds |= {i: _kind(sample[0][i], name in labels) for name, i in positions.items()}
        # A comment stops pandas only where it expects a number.
        if any(map(self.holds, [b"\0"] if kinds[0] == _NUMBER else [b"\0", b"#", b"%", b"//"])):
            return None
        frame = self._parsed(kinds, mark, missing)
        if frame is None or any(frame[i].notna().any() for i in surplus):
            return None
        if any(frame[i].dtype.kind != "M" for i in kinds if kinds[i] == _DATE):
            return None
        columns = {
            name: frame[i].to_numpy() if kinds[i] == _TEXT else as_array(frame[i])
            for name, i in positions.items()
        }
        return columns if self._has_each_line_whole(list(columns.values()), width) else None

    def without_comments(self) -> "Body":
        """Less the lines that start with "# " or "% ". Rarer comments are left to stop pandas."""
        if not (self.holds(b"#") or self.holds(b"%")):
            return self
        return self._replace(data=_COMMENT.sub(b"", memoryview(self.data)[self.offset :]), offset=0)

    def holds(self, sign: bytes) -> bool:
        first = self.data.find(sign[:1], self.offset)  # One byte is found far faster than two.
        return first >= 0 and self.data.find(sign, first) >= 0

    def _parsed(self, kinds: dict[int, str], mark: str, missing: bool) -> Any:
        """A DataFrame with columns of these kinds, or None if the rows do not fit them."""
        import pandas as pd

        empty = ["", *(_USUAL_NA if missing else ())]
        buffer = io.BytesIO(self.data)
        buffer.seek(self.offset)
        try:
            return pd.read_csv(
                buffer,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                decimal=mark,
                header=None,
                dtype={i: kind for i, kind in kinds.items() if kind != _DATE},
                parse_dates=[i for i, kind in kinds.items() if kind == _DATE],
                date_format="ISO8601",
                na_values={i: empty for i, kind in kinds.items() if kind == _NUMBER},
                keep_default_na=False,
                skipinitialspace=True,
                nrows=table.MAX_ROWS + 1,
            )[list(kinds)]
        except (ValueError, TypeError, KeyError, OverflowError):
            return None

    def _has_each_line_whole(self, columns: Sequence[np.ndarray], width: int) -> bool:
        """Whether pandas neither joined lines between quotes, nor filled up a short one."""
        data, rows = self.data, len(columns[0])
        if self.holds(b'"') and data.count(b"\n", self.offset, len(data) - 1) + 1 != rows:
            return False
        empty = list(map(table.is_empty, columns))
        if not any(each.any() for each in empty):
            return True
        return (
            self.delimiter != " "
            and not np.all(empty, axis=0).any()
            and data.count(self.delimiter.encode(), self.offset) == rows * (width - 1)
        )


def _kind(cell: str, is_label: bool) -> str:
    if is_label:
        return _WHOLE if cell.isdecimal() else _TEXT
    if ISO_DATE.match(cell):
        return _DATE
    return _TEXT if cells.is_value(cell) and not cells.is_number(cell) else _NUMBER
