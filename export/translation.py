"""Reading an ONNX graph node by node, for a batch of one, in order to restate it elsewhere."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from sympzoo.export.graph import OPSET
from sympzoo.export.views import Value, View, rearranged
from sympzoo.models.errors import SympzooError

_MOVES = ("Identity", "Reshape", "Transpose", "Slice", "Gather", "Expand", "Squeeze", "Unsqueeze")
_COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")

# What is made of each element, and how those are joined.
_REDUCTIONS = {
    "ReduceSum": (None, "Add"),
    "ReduceProd": (None, "Mul"),
    "ReduceSumSquare": ("Square", "Add"),
    "ReduceMax": (None, "Max"),
    "ReduceMin": (None, "Min"),
}


class Translation:
    """Works out all that is constant or only moves elements. A subclass writes the rest.

    Attributes:
        live: The values that are still needed.
    """

    language: str
    operators: Any
    """The elementwise operators that it has, by ONNX's names."""

    def __init__(self) -> None:
        self.live: dict[Any, Value] = {}

    def elementwise(self, kind: str, dtype: np.dtype, *operands: Value) -> View:
        raise NotImplementedError

    def concatenate(self, parts: Sequence[Value], axis: int) -> View:
        raise NotImplementedError

    def reduce(self, kind: str, rows: View) -> View:
        """The rows joined by an elementwise operator."""
        raise NotImplementedError

    def sum_products(self, a: Value, b: Value, start: Value) -> View:
        """start + Σ a · b, summed over the first axis."""
        raise NotImplementedError

    def loop(self, body: onnx.GraphProto, count: int, *start: Value) -> list[Value]:
        """The last state and the stacked rows. The state begins with whether to go on."""
        raise NotImplementedError

    def row(self, stack: Value, counter: View) -> View:
        """The row that a loop has reached, if its counter is not constant."""
        raise NotImplementedError

    def run(self, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
        """The outputs of a graph or of a loop's body."""
        live, outer = self.live, set(self.live)
        live |= {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        live |= zip((each.name for each in graph.input), inputs, strict=True)
        last_use = {name: i for i, node in enumerate(graph.node) for name in _reads(node)}
        last_use |= {each.name: len(graph.node) for each in graph.output}
        for i, node in enumerate(graph.node):
            results = self._node(node, [live[name] for name in node.input if name])
            live |= zip(node.output, results, strict=True)
            for name in [name for name in live if name not in outer and last_use.get(name, i) <= i]:
                del live[name]
        return [live[each.name] for each in graph.output]

    def _node(self, node: onnx.NodeProto, inputs: list[Any]) -> Sequence[Value]:
        kind, varying = node.op_type, [isinstance(each, View) for each in inputs]
        options = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if kind == "Loop":
            return self.loop(options["body"], int(inputs[0]), *inputs[1:])
        if not any(varying):
            return [_evaluate(node, *inputs)]
        if kind == "Shape":
            return [_evaluate(node, inputs[0].places)]
        if kind in _MOVES and not any(varying[1:]):
            return [rearranged(inputs[0], lambda index: _evaluate(node, index, *inputs[1:]))]
        if kind == "Gather" and inputs[1].shape == () and not options.get("axis"):
            return [self.row(*inputs)]
        if kind == "Concat":
            return [self.concatenate(inputs, options["axis"])]
        if kind in ("Gemm", "MatMul", "Einsum"):
            return [self._product(kind, options, *inputs)]
        if kind in _REDUCTIONS:
            return [self._reduction(kind, options, *inputs)]
        if kind == "Cast":
            dtype = onnx.helper.tensor_dtype_to_np_dtype(options["to"])
            if dtype == np.bool_:
                return [self.elementwise("Nonzero", dtype, *inputs)]
        elif kind in _COMPARISONS:
            dtype = np.dtype(bool)
        elif kind in self.operators:
            dtype = inputs[-1 if kind == "Where" else 0].dtype
        else:
            raise SympzooError(
                f"The model uses ONNX's {kind} in a way that cannot be written in {self.language}."
            )
        return [self.elementwise(kind, dtype, *inputs)]

    def _product(self, kind: str, options: Any, a: Value, b: Value, bias: Any = None) -> View:
        if kind == "Gemm":
            left = "ki" if options.get("transA") else "ik"
            right, result = "jk" if options.get("transB") else "kj", "ij"
        elif kind == "MatMul":
            left = "abcdik"[-len(a.shape) :]
            right = "abcdkj"[-max(len(b.shape), 2) :][: len(b.shape)]
            result = "".join(letter for letter in "abcdij" if letter in left + right)
        else:
            left, right, result = options["equation"].decode().replace("->", ",").split(",")
        summed = sorted(set(left + right) - set(result))

        def aligned(value: Value, letters: str) -> Value:
            order = [letters.index(each) for each in (*summed, *result) if each in letters]
            sizes = [value.shape[letters.index(each)] if each in letters else 1 for each in result]
            return rearranged(value, lambda array: array.transpose(order).reshape(-1, *sizes))

        start = np.zeros((), a.dtype) if bias is None or options.get("beta") == 0 else bias
        return self.sum_products(aligned(a, left), aligned(b, right), start)

    def _reduction(self, kind: str, options: Any, value: View, axes: Any = None) -> View:
        rank, (each, join) = len(value.shape), _REDUCTIONS[kind]
        axes = [int(a) % rank for a in (options.get("axes", range(rank)) if axes is None else axes)]
        shape = [size for axis, size in enumerate(value.shape) if axis not in axes]
        if each:
            value = self.elementwise(each, value.dtype, value)
        rows = np.moveaxis(value.places, axes, range(len(axes))).reshape(-1, *shape)
        kept = tuple(axes) if options.get("keepdims", 1) else ()
        total = self.reduce(join, value._replace(places=rows))
        return rearranged(total, lambda index: np.expand_dims(index, kept))


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (name for inner in attribute.g.node for name in _reads(inner))
        yield from (each.name for each in attribute.g.output)


def _evaluate(node: onnx.NodeProto, *inputs: np.ndarray) -> np.ndarray:
    feeds = dict(zip(filter(None, node.input), inputs, strict=True))
    (result,) = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, feeds)
    return np.asarray(result)
