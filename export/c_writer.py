"""Operations on whole arrays as C statements: spelled out if they are short, and else as loops."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sympzoo.export.c_statements import (
    C_TYPES,
    Assignment,
    Element,
    Loop,
    Operand,
    Statement,
    Sum,
    literal,
)
from sympzoo.export.views import Value, View, rearranged

MAX_SPELLED_OUT = 16
MAX_SPELLED_OUT_PRODUCTS = 256
PRODUCTS_IN_A_PASS = 6


class Array(NamedTuple):
    dtype: np.dtype
    size: int

    @property
    def c_type(self) -> str:
        return C_TYPES[self.dtype.name]

    @property
    def bytes(self) -> int:
        return max(self.dtype.itemsize, 4) * self.size


class Writer:
    """The body of a C function.

    Attributes:
        prefix: Starts the name of each table, so that several sources can be joined into one.
        live: The values still needed. The long arrays of all others are used again.
        whole: The arrays that must stay arrays. Each element of the others stands alone.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.statements: list[Statement] = []
        self.arrays: dict[str, Array] = {}
        self.tables: dict[tuple[np.dtype, bytes], str] = {}
        self.live: dict[Any, Value] = {}
        self.whole: set[str] = set()
        self._reusable: dict[str, Array] = {}
        self._copies: dict[Element, Operand] = {}
        self._picked: set[str] = set()

    def allocate(self, shape: Sequence[int], dtype: Any, *, fresh: bool = False) -> View:
        """An array, which is live until released. A `fresh` one is used for nothing else."""
        kind, name = Array(np.dtype(dtype), math.prod(shape)), f"v{len(self.arrays)}"
        if kind.size > MAX_SPELLED_OUT and not fresh:  # Compilers keep short ones in registers.
            taken = {each.name for each in self.live.values() if isinstance(each, View)}
            name = next(
                (n for n, k in self._reusable.items() if k == kind and n not in taken), name
            )
            self._reusable[name] = kind
            self.whole.add(name)
        self.arrays[name] = kind
        view = self.live[name,] = View.whole(name, shape, dtype)
        return view

    def assign(self, target: View, formula: str, *operands: Value) -> View:
        """Set each element of the target. The operands broadcast, and fill the formula's braces."""
        values = (target, *operands)
        shape = np.broadcast_shapes(*(each.shape for each in values))
        self.whole |= {each.name for each in values if isinstance(each, View) and each.offset}
        if math.prod(shape) <= MAX_SPELLED_OUT:
            rows, heads = list(zip(*(elements(each, shape) for each in values), strict=True)), ""
        else:
            rows = [tuple(self._in_loops(each, shape) for each in values)]
            counts = ((f"i{axis}", n) for axis, n in enumerate(shape) if n > 1)
            heads = "".join(f"for (int {i} = 0; {i} < {n}; {i}++) " for i, n in counts)
        self.statements += [Assignment(row[0], formula, row[1:], heads) for row in rows]
        return target

    def compute(self, formula: str, dtype: np.dtype, *operands: Value) -> View:
        """A new array. Elements that were only picked from others are read where they came from."""
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        picked = all(each.name in self._picked for each in operands if isinstance(each, View))
        if not picked or math.prod(shape) > MAX_SPELLED_OUT_PRODUCTS:
            return self.assign(self.allocate(shape, dtype), formula, *operands)
        result = self.allocate(shape, dtype, fresh=True)
        for target, *row in zip(*(elements(v, shape) for v in (result, *operands)), strict=True):
            sources = tuple(self._copies.get(each, each) for each in row)
            self.statements.append(Assignment(target, formula, sources))
        return result

    @contextlib.contextmanager
    def loop(self, count: int, go_on: View) -> Iterator[View]:
        """Put what is written meanwhile into a loop, and yield its counter."""
        counter, outer, self.statements = self.allocate((), np.int32), self.statements, []
        yield counter
        count = min(count, np.iinfo(np.int32).max)
        loop = Loop(_at(counter, 0), count, elements(go_on)[0], self.statements)
        self.statements = [*outer, loop]

    def view(self, value: Value) -> View:
        """The value as an array, which for a constant is a table."""
        if isinstance(value, View):
            return value
        unused = f"{self.prefix}_c{len(self.tables)}"
        name = self.tables.setdefault((value.dtype, value.tobytes()), unused)
        return View.whole(name, value.shape, value.dtype)

    def copy(self, value: Value) -> View:
        return self.assign(self.allocate(value.shape, value.dtype), "{}", value)

    def sum_products(self, a: Value, b: Value, start: Value) -> View:
        """start + Σ a · b, summed over the first axis. Short sums leave out constant zeros."""
        shape = np.broadcast_shapes(a.shape, b.shape)
        needed = np.broadcast_to(_nonzero(a) & _nonzero(b), shape)
        # A graph picks elements by a product with a matrix that has one entry in each row.
        picks = needed.sum(0).max() <= 1 and needed[0].size <= MAX_SPELLED_OUT_PRODUCTS
        total = self.allocate(shape[1:], a.dtype, fresh=picks)
        if needed.sum() > MAX_SPELLED_OUT_PRODUCTS:
            return self._sum_in_loops(self.assign(total, "{}", start), a, b, shape[0])
        sums = [Sum(target, {}) for target in elements(total)]
        for row, first in zip(sums, elements(start, total.shape), strict=True):
            _add_term(row, first)
        chosen = np.nonzero(needed)
        left, right = (rearranged(v, lambda x: np.broadcast_to(x, shape)[chosen]) for v in (a, b))
        places = np.broadcast_to(total.places, shape)[chosen]
        for place, *factors in zip(places, elements(left), elements(right), strict=True):
            _add_term(sums[place], *factors)
        self._picked |= {total.name} if picks else set()
        for row in sums:
            source = _only_operand(row, total.dtype)
            self.statements.append(
                row if source is None else Assignment(row.target, "{}", (source,))
            )
            if source is not None and getattr(source, "array", None) not in self._reusable:
                self._copies[row.target] = source
        return total

    def constants(self, *, finite: bool) -> list[tuple[str, list[str]]]:
        """The declaration and the numbers of each table that is wholly finite, or that is not."""
        tables = {name: np.frombuffer(data, dtype) for (dtype, data), name in self.tables.items()}
        return [
            (f"{C_TYPES[table.dtype.name]} {name}[]", list(map(literal, table)))
            for name, table in tables.items()
            if np.isfinite(table).all() == finite
        ]

    def _sum_in_loops(self, total: View, a: Value, b: Value, length: int) -> View:
        """Each pass adds several products, so that the total is stored less often."""
        end = length - length % PRODUCTS_IN_A_PASS
        passes = [slice(i, end, PRODUCTS_IN_A_PASS) for i in range(PRODUCTS_IN_A_PASS) if end]
        for parts in filter(None, (passes, [slice(i, i + 1) for i in range(end, length)])):
            factors = (
                rearranged(each, itemgetter(part)) if each.shape[0] > 1 else each
                for part in parts
                for each in (a, b)
            )
            self.assign(total, "{}" + " + {} * {}" * len(parts), total, *factors)
        return total

    def _in_loops(self, value: Value, shape: tuple[int, ...]) -> Operand:
        """The element at the loop counters i0, i1, …"""
        if not isinstance(value, View) and len(np.unique(value)) == 1:
            return value.flat[0]
        value = self.view(value)
        self.whole.add(value.name)
        index = np.broadcast_to(value.places, shape)
        steps = {axis: np.diff(index, axis=axis) for axis, n in enumerate(shape) if n > 1}
        if any(np.ptp(each) for each in steps.values()):
            return _at(value, str(self._in_loops(value.places.astype(np.int32), shape)))
        terms = [f"{each.flat[0]} * i{axis}" for axis, each in steps.items() if each.flat[0]]
        return _at(value, " + ".join([str(index.flat[0]), *terms]).removeprefix("0 + "))


def elements(value: Value, shape: tuple[int, ...] = ()) -> list[Any]:
    """Each element or number, after broadcasting."""
    shape = np.broadcast_shapes(value.shape, shape)
    if isinstance(value, View):
        return [_at(value, int(i)) for i in np.broadcast_to(value.places, shape).flat]
    return list(np.broadcast_to(value, shape).flat)


def _at(view: View, index: int | str) -> Element:
    return Element(view.name, f"{view.offset} + {index}" if view.offset else index)


def _nonzero(value: Value) -> np.ndarray:
    return np.ones(value.shape, bool) if isinstance(value, View) else value != 0


def _only_operand(total: Sum, dtype: np.dtype) -> Operand | None:
    """The number or the element that a sum comes to, if it needs no arithmetic."""
    match list(total.terms.items()):
        case []:
            return dtype.type(0)
        case [((), constant)]:
            return constant
        case [((element,), weight)] if weight == 1:
            return element
    return None


def _add_term(total: Sum, *operands: Operand) -> None:
    factors = tuple(each for each in operands if isinstance(each, Element))
    weights: list[Any] = [each for each in operands if not isinstance(each, Element)]
    if all(weights):
        # Weights of one are not written, so their type matters only once a term repeats.
        weight = np.prod(weights) if weights else np.int8(1)
        total.terms[factors] = total.terms[factors] + weight if factors in total.terms else weight
