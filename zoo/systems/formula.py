"""A system's formula as a JAX function of its state."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from sympzoo.models import checks
from sympzoo.models.cards.card import default_state_names
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.given.formula import (
    CONSTANTS,
    Program,
    as_parsed,
    evaluate,
    names_in,
    program_of,
)
from sympzoo.models.scaling import Scalar, State


@dataclasses.dataclass(frozen=True, eq=False)
class Formula:
    """A function of one state. Make one with `parse_formula`.

    Attributes:
        keywords: The free names that it holds, whose values a call must give.
    """

    state_names: tuple[str, ...]
    program: Program
    keywords: tuple[str, ...] = ()

    def __call__(self, x: State, /, **keywords: Any) -> Scalar:
        given = keywords | dict(zip(self.state_names, x, strict=True))
        return jnp.asarray(evaluate(self.program, given))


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
    program = program_of(text)
    values = _values_of(parameters or {}, names_in(program))
    program = tuple(values.get(item, item) for item in program)  # type: ignore[arg-type]
    used = names_in(program)
    names = _usual_names(used) if state_names is None else tuple(state_names)
    known = set(map(as_parsed, names))
    if len(known) < len(names):
        raise SympzooError(f"The states need different names, got {', '.join(names)}.")
    for name in sorted(known & values.keys()):
        raise SympzooError(f"{name} cannot be both a state and a parameter.")
    keywords = tuple(name for name in free if as_parsed(name) in used - known)
    for name in sorted(used - known - CONSTANTS.keys() - set(map(as_parsed, keywords))):
        raise SympzooError(
            f"The formula uses {name!r}, which is none of its states ({', '.join(names)}). Name "
            "the states with `state_names=`, or give a parameter its value with `parameters=`."
        )
    if not used & known:
        raise SympzooError("The formula depends on no state.")
    return Formula(names, program, keywords)


def constant(text: str) -> float:
    """The value of a formula with no state in it, such as 2*pi."""
    program = program_of(text)
    for name in names_in(program) - CONSTANTS.keys():
        raise unknown("constant", name, CONSTANTS)
    with jax.enable_x64(True):
        return float(Formula((), program)(jnp.zeros(0)))


def _values_of(parameters: Mapping[str, float], used: set[str]) -> dict[str, float]:
    for name in parameters:
        if as_parsed(name) not in used:
            raise unknown("parameter", name, sorted(used))
    return {as_parsed(k): float(checks.numbers(k, value, ())) for k, value in parameters.items()}


def _usual_names(used: set[str]) -> tuple[str, ...]:
    numbers = [int(name[1:]) for name in used if re.fullmatch(r"[qp][1-9][0-9]?", name)]
    return default_state_names(2 * max(numbers), canonical=True) if numbers else ("q", "p")
