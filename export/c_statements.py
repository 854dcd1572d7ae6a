"""The statements of a step in C, before they are spelled for one state or for a block of them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

C_TYPES = {"float64": "double", "float32": "float", "int64": "long long", "int32": "int"}
C_TYPES["bool"] = "int"


class Element(NamedTuple):
    """One number of an array. The place is text if it depends on the counters of loops."""

    array: str
    place: int | str

    def __str__(self) -> str:
        return f"{self.array}[{self.place}]"


Operand = Element | np.generic
Spelling = Callable[[Element], str]


class Assignment(NamedTuple):
    """target = formula, with the operands in its braces, inside the `for` heads in `loops`."""

    target: Element
    formula: str
    operands: tuple[Operand, ...]
    loops: str = ""

    def reads(self) -> list[Element]:
        return [each for each in self.operands if isinstance(each, Element)]

    def value(self, spell: Spelling) -> str:
        return self.formula.format(*(_spelled(each, spell) for each in self.operands))


class Sum(NamedTuple):
    """target = Σ weight · Π factors. The constant term is the one with no factors."""

    target: Element
    terms: dict[tuple[Element, ...], Any]
    loops: str = ""

    def reads(self) -> list[Element]:
        return [factor for factors in self.terms for factor in factors]

    def products(self, spell: Spelling) -> list[str]:
        terms: Any = (each if each and w == 1 else (w, *each) for each, w in self.terms.items())
        return [" * ".join(_spelled(operand, spell) for operand in term) for term in terms]

    def value(self, spell: Spelling) -> str:
        """From left to right, so that each product fuses with its addition."""
        return " + ".join(self.products(spell))


class Loop(NamedTuple):
    """Repeats its body at most `rounds` times, while `go_on` holds."""

    counter: Element
    rounds: int
    go_on: Element
    body: list["Statement"]


Statement = Assignment | Sum | Loop


def literal(number: Any) -> str:
    """The number exactly, in its own type."""
    if number.dtype.kind != "f":
        return str(int(number))
    if not np.isfinite(number):
        name = "NAN" if np.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
        return f"({C_TYPES[number.dtype.name]}){name}"
    return repr(float(number)) + ("f" if number.dtype == np.float32 else "")


def assignments(statements: Sequence[Statement]) -> Iterator[Assignment | Sum]:
    """All that set an element, those inside loops included."""
    for each in statements:
        yield from assignments(each.body) if isinstance(each, Loop) else [each]


def loops(statements: Sequence[Statement]) -> Iterator[Loop]:
    for each in statements:
        if isinstance(each, Loop):
            yield each
            yield from loops(each.body)


def without_unused(statements: list[Statement], whole: set[str]) -> list[Statement]:
    """The statements that lead to the `whole` arrays. Compilers would warn of the others."""
    needed, count = {loop.go_on for loop in loops(statements)}, -1

    def is_needed(statement: Assignment | Sum) -> bool:
        return statement.target in needed or statement.target.array in whole

    def kept(body: list[Statement]) -> list[Statement]:
        return [
            each._replace(body=kept(each.body)) if isinstance(each, Loop) else each
            for each in body
            if isinstance(each, Loop) or is_needed(each)
        ]

    while count < len(needed):  # A loop's body also reads what its last pass set.
        count = len(needed)
        for statement in filter(is_needed, reversed(list(assignments(statements)))):
            needed.update(statement.reads())
    return kept(statements)


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _spelled(operand: Operand, spell: Spelling) -> str:
    if isinstance(operand, Element):
        return spell(operand)
    number = literal(operand)
    return f"({number})" if number.startswith("-") else number
