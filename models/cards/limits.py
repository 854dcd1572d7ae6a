"""Where a model is valid, and how accurate it is there."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from sympzoo.models.cards.record import Interval, Record
from sympzoo.models.cards.shapes import Box, Ellipsoid, PolynomialRegion, scaled_interval
from sympzoo.models.cards.symmetric_shapes import EverySite, Revolved
from sympzoo.models.errors import SympzooError

MARGIN = 0.1
"""How far a box or an ellipsoid reaches beyond the data, as a share of its half range."""


class ExpectedError(Record, frozen=True, kw_only=True):
    """The error of one step, for each state or as one number for all, in the user's units.

    Attributes:
        typical: The RMS error where the data lies.
        worst: The largest to expect anywhere inside the limits.
        method: How these were found.
    """

    typical: tuple[float, ...]
    worst: tuple[float, ...]
    method: str

    def describe(self) -> str:
        return f"typically up to {max(self.typical):.1e}, at worst {max(self.worst):.1e}"

    def scaled(self, factors: np.ndarray) -> Self:
        typical, worst = (
            tuple(np.abs(each * factors).tolist()) for each in (self.typical, self.worst)
        )
        return msgspec.structs.replace(self, typical=typical, worst=worst)


class Limits(Record, frozen=True, kw_only=True):
    """Where a trained model is valid. Whatever is left out has no bound.

    Attributes:
        dt: The shortest and the longest step; equal for a model of one fixed step.
        dt_tolerance: How far a step may lie outside `dt`, to allow for a file's rounding.
        shorter_steps: Whether any shorter step is valid too, when it is asked for.
        states: An interval, or None, for each state. A single interval bounds every state.
        angles: The states whose interval is repeated after every whole turn.
        shapes: Each must hold the state too.
        conditions: The parameters, or ratios of them, that the shapes take after the states.
        inputs: An interval, or None, for each input.
        time: The span over which a force of time was learned.
        error: What to expect inside the limits.
        outdated: Whether the weights have changed since the limits were set.
    """

    dt: Interval | None = None
    dt_tolerance: float = 0.0
    shorter_steps: bool = False
    states: tuple[Interval | None, ...] = ()
    angles: tuple[int, ...] = ()
    shapes: tuple[Ellipsoid | PolynomialRegion | Revolved | EverySite, ...] = ()
    conditions: tuple[str, ...] = ()
    inputs: tuple[Interval | None, ...] = ()
    time: Interval | None = None
    error: ExpectedError | None = None
    outdated: bool = False

    @property
    def fixed_step(self) -> bool:
        return self.only_step is not None

    @property
    def only_step(self) -> float | None:
        """The one step that the model was trained on, to which an export is fixed by default."""
        return self.dt[0] if self.dt and self.dt[0] == self.dt[1] else None

    @property
    def steps(self) -> Interval | None:
        """All the steps that the model accepts."""
        return (0.0, self.dt[1]) if self.dt and self.shorter_steps else self.dt

    def box(self, dim: int) -> Box:
        """With an interval, or None, for each state of a model that has this many."""
        intervals = self.states or (None,)
        return Box(intervals=intervals * (dim // len(intervals)))

    def describe_shapes(self) -> str:
        return " and ".join(dict.fromkeys(shape.describe() for shape in self.shapes))

    def in_units(self, state: Any = 1.0, time: float = 1.0, inputs: Any = 1.0) -> Self:
        """The same limits after each state, the time and each input is multiplied by a factor."""
        state, inputs, time = np.atleast_1d(state), np.atleast_1d(inputs), float(time)
        coordinates = np.append(state, np.ones(len(self.conditions)))
        if any(abs(state[i % len(state)]) != 1 for i in self.angles):
            raise SympzooError("An angle cannot change its unit.")
        return msgspec.structs.replace(
            self,
            dt=scaled_interval(self.dt, time),
            dt_tolerance=abs(time) * self.dt_tolerance,
            states=Box(intervals=self.states).scaled(state).intervals,
            shapes=tuple(shape.scaled(coordinates) for shape in self.shapes),
            inputs=Box(intervals=self.inputs).scaled(inputs).intervals,
            time=scaled_interval(self.time, time),
            error=self.error and self.error.scaled(state),
        )

    def check(self, dim: int, input_count: int) -> None:
        """Refuse limits that do not suit a model of this many states and inputs."""
        if not (
            Box(intervals=self.states).suits(dim)
            and all(shape.suits(dim + len(self.conditions)) for shape in self.shapes)
            and set(self.angles) <= set(range(dim))
            and (not self.error or {len(self.error.typical), len(self.error.worst)} <= {1, dim})
        ):
            raise SympzooError(f"The limits do not describe {dim} states.")
        if len(self.inputs) not in (0, input_count):
            raise SympzooError(f"The limits do not describe {input_count} inputs.")
        for interval in (self.dt, self.time, *self.states, *self.inputs):
            if interval and not (np.isfinite(interval).all() and interval[0] <= interval[1]):
                raise SympzooError(f"The limit {interval} is no finite interval from low to high.")

    def within(self, other: "Limits", dim: int, angles: Sequence[int]) -> "Limits":
        """The steps and states that both admit, for a model with these angles."""
        if self.conditions or other.conditions:
            raise SympzooError(
                "Limits that depend on parameters cannot be joined. Lift them first."
            )
        boxes = (limits.box(dim).intervals for limits in (self, other))
        steps = _overlap(self.steps, other.steps)
        fixed = steps and steps[1] in (self.only_step, other.only_step)
        return Limits(
            dt=(steps[1], steps[1]) if steps and fixed else steps,
            shorter_steps=bool(steps and fixed and steps[0] == 0),
            dt_tolerance=max(self.dt_tolerance, other.dt_tolerance),
            states=tuple(map(_overlap, *boxes)),
            angles=tuple(i for i in angles if i in self.angles + other.angles),
            shapes=self.shapes + other.shapes,
            outdated=self.outdated or other.outdated,
        )


def _overlap(a: Interval | None, b: Interval | None) -> Interval | None:
    if a is None or b is None:
        return a or b
    low, high = max(a[0], b[0]), min(a[1], b[1])
    if low > high:
        raise SympzooError(f"The two models are valid nowhere together: {a} and {b} do not meet.")
    return low, high
