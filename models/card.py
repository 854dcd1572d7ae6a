"""A model's card: what it is, where it is valid, and what was measured. Needs no JAX."""

from typing import Annotated, Any

import msgspec

FORMAT_VERSION = 1

Interval = tuple[float, float]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Immutable data that is checked field by field when read."""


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


class Card(Record, frozen=True, kw_only=True):
    """Everything about a model but its weights.

    Attributes:
        architecture: Its name in the registry.
        settings: The options that rebuild it.
        functions: The terms that the user gave as Python functions, which no file holds.
        parts: The cards of the two models in a composition.
        dt: The default step.
        system: The catalogue's system that it was trained on.
        errors: Figures measured on data that training never saw.
        recipe: How it was trained.
        weights_hash: SHA-256 of the weights that `errors` and `recipe` describe.
    """

    format_version: int = FORMAT_VERSION
    architecture: str
    settings: dict[str, Any] = {}
    functions: tuple[str, ...] = ()
    parts: tuple["Card", ...] = ()
    state_names: tuple[str, ...]
    input_names: tuple[str, ...] = ()
    dt: Annotated[float, msgspec.Meta(gt=0)] | None = None
    limits: Limits | None = None
    system: str | None = None
    errors: dict[str, float] = {}
    recipe: dict[str, Any] = {}
    weights_hash: str | None = None

    @property
    def box(self) -> tuple[Interval | None, ...]:
        """The interval, or None, that the limits give each state."""
        intervals = (self.limits and self.limits.states) or (None,)
        return intervals * (len(self.state_names) // len(intervals))

    def __hash__(self) -> int:
        # A card is static data under `jit`, which must hash it despite its dictionaries.
        return hash((self.architecture, self.dt, self.weights_hash))


def numbered(letter: str, count: int) -> tuple[str, ...]:
    return tuple(f"{letter}{i + 1}" for i in range(count))


def default_state_names(dim: int, *, canonical: bool) -> tuple[str, ...]:
    """`q1..qn, p1..pn` for canonical states, and otherwise `x1..xn`."""
    return numbered("q", dim // 2) + numbered("p", dim // 2) if canonical else numbered("x", dim)
