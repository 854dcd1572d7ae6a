"""Named physical constants: their ranges, and the changes of units that they make."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from sympzoo.models.cards.record import Interval, Record
from sympzoo.models.errors import SympzooError

Powers = dict[str, float]
"""A product of powers of parameters: {"length": 0.5, "gravity": -0.5} is √(length / gravity)."""


class Range(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The numbers from `low` to `high`, without zero if `nonzero`. None is no bound."""

    low: float | None = None
    high: float | None = None
    nonzero: bool = False

    def contains(self, value: Any) -> Any:
        """Traceable. A value that rounding alone has moved past an end is still inside."""
        slack = 8 * float(np.finfo(value.dtype).eps)
        low = -math.inf if self.low is None else self.low - slack * abs(self.low)
        high = math.inf if self.high is None else self.high + slack * abs(self.high)
        inside = (value >= low) & (value <= high)
        return inside & (abs(value) > 0) if self.nonzero else inside

    def describe(self) -> str:
        if self.low is not None and self.high is not None:
            ends = f"{self.low:.6g} to {self.high:.6g}"
            return f"only {self.low:.8g}" if self.low == self.high else ends
        if self.low is not None:
            return f"above {self.low:g}" if self.nonzero else f"{self.low:g} or more"
        if self.high is not None:
            return f"up to {self.high:g}"
        return "any value but 0" if self.nonzero else "any value"


class Parameter(Range, frozen=True, kw_only=True):
    """A parameter's present value, and the range in which the model is valid."""

    value: float

    @classmethod
    def parse(cls, name: str, given: Any) -> "Parameter":
        """From a number, (low, high) or (value, low, high)."""
        try:
            numbers = np.asarray(given, np.float64).ravel().tolist()
        except (TypeError, ValueError):
            numbers = []
        if not (1 <= len(numbers) <= 3 and np.isfinite(numbers).all()):
            raise SympzooError(
                f"The parameter {name} must be a number, (low, high) or (value, low, high), "
                f"got {given!r}."
            )
        if len(numbers) == 1:
            return cls(value=numbers[0])
        value, low, high = numbers if len(numbers) == 3 else [sum(numbers) / 2, *numbers]
        if not low <= value <= high:
            raise SympzooError(f"The parameter {name} needs low ≤ value ≤ high, got {given!r}.")
        return cls(value=value, low=low, high=high)


class Ratio(Range, frozen=True, kw_only=True):
    """A dimensionless product of the parameters, and its range.

    Attributes:
        root: The weights are a series in this root of it, in which they vary more smoothly.
    """

    powers: Powers
    root: Annotated[int, msgspec.Meta(ge=1)] = 1

    def of(self, values: Mapping[str, Any]) -> Any:
        with np.errstate(all="ignore"):
            return math.prod(values[name] ** power for name, power in self.powers.items())


class Condition(Record, frozen=True, kw_only=True):
    """Something that the weights are a series in: "dt", "t", a parameter or a ratio.

    Attributes:
        degree: Of the series. For the time, the number of harmonics.
        interval: Over which the series is laid out, which the first fit takes from its data. For
            the time, one period.
    """

    degree: Annotated[int, msgspec.Meta(ge=1, le=32)]
    interval: Interval | None = None

    def __post_init__(self) -> None:
        if self.interval and not -math.inf < self.interval[0] < self.interval[1] < math.inf:
            raise ValueError(f"the interval {self.interval} is empty or not finite")


class Factors(NamedTuple):
    """A change of units: by how much each state, the time and each input is multiplied."""

    state: Any
    time: Any
    inputs: Any


class Similarity(Record, frozen=True, kw_only=True):
    """How a system's parameters rescale its motion exactly: its dimensional analysis.

    Attributes:
        states, time, inputs: The natural unit of each. In those units, the motion depends on
            the parameters through the ratios alone.
    """

    states: tuple[Powers, ...]
    time: Powers
    inputs: tuple[Powers, ...] = ()
    ratios: dict[str, Ratio] = msgspec.field(default_factory=dict)

    def factors(self, before: Mapping[str, float], changed: Mapping[str, Any]) -> Factors:
        """From the units at the values `before` to those after a change, with any leading axes."""
        units = (*self.states, self.time, *self.inputs)
        product: Any = np.ones(len(units), np.float32)
        for name, value in changed.items():
            if (powers := np.array([unit.get(name, 0) for unit in units], value.dtype)).any():
                with np.errstate(all="ignore"):
                    product = product * (value / before[name])[..., None] ** powers
        dim = len(self.states)
        return Factors(product[..., :dim], product[..., dim], product[..., dim + 1 :])


def conditions_at(similarity: Similarity | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """What weights and limits may depend on: each parameter, and the root of each ratio."""
    ratios = similarity.ratios if similarity else {}
    with np.errstate(invalid="ignore"):
        return {**values, **{name: r.of(values) ** (1 / r.root) for name, r in ratios.items()}}


def bounded_values(
    parameters: Mapping[str, Parameter], similarity: Similarity | None, changed: Mapping[str, Any]
) -> Iterator[tuple[str, Any, Range]]:
    """Each parameter that is changed, and each ratio that changes with it: name, value, range."""
    for name, value in changed.items():
        yield name, value, parameters[name]
    values = {name: parameter.value for name, parameter in parameters.items()} | dict(changed)
    for ratio in similarity.ratios.values() if similarity else ():
        if ratio.powers.keys() & changed.keys():
            yield formula(ratio.powers), ratio.of(values), ratio


def first_out_of_range(
    parameters: Mapping[str, Parameter], similarity: Similarity | None, changed: Mapping[str, Any]
) -> str | None:
    """Words for the first of those that lies outside its range, if one does. Takes numpy arrays."""
    for name, value, valid in bounded_values(parameters, similarity, changed):
        for outside in np.asarray(value)[~valid.contains(value)][:1]:
            return f"{name} = {outside:.8g} is outside the model's limits ({valid.describe()})"
    return None


def quotient(above: Powers, below: Powers) -> Powers:
    return {name: above.get(name, 0) - below.get(name, 0) for name in above | below}


def formula(powers: Powers) -> str:
    """A product of powers as text, such as "mass2 / mass1"."""
    factors = (
        ("* " if power > 0 else "/ ") + (name if abs(power) == 1 else f"{name}^{abs(power):g}")
        for name, power in powers.items()
    )
    return " ".join(["1", *factors]).removeprefix("1 * ")
