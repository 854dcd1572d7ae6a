"""The degrees that a model is likely to need, from how fast the true system's series fall off."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import chebyshev

from sympzoo.models.cards.parameters import Condition
from sympzoo.models.cards.record import Interval
from sympzoo.systems.custom import CustomSystem

_NODES, _PHASES = chebyshev.chebpts1(16), np.arange(16) / 16
_STATES = 64
_SHARE_OF_A_SERIES = 0.7  # Layers compose, so their weights need a lower degree than the flow has.
_HIGHEST_DEGREE = 14
# A series that falls off no further than this has a singularity on its chord, and tells nothing.
_SLOW_FALL, _DEGREE_IF_SINGULAR = 0.1, 6


def layer_degree(truth: CustomSystem, dt: float, error: float) -> int:
    """That of a polynomial H whose field is as good as the true one, along chords of the region."""
    system, x = truth.probes
    chords = np.roll(x, 1, axis=0) - x
    chords[:, truth.angles] = 0.0
    moves = dt * system.vector_field(x + (1 + _NODES[:, None, None]) / 2 * chords)
    if _degree(moves, _SLOW_FALL * np.nanmedian(np.abs(moves))) > _HIGHEST_DEGREE:
        return _DEGREE_IF_SINGULAR
    return min(_degree(moves, error) + 1, _HIGHEST_DEGREE)


def layer_harmonics(truth: CustomSystem, dt: float, error: float) -> int:
    """The most that the field has in any angle."""
    system, x = truth.probes
    turns = 2 * np.pi * _PHASES[:, None, None, None] * np.eye(system.dim)[truth.angles, None]
    return _harmonics(dt * system.vector_field(x + turns), error)


def weight_series(truth: CustomSystem, steps: Interval, error: float) -> dict[str, Condition]:
    """What the weights must depend on, and to what degree."""
    system, x, dt = truth.member(steps[1]), truth.probes[1][:_STATES], steps[1]
    values = {name: each[:_STATES] for name, each in truth.probes[0].parameters.items()}

    def moves(dt: object = dt, t: object = 0.0, **changed: np.ndarray) -> np.ndarray:
        """Those of every state, under each of the conditions along the first axis."""
        starts = np.broadcast_to(x, (len(_NODES), *x.shape))
        columns = {k: np.broadcast_to(v, starts.shape[:2]) for k, v in (values | changed).items()}
        return system.with_parameters(**columns).flow(starts, dt, t=t) - x

    def condition(moves: np.ndarray, ends: Sequence[float]) -> Condition:
        degree = math.ceil(_SHARE_OF_A_SERIES * _degree(moves, error))
        return Condition(degree=degree, interval=(ends[0], ends[1]))

    series = {}
    for name, ends in truth.family(steps).ranges.items():
        series[name] = condition(moves(dt, 0.0, **{name: _nodes_in(ends)}), ends)
    if steps[0] < steps[1]:
        lengths = _nodes_in(steps)
        series["dt"] = condition(moves(lengths) * (dt / lengths)[..., None], steps)
    if truth.period and truth.takes_time:
        harmonics = _harmonics(moves(dt, truth.period * _PHASES[:, None]), error)
        series["t"] = Condition(degree=harmonics, interval=(0.0, truth.period))
    return series


def _nodes_in(ends: Interval) -> np.ndarray:
    return ends[0] + (ends[1] - ends[0]) * (1 + _NODES[:, None]) / 2


def _degree(values: np.ndarray, error: float) -> int:
    """Of a Chebyshev series through the values at the nodes, which lie along the first axis."""
    values = np.nan_to_num(values.reshape(len(values), -1), posinf=0.0, neginf=0.0)
    return _last_above(chebyshev.chebfit(_NODES, values, len(_NODES) - 1), error)


def _harmonics(values: np.ndarray, error: float) -> int:
    return _last_above(2 * np.fft.rfft(values, axis=0) / len(values), error)


def _last_above(coefficients: np.ndarray, error: float) -> int:
    """The last order that matters, and at least the first."""
    sizes = np.abs(coefficients).reshape(len(coefficients), -1).max(axis=1)
    return int(np.flatnonzero(sizes > max(error, 1e-13 * sizes.max())).max(initial=1))
