"""A function of one state as a flat list of operations, with all that is constant worked out.

Calls are inlined, scans over layers are unrolled, repeated work is shared, and work that a loop
does not change is moved out of it. What remains depends on the function's arguments.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.extend import core

from sympzoo.export.primitives import CALLS, REWRITES, SUMS, evaluate, until_all_stop

MAX_UNROLLED_REPEATS = 8
"""A longer scan stays a loop, unless it runs over the weights of layers."""

MAX_MATRIX_SIZE = 256**2


@dataclass(eq=False)
class Var:
    """A value that depends on the arguments. `depth` counts the loops it changes in."""

    shape: tuple[int, ...]
    dtype: np.dtype
    depth: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)


Operand = Var | np.ndarray


@dataclass
class Op:
    """A JAX primitive. A loop's `bodies` read outer values directly."""

    primitive: core.Primitive
    params: dict[str, Any]
    inputs: list[Operand]
    outputs: list[Var]
    bodies: list["Program"] = field(default_factory=list)

    def reads(self) -> Iterator[Var]:
        """Each use of a value, those in its bodies included."""
        yield from (each for each in self.inputs if isinstance(each, Var))
        for body in self.bodies:
            yield from body.reads()


@dataclass
class Program:
    inputs: list[Var]
    ops: list[Op]
    outputs: list[Operand]

    def reads(self) -> Iterator[Var]:
        for op in self.ops:
            yield from op.reads()
        yield from (each for each in self.outputs if isinstance(each, Var))


def flatten(function: Callable[..., Any], *arguments: jax.ShapeDtypeStruct) -> Program:
    return _Builder().program(jax.make_jaxpr(function)(*arguments), [])


class _Builder:
    def __init__(self) -> None:
        self.scopes: list[list[Op]] = []
        self.seen: dict[Any, list[Var]] = {}

    def program(self, jaxpr: core.ClosedJaxpr, known: Sequence[Operand]) -> Program:
        """The jaxpr as a program of the arguments that follow the `known` ones."""
        inputs = _variables(jaxpr.jaxpr.invars[len(known) :], len(self.scopes))
        self.scopes.append([])
        outputs = self.inline(jaxpr, [*known, *inputs])
        needed, kept = {each for each in outputs if isinstance(each, Var)}, []
        for op in reversed(self.scopes.pop()):
            if needed.intersection(op.outputs):
                needed.update(op.reads())
                kept.append(op)
        return Program(inputs, kept[::-1], outputs)

    def inline(self, jaxpr: Any, arguments: Sequence[Operand]) -> list[Operand]:
        closed = jaxpr if isinstance(jaxpr, core.ClosedJaxpr) else core.ClosedJaxpr(jaxpr, ())
        jaxpr = closed.jaxpr
        values = dict(zip(jaxpr.invars, arguments, strict=True))
        values |= zip(jaxpr.constvars, map(np.asarray, closed.consts), strict=True)

        def read(atom: Any) -> Operand:
            literal = isinstance(atom, core.Literal)
            return np.asarray(atom.val, atom.aval.dtype) if literal else values[atom]

        for eqn in jaxpr.eqns:
            values |= zip(eqn.outvars, self.apply(eqn, list(map(read, eqn.invars))), strict=True)
        return list(map(read, jaxpr.outvars))

    def call(self, function: Callable[..., Any], *inputs: Operand) -> list[Operand]:
        shapes = (jax.ShapeDtypeStruct(each.shape, each.dtype) for each in inputs)
        return self.inline(jax.make_jaxpr(function)(*shapes), inputs)

    def apply(self, eqn: core.JaxprEqn, inputs: list[Operand]) -> Sequence[Operand]:
        name, params = eqn.primitive.name, eqn.params
        if name in CALLS:
            return self.inline(params.get("call_jaxpr") or params["jaxpr"], inputs)
        if name == "call_hi_primitive":  # From JAX 0.11, one stands for a call of `custom_root`.
            return self.call(functools.partial(eqn.primitive.to_lojax, **params), *inputs)
        if not any(isinstance(each, Var) for each in inputs):
            return evaluate(eqn.primitive, params, inputs)
        if name in ("copy", "stop_gradient", "optimization_barrier") or (
            name == "convert_element_type" and inputs[0].dtype == params["new_dtype"]
        ):
            return inputs
        if name == "select_n" and (choice := _uniform(inputs[0])) is not None:
            return [inputs[1 + choice]]
        if name in REWRITES:
            return self.call(lambda *values: REWRITES[name](*values, **params), *inputs)
        if name in SUMS and _suits_a_matrix(inputs):
            return self.matrix_product(eqn, inputs)
        if name == "cond":
            results = zip(*(self.inline(b, inputs[1:]) for b in params["branches"]), strict=True)
            return [self.call(jax.lax.select_n, inputs[0], *cases)[0] for cases in results]
        if name == "scan":
            return self.scan(eqn, inputs)
        if name == "custom_linear_solve":  # The derivative of an implicit step.
            ends = np.cumsum(params["const_lengths"])
            return self.inline(
                params["jaxprs"].solve, [*inputs[ends[1] : ends[2]], *inputs[ends[3] :]]
            )
        if name == "while" and params["cond_jaxpr"].out_avals[0].shape:
            return self.call(functools.partial(until_all_stop, **params), *inputs)
        if name == "while":
            first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
            test = self.program(params["cond_jaxpr"], inputs[:first])
            body = self.program(params["body_jaxpr"], inputs[first:second])
            return self.add(eqn, inputs[second:], [test, body])
        key = (name, repr(params), *(_identity(each) for each in inputs))
        if key not in self.seen:
            self.seen[key] = self.add(eqn, inputs, [])
        return self.seen[key]

    def add(self, eqn: core.JaxprEqn, inputs: list[Operand], bodies: list[Program]) -> list[Var]:
        depths = (each.depth for each in inputs if isinstance(each, Var))
        depth = len(self.scopes) - 1 if bodies else max(depths)
        outputs = _variables(eqn.outvars, depth)
        self.scopes[depth].append(Op(eqn.primitive, eqn.params, inputs, outputs, bodies))
        return outputs

    def matrix_product(self, eqn: core.JaxprEqn, inputs: list[Operand]) -> list[Operand]:
        """A primitive that is affine in its last input, as a product with its Jacobian."""
        *fixed, x = inputs
        zero = np.zeros(x.shape, x.dtype)
        affine = functools.partial(eqn.primitive.bind, *fixed, **eqn.params)
        matrix, offset = np.asarray(jax.jacfwd(affine)(zero)), np.asarray(affine(zero))
        return self.call(lambda x: offset + jax.numpy.tensordot(matrix, x, x.ndim), x)

    def scan(self, eqn: core.JaxprEqn, inputs: list[Operand]) -> Sequence[Operand]:
        body, length = eqn.params["jaxpr"], eqn.params["length"]
        # JAX's versions differ in how they count the kinds of operand. Stacks have an extra axis.
        end = sum(a.ndim == b.ndim for a, b in zip(inputs, body.in_avals, strict=True))
        results: Any = (each.aval for each in eqn.outvars)
        count = sum(a.ndim == b.ndim for a, b in zip(results, body.out_avals, strict=True))
        known, carry, stacks = inputs[: end - count], inputs[end - count : end], inputs[end:]
        over_layers = any(not isinstance(each, Var) and each.ndim > 1 for each in stacks)
        if length > MAX_UNROLLED_REPEATS and not over_layers:
            counted = eqn.replace(params=eqn.params | {"carried": count})
            return self.add(counted, [*carry, *stacks], [self.program(body, known)])
        results = {}
        for i in range(length)[:: -1 if eqn.params["reverse"] else 1]:
            rows = (self.row(stack, i) for stack in stacks)
            outputs = self.inline(body, [*known, *carry, *rows])
            carry, results[i] = outputs[:count], outputs[count:]
        columns = zip(*(results[i] for i in range(length)), strict=True)
        return [*carry, *(self.call(lambda *rows: jax.numpy.stack(rows), *c)[0] for c in columns)]

    def row(self, stack: Operand, index: int) -> Operand:
        if isinstance(stack, Var):
            return self.call(lambda rows: rows[index], stack)[0]
        return np.asarray(stack[index])


def _variables(atoms: Sequence[Any], depth: int) -> list[Var]:
    return [Var(atom.aval.shape, np.dtype(atom.aval.dtype), depth) for atom in atoms]


def _suits_a_matrix(inputs: Sequence[Operand]) -> bool:
    *fixed, x = inputs
    short = x.dtype.kind == "f" and x.size * inputs[0].size <= MAX_MATRIX_SIZE
    return short and not any(isinstance(each, Var) for each in fixed)


def _uniform(operand: Operand) -> int | None:
    """The one number that a constant holds throughout, if it does."""
    values: Any = () if isinstance(operand, Var) else np.unique(operand)
    return int(values[0]) if len(values) == 1 else None


def _identity(operand: Operand) -> Any:
    return operand if isinstance(operand, Var) else (operand.shape, operand.tobytes())
