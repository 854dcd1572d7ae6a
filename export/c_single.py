"""A step's statements, spelled for one state.

One state's layers follow one another, so its time is that of the longest chain of operations,
however many others run beside them. The sums are arranged to keep that chain short.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sympzoo.export.c_statements import (
    Element,
    Loop,
    Statement,
    Sum,
    assignments,
    indented,
    loops,
    without_unused,
)
from sympzoo.export.c_writer import MAX_SPELLED_OUT, Writer
from sympzoo.models.errors import SympzooError

MAX_STACK_BYTES = 768 * 2**10
"""Windows gives a thread 1 MB. Beyond this, the long arrays lie in the caller's memory."""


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
        statements = without_unused(self._shortened(writer.statements), writer.whole)
        self.lines = self._lines(statements)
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
            if isinstance(each, Sum):
                each = self._looking_ahead(each)
                ready = self._arranged(each)[0]
                if not any(
                    element.array in self._whole for element in (each.target, *each.reads())
                ):
                    self._sums[each.target] = each  # Nothing will overwrite its terms.
            else:
                ready = self._after(each.reads())
            self._ready[each.target] = ready
            result.append(each)
        return result

    def _looking_ahead(self, total: Sum) -> Sum:
        """w · (z + g v) = w · z + (w · v) g, so a layer need not wait for the last one's update."""
        terms: dict[tuple[Element, ...], Any] = defaultdict(int)
        for factors, weight in total.terms.items():
            known = self._sums.get(factors[0]) if len(factors) == 1 else None
            for inner, inner_weight in known.terms.items() if known else [(factors, 1)]:
                terms[inner] += weight * inner_weight
        ahead = Sum(total.target, dict(terms))
        cheap = len(terms) <= len(total.terms) + 1
        return ahead if cheap and self._arranged(ahead)[0] < self._arranged(total)[0] else total

    def _arranged(self, total: Sum) -> tuple[int, str]:
        """When a sum is ready, and its C, if its two earliest terms are always added first."""
        heap = sorted(zip(map(self._after, total.terms), total.products(str), strict=True))
        while len(heap) > 1:
            (_, a), (ready, b) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (ready + 1, f"({a} + {b})" if heap else f"{a} + {b}"))
        return heap[0]

    def _after(self, elements: Iterable[Element]) -> int:
        return max((self._ready[each] + 1 for each in elements), default=0)

    def _lines(self, statements: Sequence[Statement]) -> list[str]:
        lines = []
        for each in statements:
            if isinstance(each, Loop):
                i, body = each.counter, indented(self._lines(each.body))
                lines += [
                    f"for ({i} = 0; {i} < {each.count} && {each.go_on}; {i}++) {{",
                    *body,
                    "}",
                ]
            else:
                value = self._arranged(each)[1] if isinstance(each, Sum) else each.value(str)
                lines.append(f"{each.loops}{each.target} = {value};")
        return lines
