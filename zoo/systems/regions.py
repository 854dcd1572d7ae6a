"""Sets of states to draw from, each uniformly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sympzoo.models.errors import SympzooError
from sympzoo.systems.system import System

_BATCH = 4096
_FLATTEST = 1e-60


@dataclass(frozen=True)
class Box:
    """The states between two corners, and optionally below an energy."""

    low: float | Sequence[float]
    high: float | Sequence[float]
    energy_below: float | None = None

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        def propose(count: int) -> np.ndarray:
            return rng.uniform(self.low, self.high, (count, system.dim))

        if self.energy_below is None:
            return propose(count)
        return _below(self.energy_below, system, propose, count)


PAPER_CUBE = Box(-0.5, 0.5)


@dataclass(frozen=True)
class Well:
    """The states within an energy of a stable rest state, which no orbit leaves."""

    depth: float
    rest: float | Sequence[float] = 0.0

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        rest = np.broadcast_to(np.asarray(self.rest, float), system.dim)
        level = float(system.energy(rest)) + self.depth
        axes = self._enclosing_axes(system, rest, level)

        def propose(count: int) -> np.ndarray:
            radii = rng.random((count, 1)) ** (1 / system.dim)
            return rest + radii * _on_sphere(rng, count, system.dim) @ axes

        return _below(level, system, propose, count)

    def _enclosing_axes(self, system: System, rest: np.ndarray, level: float) -> np.ndarray:
        """The harmonic ellipsoid, grown until its surface lies above the level."""
        stiffness, directions = np.linalg.eigh(system.curvature(rest))
        if not stiffness.min() >= -1e-9 * stiffness.max():
            raise SympzooError(
                f"The energy has no minimum at {rest.tolist()}. Give as `rest` a state near one."
            )
        axes = (directions * np.sqrt(2 * self.depth / np.maximum(stiffness, _FLATTEST))).T
        # Along a flat direction, as that of q⁴, the curvature says nothing of the well's width.
        for _ in range(200):
            too_long = (system.energy([rest + axes / 2, rest - axes / 2]) > level).all(axis=0)
            if not too_long.any():
                break
            axes[too_long] /= 2
        surface = _on_sphere(np.random.default_rng(0), _BATCH, system.dim) @ axes
        for growth in (1 + 1e-9) * 1.05 ** np.arange(50):
            if (system.energy(rest + growth * surface) >= level).all():
                return growth * axes * (1.05 if growth > 1.01 else 1.0)
        raise SympzooError(f"Orbits with an energy of {self.depth} above rest are not bounded.")


def _on_sphere(rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
    points = rng.normal(size=(count, dim))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _below(
    level: float, system: System, propose: Callable[[int], np.ndarray], count: int
) -> np.ndarray:
    kept, found = [], 0
    while found < count:
        states = propose(_BATCH)
        kept.append(states[system.energy(states) <= level])
        found += len(kept[-1])
        if len(kept) > 100 and found < len(kept):
            raise SympzooError(f"Almost no state of the region has an energy below {level}.")
    return np.concatenate(kept)[:count]
