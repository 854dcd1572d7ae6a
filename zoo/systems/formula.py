"""A formula as a JAX function. Its text is parsed into a tree and interpreted, never run."""

import ast
import dataclasses
import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from sympzoo.models import checks
from sympzoo.models.card import default_state_names
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.scaling import Scalar, State

MAX_LENGTH = 4000

_CONSTANTS = {"pi": math.pi, "e": math.e}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    name: getattr(jnp, name)
    for name in "sqrt exp log sin cos tan asin acos atan sinh cosh tanh".split()  # noqa: SIM905
}


def _power(base: Any, exponent: Any) -> Any:
    # A whole power is a product, whose derivatives exist at zero too.
    whole = isinstance(exponent, float) and exponent.is_integer() and abs(exponent) <= 64
    return jnp.power(base, int(exponent) if whole else exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: jnp.divide,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


@dataclasses.dataclass(frozen=True, eq=False)
class Formula:
    """A function of one state. Make one with `parse_formula`.

    Attributes:
        program: In postfix order: numbers, names, and functions with their number of arguments.
        keywords: The free names that it holds, whose values a call must give.
    """

    state_names: tuple[str, ...]
    program: tuple[float | str | tuple[Callable[..., Any], int], ...]
    keywords: tuple[str, ...] = ()

    def __call__(self, x: State, /, **keywords: Any) -> Scalar:
        given = keywords | dict(zip(self.state_names, x, strict=True))
        values = _CONSTANTS | {_as_parsed(name): value for name, value in given.items()}
        stack: list[Any] = []
        for item in self.program:
            if isinstance(item, tuple):
                function, count = item
                stack[-count:] = [function(*stack[-count:])]
            else:
                stack.append(values[item] if isinstance(item, str) else item)
        return jnp.asarray(stack[0])


def parse_formula(
    text: str,
    state_names: Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
    free: Sequence[str] = (),
) -> Formula:
    """Read numbers, states, pi, e, + - * / ^, brackets and the elementary functions.

    Args:
        state_names: The default is q and p, or q1..qn and p1..pn, whichever the formula uses.
        parameters: The values of its other names.
        free: Further names that it may hold, whose values are left to each call.
    """
    program = _program(text)
    values = _values_of(parameters or {}, {item for item in program if isinstance(item, str)})
    program = [values.get(item, item) for item in program]
    used = {item for item in program if isinstance(item, str)}
    names = _usual_names(used) if state_names is None else tuple(state_names)
    known = set(map(_as_parsed, names))
    if len(known) < len(names):
        raise SympzooError(f"The states need different names, got {', '.join(names)}.")
    for name in sorted(known & values.keys()):
        raise SympzooError(f"{name} cannot be both a state and a parameter.")
    keywords = tuple(name for name in free if _as_parsed(name) in used - known)
    for name in sorted(used - known - _CONSTANTS.keys() - set(map(_as_parsed, keywords))):
        raise SympzooError(
            f"The formula uses {name!r}, which is none of its states ({', '.join(names)}). Name "
            "the states with `state_names=`, or give a parameter its value with `parameters=`."
        )
    if not used & known:
        raise SympzooError("The formula depends on no state.")
    return Formula(names, tuple(program), keywords)


def constant(text: str) -> float:
    """The value of a formula with no state in it, such as 2*pi."""
    program = _program(text)
    for name in {item for item in program if isinstance(item, str)} - _CONSTANTS.keys():
        raise unknown("constant", name, _CONSTANTS)
    with jax.enable_x64(True):
        return float(Formula((), tuple(program))(jnp.zeros(0)))


def _program(text: str) -> list[Any]:
    pending, program = [_tree(text)], []
    while pending:  # No recursion, so a long sum cannot exhaust the stack.
        item, arguments = _instruction(pending.pop())
        program.append(item)
        pending += arguments
    return program[::-1]


def _values_of(parameters: Mapping[str, float], used: set[str]) -> dict[str, float]:
    for name in parameters:
        if _as_parsed(name) not in used:
            raise unknown("parameter", name, sorted(used))
    return {_as_parsed(k): float(checks.numbers(k, value, ())) for k, value in parameters.items()}


def _tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise SympzooError(f"A formula has at most {MAX_LENGTH} characters, got {len(text)}.")
    if stray := re.search(r"[^\w\s+\-*/^().,]", text):
        raise SympzooError(f"A formula cannot hold {stray[0]!r}.")
    try:
        with warnings.catch_warnings(action="error"):
            return ast.parse(" ".join(text.split()).replace("^", "**"), mode="eval").body
    except SyntaxError as error:
        cause = error.msg.split(". ")[0]
        raise SympzooError(f"Cannot read the formula: {cause}. A product needs its *.") from None
    except (RecursionError, MemoryError):
        raise SympzooError("The formula is nested too deeply.") from None


def _instruction(node: ast.expr) -> tuple[Any, list[ast.expr]]:
    """What a node does, and its arguments."""
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            if not number < 1e308:
                raise SympzooError("A number in the formula is too large.")
            return float(number), []
        case ast.Name(id=name):
            return name, []
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return (_OPERATORS[type(op)], 1), [operand]
        case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
            return (_OPERATORS[type(op)], 2), [left, right]
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            if name not in _FUNCTIONS:
                raise unknown("function", name, _FUNCTIONS)
            return (_FUNCTIONS[name], 1), [argument]
    raise SympzooError(
        "A formula holds only real numbers, states, + - * / ^ and functions of one argument, but "
        f"something else begins at character {node.col_offset + 1}."
    )


def _usual_names(used: set[str]) -> tuple[str, ...]:
    numbers = [int(name[1:]) for name in used if re.fullmatch(r"[qp][1-9][0-9]?", name)]
    return default_state_names(2 * max(numbers), canonical=True) if numbers else ("q", "p")


def _as_parsed(name: str) -> str:
    """Python's parser normalises names, so that ϕ becomes φ."""
    return unicodedata.normalize("NFKC", name)
