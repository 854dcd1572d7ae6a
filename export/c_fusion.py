"""Joining loops over long arrays, so that a value need not pass through memory between them."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

from sympzoo.export.c_statements import Assignment, Loop, Statement, Sum


def fused(statements: Sequence[Statement], local: Container[str]) -> Iterator[list[Any]]:
    """The statements in their order, in groups that can share one loop.

    Args:
        local: The function's own arrays. Its arguments may overlap, so they are written apart.
    """

    def head(statement: Statement) -> str | None:
        if isinstance(statement, Loop) or statement.loops.count("for") != 1:
            return None
        array, index = statement.target
        is_elementwise = " * i" in str(index) and "[" not in str(index)
        return statement.loops if is_elementwise and array in local else None

    for loops, run in itertools.groupby(statements, head):
        group: list[Any] = []
        statement: Any
        for statement in run:
            if group and not (loops and _are_independent([*group, statement])):
                yield group
                group = []
            group.append(statement)
        yield group


def _are_independent(statements: Sequence[Assignment | Sum]) -> bool:
    """Whether no pass of their loop touches a number that another pass writes."""
    places = defaultdict(set)
    for statement in statements:
        for array, index in (statement.target, *statement.reads()):
            places[array].add(index)
    return all(len(places[statement.target.array]) == 1 for statement in statements)
