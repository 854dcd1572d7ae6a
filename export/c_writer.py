"""Writing C statements on whole arrays: spelled out if they are short, and as loops otherwise."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

C_TYPES = {"float64": "double", "float32": "float", "int64": "long long", "int32": "int"}
C_TYPES["bool"] = "int"

MAX_SPELLED_OUT = 16
MAX_SPELLED_OUT_PRODUCTS = 256


class View(NamedTuple):
    """Elements of a C array. Slicing or reshaping `places` does the same to the value, for free."""

    name: str
    places: np.ndarray
    dtype: np.dtype

    @classmethod
    def whole(cls, name: str, shape: Sequence[int], dtype: Any) -> "View":
        return cls(name, np.arange(math.prod(shape)).reshape(shape), np.dtype(dtype))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape


Value = View | np.ndarray


def rearranged(value: Value, move: Callable[[np.ndarray], Any]) -> Any:
    """The value after a function that only moves elements."""
    if isinstance(value, View):
        return value._replace(places=np.asarray(move(value.places)))
    return np.asarray(move(value))


def literal(number: Any) -> str:
    """The number exactly, in its own type."""
    if number.dtype.kind != "f":
        return str(int(number))
    if not np.isfinite(number):
        return "NAN" if np.isnan(number) else "INFINITY" if number > 0 else "-INFINITY"
    return repr(float(number)) + ("f" if number.dtype == np.float32 else "")


class Writer:
    """The body of a C function.

    Attributes:
        live: The values still needed. The arrays of all others are used again.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.lines: list[str] = []
        self.depth = 1
        self.arrays: dict[str, tuple[np.dtype, int]] = {}
        self.tables: dict[tuple[np.dtype, bytes], str] = {}
        self.live: dict[Any, Value] = {}

    def write(self, line: str) -> None:
        self.depth -= line == "}"
        self.lines.append("    " * self.depth + line)
        self.depth += line.endswith("{")

    def allocate(self, shape: Sequence[int], dtype: Any, *, fresh: bool = False) -> View:
        """An array on the stack, which is live until released. A `fresh` one was never used."""
        kind, name = (np.dtype(dtype), math.prod(shape)), f"v{len(self.arrays)}"
        if kind[1] > MAX_SPELLED_OUT and not fresh:  # The compiler keeps shorter ones in registers.
            taken = {each.name for each in self.live.values() if isinstance(each, View)}
            name = next((n for n, k in self.arrays.items() if k == kind and n not in taken), name)
        self.arrays[name] = kind
        view = self.live[name,] = View.whole(name, shape, dtype)
        return view

    def assign(self, target: View, formula: str, *operands: Value) -> View:
        """Set each element of the target. The operands broadcast, and fill the formula's braces."""
        shape = np.broadcast_shapes(target.shape, *(each.shape for each in operands))
        if math.prod(shape) <= MAX_SPELLED_OUT:
            for place, *inputs in zip(
                *(elements(v, shape) for v in (target, *operands)), strict=True
            ):
                self.write(f"{place} = {formula.format(*inputs)};")
            return target
        loops = [(f"i{axis}", n) for axis, n in enumerate(shape) if n > 1]
        place, *inputs = (self._in_loops(each, shape) for each in (target, *operands))
        heads = "".join(f"for (int {i} = 0; {i} < {n}; {i}++) " for i, n in loops)
        self.write(f"{heads}{place} = {formula.format(*inputs)};")
        return target

    def view(self, value: Value) -> View:
        """The value as an array, which for a constant is a static table."""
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
        total = self.allocate(shape[1:], a.dtype)
        needed = np.broadcast_to(_nonzero(a) & _nonzero(b), shape).reshape(shape[0], -1)
        if needed.sum() > MAX_SPELLED_OUT_PRODUCTS:
            self.assign(total, "{}", start)
            return self.assign(total, "{} + {} * {}", total, a, b)
        left, right = (np.reshape(elements(each, shape), needed.shape) for each in (a, b))
        first = elements(start, total.shape)
        for i, place in enumerate(elements(total, total.shape)):
            terms = [f"{left[k, i]} * {right[k, i]}" for k in np.flatnonzero(needed[:, i])]
            if np.broadcast_to(_nonzero(start), total.shape).flat[i] or not terms:
                terms.insert(0, first[i])
            self.write(f"{place} = {_pairwise(terms)};")
        return total

    def declarations(self) -> list[str]:
        return [
            f"{C_TYPES[dtype.name]} {name}[{max(n, 1)}];"
            for name, (dtype, n) in self.arrays.items()
        ]

    def constants(self) -> list[tuple[str, list[str]]]:
        """The declaration and the numbers of each table."""
        return [
            (f"{C_TYPES[dtype.name]} {name}[]", list(map(literal, np.frombuffer(data, dtype))))
            for (dtype, data), name in self.tables.items()
        ]

    def stack_bytes(self) -> int:
        return sum(max(dtype.itemsize, 4) * size for dtype, size in self.arrays.values())

    def _in_loops(self, value: Value, shape: tuple[int, ...]) -> str:
        """The element at the loop counters i0, i1, …"""
        if not isinstance(value, View) and value.size == 1:
            return f"({literal(value.flat[0])})"
        value = self.view(value)
        index = np.broadcast_to(value.places, shape)
        steps = {axis: np.diff(index, axis=axis) for axis, n in enumerate(shape) if n > 1}
        if any(np.ptp(each) for each in steps.values()):
            return f"{value.name}[{self._in_loops(value.places.astype(np.int32), shape)}]"
        terms = [f"{each.flat[0]} * i{axis}" for axis, each in steps.items() if each.flat[0]]
        return f"{value.name}[{' + '.join([str(index.flat[0]), *terms]).removeprefix('0 + ')}]"


def elements(value: Value, shape: tuple[int, ...] = ()) -> list[str]:
    """The C expression of each element, after broadcasting."""
    shape = np.broadcast_shapes(value.shape, shape)
    if isinstance(value, View):
        return [f"{value.name}[{i}]" for i in np.broadcast_to(value.places, shape).flat]
    numbers = map(literal, np.broadcast_to(value, shape).flat)
    return [f"({number})" if number.startswith("-") else number for number in numbers]


def _nonzero(value: Value) -> np.ndarray:
    return np.ones(value.shape, bool) if isinstance(value, View) else value != 0


def _pairwise(terms: list[str]) -> str:
    """A sum as a balanced tree, whose additions need not wait for one another."""
    if len(terms) <= 2:
        return " + ".join(terms)
    half = len(terms) // 2
    return f"({_pairwise(terms[:half])}) + ({_pairwise(terms[half:])})"
