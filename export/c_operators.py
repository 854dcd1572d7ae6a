"""An ONNX graph as the body of a C function, for a batch of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from sympzoo.export.c_statements import C_TYPES
from sympzoo.export.c_writer import Writer, elements
from sympzoo.export.translation import Translation
from sympzoo.export.views import Value, View

# The first brace is an element of the first input, and so on. `@` is libm's suffix for the type.
_FORMULAS = {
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
    "Square": "{0} * {0}",
    "Nonzero": "{} != 0",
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


class CTranslation(Translation):
    language, operators = "C", _FORMULAS

    def __init__(self, writer: Writer) -> None:
        self.writer, self.live = writer, writer.live

    def elementwise(self, kind: str, dtype: np.dtype, *operands: Value) -> View:
        if kind == "Cast" and operands[0].dtype == np.bool_ and dtype.kind == "i":
            dtype = np.dtype(np.int32)  # Few processors have vectors of longer integers.
        return self.writer.compute(_formula(kind, dtype), dtype, *operands)

    def concatenate(self, parts: Sequence[Value], axis: int) -> View:
        shape = np.concatenate([np.empty(each.shape) for each in parts], axis).shape
        whole = self.writer.allocate(shape, parts[0].dtype)
        ends = np.cumsum([each.shape[axis] for each in parts])[:-1]
        for index, part in zip(np.split(whole.places, ends, axis), parts, strict=True):
            self.writer.assign(whole._replace(places=index), "{}", part)
        return whole

    def reduce(self, kind: str, rows: View) -> View:
        total = self.writer.copy(rows._replace(places=rows.places[0]))
        rest = rows._replace(places=rows.places[1:])
        return self.writer.assign(total, _formula(kind, rows.dtype), total, rest)

    def sum_products(self, a: Value, b: Value, start: Value) -> View:
        return self.writer.sum_products(a, b, start)

    def loop(self, body: onnx.GraphProto, count: int, *start: Value) -> list[Value]:
        writer = self.writer
        state, stacks = [writer.copy(each) for each in start], []
        with writer.loop(count, go_on=state[0]) as counter:
            outputs = self.run(body, [counter, *state])
            for row in outputs[len(state) :]:
                stacks.append(writer.allocate((count, *row.shape), row.dtype, fresh=True))
                writer.assign(_row(stacks[-1], counter), "{}", row)
            self.assign_all(state, outputs[: len(state)], unsafe=state)
        return [*state[1:], *stacks]

    def row(self, stack: Value, counter: View) -> View:
        return self.writer.copy(_row(self.writer.view(stack), counter))

    def assign_all(self, targets: Sequence[View], values: Sequence[Value], unsafe: Any) -> None:
        """Copy values as if all at once, though some may lie in the `unsafe` views' arrays."""
        writer, names = self.writer, {each.name for each in unsafe}
        values = [writer.copy(v) if isinstance(v, View) and v.name in names else v for v in values]
        for target, value in zip(targets, values, strict=True):
            writer.assign(target, "{}", value)


def _formula(kind: str, dtype: np.dtype) -> str:
    if kind == "Cast":
        return f"({C_TYPES[dtype.name]}){{}}"
    formula = _FORMULAS[kind].replace("@", "f" if dtype == np.float32 else "")
    return formula if dtype.kind == "f" else formula.replace(" | ({0} != {0})", "")


def _row(stack: View, counter: View) -> View:
    """The row of an evenly spaced stack that a loop has reached."""
    stride = stack.places[-1].flat[0] - stack.places[-2].flat[0]
    offset = f"{stride} * {elements(counter)[0]}"
    return stack._replace(places=np.asarray(stack.places[0]), offset=offset)
