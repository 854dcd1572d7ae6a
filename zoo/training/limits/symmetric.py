"""Domains with the symmetry of their model: the same under rotations, or at every site."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.lattice import padded
from sympzoo.models.cards.limits import MARGIN
from sympzoo.models.cards.shapes import Box
from sympzoo.models.cards.symmetric_shapes import WINDOW, EverySite, Revolved
from sympzoo.models.sympnets.chain import ChainConfig
from sympzoo.training.limits.enclosing import TOLERATED_EXCESS, Excess, Probes, enclose

_INNERMOST = 100

_ENOUGH_SITES, _PROBED_SITES, _FEWEST_PROBES = 1_000_000, 8000, 16
# A long chain in a long run has hot spots that no data holds. The limits admit those that arise at
# one in so many sites and steps, unless their error exceeds this share of a site's motion.
_RAREST_SPOT, _WORST_SPOT = 1e-10, 3e-3
_TAIL, _LEVELS = 0.01, 6
_THICKNESSES = (1.0, 1e-2, 1e-4)  # The least variance of any wave, as a share of the largest.


def revolved_domain(
    kept: np.ndarray, dim: int, excess: Excess, margin: float
) -> tuple[Domain, Probes]:
    """A domain that holds every rotation of the kept points, and probes of it."""
    space: Any = dim // 2

    def excess_at(invariants: np.ndarray) -> np.ndarray:
        return excess(Revolved.states_with(invariants, space))

    invariants = Revolved.invariants(kept, space)
    domain: Any
    domain, probes = enclose(invariants, (), excess_at, margin)
    (low, high), *others = domain.box.intervals
    # Probes could miss a small hole around a singularity, so its edge is tested by itself.
    inner = invariants[np.argsort(invariants[:, 0])[:_INNERMOST]]
    nearest = inner[0, 0] / (1 + MARGIN)
    inner[:, 0] = np.linspace(max(low, 0.0), nearest, len(inner))
    if low < nearest and not excess_at(inner).max() <= max(1.0, probes.excess.max()):
        low = float(nearest)
    shape = Revolved(space=space, intervals=((low, high), *others), shapes=domain.shapes)
    box = [(-largest, largest) for largest in (high, others[0][1]) for _ in range(space)]
    return Domain(Box(intervals=(*box, *others[2:])), (shape,)), probes


def chain_domain(
    kept: np.ndarray, config: ChainConfig, excess: Excess, aim: float
) -> tuple[Domain, Probes]:
    """The widest bound on each site that holds the kept points and whose probes fare well.

    Args:
        aim: The error that an excess of one stands for, as a share of a site's motion.
    """
    rng, (states, conditions) = np.random.default_rng(0), np.split(kept, [config.dim], axis=1)
    chosen = rng.integers(len(kept), size=max(_FEWEST_PROBES, 2 * _PROBED_SITES // config.dim))
    tolerated = TOLERATED_EXCESS * max(1.0, excess(kept[chosen]).max())

    def probed(shape: EverySite) -> Probes:
        return Probes.at(np.hstack([shape.sample(len(chosen), rng), conditions[chosen]]), excess)

    count = -(-states.size // (2 * _ENOUGH_SITES))
    some, pieces = states[::count], np.array_split(states, count)
    # Data of long waves alone may or may not have taught the model the short ones.
    for thickness in _THICKNESSES:
        shape = _whitening(some, config, thickness)
        largest = max(shape.reach(piece).max() for piece in pieces)
        shape = _widened(shape, (1 + MARGIN) ** 2 * largest or 1.0)
        if (probes := probed(shape)).stay_within(tolerated):
            break
    for factor in np.geomspace(_hottest_spot(shape, some), 1.0, _LEVELS, endpoint=False):
        wider = _widened(shape, factor)
        if factor > 1 and (hot := probed(wider)).stay_within(max(tolerated, _WORST_SPOT / aim)):
            shape, probes = wider, hot
            break
    return Domain(Box(intervals=(None,) * kept.shape[1]), (shape,)), probes


def _whitening(states: np.ndarray, config: ChainConfig, thickness: float) -> EverySite:
    """The ellipsoid of the covariance of all the sites, for q and for p."""
    centre, stencils, sites = [], [], np.eye(WINDOW)
    # Without a potential on each site, only the stretches matter.
    bases = sites if config.on_site else np.diff(sites, axis=0), sites
    for values, basis in zip(np.split(states, 2, axis=1), bases, strict=True):
        is_uniform = config.ends == "ring" and len(basis) == WINDOW
        centre.append(float(values.mean()) if is_uniform else 0.0)
        windows = sliding_window_view(
            padded(values - centre[-1], WINDOW // 2, config.ends), WINDOW, 1
        )
        features = windows.reshape(-1, WINDOW) @ basis.T
        variances, directions = np.linalg.eigh(features.T @ features / len(features))
        variances = np.maximum(variances, thickness * variances.max() or 1.0)
        # A triangle has the same ellipsoid as a square, for half of the products.
        triangle = np.linalg.qr(directions.T / np.sqrt(variances)[:, None]).R
        triangle[np.abs(triangle) < 1e-12 * np.abs(triangle).max()] = 0.0
        stencils.append(tuple(map(tuple, (triangle @ basis).tolist())))
    return EverySite(
        sites=config.dim // 2,
        ends=config.ends,
        centre=(centre[0], centre[1]),
        q_stencils=stencils[0],
        p_stencils=stencils[1],
    )


def _widened(shape: EverySite, factor: float) -> EverySite:
    """The shape about the same centre whose edge lies at this reach of the old one."""
    return replace(shape.scaled(np.sqrt([factor])), centre=shape.centre)


def _hottest_spot(shape: EverySite, states: np.ndarray) -> float:
    """The reach of the rarest spot, if the tail of the sites' reaches is exponential."""
    reaches = shape.reach_of_sites(states)
    start = np.quantile(reaches, 1 - _TAIL)
    return max(
        1.0, start + np.mean(reaches[reaches >= start] - start) * np.log(_TAIL / _RAREST_SPOT)
    )
