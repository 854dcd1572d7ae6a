"""How each primitive acts on affine forms."""

import math
from collections.abc import Sequence

import numpy as np

from sympzoo.export import affine
from sympzoo.export.affine import Emitter, Form
from sympzoo.export.primitives import MOVES, evaluate
from sympzoo.export.program import Op, Var

MAX_ROWS = 256
"""Longer values are not folded, since their coefficients are dense matrices."""

_ARITHMETIC = ("add", "sub", "neg", "mul", "reduce_sum")


def is_foldable(op: Op) -> bool:
    """Whether the operation is linear or a product, on real values that are short enough."""
    variables = [each for each in (*op.inputs, *op.outputs) if isinstance(each, Var)]
    constants = [each for each in op.inputs if not isinstance(each, Var)]
    if not all(v.dtype.kind == "f" and 0 < v.size <= MAX_ROWS for v in variables):
        return False
    name = op.primitive.name
    if name == "dot_general":
        summed = math.prod(op.inputs[0].shape[i] for i in op.params["dimension_numbers"][0][0])
        return op.outputs[0].size * summed <= (MAX_ROWS**2 if constants else MAX_ROWS)
    if name == "div":
        return not isinstance(op.inputs[1], Var) and bool(op.inputs[1].all())
    return (name in _ARITHMETIC or name in MOVES) and all(np.isfinite(c).all() for c in constants)


def fold(op: Op, forms: Sequence[Form], emitter: Emitter) -> list[Form]:
    """The outputs of a foldable operation, given the forms of its inputs."""
    match op.primitive.name, forms:
        case "add", (a, b):
            return [a + b]
        case "sub", (a, b):
            return [a + b * -1.0]
        case "neg", (a,):
            return [a * -1.0]
        case "div", (a, b):
            if np.abs(a.offset / b.offset).max() > affine.MAX_CONDITION:
                # x − shift is exact where x is near a far shift; x/scale − shift/scale is not.
                if len(a.terms) > 1:  # A far time plus a part of the step rounds as in JAX.
                    total = Form.of(emitter.matrix(Form(a.terms, np.zeros(a.shape))))
                    a = total.reshape(*a.shape) + Form({}, a.offset)
                a = Form.of(emitter.matrix(a)).reshape(*a.shape)
            return [a.map(lambda c: c / b.offset[..., None])]
        case "mul", (a, b):
            return [_times(a, b, emitter)]
        case "reduce_sum", (a,):
            return [a.map(lambda c: c.sum(op.params["axes"]))]
        case "dot_general", (a, b):
            return [_dot(op, a, b, emitter)]
    return _moved(op, forms)


def _times(a: Form, b: Form, emitter: Emitter) -> Form:
    if a.terms and b.terms:
        return emitter.product(a, b)
    return a * b.offset if a.terms else b * a.offset


def _dot(op: Op, a: Form, b: Form, emitter: Emitter) -> Form:
    def grouped(form: Form, summed: Sequence[int], batch: Sequence[int]) -> Form:
        free = [axis for axis in range(len(form.shape)) if axis not in (*summed, *batch)]
        sizes = (math.prod(form.shape[axis] for axis in axes) for axes in (batch, free, summed))
        return form.map(lambda c: c.transpose(*batch, *free, *summed, -1)).reshape(*sizes)

    a, b = map(grouped, (a, b), *op.params["dimension_numbers"])
    if not a.terms:
        result = b.map(lambda c: np.einsum("bik,bjkc->bijc", a.offset, c))
    elif not b.terms:
        result = a.map(lambda c: np.einsum("bikc,bjk->bijc", c, b.offset))
    else:
        products = emitter.product(a.map(lambda c: c[:, :, None]), b.map(lambda c: c[:, None]))
        result = products.map(lambda c: c.sum(3))
    return result.reshape(*op.outputs[0].shape)


def _moved(op: Op, forms: Sequence[Form]) -> list[Form]:
    """Running the primitive on the elements' own numbers tells where each one goes."""
    numbered, real, count = [], [], 0
    for operand, form in zip(op.inputs, forms, strict=True):
        if operand.dtype.kind == "f":
            operand = count + np.arange(operand.size, dtype=operand.dtype).reshape(operand.shape)
            count += operand.size
            real.append(form)
        numbered.append(operand)
    pool = affine.concatenate(real)
    places = evaluate(op.primitive, op.params, numbered)
    return [pool.map(lambda c, p=p: c[p.astype(int)]) for p in places]  # type: ignore[misc]
