"""Training schemes: the mean slope (z₁ − z₀)/h that a field predicts, given both ends of a step.

With both ends known, a mono-implicit scheme needs no solve. The symmetric ones are from
J. Cash and A. Singhal, "High order methods for the numerical solution of two-point boundary value
problems" (1982).
"""

from collections.abc import Callable
from typing import Literal

from sympzoo.models.integrators.stages import StageField, at_stages
from sympzoo.models.scaling import Scalar, State

SchemeName = Literal["euler", "rk4", "midpoint", "symmetric4", "symmetric6"]


def euler(field: StageField, start: State, end: State, h: Scalar) -> State:
    return field(start, 0.0)


def rk4(field: StageField, start: State, end: State, h: Scalar) -> State:
    first = field(start, 0.0)
    second = field(start + h / 2 * first, 0.5)
    third = field(start + h / 2 * second, 0.5)
    return (first + 2 * (second + third) + field(start + h * third, 1.0)) / 6


def midpoint(field: StageField, start: State, end: State, h: Scalar) -> State:
    return field((start + end) / 2, 0.5)


def symmetric4(field: StageField, start: State, end: State, h: Scalar) -> State:
    first, last = at_stages(field, [start, end], [0, 1])
    middle = field((start + end) / 2 + h / 8 * (first - last), 0.5)
    return (first + 4 * middle + last) / 6


def symmetric6(field: StageField, start: State, end: State, h: Scalar) -> State:
    first, last = at_stages(field, [start, end], [0, 1])
    quarters = [
        (27 * start + 5 * end) / 32 + h / 64 * (9 * first - 3 * last),
        (5 * start + 27 * end) / 32 + h / 64 * (3 * first - 9 * last),
    ]
    early, late = at_stages(field, quarters, [0.25, 0.75])
    middle = field((start + end) / 2 + h / 24 * (5 * (last - first) + 16 * (early - late)), 0.5)
    return (7 * (first + last) + 32 * (early + late) + 12 * middle) / 90


SCHEMES: dict[str, Callable[[StageField, State, State, Scalar], State]] = {
    scheme.__name__: scheme for scheme in (euler, rk4, midpoint, symmetric4, symmetric6)
}
