"""The rows of a text file, as a lab saved it."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from sympzoo.data import cells, table
from sympzoo.data.layout import MAX_TITLE_LINES, SAMPLE_ROWS, find_layout, row_of
from sympzoo.data.plain_rows import Body
from sympzoo.data.table import Table, as_text
from sympzoo.models.errors import SympzooError

_LINE = re.compile(rb"[^\r\n]+(\r\n?|\n)?|\r\n?|\n")
_NO_ROW = re.compile(rb"\s*$|[#%] ")
_PADDING = b"\x1a\0"  # What DOS, and a logger on a memory card, leave at the end.
_DECIMALS = re.compile(r"[.,](\d{1,12})(?!\d).*")


class TextFile:
    """A table of text, whose bytes are UTF-8.

    Args:
        names: Those that the header is likely to hold.
        place: Words that, with a number, point the user to a line.
        decimal: The decimal mark, if the user gave it.
        has_points: Whether 1.250 is known to mean 1¼, as it is between commas.
    """

    def __init__(
        self,
        data: bytes,
        names: Sequence[str],
        place: str,
        decimal: str | None,
        *,
        has_points: bool = False,
    ) -> None:
        self.data, self.place, self.decimal = data.rstrip(_PADDING), place, decimal
        matches = itertools.islice(_LINE.finditer(self.data), MAX_TITLE_LINES + SAMPLE_ROWS)
        head = [match[0] for match in matches] or [b""]
        self.head = [line.decode().rstrip("\r\n") for line in head]
        self.header, self.shape, self.start = find_layout(self.head, names, place)
        self.offset = sum(map(len, head[: self.start]))
        self.has_points = has_points or self.shape.delimiter == ","

    def read(self, positions: Mapping[str, int], labels: Collection[str], missing: bool) -> Table:
        end, notes = self._end(max(positions.values()))
        body = Body(self.data[:end], self.offset, self.shape.delimiter, len(self.header.cells))
        body = body.without_comments()
        rows = (row_of(line, body.delimiter) for line in self.head[self.start : -1])
        sample = list(itertools.islice(filter(None, rows), SAMPLE_ROWS))
        mark = self._early_mark(body, [i for name, i in positions.items() if name not in labels])
        if mark and (columns := body.columns(sample, positions, labels, mark, missing)):
            count = len(next(iter(columns.values())))
            self._require_few(self.start + count)
            found = Table(columns, _LineNumbers(self, end, count), self.place, mark, [])
        else:
            found = self._by_line(end, positions, labels)
        found.notes.extend(notes)
        return found

    def _early_mark(self, body: Body, measured: Sequence[int]) -> str | None:
        """The decimal mark, if it can be told without parsing every row."""
        rows = (row_of(line, body.delimiter) for line in self.head[self.start :])
        marks = cells.decimal_marks(row[i] for row in rows for i in measured if i < len(row))
        if self.decimal or len(marks) == 1:
            return self.decimal or marks[0]
        return "." if self.has_points or not (body.holds(b".") or body.holds(b",")) else None

    def _row(self, line: bytes) -> list[str]:
        return row_of(line.decode(errors="replace"), self.shape.delimiter)

    def _end(self, last_wanted: int) -> tuple[int, list[str]]:
        """Where the rows end, before any footer and any line that was cut short."""
        reach = 4096 + 4 * SAMPLE_ROWS * max(map(len, self.head[self.start :]))
        lines = self.data[max(self.offset, len(self.data) - reach) :].splitlines(keepends=True)
        end, footer, notes = len(self.data), [], []
        while len(lines) > 1 and not self.shape.is_data(row := self._row(lines[-1])):
            footer += [lines[-1]] * any(map(cells.is_word, row))
            end -= len(lines.pop())
        if footer:
            notes.append(f"the text from {_quoted(footer[-1])} on is no data, and was dropped.")
        if len(lines) > 2 and self._is_cut_short(lines[-SAMPLE_ROWS:], last_wanted):
            notes.append(f"the last line, {_quoted(lines[-1])}, is cut short, and was dropped.")
            end -= len(lines.pop())
        return end, [f"{self.place.rpartition(',')[0]}: {note}" for note in notes]

    def _is_cut_short(self, lines: Sequence[bytes], last_wanted: int) -> bool:
        *above, row = filter(None, map(self._row, lines[1:]))
        if not above:
            return False
        if lines[-1].endswith((b"\n", b"\r")):
            return len(row) <= last_wanted < len(above[-1])
        if len(row) != len(above[-1]) or len(row) - 1 > last_wanted:
            return len(row) < len(above[-1])
        if not cells.is_value(row[-1]):
            return cells.is_value(row[-1] + "0") and all(each[-1] for each in above)
        # A number that lost its last digits shows only where all the others have as many.
        found = [_DECIMALS.search(each[-1]) for each in (*above, row)]
        *usual, last = (len(match[0]) if match else 0 for match in found)
        return len(usual) >= 8 and last < min(usual) == max(usual)

    def _by_line(self, end: int, positions: Mapping[str, int], labels: Collection[str]) -> Table:
        kept, numbers = list[str](), list[int]()
        for number, row in self._rows(end, min(positions.values()), max(positions.values())):
            kept += map(row.__getitem__, positions.values())
            numbers.append(number)
        if not kept:
            raise self.header.error("no row has these columns.", "Choose others with `state=`.")
        columns = {name: as_text(kept[i :: len(positions)]) for i, name in enumerate(positions)}
        found = Table(columns, numbers, self.place, ".", [])
        mark = self.decimal or cells.decimal_mark(found, labels, has_points=self.has_points)
        return found._replace(decimal=mark)

    def _rows(self, end: int, first: int, last: int) -> Iterator[tuple[int, list[str]]]:
        """The number and the cells of each line that reaches the columns `first` to `last`."""
        self._require_few(self.data.count(b"\n", 0, end) or self.data.count(b"\r", 0, end))
        names = self.header.cells
        # A logger that starts again repeats its header, and its row of units.
        above = {tuple(row_of(line, self.shape.delimiter)) for line in self.head[: self.start]}
        for number, line in enumerate(self.data[self.offset : end].splitlines(), self.start + 1):
            row = self._row(line)
            if tuple(row) in above or not row or (first and first >= len(row)):
                continue
            if len(row) <= last or any(row[len(names) :]):
                width = f"the header has {len(names)}" if self.header.named else None
                raise SympzooError(
                    f"{self.place} {number}: {len(row)} cells, but "
                    f"{width or f'other rows have {len(names)}'}."
                )
            yield number, row

    def _require_few(self, lines: int) -> None:
        if lines > table.MAX_ROWS:
            name = self.place.rpartition(",")[0]
            raise SympzooError(f"{name} has more than the limit of {table.MAX_ROWS:,} lines.")


@dataclasses.dataclass(frozen=True)
class _LineNumbers:
    """The line of each row that pandas parsed. It is looked for only when a message needs it."""

    file: TextFile
    end: int
    rows: int

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, row: int) -> int:
        file = self.file
        if not row or file.data.count(b"\n", file.offset, self.end - 1) + 1 == self.rows:
            return file.start + 1 + row
        lines = enumerate(_LINE.finditer(file.data, file.offset), file.start + 1)
        filled = (number for number, line in lines if not _NO_ROW.match(line[0]))
        return next(itertools.islice(filled, row, None), file.start + 1 + row)


def _quoted(line: bytes) -> str:
    return repr(line.decode(errors="replace").strip()[:60])
