"""The one test of a model's limits: traced for loops and graphs, and put into words for errors."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from sympzoo.models.cards.card import Card
from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.parameters import (
    Factors,
    bounded_values,
    conditions_at,
    first_out_of_range,
)
from sympzoo.models.cards.shapes import Box, describe_interval, scaled_interval
from sympzoo.models.errors import OutsideLimitsError
from sympzoo.models.pair import Drive
from sympzoo.models.weights import is_traced

EXTRAPOLATE = "pass `extrapolate=True`"
LIFT = "lift the limits with `model.with_limits(None)`"


class _Bound(NamedTuple):
    """Named values that must lie in a box, or within a tolerance of it.

    Attributes:
        unit: What the user's values are divided by, to be in the box's units.
    """

    names: Sequence[str]
    values: Any
    box: Box
    unit: Any = None
    tolerance: float = 0.0

    def holds(self) -> Any:
        return self.box.holds(_divided(self.values, self.unit), self.tolerance)

    def breach(self) -> str | None:
        holds = self.holds()
        if holds.all():
            return None
        index = np.unravel_index(holds.argmin(), holds.shape)
        unit = 1.0 if self.unit is None else self.unit
        value, unit = (np.broadcast_to(each, holds.shape)[index] for each in (self.values, unit))
        interval = scaled_interval(self.box.intervals[index[-1]], float(unit))
        named = f"{self.names[index[-1]]} = {value:.8g}"
        return f"{named} is outside the model's limits ({describe_interval(interval)})"


def _divided(values: Any, unit: Any) -> Any:
    return values if unit is None else values / unit


def units(card: Card, parameters: Mapping[str, Any] | None) -> Factors:
    """How much larger the units are at these parameters than on the card; None where no larger."""
    if not (parameters and card.similarity):
        return Factors(None, None, None)
    before = {name: each.value for name, each in card.parameters.items()}
    return card.similarity.factors(before, parameters)


def conditions(card: Card, parameters: Mapping[str, Any] | None) -> dict[str, Any]:
    """What a shape may depend on: the parameters, with these changed, and their ratios."""
    values = {name: np.float64(each.value) for name, each in card.parameters.items()}
    return conditions_at(card.similarity, {**values, **(parameters or {})})


def domain(card: Card, parameters: Mapping[str, Any] | None = None) -> Domain:
    """The valid states, in the card's units."""
    limits = card.limits or Limits()
    values = conditions(card, parameters) if limits.conditions else {}
    further = tuple(values[name] for name in limits.conditions)
    return Domain(limits.box(len(card.state_names)), limits.shapes, limits.angles, further)


def _bounds_of_drive(card: Card, dt: Any, drive: Drive, unit: Factors) -> Iterator[_Bound]:
    limits, time = card.limits or Limits(), None if unit.time is None else unit.time[..., None]
    if limits.steps and dt is not None:
        yield _Bound(
            ["dt"], dt[..., None], Box(intervals=(limits.steps,)), time, limits.dt_tolerance
        )
    if limits.time and drive.t is not None:
        yield _Bound(["t"], drive.t[..., None], Box(intervals=(limits.time,)), time)
    for u in (drive.u, drive.u_next):
        if any(limits.inputs) and u is not None:
            yield _Bound(card.input_names, u, Box(intervals=limits.inputs), unit.inputs)


def inside(card: Card, x: Any, dt: Any, drive: Drive) -> Bool[Array, "..."]:
    """Whether a step lies within the card's limits. What is passed as None is not tested.

    It is traceable and takes any leading axes. It is a single True if nothing is bounded.
    """
    result: Any = np.True_
    unit = units(card, drive.parameters)
    for _, value, valid in bounded_values(card.parameters, card.similarity, drive.parameters or {}):
        result = result & valid.contains(value)
    for bound in _bounds_of_drive(card, dt, drive, unit):
        result = result & bound.holds().all(-1)
    if x is None:
        return result
    return result & domain(card, drive.parameters).contains(_divided(x, unit.state))


@np.errstate(all="ignore")
def first_breach(card: Card, x: Any, dt: Any, drive: Drive) -> str | None:
    """Words for the first value outside the limits, if there is one. Takes numpy arrays."""
    if breach := first_out_of_range(card.parameters, card.similarity, drive.parameters or {}):
        return breach
    unit = units(card, drive.parameters)
    for bound in _bounds_of_drive(card, dt, drive, unit):
        if breach := bound.breach():
            return breach
    valid = domain(card, drive.parameters)
    if x is None or (holds := valid.contains(_divided(x, unit.state))).all():
        return None
    if breach := _Bound(card.state_names, valid.wrapped(x), valid.box, unit.state).breach():
        return breach
    state = np.broadcast_to(x, (*holds.shape, valid.dim))[~holds][0]
    named = min((shape.at_fault(state) for shape in valid.shapes), key=len)
    listed = ", ".join(f"{card.state_names[i]} = {state[i]:.6g}" for i in named)
    return f"the state {listed} is outside the model's limits (too far from its data)"


def require_inside(
    card: Card, x: Any, dt: Any, drive: Drive, *, when: str = "", way_past: str = EXTRAPOLATE
) -> None:
    if breach := first_breach(card, x, dt, drive):
        raise OutsideLimitsError(
            f"{when}{breach}, where it was not trained. To go on regardless, {way_past}."
        )


def nan_outside(card: Card, result: Any, x: Any, dt: Any, drive: Drive) -> Any:
    """A step's result, after an error for what is known to be outside; NaN for what is traced."""
    if not is_traced(drive.parameters):
        known = jax.tree.map(
            lambda each: None if is_traced(each) else np.asarray(each), (x, dt, drive)
        )
        require_inside(card, *known, way_past=LIFT)
    if not is_traced(x, dt, drive):
        return result
    # A product, so that derivatives are NaN too, and not a zero that looks like an optimum.
    return (
        result * jnp.where(inside(card, x, dt, drive), 1, jnp.nan).astype(result.dtype)[..., None]
    )


def require_current(card: Card, *, way_past: str = EXTRAPOLATE) -> None:
    """Refuse limits that were set for other weights."""
    if card.limits and card.limits.outdated:
        raise OutsideLimitsError(
            "The model's weights have changed since its limits were set. Set them anew with "
            f"`sympzoo.fit_limits(model, data)`. To go on without any, {way_past}."
        )
