"""An ONNX graph as the body of a C function, for a batch of one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from sympzoo.export.c_statements import C_TYPES
from sympzoo.export.c_writer import Value, View, Writer, elements, rearranged
from sympzoo.export.graph import OPSET
from sympzoo.models.errors import SympzooError

# The first brace is an element of the first input, and so on. `@` is libm's suffix for the type.
_ARITHMETIC = {
    **{name: f"{name.lower()}@({{}})" for name in ("Sin", "Cos", "Tanh", "Exp", "Log", "Sqrt")},
    **{name: f"{name.lower()}@({{}})" for name in ("Floor", "Ceil", "Atan", "Asin", "Acos", "Erf")},
    "Add": "{} + {}",
    "Sub": "{} - {}",
    "Mul": "{} * {}",
    "Div": "{} / {}",
    "Neg": "-{}",
    "Abs": "fabs@({})",
    "Pow": "pow@({}, {})",
    "Round": "nearbyint@({})",
    "Reciprocal": "1 / {}",
    "Sigmoid": "1 / (1 + exp@(-{}))",
    "Sign": "({0} > 0) - ({0} < 0)",
    "Max": "({0} > {1}) | ({0} != {0}) ? {0} : {1}",
    "Min": "({0} < {1}) | ({0} != {0}) ? {0} : {1}",
    "Where": "{} ? {} : {}",
}
_LOGIC = {
    "And": "{} & {}",
    "Or": "{} | {}",
    "Xor": "{} ^ {}",
    "Not": "!{}",
    "Equal": "{} == {}",
    "Less": "{} < {}",
    "Greater": "{} > {}",
    "LessOrEqual": "{} <= {}",
    "GreaterOrEqual": "{} >= {}",
}
# What is made of the first element, and how each other one joins the result.
_REDUCTIONS = {
    "ReduceSum": ("{}", "{} + {}"),
    "ReduceProd": ("{}", "{} * {}"),
    "ReduceL1": ("fabs@({})", "{} + fabs@({})"),
    "ReduceSumSquare": ("{0} * {0}", "{0} + {1} * {1}"),
    "ReduceMax": ("{}", _ARITHMETIC["Max"]),
    "ReduceMin": ("{}", _ARITHMETIC["Min"]),
}
_MOVES = ("Identity", "Reshape", "Transpose", "Slice", "Gather", "Expand", "Squeeze", "Unsqueeze")


def write_graph(writer: Writer, graph: onnx.GraphProto, inputs: Sequence[Value]) -> list[Value]:
    """Write the statements of a graph or a loop's body, and return its outputs."""
    live, outer = writer.live, set(writer.live)
    live |= {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    live |= zip((each.name for each in graph.input), inputs, strict=True)
    last_use = {name: i for i, node in enumerate(graph.node) for name in _reads(node)}
    last_use |= {each.name: len(graph.node) for each in graph.output}
    for i, node in enumerate(graph.node):
        results = _write_node(writer, node, [live[name] for name in node.input if name])
        live |= zip(node.output, results, strict=True)
        for name in [name for name in live if name not in outer and last_use.get(name, i) <= i]:
            del live[name]
    return [live[each.name] for each in graph.output]


def assign_all(
    writer: Writer, targets: Sequence[View], values: Sequence[Value], unsafe: Any
) -> None:
    """Copy values as if all at once, though some may lie in the `unsafe` views' arrays."""
    names = {each.name for each in unsafe}
    values = [writer.copy(v) if isinstance(v, View) and v.name in names else v for v in values]
    for target, value in zip(targets, values, strict=True):
        writer.assign(target, "{}", value)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (name for inner in attribute.g.node for name in _reads(inner))
        yield from (each.name for each in attribute.g.output)


def _write_node(writer: Writer, node: onnx.NodeProto, inputs: list[Any]) -> Sequence[Value]:
    kind, options = (
        node.op_type,
        {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute},
    )
    varying = [isinstance(each, View) for each in inputs]
    if kind == "Loop":
        return _loop(writer, options["body"], *inputs)
    if not any(varying):
        return [_evaluate(node, *inputs)]
    if kind == "Shape":
        return [_evaluate(node, inputs[0].places)]
    if kind in _MOVES and not any(varying[1:]):
        return [rearranged(inputs[0], lambda index: _evaluate(node, index, *inputs[1:]))]
    if kind == "Gather" and inputs[1].shape == () and not options.get("axis"):
        return [writer.copy(_row(writer.view(inputs[0]), inputs[1]))]
    if kind == "Concat":
        return [_concatenate(writer, inputs, options["axis"])]
    if kind in ("Gemm", "MatMul", "Einsum"):
        return [_product(writer, kind, options, *inputs)]
    if kind in _REDUCTIONS:
        return [_reduce(writer, kind, options, *inputs)]
    if kind == "Cast":
        dtype = onnx.helper.tensor_dtype_to_np_dtype(options["to"])
        if inputs[0].dtype == np.bool_ and dtype.kind == "i":
            dtype = np.dtype(np.int32)  # Few processors have vectors of longer integers.
        formula = "{} != 0" if dtype == np.bool_ else f"({C_TYPES[dtype.name]}){{}}"
    elif kind in _LOGIC:
        dtype, formula = np.dtype(bool), _LOGIC[kind]
    elif kind in _ARITHMETIC:
        dtype, formula = inputs[-1 if kind == "Where" else 0].dtype, _ARITHMETIC[kind]
    else:
        raise SympzooError(f"The model uses ONNX's {kind} in a way that cannot be written in C.")
    result = writer.allocate(np.broadcast_shapes(*(each.shape for each in inputs)), dtype)
    return [writer.assign(result, _typed(formula, dtype), *inputs)]


def _typed(formula: str, dtype: np.dtype) -> str:
    if dtype.kind != "f":  # It holds no NaN.
        formula = formula.replace(" | ({0} != {0})", "")
    return formula.replace("@", "f" if dtype == np.float32 else "")


def _evaluate(node: onnx.NodeProto, *inputs: np.ndarray) -> np.ndarray:
    feeds = dict(zip(filter(None, node.input), inputs, strict=True))
    (result,) = ReferenceEvaluator(node, opsets={"": OPSET}).run(None, feeds)
    return np.asarray(result)


def _row(stack: View, counter: View) -> View:
    """The row of an evenly spaced stack that a loop has reached."""
    stride = stack.places[-1].flat[0] - stack.places[-2].flat[0]
    offset = f"{stride} * {elements(counter)[0]}"
    return stack._replace(places=np.asarray(stack.places[0]), offset=offset)


def _concatenate(writer: Writer, parts: list[Value], axis: int) -> View:
    shape = np.concatenate([np.empty(each.shape) for each in parts], axis).shape
    whole = writer.allocate(shape, parts[0].dtype)
    ends = np.cumsum([each.shape[axis] for each in parts])[:-1]
    for index, part in zip(np.split(whole.places, ends, axis), parts, strict=True):
        writer.assign(whole._replace(places=index), "{}", part)
    return whole


def _product(writer: Writer, kind: str, options: Any, a: Value, b: Value, bias: Any = None) -> View:
    if kind == "Gemm":
        left, right = (
            "ki" if options.get("transA") else "ik",
            "jk" if options.get("transB") else "kj",
        )
        result = "ij"
    elif kind == "MatMul":
        left, right = "abcdik"[-len(a.shape) :], "abcdkj"[-max(len(b.shape), 2) :][: len(b.shape)]
        result = "".join(letter for letter in "abcdij" if letter in left + right)
    else:
        left, right, result = options["equation"].decode().replace("->", ",").split(",")
    summed = sorted(set(left + right) - set(result))

    def aligned(value: Value, letters: str) -> Value:
        order = [letters.index(each) for each in (*summed, *result) if each in letters]
        sizes = [value.shape[letters.index(each)] if each in letters else 1 for each in result]
        return rearranged(value, lambda array: array.transpose(order).reshape(-1, *sizes))

    start = np.zeros((), a.dtype) if bias is None or options.get("beta") == 0 else bias
    return writer.sum_products(aligned(a, left), aligned(b, right), start)


def _reduce(writer: Writer, kind: str, options: Any, value: View, axes: Any = None) -> View:
    rank = len(value.shape)
    axes = [int(a) % rank for a in (options.get("axes", range(rank)) if axes is None else axes)]
    shape = [size for axis, size in enumerate(value.shape) if axis not in axes]
    rows = np.moveaxis(value.places, axes, range(len(axes))).reshape(-1, *shape)
    first, rest = (_typed(formula, value.dtype) for formula in _REDUCTIONS[kind])
    total = writer.assign(
        writer.allocate(shape, value.dtype), first, value._replace(places=rows[0])
    )
    writer.assign(total, rest, total, value._replace(places=rows[1:]))
    kept = tuple(axes) if options.get("keepdims", 1) else ()
    return rearranged(total, lambda index: np.expand_dims(index, kept))


def _loop(writer: Writer, body: onnx.GraphProto, count: np.ndarray, *start: Value) -> list[Value]:
    state, stacks = [writer.copy(each) for each in start], []
    with writer.loop(int(count), go_on=state[0]) as counter:
        outputs = write_graph(writer, body, [counter, *state])
        for row in outputs[len(state) :]:
            stacks.append(writer.allocate((int(count), *row.shape), row.dtype, fresh=True))
            writer.assign(_row(stacks[-1], counter), "{}", row)
        assign_all(writer, state, outputs[: len(state)], unsafe=state)
    return [*state[1:], *stacks]
