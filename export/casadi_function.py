"""A step as a CasADi function, made from its ONNX graph, which CasADi then differentiates."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Arrays, Options, Step
from sympzoo.export.parity import checks_of
from sympzoo.export.probes import Probes, rows
from sympzoo.export.report import ParityError
from sympzoo.export.translation import Translation
from sympzoo.export.views import Value, View, rearranged
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model

_NO_COUNT = np.iinfo(np.int64).max
_NEWTON = {"abstol": 1e-14, "abstolStep": 1e-14, "max_iter": 30, "error_on_fail": False}
_SOLVED = 1e-10
"""The largest residual, beside the size of the solution, of a solve that has converged."""


def to_casadi(
    model: Model,
    *,
    dt: float | None = None,
    parameters: Sequence[str] = (),
    inverse: bool = False,
    energy: bool = False,
    guard: bool = True,
) -> Any:
    """The model's step as a `casadi.Function`, with exact derivatives of every order.

    It takes and gives columns for one state, named as in an ONNX file: `x`, and then `dt`, `t`,
    `u`, `u_next` and `parameters` where the step has them. The options are those of `to_file`.

    Raises:
        ParityError: If the function would differ from the model.
    """
    try:
        import casadi
    except ModuleNotFoundError:
        raise SympzooError("This needs CasADi: pip install casadi") from None
    options = {"dt": dt, "parameters": parameters, "inverse": inverse, "energy": energy}
    step = Step(model, Options.parse(options | {"guard": guard}))
    function = _Expressions(casadi).function(step)

    def run(inputs: Arrays) -> list[np.ndarray]:
        each = [function.call([*rows(inputs, i).values()]) for i in range(len(inputs["x"]))]
        shapes = zip(zip(*each, strict=True), step.outputs.values(), strict=True)
        return [np.reshape([y.full() for y in output], (-1, *shape)) for output, shape in shapes]

    for name, check in checks_of(Probes(step), {"CasADi": run}).items():
        if not check.passed:
            raise ParityError(
                f"In CasADi the model fails the check {name!r}, by {check.error:.2g}. CasADi has "
                "no `while_loop`, so each must be the iteration of `fixed_point`."
            )
    return function


class _Expressions(Translation):
    """Each array is a column of scalar expressions."""

    language = "CasADi"

    def __init__(self, casadi: Any) -> None:
        super().__init__()
        self.casadi, self.columns = casadi, dict[str, Any]()
        self.operators = _operators(casadi)

    def function(self, step: Step) -> Any:
        symbols = {name: self.casadi.SX.sym(name, *shape) for name, shape in step.inputs.items()}
        inputs = [
            self._view(symbols[name], () if name == "dt" else (1, *shape))
            for name, shape in step.inputs.items()
        ]
        outputs = [*map(self._column, self.run(build_graph(step).graph, inputs))]
        names = list(step.inputs), list(step.outputs)
        return self.casadi.Function("step", [*symbols.values()], outputs, *names)

    def elementwise(self, kind: str, dtype: np.dtype, *operands: Value) -> View:
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        column = self.operators[kind](*(self._column(each, shape) for each in operands))
        if kind == "Cast" and dtype.kind != "f" and operands[0].dtype.kind == "f":
            column = self.casadi.sign(column) * self.casadi.floor(self.casadi.fabs(column))
        return self._view(column, shape, dtype)

    def concatenate(self, parts: Sequence[Value], axis: int) -> View:
        pool = self._view(self.casadi.vertcat(*map(self._column, parts)), (), parts[0].dtype)
        places, count = [], 0
        for part in parts:
            places.append(count + View.whole("", part.shape, part.dtype).places)
            count += places[-1].size
        return pool._replace(places=np.concatenate(places, axis))

    def reduce(self, kind: str, rows: View) -> View:
        columns = (self._column(rows._replace(places=row)) for row in rows.places)
        total = functools.reduce(self.operators[kind], columns)
        return self._view(total, rows.shape[1:], rows.dtype)

    def sum_products(self, a: Value, b: Value, start: Value) -> View:
        total = self.reduce("Add", self.elementwise("Mul", a.dtype, a, b))
        return self.elementwise("Add", a.dtype, total, start)

    def loop(self, body: onnx.GraphProto, count: int, *start: Value) -> list[Value]:
        if count == _NO_COUNT:
            return self._fixed_point(body, list(start))[1:]
        state, stacked = list(start), []
        for index in range(count):
            outputs = self.run(body, [np.array(index), *state])
            state, rest = outputs[: len(state)], outputs[len(state) :]
            stacked.append([rearranged(each, lambda row: row[None]) for each in rest])
        return [*state[1:], *(self.concatenate(each, 0) for each in zip(*stacked, strict=True))]

    def _fixed_point(self, body: onnx.GraphProto, state: list[Value]) -> list[Value]:
        """The end of `fixed_point`'s iteration, from a root finder.

        That has the derivatives of the implicit function theorem, which the iterations lack.
        """
        casadi, outer = self.casadi, self.columns
        index = next(i for i, each in enumerate(state) if each.dtype.kind == "f")
        guess, shape = self._column(state[index]), state[index].shape

        def updated(y: Any) -> Any:
            given = [np.array(0), *state[:index], self._view(y, shape), *state[index + 1 :]]
            return self._column(self.run(body, given)[index])

        # Symbols stand for the earlier values, or each iteration would work those out again.
        known = {
            each.name: None for each in (*self.live.values(), *state) if isinstance(each, View)
        }
        self.columns = outer | {name: casadi.SX.sym(name, outer[name].numel()) for name in known}
        y, symbols = casadi.SX.sym("y", guess.numel()), [self.columns[name] for name in known]
        residual = casadi.Function("residual", [y, casadi.vertcat(*symbols)], [updated(y) - y])
        self.columns = outer
        constants = casadi.vertcat(*(outer[name] for name in known))
        root = casadi.rootfinder("solve", "fast_newton", residual, _NEWTON)(guess, constants)
        solved = casadi.norm_1(residual(root, constants)) <= _SOLVED * (1 + casadi.norm_1(root))
        # Of the rest of the state, only the flag of convergence is read after the loop.
        state = [self._view(solved, (1, 1), bool) if v.dtype == np.bool_ else v for v in state]
        state[index] = self._view(root, shape)
        return state

    def _view(self, column: Any, shape: Sequence[int], dtype: Any = np.float64) -> View:
        self.columns[name := f"v{len(self.columns)}"] = column
        return View.whole(name, shape, dtype)

    def _column(self, value: Value, shape: tuple[int, ...] | None = None) -> Any:
        flat = rearranged(value, lambda each: np.broadcast_to(each, shape or value.shape).ravel())
        if isinstance(flat, View):
            return self.columns[flat.name][flat.places.tolist(), 0]
        return self.casadi.SX(self.casadi.DM(flat.astype(float)))


def _operators(casadi: Any) -> dict[str, Callable[..., Any]]:
    same = "Sin Cos Tanh Exp Log Sqrt Floor Ceil Atan Asin Acos Erf Sign"
    return {name: getattr(casadi, name.lower()) for name in same.split()} | {
        "Add": operator.add,
        "Sub": operator.sub,
        "Mul": operator.mul,
        "Div": operator.truediv,
        "Pow": operator.pow,
        "Neg": operator.neg,
        "Equal": operator.eq,
        "Less": operator.lt,
        "Greater": operator.gt,
        "LessOrEqual": operator.le,
        "GreaterOrEqual": operator.ge,
        "Xor": operator.ne,
        "Abs": casadi.fabs,
        "Max": casadi.fmax,
        "Min": casadi.fmin,
        "And": casadi.logic_and,
        "Or": casadi.logic_or,
        "Not": casadi.logic_not,
        "Where": casadi.if_else,
        "Cast": lambda x: x,
        "Nonzero": lambda x: x != 0,
        "Square": lambda x: x * x,
        "Round": lambda x: casadi.floor(x + 0.5),
        "Reciprocal": lambda x: 1 / x,
        "Sigmoid": lambda x: (1 + casadi.tanh(x / 2)) / 2,
    }
