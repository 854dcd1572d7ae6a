"""Where a model is valid. Needs no JAX."""

from typing import Any

from sympzoo.models.record import Interval, Record


class Ellipsoid(Record, frozen=True, kw_only=True):
    """The states x with ‖axes · (x − centre)‖ ≤ 1. With a single axis, that is a slab."""

    centre: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, centre: Any, axes: Any) -> "Ellipsoid":
        """From numpy arrays."""
        return cls(centre=tuple(centre.tolist()), axes=tuple(map(tuple, axes.tolist())))


class Limits(Record, frozen=True, kw_only=True):
    """Where a trained model is valid. Whatever is left out has no bound.

    Attributes:
        dt: The shortest and the longest step; equal for a model of one fixed step.
        dt_tolerance: How far a step may lie outside `dt`, to allow for a file's rounding.
        states: An interval, or None, for each state. A single interval bounds every state.
        ellipsoids: Each must hold the state too.
        inputs: An interval, or None, for each input.
        time: The span over which a force of time was learned.
    """

    dt: Interval | None = None
    dt_tolerance: float = 0.0
    states: tuple[Interval | None, ...] = ()
    ellipsoids: tuple[Ellipsoid, ...] = ()
    inputs: tuple[Interval | None, ...] = ()
    time: Interval | None = None

    @property
    def fixed_step(self) -> bool:
        return self.only_step is not None

    @property
    def only_step(self) -> float | None:
        return self.dt[0] if self.dt and self.dt[0] == self.dt[1] else None
