"""Finding the wanted columns in a file as a lab saved it, or in a DataFrame."""

import csv
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from sympzoo.models.errors import SympzooError, unknown

MAX_ROWS = 2_000_000
MAX_BYTES = 500_000_000
MAX_TITLE_LINES = 200

_NAMING = "Name columns with --time, --state and --inputs; use --observed if a state has none."
_DELIMITERS = "\t;,| "
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)+")  # But not a spreadsheet's #REF!
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])")


class Table(NamedTuple):
    """Cells of text by column, and where each row came from.

    Attributes:
        place: Words that, with one of `lines`, point the user to a row.
        decimal: The decimal mark, where the source leaves no doubt of it.
    """

    columns: dict[str, Sequence[str]]
    lines: Sequence[Any]
    place: str
    decimal: str | None

    def error(self, row: int, cause: str) -> SympzooError:
        return SympzooError(f"{self.place} {self.lines[row]}: {cause}")


def read_table(
    source: Any, names: Sequence[str], *, others: bool = False, most_rows: int = MAX_ROWS
) -> Table:
    """The columns of these names, and with `others` every other named column too."""
    if hasattr(source, "columns"):
        return _from_frame(source, names, others, most_rows)
    if not isinstance(source, str | os.PathLike):
        raise SympzooError(f"Expected a path or a DataFrame, got a {type(source).__name__}.")
    lines = _lines(Path(source))
    place = f"{source}, line"
    top, delimiter, header = _find_header(lines, names, str(source))
    positions = _positions(header, names, others, f"{place} {top + 1}")
    width, kept, numbers = max(positions.values()) + 1, list[str](), list[int]()
    for number, cells in _rows(lines, top + 1, delimiter, place):
        is_units = not kept and not any(re.match(r"[-+−.,]*\d(?!/[a-z])", cell) for cell in cells)
        if is_units or cells == header:
            continue
        if len(cells) < width or any(cells[len(header) :]):
            raise SympzooError(
                f"{place} {number}: {len(cells)} cells, but the header has {len(header)}."
            )
        kept += map(cells.__getitem__, positions.values())
        numbers.append(number)
        if len(numbers) == most_rows:
            break
    if not kept:
        raise SympzooError(f"{place} {top + 1}: no rows of numbers follow the header.")
    columns = {name: kept[i :: len(positions)] for i, name in enumerate(positions)}
    return Table(dict(columns), numbers, place, None)


def _from_frame(frame: Any, names: Sequence[str], others: bool, most_rows: int) -> Table:
    if not 0 < len(frame) <= MAX_ROWS:
        raise SympzooError(f"The DataFrame has {len(frame):,} rows; 1 to {MAX_ROWS:,} can be read.")
    frame = frame.iloc[:most_rows]
    lines = frame.index
    if lines.name is not None and lines.name not in frame.columns:
        frame = frame.reset_index()
    positions = _positions([str(name) for name in frame.columns], names, others, "DataFrame")
    columns = {
        name: [str(v).strip().replace("\n", " ") for v in frame.iloc[:, i]]
        for name, i in positions.items()
    }
    has_text = any(frame.dtypes.iloc[i].kind == "O" for i in positions.values())
    return Table(dict(columns), lines, "DataFrame, row", None if has_text else ".")


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SympzooError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
        text = charset_normalizer.from_path(path).best()
    except OSError as error:
        raise SympzooError(f"Cannot read {path}: {error.strerror}.") from None
    if text is None:
        raise SympzooError(f"{path} is not text. Save it as CSV.")
    lines = str(text).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a").split("\n")
    if len(lines) > MAX_ROWS:
        raise SympzooError(f"{path} has {len(lines):,} lines, and the limit is {MAX_ROWS:,}.")
    return lines


def _split(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    return list(map(str.strip, cells))


def _rows(
    lines: list[str], top: int, delimiter: str, place: str
) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is neither empty nor a comment."""
    for number, line in enumerate(lines[top:], top + 1):
        try:
            if not _COMMENT.match(line) and any(cells := _split(line, delimiter)):
                yield number, cells
        except csv.Error as error:
            raise SympzooError(f"{place} {number}: {error}.") from None


def _find_header(lines: list[str], names: Sequence[str], source: str) -> tuple[int, str, list[str]]:
    """The index, delimiter and cells of the line that holds most of the names."""
    wanted = [_spellings(name) for name in names]
    best, found = (0, 0, 0), None
    for top, delimiter in itertools.product(range(min(len(lines), MAX_TITLE_LINES)), _DELIMITERS):
        line = lines[top][: csv.field_size_limit()]
        if comment := _COMMENT.match(line):  # numpy writes its header as a comment.
            line = line[comment.end() :]
        cells = _split(_UNIT.sub("", line) if delimiter == " " else line, delimiter)
        plain = set(map(_plain, cells))
        # A title may mention the names, but it has spaces between its words and comes earlier.
        score = (
            sum(not each.isdisjoint(plain) for each in wanted),
            delimiter != " ",
            comment is None,
        )
        if score[0] and (score > best or (score == best and found and found[2] != cells)):
            best, found = score, (top, delimiter, cells)
    if found is None:
        raise SympzooError(
            f"{source} has no header that names {' or '.join(names)} in its first "
            f"{MAX_TITLE_LINES} lines. Line 1 is {lines[0][:80]!r}."
        )
    return found


def _positions(header: list[str], names: Sequence[str], others: bool, where: str) -> dict[str, int]:
    """The column of each name. An exact match beats one that differs in case or by a unit."""
    positions: dict[str, int] = {}
    for name in names:
        matches = [i for i, cell in enumerate(header) if cell == name]
        matches = matches or [
            i for i, cell in enumerate(header) if _plain(cell) in _spellings(name)
        ]
        if not matches:
            raise SympzooError(f"{where}: {unknown('column', name, header)} {_NAMING}")
        if len(matches) > 1 or matches[0] in positions.values():
            raise SympzooError(f"{where}: the name {name!r} does not pick a column of its own.")
        positions[name] = matches[0]
    rest = [cell for i, cell in enumerate(header) if cell and i not in positions.values()]
    return _positions(header, [*names, *rest], False, where) if others else positions


def _spellings(name: str) -> set[str]:
    return {"t", "time"} if name == "t" else {_plain(name)}


def _plain(name: str) -> str:
    return " ".join(_UNIT.sub("", name).replace("_", " ").split()).casefold()
