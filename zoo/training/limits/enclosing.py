"""Finding a domain that holds given states, and leaves out those at which the error is too large.

A box and an ellipsoid come first. If probes inside them fare badly, a polynomial region is trained
to tell the good probes from the bad ones, and is then probed in turn.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.limits import MARGIN
from sympzoo.models.cards.record import Interval
from sympzoo.models.cards.shapes import Box, Ellipsoid, PolynomialRegion
from sympzoo.models.scaling import centre_and_spread

MAX_SHAPED_STATES = 32
"""Longer states get a box alone."""

_PROBES = 4000
_ROUNDS = 5
_KEPT_IN_TRAINING = 1500
_DEGREES = (2, 3, 4, 6, 8)
_MOST_MONOMIALS = 240
_FEWEST_AXES, _MOST_AXES = 2, 6

TOLERATED_EXCESS = 1.6  # A region's edge is trained to lie at an excess of one.
_TOLERATED_SHARE = 0.001
_WANTED_COVERAGE = 0.7
_ROOM = 1.15  # The least factor between the reach of a kept state and that of the edge.

_SHARPNESS = 6.0
_WEIGHT_OF_BAD, _WEIGHT_OF_KEPT = 4.0, 10.0
_ITERATIONS = 60
_THINNEST = 1e-6  # As a share of the spread. Float32 could not evaluate a thinner region.

Excess = Callable[[np.ndarray], np.ndarray]
"""From states to their error, as a multiple of what is allowed."""


class Probes(NamedTuple):
    x: np.ndarray
    excess: np.ndarray

    @classmethod
    def at(cls, x: np.ndarray, excess: Excess) -> "Probes":
        return cls(x, excess(x) if len(x) else np.zeros(0))

    def joined(self, other: "Probes") -> "Probes":
        return Probes(*map(np.concatenate, zip(self, other, strict=True)))

    def rows(self, which: np.ndarray) -> "Probes":
        return Probes(self.x[which], self.excess[which])

    def stay_within(self, tolerated: float) -> bool:
        return int(np.count_nonzero(self.excess > tolerated)) <= _TOLERATED_SHARE * len(self.x)


def box_around(values: np.ndarray, margin: float = MARGIN) -> tuple[Interval, ...]:
    """An interval for each column, a margin wider than the values."""
    low, high = values.min(0), values.max(0)
    beyond = margin * (high - low) / 2
    return tuple(zip((low - beyond).tolist(), (high + beyond).tolist(), strict=True))


def box_domain(states: np.ndarray, angles: Sequence[int] = (), margin: float = MARGIN) -> Domain:
    """The box around the states. An angle that goes round the circle has no bound."""
    intervals: list[Interval | None] = list(box_around(states, margin))
    for i in angles:
        intervals[i] = _arc_around(states[:, i])
    return Domain(Box(intervals=tuple(intervals)), angles=tuple(angles))


def convex_domain(states: np.ndarray, angles: Sequence[int] = (), margin: float = MARGIN) -> Domain:
    """That box, and the ellipsoid of the states' covariance if they determine one."""
    domain = box_domain(states, angles, margin)
    states, bounded = domain.wrapped(states), np.eye(domain.dim)[np.isfinite(domain.box.corners[0])]
    if not 2 <= len(bounded) <= min(MAX_SHAPED_STATES, len(states) // 10):
        return domain
    centre = states.mean(0)
    to_unit_box = bounded / centre_and_spread(states)[1]
    variances, directions = np.linalg.eigh(np.cov(to_unit_box @ states.T))
    # Data in a subspace still gets some thickness, or rounding alone would leave it.
    axes = directions.T @ to_unit_box / np.sqrt(variances + 1e-4)[:, None]
    axes = np.linalg.qr(axes).R  # The same ellipsoid, for half of the products.
    reach = np.linalg.norm((states - centre) @ axes.T, axis=1).max()
    ellipsoid = Ellipsoid.of(centre, axes / ((1 + margin) * max(reach, 1.0)))
    return dataclasses.replace(domain, shapes=(ellipsoid,))


def _arc_around(angles: np.ndarray) -> Interval | None:
    """The circle without its widest gap, or None if the margin closes that."""
    phases = np.sort(angles % (2 * np.pi))
    gaps = np.diff(phases, append=phases[0] + 2 * np.pi)
    length = 2 * np.pi - gaps.max()
    if (1 + MARGIN) * length >= 2 * np.pi:
        return None
    middle = phases[gaps.argmax()] - length / 2
    middle += 2 * np.pi * np.round((np.median(angles) - middle) / (2 * np.pi))
    return box_around(middle + np.array([[-length], [length]]) / 2)[0]


def enclose(
    kept: np.ndarray, angles: Sequence[int], excess: Excess, margin: float = MARGIN
) -> tuple[Domain, Probes]:
    """A domain that holds all of `kept`, and fresh probes from all over it."""
    rng, convex = np.random.default_rng(0), convex_domain(kept, angles, margin)
    kept = convex.wrapped(kept)
    some = kept[rng.permutation(len(kept))[:_KEPT_IN_TRAINING]]
    # No region can leave out errors that the kept states have themselves.
    tolerated = TOLERATED_EXCESS * max(1.0, excess(some).max())
    domain, fresh = convex, Probes.at(_spread_over(convex, some, rng), excess)
    if fresh.stay_within(tolerated):
        return domain, fresh
    (trained, axes), *finer = _candidates(convex, kept)
    known = fresh.joined(Probes.at(_scattered_around(some, convex, rng), excess))
    for _ in range(_ROUNDS):
        # The cheapest region that does the job, or else the finest.
        while True:
            trained = _trained(trained, axes, some, known)
            reach = _reach_in_pieces(trained, kept)
            region, coverage = _calibrated(trained, reach.max(), known, tolerated)
            inside = known.rows(region.contains(known.x))
            if not finer or (inside.stay_within(tolerated) and coverage >= _WANTED_COVERAGE):
                break
            trained, axes = finer.pop(0)
        some = np.concatenate([some, kept[np.argsort(reach)[-_KEPT_IN_TRAINING // 20 :]]])
        domain = dataclasses.replace(convex, shapes=(*convex.shapes, region))
        fresh = Probes.at(_spread_over(domain, some, rng), excess)
        if fresh.stay_within(tolerated) or not inside.stay_within(tolerated):
            break
        known = known.joined(fresh)
    return domain, fresh


def _spread_over(domain: Domain, kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Probes all over a domain. Some set out from the kept states, lest a thin part be missed."""
    walkers = kept[rng.integers(len(kept), size=_PROBES // 4)]
    stride = centre_and_spread(kept)[1] / 20
    for _ in range(3):
        walkers, _, stride = domain.walk(walkers, stride, rng)
    return np.concatenate([domain.sample(_PROBES, rng), walkers])


def _scattered_around(kept: np.ndarray, domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Probes at every distance from the kept states, since the good ones may lie very near."""
    x = kept[rng.integers(len(kept), size=_PROBES)]
    distances = centre_and_spread(kept)[1] * _THINNEST ** rng.random((len(x), 1)) ** 1.5
    x = x + distances * rng.normal(size=x.shape)
    return domain.wrapped(x[domain.contains(x)])


def _candidates(domain: Domain, kept: np.ndarray) -> list[tuple[PolynomialRegion, int]]:
    """Regions with no axes yet, each with the number that it may have, from the cheapest up."""
    centre, scale = centre_and_spread(kept)
    circles = [i for i in domain.angles if domain.box.intervals[i] is None]
    centre[circles], scale[circles] = 0.0, 1.0
    place = {"centre": tuple(centre.tolist()), "scale": tuple(scale.tolist())}
    regions = [PolynomialRegion(**place, circles=tuple(circles), degree=d) for d in (1, *_DEGREES)]
    counts = sorted({_FEWEST_AXES, min(domain.dim + 1, _MOST_AXES)})
    found = [(r, k) for r in regions[1:] for k in counts if r.monomial_count <= _MOST_MONOMIALS]
    found.sort(key=lambda each: each[0].monomial_count * (1 + each[1]))
    return found or [(regions[0], domain.dim)]


def _reach_in_pieces(region: PolynomialRegion, x: np.ndarray) -> np.ndarray:
    return np.concatenate([region.reach(piece) for piece in np.array_split(x, len(x) // 4096 + 1)])


def _trained(
    region: PolynomialRegion, axes: int, kept: np.ndarray, probes: Probes
) -> PolynomialRegion:
    """The region whose reach best tells good from bad, by logistic regression on its logarithm."""
    # A probe counts the more, the further it is from being borderline. Good ones are negative.
    logs = np.log(np.clip(probes.excess, 0.25, 4.0))
    weights = np.maximum(logs, _WEIGHT_OF_BAD * logs)
    weights = np.append(np.full(len(kept), -_WEIGHT_OF_KEPT), weights)
    signs, weights = np.sign(weights), np.abs(weights)
    offsets = np.where(np.arange(len(signs)) < len(kept), np.log(_ROOM), 0.0)
    monomials = region.monomials(np.concatenate([kept, probes.x]))
    # In coordinates in which the good points fill a ball, the thinnest shell is as easy as a disc.
    good = monomials[signs < 0]
    moments = good.T @ good / len(good) + _THINNEST**2 * np.eye(region.monomial_count)
    variances, directions = np.linalg.eigh(moments)
    whitening = directions / np.sqrt(np.maximum(variances, _THINNEST**2))
    features = (monomials @ whitening).astype(np.float32)

    if region.axes:
        start = np.linalg.solve(whitening, np.transpose(region.axes))
    else:
        bad = features[signs > 0] / np.linalg.norm(features[signs > 0], axis=1, keepdims=True)
        start = np.linalg.eigh(bad.T @ bad)[1][:, -axes:].astype(np.float64)
        start /= np.quantile(np.linalg.norm(features[signs < 0] @ start, axis=1), 0.99)
    size = np.linalg.norm(start)  # The optimiser's first step has a length of one.
    features *= size

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        along = features @ flat.reshape(start.shape).astype(np.float32)
        reach = np.einsum("ij,ij->i", along, along).astype(np.float64) + 1e-12
        wrongness = -_SHARPNESS * signs * (np.log(reach) + offsets)
        slopes = -2 * _SHARPNESS * signs * weights * expit(wrongness) / reach
        gradient = features.T @ (along * slopes[:, None].astype(np.float32))
        return weights @ np.logaddexp(0, wrongness), gradient.ravel().astype(np.float64)

    options = {"maxfun": _ITERATIONS}
    found = minimize(loss, start.ravel() / size, jac=True, method="L-BFGS-B", options=options)
    return region.with_axes((size * whitening @ found.x.reshape(start.shape)).T)


def _calibrated(
    region: PolynomialRegion, kept_reach: float, probes: Probes, tolerated: float
) -> tuple[PolynomialRegion, float]:
    """The region shrunk to leave out the failed probes, as far as the kept states allow.

    With it comes the share of the good probes that it holds.
    """
    reach = region.reach(probes.x)
    first_failure = reach[probes.excess > tolerated].min(initial=np.inf)
    edge = max(_ROOM * kept_reach, min(1.0, first_failure / _ROOM))
    good = reach[probes.excess <= 1]
    coverage = np.count_nonzero(good <= edge) / max(1, len(good))
    return region.with_axes(np.array(region.axes) / np.sqrt(edge)), coverage
