"""Running a program of one state on a batch, with the batch along the last axis.

onnxruntime is several times faster on a few long rows than on many short ones.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from sympzoo.export.affine import Emitter, Form
from sympzoo.export.folding import MAX_ROWS, fold, is_foldable
from sympzoo.export.primitives import ELEMENTWISE, bind
from sympzoo.export.program import Op, Operand, Program, Var


def batched(program: Program, *, folded: bool) -> Callable[..., list[Any]]:
    """The program for arguments with a leading batch axis, or with none if all states share them.

    Args:
        folded: Merge linear operations into dense matrices, which suits short states.
    """

    def function(*arguments: Any) -> list[Any]:
        x = arguments[0]
        scope = _Scope(Emitter(x.dtype), Counter(program.reads()), x.shape[0], folded, {})
        columns = [
            jnp.moveaxis(value, 0, -1) if value.ndim > len(var.shape) else value
            for var, value in zip(program.inputs, arguments, strict=True)
        ]
        columns = [c.reshape(1, 1) if c.ndim == 0 else c for c in columns]
        results = zip(program.outputs, scope.run(program, columns), strict=True)
        return [jnp.moveaxis(_reshaped(value, var.shape), -1, 0) for var, value in results]

    return function


class _Scope:
    """The values of a program or a loop's body.

    Each is a form, or an array whose last axis is the batch (or has length one, if shared) and
    whose other axes hold its elements in order, in whatever shape they were computed.
    """

    def __init__(
        self, emitter: Emitter, uses: Counter[Var], batch: Any, folded: bool, values: dict[Var, Any]
    ) -> None:
        self.emitter, self.uses, self.batch, self.folded = emitter, uses, batch, folded
        self.values = values

    def run(self, program: Program, inputs: Sequence[Any]) -> list[Any]:
        """The program's outputs, each with a column for each state."""
        self.values |= zip(program.inputs, inputs, strict=True)
        results = {each for each in program.outputs if isinstance(each, Var)}
        for op in program.ops:
            for var, value in zip(op.outputs, self.apply(op), strict=True):
                if isinstance(value, Form) and self.uses[var] > 1:
                    value = (self.emitter.matrix if var in results else self.emitter.shared)(value)
                self.values[var] = value
        return [self.full(each) for each in program.outputs]

    def inside(self, body: Program, inputs: Sequence[Any]) -> list[Any]:
        emitter = Emitter(self.emitter.dtype, self.emitter.computed)
        scope = _Scope(emitter, self.uses, self.batch, self.folded, dict(self.values))
        return scope.run(body, inputs)

    def form(self, operand: Operand) -> Form:
        if not isinstance(operand, Var):
            return Form({}, operand)
        if not isinstance(self.values[operand], Form):
            self.values[operand] = Form.of(self.array(operand, (operand.size,)))
        return self.values[operand].reshape(*operand.shape)

    def array(self, operand: Operand, shape: tuple[int, ...]) -> Any:
        value = self.values[operand] if isinstance(operand, Var) else operand[..., None]
        if isinstance(value, Form):
            value = self.emitter.matrix(value)
        return _reshaped(value, shape)

    def is_flat(self, shape: tuple[int, ...]) -> bool:
        """Whether values of this shape are best kept as matrices, as forms need them."""
        return math.prod(shape) <= (MAX_ROWS if self.folded else 1)

    def full(self, operand: Operand, leading: tuple[int, ...] = ()) -> Any:
        """A loop's state, or a stack of them, in a shape that its body need not change."""
        shape = operand.shape[len(leading) :]
        shape = (*leading, *([math.prod(shape)] if self.is_flat(shape) else shape))
        return _widened(self.array(operand, shape), self.batch)

    def apply(self, op: Op) -> Sequence[Any]:
        name, first = op.primitive.name, op.inputs[0]
        if op.bodies:
            for var in op.reads():
                if isinstance(self.values.get(var), Form):  # once, and not in each iteration
                    self.values[var] = self.emitter.matrix(self.values[var])
            return self.while_loop(op) if name == "while" else self.scan(op)
        if _only_reshapes(op) and isinstance(first, Var):
            return [self.values[first]]
        if self.folded and is_foldable(op):
            return fold(op, [self.form(each) for each in op.inputs], self.emitter)
        return self.elementwise(op) if name in ELEMENTWISE else self.mapped(op)

    def elementwise(self, op: Op) -> list[Any]:
        (output,) = op.outputs
        if self.is_flat(output.shape) and all(each.size in (1, output.size) for each in op.inputs):
            arrays = [self.array(each, (each.size,)) for each in op.inputs]
        else:
            scalar = (1,) * len(output.shape)
            arrays = [self.array(each, each.shape or scalar) for each in op.inputs]
        if op.primitive.name == "select_n":
            result = arrays[1]
            for index, case in enumerate(arrays[2:], 1):
                chosen = arrays[0] if arrays[0].dtype == bool else arrays[0] == index
                result = _where(chosen, case, result)
            return [result]
        return bind(op.primitive, op.params, arrays)

    def mapped(self, op: Op) -> list[Any]:
        arrays = [self.array(each, each.shape) for each in op.inputs]
        shared, params = [array.shape[-1] == 1 for array in arrays], op.params
        # For these three, vmap would move the batch to the front and back again.
        match op.primitive.name, arrays:
            case "concatenate", _:
                width = 1 if all(shared) else self.batch
                parts = [_widened(a, width) for a in arrays]
                return [lax.concatenate(parts, params["dimension"])]
            case "transpose", (a,):
                return [lax.transpose(a, (*params["permutation"], a.ndim - 1))]
            case "broadcast_in_dim", (a,):
                shape, kept = params["shape"], params["broadcast_dimensions"]
                return [lax.broadcast_in_dim(a, (*shape, a.shape[-1]), (*kept, len(shape)))]

        def one(*inputs: Any) -> list[Any]:
            return bind(op.primitive, op.params, inputs)

        arrays = [a.reshape(a.shape[:-1]) if s else a for a, s in zip(arrays, shared, strict=True)]
        if all(shared):
            return [each[..., None] for each in one(*arrays)]
        return jax.vmap(one, [None if s else -1 for s in shared], -1)(*arrays)

    def while_loop(self, op: Op) -> list[Any]:
        """Each state stops on its own, so its result does not depend on the rest of the batch."""
        test, body = op.bodies

        def repeat(state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
            active, old = state
            pairs = zip(self.inside(body, old), old, strict=True)
            new = [_where(active, *pair) for pair in pairs]
            return self.inside(test, new)[0], new

        start = [self.full(each) for each in op.inputs]
        state = (self.inside(test, start)[0], start)
        return lax.while_loop(lambda state: state[0].any(), repeat, state)[1]

    def scan(self, op: Op) -> list[Any]:
        count = op.params["carried"]

        def ordered(stack: Any) -> Any:  # jax2onnx has no reverse scan.
            return lax.rev(stack, [0]) if op.params["reverse"] else stack

        def repeat(carry: list[Any], rows: list[Any]) -> tuple[list[Any], list[Any]]:
            outputs = self.inside(op.bodies[0], [*carry, *rows])
            # onnx's reference evaluator joins a loop's rows along their first axis.
            return outputs[:count], [each[None] for each in outputs[count:]]

        start = [self.full(each) for each in op.inputs[:count]]
        rows = [self.full(each, each.shape[:1]) for each in op.inputs[count:]]
        carry, stacks = lax.scan(repeat, start, list(map(ordered, rows)), op.params["length"])
        return [*carry, *map(ordered, stacks)]


def _reshaped(array: Any, shape: tuple[int, ...]) -> Any:
    # jax2onnx would keep even a reshape that changes nothing.
    return array if array.shape[:-1] == shape else array.reshape(*shape, array.shape[-1])


def _widened(array: Any, width: Any) -> Any:
    return _stretched(array, (*array.shape[:-1], width))


def _stretched(array: Any, shape: tuple[Any, ...]) -> Any:
    if array.shape == shape:
        return array
    return lax.broadcast_in_dim(array, shape, (*range(len(shape) - array.ndim, len(shape)),))


def _only_reshapes(op: Op) -> bool:
    name = op.primitive.name
    if name == "reshape":
        return op.params["dimensions"] is None
    keeps_order = name in ("squeeze", "broadcast_in_dim", "slice") or name.startswith("reduce_")
    return keeps_order and op.inputs[0].size == op.outputs[0].size


def _where(chosen: Any, a: Any, b: Any) -> Any:
    # onnxruntime's Where takes no booleans.
    if a.dtype == np.bool_:
        return (chosen & a) | (~chosen & b)
    shape = jnp.broadcast_shapes(chosen.shape, a.shape, b.shape)
    return lax.select(*(_stretched(each, shape) for each in (chosen, a, b)))
