"""A model's card after a change: checked, and in the units of new parameters."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from sympzoo.models.cards.card import Card
from sympzoo.models.cards.parameters import Factors, first_out_of_range
from sympzoo.models.errors import OutsideLimitsError, SympzooError, unknown

_NOT_FOR_PARAMETERS = ("dt", "t")


def checked_card(
    card: Card, changes: Mapping[str, Any], *, dim: int, input_count: int, output_count: int
) -> Card:
    """The card with these entries, provided that it suits a model of that size."""
    for name in changes.keys() - set(Card.__struct_fields__):
        raise unknown("entry of a card", name, Card.__struct_fields__)
    if card.measured and "measured" not in changes:
        renamed = dict(zip(card.state_names, changes.get("state_names", ()), strict=False))
        renamed |= zip(card.output_names, changes.get("output_names", ()), strict=False)
        card = replace(card, measured=tuple(renamed.get(name, name) for name in card.measured))
    try:
        card = msgspec.convert(msgspec.to_builtins(replace(card, **changes)), Card)
    except msgspec.ValidationError as error:
        raise SympzooError(f"Bad card: {error}") from None
    for kind, names, count in (
        ("state", card.state_names, dim),
        ("input", card.input_names, input_count),
        ("output", card.output_names, output_count),
    ):
        if len(names) != count or len(set(names)) != count:
            raise SympzooError(f"The model needs {count} different {kind} names, got {names}.")
    for name in set(card.measured) - {*card.state_names, *card.output_names}:
        raise unknown("measured state", name, card.state_names)
    for name in set(card.output_names) & {*card.state_names, *card.input_names}:
        raise SympzooError(f"{name} cannot be both an output and a state or an input.")
    _check_parameters(card)
    if card.limits:
        card.limits.check(dim, input_count)
    return card


def _check_parameters(card: Card) -> None:
    for name in card.parameters:
        if not name.isidentifier() or name in _NOT_FOR_PARAMETERS:
            raise SympzooError(f"A parameter needs a name such as k or mass1, got {name!r}.")
    known = [*_NOT_FOR_PARAMETERS, *card.parameters]
    if units := card.similarity:
        if (len(units.states), len(units.inputs)) != (len(card.state_names), len(card.input_names)):
            raise SympzooError("The similarity needs a unit for each state and each input.")
        ratios = [ratio.powers for ratio in units.ratios.values()]
        for powers in (*units.states, units.time, *units.inputs, *ratios):
            for name in powers.keys() - card.parameters.keys():
                raise unknown("parameter", name, card.parameters)
        known += units.ratios
    for name in card.series.keys() - known:
        raise unknown("condition of the series", name, known)
    known = known[len(_NOT_FOR_PARAMETERS) :]
    for name in set(card.limits.conditions if card.limits else ()) - set(known):
        raise unknown("condition of the limits", name, known)


def at_parameters(card: Card, values: Mapping[str, np.ndarray]) -> tuple[Card, Factors | None]:
    """The card with these values, and the change of units that they make, if they make one."""
    for name, value in values.items():
        if value.ndim:
            raise SympzooError(
                f"{name} must be one number here. For a value for each state, pass "
                f"parameters={{{name!r}: ...}} to the call, or to simulate."
            )
    if breach := first_out_of_range(card.parameters, card.similarity, values):
        raise OutsideLimitsError(f"{breach}.")
    before = {name: each.value for name, each in card.parameters.items()}
    after = {name: replace(card.parameters[name], value=float(v)) for name, v in values.items()}
    card = replace(card, parameters=card.parameters | after)
    if card.similarity is None:
        return card, None
    factors = card.similarity.factors(before, values)
    if not all(np.isfinite(factor).all() and factor.all() for factor in factors):
        raise SympzooError(f"The parameters {', '.join(values)} are too large or too small.")
    time = float(factors.time)
    clocks = {
        name: replace(condition, interval=tuple(time * end for end in condition.interval))
        for name, condition in card.series.items()
        if name in _NOT_FOR_PARAMETERS and condition.interval
    }
    limits = card.limits and card.limits.in_units(*factors)
    dt = card.dt and card.dt * time
    return replace(card, dt=dt, limits=limits, series=card.series | clocks), factors
