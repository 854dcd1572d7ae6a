"""The terms that a user writes as formulas, which a card can hold as text."""

import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sympzoo.models.cards.card import Written, numbered
from sympzoo.models.errors import SympzooError
from sympzoo.models.given.formula import (
    CONSTANTS,
    Program,
    as_parsed,
    evaluate,
    length_of,
    names_in,
    program_of,
)

Places = dict[str, tuple[str, int]]

# All the other terms are functions of the state alone.
_ARGUMENTS = {"force": ("x", "t", "u"), "output": ("x", "u")}


@dataclasses.dataclass(frozen=True)
class WrittenTerm:
    """A formula as the function of a term. Equal texts share what `jit` has compiled."""

    written: Written

    def __call__(self, arguments: Mapping[str, Any], parameters: Mapping[str, Any]) -> Any:
        """The value at `x`, and at `t` and `u` where the term takes them."""
        values = {name: parameters[name] for name in parameters if as_parsed(name) in self.names}
        for name, (argument, index) in self.places.items():
            values[name] = arguments[argument] if argument == "t" else arguments[argument][index]
        return evaluate(self.program, values)

    @functools.cached_property
    def program(self) -> Program:
        return program_of(self.written.text, of_term=True)

    @functools.cached_property
    def names(self) -> set[str]:
        return names_in(self.program)

    @functools.cached_property
    def places(self) -> Places:
        """For each name of a state, an input or the time that it holds, where that is found."""
        known = places_of(self.written.states, self.written.inputs)
        return {name: place for name, place in known.items() if name in self.names}

    @property
    def parameters(self) -> tuple[str, ...]:
        """Its other names. Among them are pi and e, unless a parameter takes their place."""
        return tuple(sorted(self.names - self.places.keys()))

    @property
    def length(self) -> int:
        """How many formulas it lists."""
        return length_of(self.program)

    def reads(self, argument: str, first: int = 0) -> bool:
        """Whether it depends on "x", "t" or "u", from this entry on."""
        return any(name == argument and index >= first for name, index in self.places.values())

    def check(self, term: str, parameters: Collection[str], dim: int) -> None:
        """Refuse a name that means nothing, or two things, or that the term cannot depend on."""
        declared = set(map(as_parsed, parameters))
        for name in sorted(set(self.parameters) - declared - CONSTANTS.keys()):
            raise SympzooError(
                f"The formula of the {term} uses {name!r}, which is neither a state "
                f"({', '.join(self.written.states)}) nor a parameter. Give a parameter its first "
                "value with `parameters=`."
            )
        for name, (argument, index) in self.places.items():
            if name in declared:
                raise SympzooError(f"{name} names a state, an input or the time, not a parameter.")
            too_late = term == "mass" and index >= dim // 2
            if argument not in _ARGUMENTS.get(term, ("x",)) or too_late:
                raise SympzooError(f"The {term} cannot depend on {name}.")


def places_of(states: Sequence[str], inputs: Sequence[str]) -> Places:
    """By their own names or as x1.. and u1..; and q for q1, where there is no q2."""
    places = {"t": ("t", 0)}
    for argument, names in (("x", states), ("u", inputs)):
        for aliases in (numbered(argument, len(names)), names):
            places |= {as_parsed(name): (argument, i) for i, name in enumerate(aliases)}
    for letter in "qpvxu":
        if f"{letter}1" in places and f"{letter}2" not in places:
            places.setdefault(letter, places[f"{letter}1"])
    return places


def as_text(entries: Any) -> str:
    """A formula for nested lists of formulas and numbers."""
    if isinstance(entries, list | tuple):
        return f"[{', '.join(map(as_text, entries))}]"
    return str(entries)
