"""A model's card: what it is, where it is valid, and what was measured."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.parameters import Condition, Parameter, Similarity
from sympzoo.models.cards.record import Interval, Record

FORMAT_VERSION = 2


class Written(Record, frozen=True, kw_only=True):
    """A term as a formula, with the names by which it knows the states and the inputs."""

    text: str
    states: tuple[str, ...]
    inputs: tuple[str, ...] = ()


class Card(Record, frozen=True, kw_only=True):
    """Everything about a model but its weights.

    Attributes:
        architecture: Its name in the registry.
        settings: The options that rebuild it.
        functions: The terms that the user gave as Python functions, which no file holds.
        formulas: The terms that the user gave as formulas.
        parts: The cards of the two models in a composition.
        past_inputs: How many earlier values of each recorded input are among the inputs.
        measured: The states and outputs that its data held, unless it held every state.
        parameters: The value and the range of each named physical constant.
        similarity: The exact change of units that the parameters make, if they make one.
        series: What the weights depend on: parameters, ratios of them, the step or the time.
        dt: The default step.
        system: The catalogue's system that it was trained on.
        errors: Figures measured on data that training never saw.
        recipe: How it was trained.
        weights_hash: SHA-256 of the weights that `system`, `errors` and `recipe` describe.
    """

    format_version: int = FORMAT_VERSION
    architecture: str
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    functions: tuple[str, ...] = ()
    formulas: dict[str, Written] = msgspec.field(default_factory=dict)
    parts: tuple["Card", ...] = ()
    state_names: tuple[str, ...]
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    past_inputs: Annotated[int, msgspec.Meta(ge=0)] = 0
    measured: tuple[str, ...] = ()
    parameters: dict[str, Parameter] = msgspec.field(default_factory=dict)
    similarity: Similarity | None = None
    series: dict[str, Condition] = msgspec.field(default_factory=dict)
    dt: Annotated[float, msgspec.Meta(gt=0)] | None = None
    limits: Limits | None = None
    system: str | None = None
    errors: dict[str, float] = msgspec.field(default_factory=dict)
    recipe: dict[str, Any] = msgspec.field(default_factory=dict)
    weights_hash: str | None = None

    @property
    def box(self) -> tuple[Interval | None, ...]:
        """The interval, or None, that the limits give each state."""
        return (self.limits or Limits()).box(len(self.state_names)).intervals

    def __hash__(self) -> int:
        # A card is static data under `jit`, which must hash it despite its dictionaries.
        return hash((self.architecture, self.dt, self.weights_hash))


def numbered(letter: str, count: int) -> tuple[str, ...]:
    return tuple(f"{letter}{i + 1}" for i in range(count))


def with_past_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    """The names of some inputs, and then those of their last `count` values."""
    return (*names, *(f"{name}_lag{lag}" for lag in range(1, count + 1) for name in names))


def default_state_names(dim: int, *, canonical: bool) -> tuple[str, ...]:
    """`q1..qn, p1..pn` for canonical states, and otherwise `x1..xn`."""
    return numbered("q", dim // 2) + numbered("p", dim // 2) if canonical else numbered("x", dim)
