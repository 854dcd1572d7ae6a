"""The states in which a model is valid: an intersection of shapes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sympzoo.models.cards.shapes import Box, Shape
from sympzoo.models.cards.symmetric_shapes import EverySite

_SURVIVING_SHARE = 0.2
_FEWEST_WALKERS = 500
_MOST_STAGES = 30
_MOVES_IN_A_STAGE = 4


@dataclasses.dataclass(frozen=True)
class Domain:
    """The points that lie in a box and in every further shape.

    Attributes:
        box: With an interval, or None, for each coordinate.
        angles: The coordinates that are tested after whole turns have been taken off.
        conditions: Further coordinates, which the shapes take after those of each point.
    """

    box: Box
    shapes: tuple[Shape, ...] = ()
    angles: tuple[int, ...] = ()
    conditions: tuple[Any, ...] = ()

    @property
    def dim(self) -> int:
        return len(self.box.intervals)

    def wrapped(self, x: Any) -> Any:
        """The points with each bounded angle within half a turn of its interval's middle."""
        middles, turns = np.zeros((2, self.dim), x.dtype)
        for i in self.angles:
            if interval := self.box.intervals[i]:
                middles[i], turns[i] = np.mean(interval), 2 * np.pi
        if not turns.any():
            return x
        return x - turns * ((x - middles) * x.dtype.type(0.5 / np.pi)).round()

    def contains(self, x: Any) -> Any:
        """Traceable, with any leading axes. It is a single True if nothing is bounded."""
        x = self.wrapped(x)
        result = self.box.contains(x) if any(self.box.intervals) else np.True_
        for shape in self.shapes:
            result = result & shape.contains(joined(x, self.conditions))
        return result

    def reach(self, x: np.ndarray) -> np.ndarray:
        """At most one inside the domain, and the smaller the deeper a point lies in its shapes."""
        x = self.wrapped(x)
        reaches = [shape.reach(joined(x, self.conditions)) for shape in self.shapes]
        return np.max([self.box.reach(x), *reaches], axis=0)

    def sample(
        self, count: int, rng: np.random.Generator, *, centre: Any = 0.0, spread: Any = np.pi
    ) -> np.ndarray:
        """Points spread about uniformly over the domain, or none if it seems to be empty.

        A thin domain would never be hit by chance, so random walkers close in on it in stages
        (subset simulation; Au and Beck, 2001).

        Args:
            centre, spread: The middle and half the range of any coordinate that has no bound.
        """
        for shape in self.shapes:
            if isinstance(shape, EverySite):  # Walkers would be lost among so many coordinates.
                x = shape.sample(count, rng)
                return x[self.reach(x) <= 1]
        low, high = self.box.corners
        bounded = np.isfinite(low)
        low, high = np.where(bounded, [low, high], np.transpose([[-1, 1]]) * spread + centre)
        walkers = max(count, _FEWEST_WALKERS) if self.shapes else count
        x = rng.uniform(low, high, (walkers, self.dim))
        reach, stride = self.reach(x), (high - low) / 4
        for _ in range(_MOST_STAGES):
            if (reach <= 1).all():
                break
            level = max(1.0, float(np.quantile(reach, _SURVIVING_SHARE, method="lower")))
            x = x[rng.permutation(np.resize(np.flatnonzero(reach <= level), len(x)))]
            x, reach, stride = self.walk(x, stride, rng, level=level)
        return x[reach <= 1][:count]

    def walk(
        self, x: np.ndarray, stride: np.ndarray, rng: np.random.Generator, *, level: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Random moves within a level of `reach`. Gives the points, their reach, a new stride."""
        reach = self.reach(x)
        for _ in range(_MOVES_IN_A_STAGE):
            trial = x + stride * rng.lognormal(size=(len(x), 1)) * rng.normal(size=x.shape)
            taken = (found := self.reach(trial)) <= level
            x, reach = np.where(taken[:, None], trial, x), np.where(taken, found, reach)
            stride = stride * np.clip(2.5 * taken.mean(), 0.2, 2.0)  # Two in five are taken.
        return self.wrapped(x), reach, stride


def joined(x: Any, conditions: Sequence[Any]) -> Any:
    """The points with more coordinates, each of them one number or one for each point."""
    if not conditions:
        return x
    spaces = [each.__array_namespace__() for each in (x, *conditions)]
    xp = next((space for space in spaces if space is not np), np)
    batch = np.broadcast_shapes(x.shape[:-1], *map(np.shape, conditions))
    columns = [xp.broadcast_to(each.astype(x.dtype), batch)[..., None] for each in conditions]
    return xp.concat([xp.broadcast_to(x, (*batch, x.shape[-1])), *columns], axis=-1)
