"""A step's statements, spelled for one state.

One state's layers follow one another, so its time is that of the longest chain of operations,
however many others run beside them. Sums and polynomials are arranged to keep that chain short.
"""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np

from sympzoo.export.c_fusion import fused
from sympzoo.export.c_statements import (
    Assignment,
    Element,
    Loop,
    Statement,
    Sum,
    assignments,
    indented,
    literal,
    loops,
    without_unused,
)
from sympzoo.export.c_writer import MAX_SPELLED_OUT, Writer
from sympzoo.models.errors import SympzooError

MAX_STACK_BYTES = 768 * 2**10
"""Windows gives a thread 1 MB. Beyond this, the long arrays lie in the caller's memory."""

LAYERS_AHEAD = 3


class SingleState:
    """The body of the function that advances one state.

    Attributes:
        stack_bytes: At most what its arrays take of the stack.
        work_bytes: What they take of the argument `work`, which exists only if this is not zero.
    """

    def __init__(self, writer: Writer) -> None:
        self._whole = writer.whole
        self._ready: dict[Element, int] = defaultdict(int)
        self._sums: dict[Element, Sum] = {}
        self._polynomials: dict[Element, tuple[Element, tuple[Any, ...]]] = {}
        statements = without_unused(self._shortened(writer.statements), writer.whole)
        self.lines = _lines(statements, writer.arrays)
        used = {each.target.array for each in assignments(statements)}
        used |= {loop.counter.array for loop in loops(statements)}
        arrays = {name: array for name, array in writer.arrays.items() if name in used}
        spill = sum(array.bytes for array in arrays.values()) > MAX_STACK_BYTES
        self.declarations, self.stack_bytes, self.work_bytes = [], 0, 0
        for name, array in arrays.items():
            if spill and array.size > MAX_SPELLED_OUT:
                place = f"({array.c_type} *)(void *)((char *)work + {self.work_bytes})"
                self.declarations.append(f"{array.c_type} *const {name} = {place};")
                self.work_bytes += -(-array.bytes // 8) * 8
            else:
                self.declarations.append(f"{array.c_type} {name}[{array.size}];")
                self.stack_bytes += array.bytes
        if self.stack_bytes > MAX_STACK_BYTES:
            raise SympzooError(
                f"The C function would need {self.stack_bytes >> 10} kB of stack, and the limit is "
                f"{MAX_STACK_BYTES >> 10} kB. Export a smaller model, or ONNX."
            )

    def _shortened(self, statements: Sequence[Statement]) -> list[Statement]:
        result: list[Statement] = []
        for each in statements:
            if isinstance(each, Loop):
                result.append(each._replace(body=self._shortened(each.body)))
                continue
            # What is known of an element holds only if nothing will overwrite what it was made of.
            lasts = not any(e.array in self._whole for e in (each.target, *each.reads()))
            if isinstance(each, Sum):
                each = self._looking_ahead(each)
                self._sums |= {each.target: each} if lasts else {}
                self._ready[each.target], each = self._arranged(each)[0], self._spelled(each)
            else:
                each = self._by_estrins_scheme(each) if lasts else each
                self._ready[each.target] = self._after(each.reads())
            result.append(each)
        return result

    def _by_estrins_scheme(self, step: Assignment) -> Assignment:
        """Follow the steps of Horner's rule, and restate each product from the coefficients."""
        reads, known = step.reads(), self._polynomials
        if not reads or step.target in reads:
            return step
        s, coefficients = known.get(reads[0], (reads[0], (0, 1)))
        if step.formula == "{} + {}" and len(reads) == 1 and not coefficients[0]:
            (constant,) = (each for each in step.operands if not isinstance(each, Element))
            known[step.target] = s, (constant, *coefficients[1:])
        elif step.formula == "{} * {}" and reads[0] in known and reads[1:] == [s]:
            known[step.target] = s, (0, *coefficients)
            return Assignment(step.target, _estrin((0, *coefficients)), (s,))
        return step

    def _looking_ahead(self, total: Sum) -> Sum:
        """w · (z + g v) = w · z + (w · v) g, so a layer need not wait for the last one's update."""
        choices = [total]
        for _ in range(LAYERS_AHEAD):
            terms: dict[tuple[Element, ...], Any] = defaultdict(int)
            for factors, weight in choices[-1].terms.items():
                known = self._sums.get(factors[0]) if len(factors) == 1 else None
                for inner, inner_weight in known.terms.items() if known else [(factors, 1)]:
                    terms[inner] += weight * inner_weight
            if len(terms) > len(choices[-1].terms) + 1:
                break
            choices.append(Sum(total.target, dict(terms)))
        return min(choices, key=lambda each: self._arranged(each)[0])

    def _spelled(self, total: Sum) -> Assignment:
        """If a long sum waits for a polynomial, the rest of it becomes the constant term."""
        last = max(total.terms, key=self._after)
        rest = total._replace(terms={k: v for k, v in total.terms.items() if k != last})
        if len(rest.terms) > 1 and len(last) == 1 and last[0] in self._polynomials:
            s, (constant, *others) = self._polynomials[last[0]]
            if not constant and self._arranged(rest)[0] <= self._ready[last[0]]:
                coefficients = self._arranged(rest)[1], *(total.terms[last] * c for c in others)
                return Assignment(total.target, _estrin(coefficients), (s, *rest.reads()))
        return Assignment(total.target, self._arranged(total)[1], tuple(total.reads()))

    def _arranged(self, total: Sum) -> tuple[int, str]:
        """When a sum is ready, and its C, if its two earliest terms are always added first."""
        heap = sorted(zip(map(self._after, total.terms), total.products(str), strict=True))
        while len(heap) > 1:
            (_, a), (ready, b) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (ready + 1, f"({a} + {b})" if heap else f"{a} + {b}"))
        return heap[0]

    def _after(self, elements: Iterable[Element]) -> int:
        return max((self._ready[each] + 1 for each in elements), default=0)


def _lines(statements: Sequence[Statement], local: Container[str]) -> list[str]:
    lines = []
    for each, *others in fused(statements, local):
        if isinstance(each, Loop):
            head = "for ({0} = 0; {0} < {1} && {2}; {0}++) {{".format(*each[:3])
            lines += [head, *indented(_lines(each.body, local)), "}"]
        elif others:
            body = [f"{one.target} = {one.value(str)};" for one in (each, *others)]
            lines += [f"{each.loops}{{", *indented(body), "}"]
        else:
            lines.append(f"{each.loops}{each.target} = {each.value(str)};")
    return lines


def _estrin(coefficients: Sequence[Any]) -> str:
    """A polynomial in `{0}` as low + high · sⁿ, whose halves need not wait for each other."""
    if not any(coefficients[1:]):
        only = coefficients[0]
        return f"({only if isinstance(only, str) else literal(np.asarray(only))})"
    half, power = 1, "{0}"
    while 2 * half < len(coefficients):
        half, power = 2 * half, f"({power} * {power})"
    low, high = coefficients[:half], coefficients[half:]
    upper = power if high == (1,) else f"{_estrin(high)} * {power}"
    return f"({_estrin(low)} + {upper})" if any(low) else f"({upper})"
