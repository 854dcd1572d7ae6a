"""What a designed step costs beside classical methods of the same error, all as exported C."""

import functools
from typing import NamedTuple

import numpy as np

from sympzoo.analysis.classical import integrators
from sympzoo.export.timing import NATIVE, CompiledLoop, best_seconds
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.systems.properties import is_separable
from sympzoo.systems.system import System

DESIGN = "design"

_STEPS = 20  # Of the design. Errors are compared after that time.
_COUNTS = np.unique(np.round(2 ** np.arange(0, 13, 0.5))).astype(int).tolist()
_BATCH, _JUDGED, _ONE_BY_ONE = 4096, 256, 256
_ROUNDING = 1e-12  # No method is asked for a smaller error than this share of the states' size.

# Each takes seconds to build. Where both kinds exist, an implicit one wins only by a higher order.
_IF_SEPARABLE = ("Verlet", "Yoshida 4", "Yoshida 6", "Gauss–Legendre 8", "DOP853")
_IF_NOT = ("Gauss–Legendre 4", "Gauss–Legendre 6", "Gauss–Legendre 8", "DOP853")


class Cost(NamedTuple):
    """The CPU time that a method takes for as long a stretch as one step of the design.

    Attributes:
        dt: The step at which its error is that of the design.
        one_state: In nanoseconds, when the steps of one state follow one another.
        in_a_batch: In nanoseconds for each state, when 4,096 take each step together.
    """

    dt: float
    one_state: float
    in_a_batch: float


def costs_at_equal_error(model: Model, system: System) -> dict[str, Cost]:
    """For the model with its guard, and for each classical method that can match its error."""
    dt, x = system.dt, system.sample_states(_BATCH, seed=0)
    own = CompiledLoop(model, flags=NATIVE, dt=dt)
    for steps in (_STEPS, 1):  # The orbits of a box may all leave it soon.
        if (stays := np.isfinite(own.batch(x, steps)).all(axis=1)).sum() >= _JUDGED:
            break
    else:
        raise SympzooError("Too few steps have a finite result to be timed.")
    x, span = (
        x[np.resize(np.random.default_rng(0).permutation(np.flatnonzero(stays)), _BATCH)],
        steps * dt,
    )
    truth = system.flow(x[:_JUDGED], span)

    def error(loop: CompiledLoop, count: int) -> float:
        with np.errstate(all="ignore"):
            found = np.sqrt(np.mean((loop.batch(x[:_JUDGED], count, span / count) - truth) ** 2))
        return float(found) if np.isfinite(found) else np.inf

    allowed, separable = max(error(own, steps), _ROUNDING * x.std()), is_separable(system, x)
    runs, methods = {DESIGN: (own, steps, float(steps))}, integrators(system, separable=separable)
    for name in _IF_SEPARABLE if separable else _IF_NOT:
        loop = CompiledLoop(methods[name], flags=NATIVE)
        fewer, worse = 0, np.inf
        for count in _COUNTS:
            if (found := error(loop, count)) <= allowed:
                runs[name] = loop, count, _interpolated(allowed, (found, worse), (count, fewer))
                break
            fewer, worse = count, found

    # A step costs the same however many follow, so a few of them are timed.
    calls = [
        functools.partial(run, states, min(count, _STEPS), span / count)
        for loop, count, _ in runs.values()
        for run, states in ((loop, x[:_ONE_BY_ONE]), (loop.batch, x))
    ]
    seconds = best_seconds(calls, rounds=5).reshape(-1, 2) / [_ONE_BY_ONE, _BATCH]
    return {
        name: Cost(span / needed, *(1e9 * each / min(count, _STEPS) * needed / steps).tolist())
        for (name, (_, count, needed)), each in zip(runs.items(), seconds, strict=True)
    }


def _interpolated(error: float, errors: tuple[float, float], counts: tuple[int, int]) -> float:
    """The count of steps, whole or not, that gives an error between two others."""
    if not 0 < errors[0] < errors[1] < np.inf:
        return counts[0]
    return float(np.exp(np.interp(np.log(error), np.log(errors), np.log(counts))))
