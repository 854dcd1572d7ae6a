"""The one test of a model's limits: traced for loops and graphs, and put into words for errors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool

from sympzoo.models.card import Card
from sympzoo.models.errors import OutsideLimitsError, SympzooError
from sympzoo.models.limits import Ellipsoid, Limits
from sympzoo.models.pair import Drive
from sympzoo.models.record import Interval
from sympzoo.models.scaling import centre_and_spread

MARGIN = 0.1
"""How far the limits reach beyond the data, as a share of its half range."""

MAX_ELLIPSOID_DIM = 32

_WAY_PAST = "extrapolate=True, --extrapolate or model.with_limits(None)"


class _Bound(NamedTuple):
    """Values that must lie in a range. That of an ellipsoid has no names."""

    names: Sequence[str]
    values: Any
    low: np.ndarray
    high: np.ndarray
    tolerance: float = 0.0

    def holds(self) -> Any:
        low, high = self.low - self.tolerance, self.high + self.tolerance
        return (self.values >= low.astype(self.values.dtype)) & (
            self.values <= high.astype(self.values.dtype)
        )


def _bound(names: Sequence[str], values: Any, intervals: Sequence[Interval | None]) -> _Bound:
    low, high = np.transpose([interval or (-np.inf, np.inf) for interval in intervals])
    return _Bound(names, values, low, high)


def _bounds(card: Card, x: Any, dt: Any, drive: Drive) -> Iterator[_Bound]:
    """Each limit with the values it applies to. What is passed as None is not tested."""
    limits = card.limits or Limits()
    if limits.dt and dt is not None:
        yield _bound(["dt"], dt[..., None], [limits.dt])._replace(tolerance=limits.dt_tolerance)
    if limits.time and drive.t is not None:
        yield _bound(["t"], drive.t[..., None], [limits.time])
    for u in (drive.u, drive.u_next):
        if any(limits.inputs) and u is not None:
            yield _bound(card.input_names, u, limits.inputs)
    if x is None:
        return
    if any(limits.states):
        yield _bound(card.state_names, x, limits.states)
    for ellipsoid in limits.ellipsoids:
        offset = (x - np.asarray(ellipsoid.centre, x.dtype)) @ np.asarray(ellipsoid.axes, x.dtype).T
        yield _bound([], (offset * offset).sum(-1, keepdims=True), [(0.0, 1.0)])


def inside(card: Card, x: Any, dt: Any, drive: Drive) -> Bool[Array, "..."]:
    """Whether a step lies within the card's limits. Traceable, with any leading axes."""
    result: Any = np.True_
    for bound in _bounds(card, x, dt, drive):
        result = result & bound.holds().all(-1)
    return result


def require_inside(
    card: Card, x: Any, dt: Any, drive: Drive, *, when: str = "", way_past: str = _WAY_PAST
) -> None:
    if breach := first_breach(card, x, dt, drive):
        raise OutsideLimitsError(
            f"{when}{breach}, where it was not trained. To go on regardless, use {way_past}."
        )


def first_breach(card: Card, x: Any, dt: Any, drive: Drive) -> str | None:
    """Words for the first value outside the limits, if there is one. Takes numpy arrays."""
    for bound in _bounds(card, x, dt, drive):
        if len(outside := np.argwhere(~bound.holds())):
            return _breach(card, bound, tuple(outside[0]), x)
    return None


def _breach(card: Card, bound: _Bound, index: tuple[int, ...], x: Any) -> str:
    if not bound.names:
        state = ", ".join(map("{} = {:.4g}".format, card.state_names, x[index[:-1]]))
        return f"the state {state} is outside the model's limits (an ellipsoid around its data)"
    low, high = (np.broadcast_to(end, bound.values.shape)[index] for end in (bound.low, bound.high))
    limit = f"only {low:.8g}" if low == high else f"{low:.6g} to {high:.6g}"
    value = f"{bound.names[index[-1]]} = {bound.values[index]:.8g}"
    return f"{value} is outside the model's limits ({limit})"


def check_limits(card: Card) -> None:
    """Refuse limits that do not suit the card's states and inputs."""
    limits, dim = card.limits or Limits(), len(card.state_names)
    rows = [row for each in limits.ellipsoids for row in (each.centre, *(each.axes or [()]))]
    if len(limits.states) not in (0, 1, dim) or any(len(row) != dim for row in rows):
        raise SympzooError(f"The limits do not describe {dim} states.")
    if len(limits.inputs) not in (0, len(card.input_names)):
        raise SympzooError(f"The limits do not describe {len(card.input_names)} inputs.")
    for interval in (limits.dt, limits.time, *limits.states, *limits.inputs):
        if interval and not (np.isfinite(interval).all() and interval[0] <= interval[1]):
            raise SympzooError(f"The limit {interval} is no finite interval from low to high.")


def box_around(values: np.ndarray, unbounded: Sequence[int] = ()) -> tuple[Interval | None, ...]:
    """An interval for each column, a margin wider than the data."""
    low, high = values.min(0), values.max(0)
    margin = MARGIN * (high - low) / 2
    intervals = zip((low - margin).tolist(), (high + margin).tolist(), strict=True)
    return tuple(None if i in unbounded else each for i, each in enumerate(intervals))


def ellipsoids_around(states: np.ndarray, unbounded: Sequence[int] = ()) -> tuple[Ellipsoid, ...]:
    """The ellipsoid of the states' covariance that holds them all, where they determine one."""
    bounded = np.delete(np.eye(states.shape[1]), unbounded, axis=0)
    if not 2 <= len(bounded) <= min(MAX_ELLIPSOID_DIM, len(states) // 10):
        return ()
    centre = states.mean(0)
    to_unit_box = bounded / centre_and_spread(states)[1]
    variances, directions = np.linalg.eigh(np.cov(to_unit_box @ states.T))
    # Data in a subspace still gets some thickness, or rounding alone would leave it.
    axes = directions.T @ to_unit_box / np.sqrt(variances + 1e-4)[:, None]
    reach = np.linalg.norm((states - centre) @ axes.T, axis=1).max()
    axes /= (1 + MARGIN) * max(reach, 1.0)
    return (Ellipsoid.of(centre, axes),)
