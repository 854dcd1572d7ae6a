"""Formulas, whose text is parsed into a tree and interpreted, never run."""

import ast
import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp

from sympzoo.models.errors import SympzooError, unknown

MAX_LENGTH = 4000

Program = tuple[float | str | tuple[Callable[..., Any], int], ...]
"""In postfix order: numbers, names, and functions with their number of arguments."""

CONSTANTS = {"pi": math.pi, "e": math.e}
_SMOOTH = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh"
_FUNCTIONS = {name: (getattr(jnp, name), 1) for name in _SMOOTH.split()}
_CORNERS: dict[str, Any] = {"abs": (jnp.abs, 1), "sign": (jnp.sign, 1)}
_CORNERS |= {"min": (jnp.minimum, 2), "max": (jnp.maximum, 2)}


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


def program_of(text: str, *, of_term: bool = False) -> Program:
    """Read numbers, names, + - * / ^, brackets and the elementary functions.

    Args:
        of_term: Also read what a model's term may hold: lists, abs, sign, min and max.
    """
    pending, program = [_tree(text, of_term)], []
    while pending:  # No recursion, so a long sum cannot exhaust the stack.
        item, arguments = _instruction(pending.pop(), of_term)
        program.append(item)
        pending += arguments
    return tuple(program[::-1])


def names_in(program: Program) -> set[str]:
    return {item for item in program if isinstance(item, str)}


def length_of(program: Program) -> int:
    """That of a list, and otherwise one."""
    last = program[-1]
    return last[1] if isinstance(last, tuple) and last[0] is _stacked else 1


def evaluate(program: Program, values: Mapping[str, Any]) -> Any:
    """The formula's value, given one for each name but pi and e."""
    values = CONSTANTS | {as_parsed(name): value for name, value in values.items()}
    stack: list[Any] = []
    for item in program:
        if isinstance(item, tuple):
            function, count = item
            stack[-count:] = [function(*stack[-count:])]
        else:
            stack.append(values[item] if isinstance(item, str) else item)
    return stack[0]


def as_parsed(name: str) -> str:
    """Python's parser normalises names, so that ϕ becomes φ."""
    return unicodedata.normalize("NFKC", name)


def _tree(text: str, has_lists: bool) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise SympzooError(f"A formula has at most {MAX_LENGTH} characters, got {len(text)}.")
    if stray := re.search(r"[^\w\s+\-*/^().," + r"\[\]" * has_lists + "]", text):
        raise SympzooError(f"A formula cannot hold {stray[0]!r}.")
    try:
        with warnings.catch_warnings(action="error"):
            return ast.parse(" ".join(text.split()).replace("^", "**"), mode="eval").body
    except SyntaxError as error:
        cause = error.msg.split(". ")[0]
        raise SympzooError(f"Cannot read the formula: {cause}. A product needs its *.") from None
    except (RecursionError, MemoryError):
        raise SympzooError("The formula is nested too deeply.") from None


def _instruction(node: ast.expr, of_term: bool) -> tuple[Any, list[ast.expr]]:
    """What a node does, and its arguments."""
    functions = _FUNCTIONS | _CORNERS if of_term else _FUNCTIONS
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
        case ast.List(elts=entries) | ast.Tuple(elts=entries) if of_term and entries:
            return (_stacked, len(entries)), entries
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in functions:
                raise unknown("function", name, functions)
            if len(arguments) == functions[name][1]:
                return functions[name], arguments
    raise SympzooError(
        "A formula holds only real numbers, states, + - * / ^ and functions of one argument, but "
        f"something else begins at character {node.col_offset + 1}."
    )


def _stacked(*entries: Any) -> Any:
    if len(set(map(jnp.shape, entries))) > 1:
        raise SympzooError("The rows of a matrix in a formula must be of one length.")
    return jnp.array(entries)
