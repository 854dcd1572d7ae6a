"""What an FMU tells its host: its variables, the steps that it takes, and a default run."""

import sys
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from sympzoo.export.fmi.field import Field
from sympzoo.export.interface import Arrays, Step
from sympzoo.export.probes import ranges
from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.parameters import Powers
from sympzoo.models.errors import SympzooError
from sympzoo.models.running import guard

DEFAULT_STEPS = 500
"""PyFMI ignores the step that an FMU asks for, and divides every default run into this many."""

NO_LONGEST_STEP = sys.float_info.max

_HOST_ROUNDING = 1e-7
"""The relative error of a step that a host keeps in single precision, or writes with 8 digits."""

_LARGEST_DRIFT = 1e-3
"""However roughly its step is known, a model runs no faster or slower than its host than this."""


class Variable(NamedTuple):
    """A number that the host can set. Its place in the list is its value reference.

    Attributes:
        nominal: Its usual size, to which a solver relates its tolerance.
        low, high: Its limits, or None.
    """

    name: str
    causality: str
    start: float
    nominal: float
    low: float | None = None
    high: float | None = None


class Clock(NamedTuple):
    """The steps into which an FMU divides a communication step.

    Attributes:
        tolerance: How far the host's step may be from a fixed one, which is known no better.
        unit: The tunable parameters in which a range of steps grows, with the power of each.
    """

    shortest: float
    longest: float
    tolerance: float
    unit: Powers

    def longest_at(self, step: Step, inputs: Arrays) -> Any:
        """The longest step at each state's parameters."""
        if not self.unit:
            return np.full(len(inputs["x"]), self.longest)
        return self.longest * guard.units(step.card, step.drive_of(inputs).parameters).time

    @property
    def fixed(self) -> bool:
        return self.shortest == self.longest


def describe(step: Step, field: Field | None) -> dict[str, Any]:
    """What the templates of the description and of the source are filled with."""
    variables = _variables(step)
    derivatives = [f"der({name})" for name in step.card.state_names] if field else []
    names = [*(each.name for each in variables), *derivatives, *step.card.output_names]
    for name, count in Counter(names).items():
        if count > 1 or not (name and name.isprintable()):
            raise SympzooError(f"An FMU's variables need different, printable names, not {name!r}.")
    return {
        "step": step,
        "field": field,
        "variables": variables,
        "derivatives": derivatives,
        "time_unit": _time_unit(step),
        "clock": clock_of(step),
        "experiment": default_experiment(step),
    }


def _variables(step: Step) -> list[Variable]:
    """The states, the inputs and the parameters. The past values of inputs are the FMU's own."""
    signature, typical, variables = step.model.signature, ranges(step), []
    for causality, array, names in (
        ("output", "x", signature.states),
        ("input", "u", signature.recorded_inputs),
        ("parameter", "parameters", step.options.parameters),
    ):
        for i, name in enumerate(names):
            centre, reach = (float(each[i]) for each in typical[array])
            low, high = _limits_of(step, array, i)
            is_zero = array == "u" and (low or 0) <= 0 <= (high or 0)
            start, nominal = 0.0 if is_zero else centre, abs(centre) + reach or 1.0
            ends = (low, high) if step.options.guard and _has_fixed_unit(step, array, i) else ()
            variables.append(Variable(name, causality, start, nominal, *ends))
    return variables


def _limits_of(step: Step, array: str, i: int) -> tuple[float | None, float | None]:
    limits = step.card.limits or Limits()
    if array == "parameters":
        parameter = step.card.parameters[step.options.parameters[i]]
        return parameter.low, parameter.high
    if array == "x" and i in limits.angles:  # Its interval comes round again in every turn.
        return None, None
    intervals = step.card.box if array == "x" else limits.inputs
    return (intervals and intervals[i]) or (None, None)


def _has_fixed_unit(step: Step, array: str, i: int) -> bool:
    """Whether a variable's limits stay where they are when the host tunes a parameter."""
    if not (similarity := step.card.similarity) or array == "parameters":
        return True
    units = similarity.states if array == "x" else similarity.inputs
    return not (units and _tunable(step, units[i]))


def _time_unit(step: Step) -> Powers:
    return _tunable(step, step.card.similarity.time) if step.card.similarity else {}


def _tunable(step: Step, unit: Powers) -> Powers:
    return {name: unit[name] for name in step.options.parameters if unit.get(name)}


def clock_of(step: Step) -> Clock:
    limits, dt = step.card.limits or Limits(), step.options.dt
    if dt is None:
        shortest, longest = limits.steps or (0.0, step.card.dt or NO_LONGEST_STEP)
        if not step.options.guard:
            shortest = 0.0
        if shortest == longest:
            raise SympzooError(
                f"This model has one step, which changes with {' and '.join(_time_unit(step))}, so "
                "no host could keep to it. Give that a value, or use a model of a range of steps."
            )
        slack = limits.dt_tolerance
        unit = _time_unit(step) if longest < NO_LONGEST_STEP else {}
        return Clock(max(0.0, shortest - slack), longest + slack, 0.0, unit)
    if dt <= 0:
        raise SympzooError(f"An FMU steps forward in time, so dt cannot be {dt}.")
    # A step that was chosen from a range is exact. One that was estimated from a recording is not.
    accuracy = limits.dt_tolerance / dt if dt == limits.only_step else 0.0
    return Clock(dt, dt, dt * min(max(accuracy, _HOST_ROUNDING), _LARGEST_DRIFT), {})


def default_experiment(step: Step, count: int = DEFAULT_STEPS) -> dict[str, float]:
    """The attributes of a run of this many steps, from a time that the model knows."""
    first, last = (step.card.limits or Limits()).time or (-np.inf, np.inf)
    start = 0.0 if first <= 0 < last else first
    if not (dt := step.options.dt or step.card.dt):
        return {"startTime": start}
    return {"startTime": start, "stopTime": start + count * dt, "stepSize": dt}
