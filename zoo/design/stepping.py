"""Choosing the step at which a unit of time costs the least."""

import math
import time
from collections.abc import Callable

from sympzoo.design.sizing import Sized, Sizing
from sympzoo.models.errors import SympzooError
from sympzoo.systems import properties
from sympzoo.systems.custom import CustomSystem

_DIGITS = (1, 2, 5)
_SHORTEST, _LONGEST = 0.02, 2 * math.pi  # In radians of the fastest motion.
_WORTHWHILE = 0.85  # Another step must cost at most this share.


def at_the_best_step(
    truth: CustomSystem, sizing: Callable[[float], Sizing], deadline: float
) -> Sized:
    """Start at about a radian of the fastest motion, and go on in whichever direction pays.

    If no step reaches the goal, the result is the most accurate model.
    """
    rate = properties.fastest_rate(*truth.probes) or 1.0
    rung = math.floor(-3 * math.log10(rate) + 0.1)

    def sized(rung: int, most_cost: float = math.inf) -> Sized:
        # A step that is too long must leave time for a shorter one.
        halfway = (time.monotonic() + deadline) / 2
        return sizing(_step(rung)).cheapest(halfway, most_cost)

    def may_try(rung: int) -> bool:
        return _SHORTEST <= rate * _step(rung) <= _LONGEST and time.monotonic() < deadline

    first, best = rung, sized(rung)
    if best.model.linear and not best.model.card.series:  # It is exact at any step.
        return best
    while best.error > best.sizing.goal and may_try(rung := rung - 1):
        best = min(best, sized(rung), key=lambda each: each.error)
    for direction in (1, -1) if rung == first else (-1,):
        start = rung
        while best.error <= best.sizing.goal and may_try(other := rung + direction):
            most_cost = _WORTHWHILE * best.cost * _step(other) / _step(rung)
            try:
                rival = sized(other, most_cost)
            except SympzooError:  # A longer step may carry a state into a singularity.
                break
            if rival.error > rival.sizing.goal or rival.cost > most_cost:
                break
            rung, best = other, rival
        if rung != start:
            break
    return best


def _step(rung: int) -> float:
    """The rungs are …, 0.5, 1, 2, 5, 10, …, with 1 at zero."""
    decade, digit = divmod(rung, len(_DIGITS))
    return float(f"{_DIGITS[digit]}e{decade}")
