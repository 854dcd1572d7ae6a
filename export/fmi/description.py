"""What an FMU tells its host: its variables, the steps that it takes, and a default run."""

import sys
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from sympzoo.export.fmi.field import Field
from sympzoo.export.interface import Step
from sympzoo.export.probes import ranges
from sympzoo.models.errors import SympzooError
from sympzoo.models.limits import Limits
from sympzoo.models.record import Interval

DEFAULT_STEPS = 500
"""PyFMI ignores the step that an FMU asks for, and divides every default run into this many."""

_HOST_ROUNDING = 1e-7
"""The relative error of a step that a host keeps in single precision, or writes with 8 digits."""

_LARGEST_DRIFT = 1e-3
"""However roughly its step is known, a model runs no faster or slower than its host than this."""


class Variable(NamedTuple):
    """A number that the host can set. Its place in the list is its value reference.

    Attributes:
        nominal: Its usual size, to which a solver relates its tolerance.
    """

    name: str
    causality: str
    start: float
    nominal: float
    limits: Interval | None


class Clock(NamedTuple):
    """The steps into which an FMU divides a communication step.

    Attributes:
        tolerance: How far a step may lie outside that range, since it is known no better.
    """

    shortest: float
    longest: float
    tolerance: float

    @property
    def fixed(self) -> bool:
        return self.shortest == self.longest


def describe(step: Step, field: Field | None) -> dict[str, Any]:
    """What the templates of the description and of the source are filled with."""
    variables = _variables(step)
    derivatives = [f"der({name})" for name in step.card.state_names] if field else []
    for name, count in Counter([each.name for each in variables] + derivatives).items():
        if count > 1 or not (name and name.isprintable()):
            raise SympzooError(f"An FMU's variables need different, printable names, not {name!r}.")
    return {
        "step": step,
        "field": field,
        "variables": variables,
        "derivatives": derivatives,
        "clock": clock_of(step),
        "experiment": default_experiment(step),
    }


def _variables(step: Step) -> list[Variable]:
    """The states, and then the inputs. The FMU keeps the past values of inputs to itself."""
    signature, typical = step.model.signature, ranges(step)
    limits = step.card.limits or Limits()
    groups = (
        ("output", signature.states, "x", step.card.box),
        ("input", signature.recorded_inputs, "u", limits.inputs),
    )
    variables = []
    for causality, names, array, intervals in groups:
        for i, name in enumerate(names):
            centre, reach = (float(each[i]) for each in typical[array])
            interval = intervals[i] if intervals and step.options.guard else None
            low, high = interval or (-np.inf, np.inf)
            start = 0.0 if causality == "input" and low <= 0 <= high else centre
            variables.append(Variable(name, causality, start, abs(centre) + reach or 1.0, interval))
    return variables


def clock_of(step: Step) -> Clock:
    limits, dt = step.card.limits or Limits(), step.options.dt
    if dt is None:
        shortest, longest = limits.dt or (0.0, step.card.dt or sys.float_info.max)
        return Clock(shortest if step.options.guard else 0.0, longest, limits.dt_tolerance)
    if dt <= 0:
        raise SympzooError(f"An FMU steps forward in time, so dt cannot be {dt}.")
    # A step that was chosen from a range is exact. One that was estimated from a recording is not.
    accuracy = limits.dt_tolerance / dt if limits.fixed_step else 0.0
    return Clock(dt, dt, dt * min(max(accuracy, _HOST_ROUNDING), _LARGEST_DRIFT))


def default_experiment(step: Step, count: int = DEFAULT_STEPS) -> dict[str, float]:
    """The attributes of a run of this many steps, from a time that the model knows."""
    first, last = (step.card.limits or Limits()).time or (-np.inf, np.inf)
    start = 0.0 if first <= 0 < last else first
    if not (dt := step.options.dt or step.card.dt):
        return {"startTime": start}
    return {"startTime": start, "stopTime": start + count * dt, "stepSize": dt}
