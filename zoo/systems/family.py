"""Exact steps of a system over ranges of its parameters, of steps and of the phase of its drive."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.cards.record import Interval
from sympzoo.systems.system import System

_MEMBERS = 150  # For one parameter. A member's region takes time to find, so states share them.
_SHORTEST_SHARE = 0.01  # Of the range of steps. A step of nothing teaches nothing.


@dataclasses.dataclass(frozen=True)
class SystemFamily:
    """The members of a system whose parameters lie in some ranges.

    Attributes:
        member: Makes the system, with its regions, from values of those parameters.
        steps: The shortest and the longest step.
    """

    member: Callable[..., System]
    ranges: Mapping[str, Interval]
    steps: Interval
    region: str | None = None

    def states(
        self, count: int, *, seed: int, dense_at_ends: bool = False
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """States, each from its own member's region, and the parameters of those members."""
        rng = np.random.default_rng([seed, 2])
        members = min(count, _MEMBERS * len(self.ranges) ** 2 or 1)
        values = {k: _drawn(ends, members, rng, dense_at_ends) for k, ends in self.ranges.items()}
        which, x = np.arange(count) % members, np.zeros((count, self.member().dim))
        for i in range(members):
            system = self.member(**{name: column[i] for name, column in values.items()})
            own = which == i
            x[own] = system.sample_states(own.sum(), seed=seed * members + i, region=self.region)
        return x, {name: column[which] for name, column in values.items()}

    def sample(self, pairs: int, *, seed: int, dense_at_ends: bool = False) -> Dataset:
        """Exact steps, with a column for each parameter.

        Args:
            dense_at_ends: Draw steps and parameters as Chebyshev's nodes lie, which suits the
                training of a series in them. Otherwise they are uniform.
        """
        x, parameters = self.states(pairs, seed=seed, dense_at_ends=dense_at_ends)
        rng = np.random.default_rng([seed, 1])
        shortest, longest = self.steps
        shortest = max(shortest, _SHORTEST_SHARE * longest) if dense_at_ends else shortest
        dt = _drawn((shortest, longest), pairs, rng, dense_at_ends)
        return self.member().steps_from(x, dt, rng, parameters)


def _drawn(ends: Interval, count: int, rng: np.random.Generator, dense_at_ends: bool) -> np.ndarray:
    share = rng.random(count)
    return ends[1] - (ends[1] - ends[0]) * (
        np.sin(np.pi / 2 * share) ** 2 if dense_at_ends else share
    )
