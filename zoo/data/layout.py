"""Where the table is in the first lines of a file: its delimiter, its header and its first row."""

import csv
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from sympzoo.data.cells import are_remarks, is_value, is_word
from sympzoo.data.header import UNIT, Header, plain, spellings, unprefixed
from sympzoo.models.errors import SympzooError

MAX_TITLE_LINES = 200
SAMPLE_ROWS = 20
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)+")  # But not a spreadsheet's #REF!

_DELIMITERS = "\t;,| "
_UNITS_OF_TIME = {"s", "sec", "second", "seconds", "ms"}


def split(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    if '"' in line:
        short = line[: csv.field_size_limit()]
        cells = next(csv.reader([short], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    return list(map(str.strip, cells))


def row_of(line: str, delimiter: str) -> list[str]:
    """The cells of a line, or none if it is empty or a comment."""
    return cells if not COMMENT.match(line) and any(cells := split(line, delimiter)) else []


class Shape(NamedTuple):
    """What the rows of data look like, judged on the last of the lines.

    Attributes:
        numeric: The columns that hold numbers or times.
        leading: The first column that holds no words, where a title or a total would have them.
    """

    delimiter: str
    width: int
    numeric: list[int]
    leading: int

    @classmethod
    def of(cls, lines: Sequence[str], delimiter: str) -> "Shape":
        rows = filter(None, (row_of(line, delimiter) for line in reversed(lines)))
        sample = list(itertools.islice((row for row in rows if any(map(is_value, row))), 5))
        columns = list(itertools.zip_longest(*sample, fillvalue=""))
        leads = [sum(map(is_value, cells)) - sum(map(is_word, cells)) for cells in columns]
        lengths = sorted(map(len, sample)) or [0]
        width = lengths[len(lengths) // 2]
        numeric = [i for i, lead in enumerate(leads[:width]) if lead > 0]
        leading = next((i for i, lead in enumerate(leads) if lead >= 0), 0)
        return cls(delimiter, width, numeric, leading)

    def has_value(self, cells: Sequence[str]) -> bool:
        return any(is_value(cells[i]) for i in self.numeric if i < len(cells))

    def is_data(self, cells: Sequence[str]) -> bool:
        return self.has_value(cells) and not is_word(cells[self.leading])

    def could_start(self, cells: Sequence[str]) -> bool:
        """Whether this is a whole row, if perhaps a damaged one, and no line of a title."""
        if not self.has_value(cells) or len(cells) <= self.numeric[-1]:
            return False
        return self.is_data(cells) or not any(map(str.isalpha, cells[self.leading]))

    def could_name(self, cells: Sequence[str]) -> bool:
        """Whether these cells are enough for a header. Any sentence has as many words."""
        if self.delimiter == " ":
            return len(cells) == self.width
        filled = sum(map(bool, cells))
        return len(cells) > self.numeric[-1] and filled >= max(
            min(2, self.width), len(self.numeric) - 1
        )


class Layout(NamedTuple):
    """`start` is the index of the first line of data."""

    header: Header
    shape: Shape
    start: int


class _Naming(NamedTuple):
    """A line that holds `count` of the wanted names."""

    count_found: int
    top: int
    delimiter: str
    cells: list[str]


def find_layout(lines: Sequence[str], names: Sequence[str], place: str) -> Layout:
    """The header is the line with most of the names, or else the one right above the data."""
    naming = _best_naming(lines, names)
    if naming is None or naming.count_found < 2:
        # A title may well mention one name, such as the time of day.
        shape = _likeliest_shape(lines)
        rows = [row_of(line, shape.delimiter) for line in lines]
        start = next((i for i, row in enumerate(rows) if shape.could_start(row)), None)
        heading = {} if start is None else _heading(lines[:start], shape)
        if heading and (naming is None or naming.top < min(heading)):
            top = _line_of_names(heading)
            naming = _Naming(0, top, shape.delimiter, heading[top])
        if naming is None:
            if start is None:
                raise SympzooError(
                    f"{place} 1: there are no rows of numbers in the first {MAX_TITLE_LINES} "
                    f"lines. This one is {lines[0][:80]!r}."
                )
            # A delimiter at the end of every line makes no column.
            width = max(
                i + 1 for row in rows[start:] for i, c in enumerate(row[: shape.width]) if c
            )
            made_up = [f"column_{i + 1}" for i in range(width)]
            return _layout(lines, made_up, shape, start, f"{place} {start + 1}", named=False)
    return _below(naming, lines, place)


def _below(naming: _Naming, lines: Sequence[str], place: str) -> Layout:
    """The layout of the data under a header, past any row of units."""
    _, top, delimiter, cells = naming
    shape = Shape.of(lines[top + 1 :], delimiter)
    if not shape.numeric:  # numpy writes the header as it was given, whatever parts the numbers.
        shape = _likeliest_shape(lines[top + 1 :])
    for start in range(top + 1, len(lines)):
        if shape.has_value(row_of(lines[start], shape.delimiter)):
            return _layout(lines, cells, shape, start, f"{place} {top + 1}", named=True)
    raise SympzooError(f"{place} {top + 1}: no rows of numbers follow the header.")


def _layout(
    lines: Sequence[str], names: list[str], shape: Shape, start: int, where: str, *, named: bool
) -> Layout:
    offered = [i for i, name in enumerate(names[: shape.width]) if name]
    rows = (row_of(line, shape.delimiter) for line in lines[start : start + SAMPLE_ROWS])
    columns = itertools.zip_longest(*filter(shape.is_data, rows), fillvalue="")
    worded = [i for i, cells in enumerate(columns) if are_remarks(cells)]
    header = Header(names, where, offered, named, "\n".join(lines[:start]), worded)
    return Layout(header, shape, start)


def _names_in(line: str, delimiter: str) -> list[str]:
    if comment := COMMENT.match(line):  # numpy writes its header as a comment.
        line = line[comment.end() :]
    return split(UNIT.sub("", line) if delimiter == " " else line, delimiter)


def _best_naming(lines: Sequence[str], names: Sequence[str]) -> _Naming | None:
    wanted = [spellings(name) for name in set(names) if not name.isdecimal()]
    words = {spelling.split()[0] for each in wanted for spelling in each}
    best, found = (0, False, False), None
    for top, line in enumerate(lines[:MAX_TITLE_LINES]):
        if not any(word in line.casefold() for word in words):
            continue
        for delimiter in _DELIMITERS:
            cells = _names_in(line, delimiter)
            forms = {*map(plain, cells), *map(unprefixed, cells if len(cells) > 1 else ())}
            count = sum(not each.isdisjoint(forms) for each in wanted)
            # A title may mention the names, but it has spaces between its words and comes earlier.
            score = count, delimiter != " ", not COMMENT.match(line)
            if count and (score > best or (score == best and found and found.cells != cells)):
                best, found = score, _Naming(count, top, delimiter, cells)
    return found


def _likeliest_shape(lines: Sequence[str]) -> Shape:
    """That with the delimiter which leaves most of the text as numbers and times."""

    def readable(delimiter: str) -> int:
        rows = (row_of(line, delimiter) for line in lines[-SAMPLE_ROWS:])
        return sum(len(cell) for row in rows for cell in row if is_value(cell))

    return Shape.of(lines, max(_DELIMITERS, key=readable))


def _heading(lines: Sequence[str], shape: Shape) -> dict[int, list[str]]:
    """The last unbroken block of lines, by their index, that could each name the columns."""
    block: dict[int, list[str]] = {}
    for top in reversed(range(len(lines))):
        cells = _names_in(lines[top], shape.delimiter)
        has_letters = any(map(str.isalpha, lines[top]))
        if has_letters and shape.could_name(cells):
            block[top] = cells
        elif not COMMENT.match(lines[top]) and (has_letters or block):
            break
    return block


def _line_of_names(heading: dict[int, list[str]]) -> int:
    """The lowest line that is not one of units."""
    for top, cells in heading.items():
        if not any(cell.lower() in _UNITS_OF_TIME or UNIT.fullmatch(cell) for cell in cells):
            return top
    return min(heading)
