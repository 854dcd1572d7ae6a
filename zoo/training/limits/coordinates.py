"""Between steps as a model takes them, and the points by which its limits see them."""

from typing import Any

import jax
import numpy as np
from scipy.spatial import KDTree

from sympzoo.data.turns import wrapped
from sympzoo.models.cards.domain import joined
from sympzoo.models.cards.parameters import Factors
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.running import guard
from sympzoo.models.scaling import centre_and_spread

_NEIGHBOURS = 2000
_WEIGHT_OF_CONDITIONS = 30.0  # A probe takes its ratios from its neighbour, so they must be close.


class Coordinates:
    """A point is a state in the card's units, and then the conditions that vary in the data.

    Attributes:
        conditions: Their names: parameters, or for a model whose units follow those, their ratios.
        pairs, own: The data, and the same in the card's units.
        points: Those of all its states.
    """

    def __init__(self, model: Model, pairs: Pair) -> None:
        card = model.card
        self._card, self.pairs, units = card, pairs, card.similarity
        powers = (
            [*units.states, units.time, *(r.powers for r in units.ratios.values())] if units else []
        )
        self.conditions = tuple(
            name
            for name, values in guard.conditions(card, pairs.drive.parameters).items()
            if np.ptp(values) > 1e-9 * np.abs(values).max() and not any(name in p for p in powers)
        )
        self.own = _in_units(pairs, Factors(*(1 / unit for unit in self.units(pairs))))
        # An angle that makes many turns would otherwise seem to have a very wide range.
        self._turning = [
            i in model.angles and np.ptp(x) > 2 * np.pi for i, x in enumerate(pairs.x.T)
        ]
        ends = pairs.rows(last_steps(pairs))
        self.points = np.concatenate([self.of(pairs.x, pairs), self.of(ends.x_next, ends)])
        self._neighbours = pairs.at_most(_NEIGHBOURS)
        self._weights = 1 / centre_and_spread(self.points)[1]
        self._weights[pairs.x.shape[1] :] *= _WEIGHT_OF_CONDITIONS
        self._tree = KDTree(self.of(self._neighbours.x, self._neighbours) * self._weights)

    def units(self, pairs: Pair) -> Factors:
        """By how much those of each pair exceed the card's."""
        units = guard.units(self._card, pairs.drive.parameters)
        return Factors(*(1.0 if unit is None else unit for unit in units))

    @np.errstate(invalid="ignore")
    def of(self, x: np.ndarray, pairs: Pair) -> np.ndarray:
        """The points of states under the parameters of these pairs."""
        values = guard.conditions(self._card, pairs.drive.parameters)
        x = np.where(self._turning, wrapped(x), x)
        return joined(x / self.units(pairs).state, [values[name] for name in self.conditions])

    def steps_from(self, points: np.ndarray, dt: float) -> Pair:
        """Steps of `dt`, in the card's units, each under the drive of the nearest pair."""
        nearest = np.zeros(len(points), int)
        if jax.tree.leaves(self._neighbours.drive):
            nearest = self._tree.query(points * self._weights)[1]
        pairs, dim = self._neighbours.rows(nearest), self._neighbours.x.shape[1]
        if parameters := pairs.drive.parameters:
            columns = dict(zip(self.conditions, points.T[dim:], strict=True))
            parameters = {name: columns.get(name, each) for name, each in parameters.items()}
            pairs = pairs._replace(drive=pairs.drive._replace(parameters=parameters))
        units = self.units(pairs)
        x = points[:, :dim] * units.state
        return pairs._replace(x=x, x_next=x, dt=np.full(len(x), dt) * units.time)


def last_steps(pairs: Pair) -> np.ndarray:
    """The indices of the pairs whose end is not the start of the next."""
    return np.flatnonzero(np.append((pairs.x[1:] != pairs.x_next[:-1]).any(1), True))


def _in_units(pairs: Pair, factors: Factors) -> Pair:
    def times(values: np.ndarray | None, factor: np.ndarray) -> np.ndarray | None:
        return None if values is None else values * factor

    t, u, u_next, _ = pairs.drive
    inputs: Any = {"u": times(u, factors.inputs), "u_next": times(u_next, factors.inputs)}
    drive = pairs.drive._replace(t=times(t, factors.time), **inputs)
    return Pair(
        pairs.x * factors.state, pairs.x_next * factors.state, pairs.dt * factors.time, drive
    )
