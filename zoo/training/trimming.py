"""Cutting from a model's limits the corners in which it runs wild.

A box and an ellipsoid reach beyond the data, where layers of high degree can feed one another.
"""

import msgspec
import numpy as np
from scipy.optimize import nnls

from sympzoo.models import guard
from sympzoo.models.card import Card
from sympzoo.models.limits import Ellipsoid, Limits
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.problem import Problem

MAX_CUTS = 8

_PROBES = 10_000
_WILDER_THAN_THE_DATA = 3.0
_NEAREST_STATES, _MOST_TRIES = 300, 50


def tamed(model: Model, pairs: Pair, problem: Problem) -> Model:
    """The model without the states whose step is far less linear than any in the data.

    Args:
        problem: That of single steps, which has the model's step compiled already.
    """
    limits = model.card.limits or Limits()
    if not (model.can_run_wild and limits.ellipsoids):
        return model
    states = np.concatenate([pairs.x, pairs.x_next])
    centre, spread = centre_and_spread(states)
    probes, dt = probes_within(model.card, states), pairs.dt.max()
    if not len(probes):
        return model
    # A step's error against standing still is its move.
    still = pairs.rows(np.full(len(probes), pairs.dt.argmax()))._replace(x=probes, x_next=probes)
    problem = problem.starting_from(model).on(still)
    moves = problem.terms(problem.start)[:, : model.dim]

    def features(x: np.ndarray) -> np.ndarray:
        return np.column_stack([(x - centre) / spread, np.ones(len(x))])

    speeds = (pairs.x_next - pairs.x) / pairs.dt[:, None] / spread
    linear = np.linalg.lstsq(features(pairs.x), speeds, rcond=1e-6)[0]
    usual = np.abs(speeds - features(pairs.x) @ linear).max() + np.abs(speeds).max() / 100
    with np.errstate(all="ignore"):
        found = np.abs(moves / dt / spread - features(probes) @ linear).max(1)
    wild = probes[~(found < _WILDER_THAN_THE_DATA * usual)]
    return model.with_limits(without(limits, wild, keeping=states)) if len(wild) else model


def probes_within(card: Card, states: np.ndarray, seed: int = 0) -> np.ndarray:
    """Random states all over the card's limits. What has no bound is taken from `states`."""
    rng, limits = np.random.default_rng(seed), card.limits or Limits()
    x = states[rng.integers(len(states), size=_PROBES)]
    low, high = np.transpose([interval or (-np.inf, np.inf) for interval in card.box])
    if limits.ellipsoids:
        centre, axes = _as_arrays(limits.ellipsoids[0])
        ball = rng.normal(size=(_PROBES, len(axes) + 2))
        ball = ball[:, 2:] / np.linalg.norm(ball, axis=1, keepdims=True)
        x = x + (ball - (x - centre) @ axes.T) @ np.linalg.pinv(axes).T
    else:
        bounded = np.isfinite(low)
        x[:, bounded] = rng.uniform(low[bounded], high[bounded], (_PROBES, bounded.sum()))
    x = np.clip(x, low, high)
    return x[np.broadcast_to(guard.inside(card, x, None, Drive()), len(x))]


def without(limits: Limits, bad: np.ndarray, *, keeping: np.ndarray) -> Limits:
    """The limits with flat cuts, each halfway from the hull of `keeping` to a bad state."""
    centre, axes = _as_arrays(limits.ellipsoids[0])
    kept, bad = (keeping - centre) @ axes.T, (bad - centre) @ axes.T
    bad, cuts = bad[np.argsort(np.linalg.norm(bad, axis=1))], list[Ellipsoid]()
    for _ in range(_MOST_TRIES):
        if not len(bad) or len(cuts) == MAX_CUTS:
            break
        normal = _away_from_hull(kept, bad[0])
        reach = (kept @ normal).max()
        if bad[0] @ normal < reach + 0.01:  # No flat cut reaches a hole in the data.
            bad = bad[1:]
            continue
        edge = (reach + bad[0] @ normal) / 2
        # An ellipsoid of one axis is a slab. Its far side lies beyond the unit ball.
        middle = centre + np.linalg.pinv(axes) @ normal * (edge - 2)
        cuts.append(Ellipsoid.of(middle, normal[None] @ axes / 2))
        bad = bad[bad @ normal < edge]
    return msgspec.structs.replace(limits, ellipsoids=(*limits.ellipsoids, *cuts))


def _away_from_hull(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    """The unit vector to a point from the nearest place in the others' convex hull."""
    facing = points[np.argsort(points @ point)[-_NEAREST_STATES:]]
    heavy = 100.0  # The weight of the equation that makes the shares sum to one.
    shares = nnls(np.vstack([facing.T, np.full(len(facing), heavy)]), np.append(point, heavy))[0]
    gap = point - shares @ facing
    return gap / (np.linalg.norm(gap) or 1.0)


def _as_arrays(ellipsoid: Ellipsoid) -> tuple[np.ndarray, np.ndarray]:
    return np.array(ellipsoid.centre), np.array(ellipsoid.axes)
