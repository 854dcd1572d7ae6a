"""A step's statements, spelled for a block of states, in loops that compilers vectorise.

Each value is a row with a number for each state. A few statements at a time share a loop over the
block, so that most values stay in registers, and yet the processor can overlap several states.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.export.c_statements import (
    Assignment,
    Element,
    Loop,
    Statement,
    Sum,
    assignments,
    indented,
    loops,
    without_unused,
)
from sympzoo.export.c_writer import Array, Writer

SIZES = (64, 32, 16, 8)

MAX_STACK_BYTES = 96 * 2**10

OPERANDS_IN_A_LOOP = (10, 30)
"""About the fewest and the most that the statements of one loop read."""

VECTORISED = ("sin", "cos", "tanh")
"""libm's are called one number at a time, so the source has its own versions for a whole row."""

_CALL = re.compile(r"(?!fabs)\b([a-z]+?)f?\(")
_CHOICE = re.compile(r"[?<>!=&|^]")


class _Group(NamedTuple):
    """Statements that share a loop over the block, or one that holds for the whole block."""

    kind: str
    statements: list[Assignment | Sum]


class Block:
    """The part of the batch's function that advances one block.

    Args:
        arguments: The inputs and outputs that differ from state to state.
        sizes: The first count of states whose rows fit `MAX_STACK_BYTES` is taken.

    Attributes:
        size: How many states it takes, or None if even the fewest would need too much stack.
        functions: Those of `VECTORISED` that it calls.
    """

    def __init__(
        self, writer: Writer, arguments: Mapping[str, Array], sizes: Sequence[int]
    ) -> None:
        self._prefix, self._width = writer.prefix, f"{writer.prefix}_block"
        self._arrays, self._whole = writer.arrays | dict(arguments), writer.whole | set(arguments)
        self._names = {name: f"{name}_rows" for name in arguments}
        statements = without_unused(writer.statements, writer.whole)
        self._varying = _reached_from(set(arguments), statements)
        self.functions: set[str] = set()

        self._reads = Counter(e for each in assignments(statements) for e in each.reads())
        grouped = self._grouped(statements)
        self._rows: dict[Element, str] = {}
        rows = self._share_rows(grouped)
        self.lines = self._lines(grouped)

        used = {each.target.array for each in assignments(statements)} | set(arguments)
        used |= {loop.counter.array for loop in loops(statements)}
        arrays = {name: array for name, array in self._arrays.items() if name in used}
        shared = {name: array for name, array in arrays.items() if name not in self._varying}
        long = {n: a for n, a in arrays.items() if n in self._varying and n in self._whole}
        self.declarations = [
            *(f"{a.c_type} {name}[{a.size}];" for name, a in shared.items()),
            *(f"{a.c_type} {name}[{self._width}];" for name, a in rows.items()),
            *(
                f"{a.c_type} {self._names.get(name, name)}[{a.size}][{self._width}];"
                for name, a in long.items()
            ),
        ]
        once, each = (sum(a.bytes for a in part.values()) for part in (shared, rows | long))
        self.size = next((n for n in sizes if once + n * each <= MAX_STACK_BYTES), None)
        self.stack_bytes = once + self.size * each if self.size else 0

    def _kind(self, statement: Statement) -> str:
        """One statement that a compiler cannot vectorise would hold back the rest of its loop."""
        if isinstance(statement, Loop):
            return "loop"
        formula = statement.formula if isinstance(statement, Assignment) else ""
        if statement.target.array not in self._varying:
            return "shared"
        if _CALL.search(formula):
            return "call"
        if statement.loops:
            return "long"
        # Arithmetic would be moved into the branches of a choice, and gcc then keeps the branches.
        return "choice" if _CHOICE.search(formula) else "arithmetic"

    def _grouped(self, statements: Sequence[Statement]) -> list[_Group | Loop]:
        groups: list[_Group | Loop] = []
        for kind, run in itertools.groupby(statements, self._kind):
            members: list[Any] = list(run)
            if kind == "loop":
                groups += [each._replace(body=self._grouped(each.body)) for each in members]
            elif kind in ("arithmetic", "choice"):
                groups += [_Group(kind, part) for part in _cut(members, self._reads)]
            else:
                groups += [_Group(kind, [each]) for each in members]
        return groups

    def _share_rows(self, groups: Sequence[_Group | Loop]) -> dict[str, Array]:
        """Give a row to each element that outlives its group, and use it again afterwards."""
        spans: dict[Element, list[int]] = {}
        self._find_spans(groups, itertools.count(), spans)
        ending, free = defaultdict[Any, Any](list), defaultdict[Any, Any](list)
        rows: dict[str, Array] = {}
        time = 0
        for element, (first, last) in spans.items():
            if first == last:
                continue
            for name in itertools.chain(*(ending.pop(each, ()) for each in range(time, first))):
                free[rows[name]].append(name)
            kind, time = self._arrays[element.array]._replace(size=1), first
            name = self._rows[element] = free[kind].pop() if free[kind] else f"r{len(rows)}"
            rows[name] = kind
            ending[last].append(name)
        return rows

    def _find_spans(
        self, groups: Sequence[_Group | Loop], clock: Iterator[int], spans: dict[Element, list[int]]
    ) -> None:
        """The first and the last group that needs each element."""
        for group in groups:
            now = next(clock)
            if isinstance(group, Loop):
                self._find_spans(group.body, clock, spans)  # type: ignore[arg-type]
                # What comes from before a loop is needed by every pass.
                needed = [e for e, (first, last) in spans.items() if first < now <= last]
                needed.append(group.go_on)
                now = next(clock)
            else:
                needed = [e for each in group.statements for e in (*each.reads(), each.target)]
            for element in needed:
                if element.array in self._varying and element.array not in self._whole:
                    spans.setdefault(element, [now, now])[1] = now

    def _row(self, element: Element) -> str:
        if element in self._rows:
            return self._rows[element]
        return f"{self._names.get(element.array, element.array)}[{element.place}]"

    def _spell(self, element: Element) -> str:
        if element.array not in self._varying:
            return str(element)
        if element.array in self._whole or element in self._rows:
            return f"{self._row(element)}[b]"
        return f"{element.array}_{element.place}"

    def _lines(self, groups: Sequence[_Group | Loop]) -> list[str]:
        return [
            line
            for group in groups
            for line in (self._loop(group) if isinstance(group, Loop) else self._group(group))
        ]

    def _loop(self, loop: Loop) -> list[str]:
        """It ends when every state has stopped. Those that stop early no longer change."""
        i, body = loop.counter, self._lines(loop.body)  # type: ignore[arg-type]
        going = f"{i.array}_going"
        test = [f"int {going} = 0;", f"{self._each_state} {going} |= {self._spell(loop.go_on)};"]
        body = [*test, f"if (!{going}) break;", *body]
        return [f"for ({i} = 0; {i} < {loop.rounds}; {i}++) {{", *indented(body), "}"]

    def _group(self, group: _Group) -> list[str]:
        first = group.statements[0]
        if group.kind == "shared":
            return [f"{first.loops}{first.target} = {first.value(str)};"]
        if group.kind == "call" and (call := self._vectorised(first)):  # type: ignore[arg-type]
            return [first.loops + call]
        lines, declared = [], set(self._rows)
        for each in group.statements:
            is_new = each.target not in declared and each.target.array not in self._whole
            c_type = f"{self._arrays[each.target.array].c_type} " * is_new
            lines.append(f"{c_type}{self._spell(each.target)} = {each.value(self._spell)};")
            declared.add(each.target)
        head = first.loops + self._each_state
        return [f"{head} {lines[0]}"] if len(lines) == 1 else [f"{head} {{", *indented(lines), "}"]

    def _vectorised(self, call: Assignment) -> str | None:
        function, reads = call.formula.removesuffix("({})").removesuffix("f"), call.reads()
        if function not in VECTORISED or not any(each.array in self._varying for each in reads):
            return None
        self.functions.add(function)
        return f"{self._prefix}_{function}({self._row(call.target)}, {self._row(reads[0])});"

    @property
    def _each_state(self) -> str:
        return f"for (int b = 0; b < {self._width}; b++)"


def _cut(run: list[Any], reads: Counter[Element]) -> Iterator[list[Any]]:
    """Short pieces of a run, cut where the fewest values must pass through memory."""
    seen, waiting, live = Counter[Element](), 0, []
    for statement in run:
        for element in statement.reads():
            seen[element] += 1
            waiting -= seen[element] == reads[element]
        waiting += 1
        live.append(waiting)
    operands, start = np.cumsum([0, *(len(each.reads()) for each in run)]), 0
    while start < len(run):
        first, last = np.searchsorted(operands, operands[start] + np.array(OPERANDS_IN_A_LOOP))
        end = len(run) if last >= len(run) else first + np.argmin(live[first - 1 : last])
        yield run[start:end]
        start = end


def _reached_from(arrays: set[str], statements: Sequence[Statement]) -> set[str]:
    """These arrays and all that depend on them. The rest is computed once for the block."""
    count = -1
    while count < len(arrays):
        count = len(arrays)
        for each in assignments(statements):
            if any(element.array in arrays for element in each.reads()):
                arrays.add(each.target.array)
    return arrays
