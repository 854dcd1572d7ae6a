"""A model as a family: one member for each value of its parameters, and for each step."""

from collections.abc import Mapping
from typing import Any, Self

import jax
import numpy as np
from flax import nnx
from msgspec.structs import replace

from sympzoo.models.cards.card import Card
from sympzoo.models.cards.parameters import Condition, Factors, conditions_at
from sympzoo.models.families import series
from sympzoo.models.pair import Drive
from sympzoo.models.scaling import Scaling
from sympzoo.models.weights import Draw, multiply


class Family(nnx.Module):
    """The side of a model that its parameters act on.

    They act in three ways. A function that the user gave receives those that it names. The
    card's `similarity` turns them into an exact change of units. The weights may be a series in
    them, as in the step and in the phase of a drive.

    Attributes:
        weight_series: The coefficients of that series, by the name of each weight.
        parameter_estimates: While a fit estimates some, a module that gives the value of each.
        parameter_values: On a member that `at` has picked, every parameter.
    """

    scaling: Scaling
    _card: Card

    def __init__(self) -> None:
        self.weight_series: nnx.Dict | None = nnx.data(None)
        self.parameter_estimates: nnx.Dict | None = nnx.data(None)
        self.parameter_values: dict[str, Any] | None = nnx.data(None)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.scaling.rate.dtype)

    @property
    def parameters(self) -> dict[str, float]:
        """The value of each named physical constant. The card has their ranges."""
        return {name: each.value for name, each in self._card.parameters.items()}

    def at(self, dt: Any = None, drive: Drive | None = None) -> Self:
        """The plain model for one step and drive, with its series summed and its units changed.

        This is traceable and checks nothing. The defaults are the card's step and parameters.
        """
        card, drive = self._card, drive or Drive()
        changed = {name: estimate() for name, estimate in (self.parameter_estimates or {}).items()}
        changed |= drive.parameters or {}
        if self.parameter_values is not None or not (changed or card.series):
            return self
        member = jax.tree.map(lambda array: array, self)
        member.weight_series = member.parameter_estimates = nnx.data(None)
        member.parameter_values = nnx.data(self.given_values | changed)
        time = 1.0
        if card.similarity and changed:
            factors = card.similarity.factors(self.parameters, changed)
            member.change_units(factors)
            time = factors.time
        if self.weight_series is not None:
            conditions = self._conditions(dt, drive.t, member.parameter_values, time)
            series.add_series(member, self.weight_series, card.series, conditions)
        return member

    def change_units(self, factors: Factors) -> None:
        """Become, in place, the same model of states, times and inputs that are so much larger."""
        multiply(self.scaling.shift, factors.state)
        multiply(self.scaling.scale, factors.state)
        multiply(self.scaling.rate, 1 / factors.time)

    def with_series(self, conditions: Mapping[str, Condition], dt: float | None = None) -> Self:
        """A copy whose weights are a series in these conditions, and for now the same as before.

        A condition that is left out is fixed, at its present value or at the step `dt`.
        """
        copy, old = nnx.clone(self), self._card.series
        copy._card = replace(self._card, series=dict(conditions))
        copy.weight_series = nnx.data(series.coefficients(self, conditions, Draw(dtype=self.dtype)))
        if self.weight_series is not None:
            values = self._conditions(dt, None, self.given_values, 1.0)
            series.carry_over(
                copy, (self.weight_series, old), (copy.weight_series, conditions), values
            )
        return copy

    @property
    def given_values(self) -> dict[str, Any]:
        """The parameters as arrays, as the user's functions receive them."""
        if self.parameter_values is not None:
            return self.parameter_values
        return {name: np.asarray(value, self.dtype) for name, value in self.parameters.items()}

    def _conditions(self, dt: Any, t: Any, values: Mapping[str, Any], time: Any) -> dict[str, Any]:
        """The value of each condition, in the card's units. `time` is the factor on those."""
        card = self._card
        dt = np.asarray(card.dt or 0.0, self.dtype) if dt is None else dt / time
        # The size of the step and the time at its middle are the same for the step back, so a
        # time-symmetric model stays so.
        clock = {"dt": abs(dt), "t": dt / 2 + (0.0 if t is None else t / time)}
        return conditions_at(card.similarity, values) | clock
