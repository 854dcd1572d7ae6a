"""The names of a table's columns, and how users pick among them."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

from sympzoo.models import checks
from sympzoo.models.errors import SympzooError

UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\])")
_MOST_LISTED = 24


@dataclasses.dataclass(frozen=True)
class Header:
    """The name of each column.

    Attributes:
        where: Words that point the user to the header.
        offered: The columns that are states unless they have another role.
        named: Whether the names are the source's or the user's, and not made up.
        preamble: The text above the data.
        worded: The columns that hold words.
        hint: A sentence to end every refusal.
    """

    cells: Sequence[str]
    where: str
    offered: Sequence[int]
    named: bool = True
    preamble: str = ""
    worded: Sequence[int] = ()
    hint: str = ""

    def matches(self, name: str) -> list[int]:
        """An exact match beats one that differs in case or by a unit, and then by a prefix."""
        found = [i for i, cell in enumerate(self.cells) if cell == name]
        if not found and name.isdecimal():
            return [int(name) - 1] if 0 < int(name[:9]) <= len(self.cells) else []
        wanted = spellings(name)
        for form in (plain, unprefixed):
            found = found or [i for i, cell in enumerate(self.cells) if form(cell) in wanted]
        return found

    def positions(self, options: Mapping[str, str]) -> dict[str, int]:
        """The column of each name. `options` has, for each, the option that gave it."""
        positions: dict[str, int] = {}
        for name, option in options.items():
            matches = self.matches(name)
            if not matches:
                raise self.error(f"there is no column {name!r}.", _REMEDIES[option])
            if len(matches) > 1 or matches[0] in positions.values():
                raise self.error(
                    f"the name {name!r} does not pick a column of its own.",
                    f"Give its full name or its number, from 1, with `{option}=`.",
                )
            positions[name] = matches[0]
        return positions

    def error(self, cause: str, remedy: str) -> SympzooError:
        if not self.named:
            return SympzooError(
                f"{self.where}: {cause} There are {len(self.cells)} columns and no header. Add a "
                "line of names, name the columns in order with `columns=`, or pick each by its "
                "number, from 1. If there is no column of times, give the step with `dt=`."
                + self.hint
            )
        names = [repr(cell[:60]) for cell in self.cells if cell]
        listed = ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
        return SympzooError(f"{self.where}: {cause} The columns are {listed}. {remedy}{self.hint}")

    def listed(self, value: Any) -> list[str]:
        """Different names, as a list or between commas. A column's own comma does not part it."""
        names = _pieces(value)
        if isinstance(value, str):
            for cell in (cell for cell in self.cells if "," in cell):
                parts = _pieces(cell)
                for i in range(len(names)):
                    if plain(",".join(names[i : i + len(parts)])) == plain(",".join(parts)):
                        names[i : i + len(parts)] = [cell]
        return checks.names(names)

    def label(self, name: str) -> str:
        """What to call a column that may have been picked by its number."""
        if name in self.cells or not name.isdecimal() or not self.matches(name):
            return name
        cell = self.cells[int(name) - 1]
        return cell if cell and self.cells.count(cell) == 1 else f"column_{name}"

    def renamed(self, option: Any) -> Self:
        """With the names in the option `columns`, which alone are then offered as states."""
        if not (columns := _new_names(option)):
            return self
        positions = self.positions(dict.fromkeys(columns.values(), "columns"))
        cells = ["" if cell in columns else cell for cell in self.cells]
        for name, old in columns.items():
            cells[positions[old]] = name
        return dataclasses.replace(self, cells=cells, offered=[*positions.values()], named=True)

    def for_names(self, names: Sequence[str], *, more: bool = False) -> tuple[Self, list[str]]:
        """A header with these names, where the source has none, and a note that says so.

        The names that pick no column by its number take the other columns in order. With `more`,
        columns may be left over, but only the first name may be placed.
        """
        unplaced = [name for name in names if not self.matches(name)]
        if self.named or not unplaced:
            return self, []
        taken = {i for name in names for i in self.matches(name)}
        free = [i for i in range(len(self.cells)) if i not in taken]
        only_first = unplaced == names[:1] and free[:1] == [0]
        if not only_first and (more or len(unplaced) != len(free)):
            raise self.error(f"it is not clear which columns are {', '.join(unplaced)}.", "")
        placed = dict(zip(free, unplaced, strict=False))
        cells = [placed.get(i, cell) for i, cell in enumerate(self.cells)]
        note = f"{self.where}: there is no header, so the columns are taken as {', '.join(cells)}."
        return dataclasses.replace(self, cells=cells), [note]


_REMEDIES = {
    "time": "Name the column of times with `time=`, or give the step with `dt=`.",
    "state": "Name the states with `state=`, and if some have no column, pass `observed=`.",
} | {
    option: f"Choose among them with `{option}=`."
    for option in ("inputs", "outputs", "parameters", "trajectory", "columns")
}


def _pieces(value: Any) -> list[str]:
    """The names or numbers in an option, as text."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")] if value else []
    listed = [] if value is None else [value] if isinstance(value, Integral) else list(value)
    if not all(isinstance(name, str | Integral) for name in listed):
        raise SympzooError(f"Expected names or numbers of columns, got {value!r}.")
    return list(map(str, listed))


def _new_names(columns: Any) -> dict[str, str]:
    """The option `columns`, as each new name with the column's number or old name."""
    if isinstance(columns, Mapping):
        pairs = list(zip(_pieces(columns.keys()), _pieces(columns.values()), strict=True))
    else:
        parts = [piece.partition("=") for piece in _pieces(columns)]
        pairs = [(new.strip(), old.strip() or str(i + 1)) for i, (new, _, old) in enumerate(parts)]
    pairs = [(new, old) for new, old in pairs if new]
    for side in zip(*pairs, strict=True):
        checks.names(side)
    return dict(pairs)


def likely_names(options: Sequence[Any], columns: Any) -> list[str]:
    """The names in these options, and in the option `columns`, by which a header can be found."""
    renamed = _new_names(columns)
    names = [name for option in options for name in _pieces(option)]
    return [*renamed.values(), *(name for name in names if name not in renamed)]


def spellings(name: str) -> set[str]:
    return {"t", "time"} if name == "t" else {plain(name)} - {""}


def plain(name: str) -> str:
    return " ".join(UNIT.sub("", name).replace("_", " ").split()).casefold()


def unprefixed(name: str) -> str:
    """Without the group that it belongs to, as in "Data Set 1:Time" or "log.time"."""
    return re.split(r"[:.]", plain(name))[-1].strip()
