"""Systems on a periodic grid, and the states that their runs pass through."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.cards.card import numbered
from sympzoo.models.config import MAX_DIM
from sympzoo.models.errors import SympzooError
from sympzoo.models.integrators.steps import rk4
from sympzoo.models.scaling import State
from sympzoo.systems.system import System


@dataclasses.dataclass(frozen=True)
class Grid:
    """Equally spaced points on a circle, with differences of second order."""

    length: float
    points: int

    def __post_init__(self) -> None:
        if not (0 < self.length < np.inf and self.points in range(3, MAX_DIM + 1)):
            raise SympzooError(f"A grid needs a length and 3 to {MAX_DIM} points, got {self}.")

    @property
    def spacing(self) -> float:
        return self.length / self.points

    @property
    def x(self) -> np.ndarray:
        return self.spacing * np.arange(self.points)

    def offset(self, centre: float) -> np.ndarray:
        """x − centre, the short way round."""
        return (self.x - centre + self.length / 2) % self.length - self.length / 2

    def forward(self, u: State) -> State:
        return (jnp.roll(u, -1) - u) / self.spacing

    def backward(self, u: State) -> State:
        return (u - jnp.roll(u, 1)) / self.spacing

    def first(self, u: State) -> State:
        return (self.forward(u) + self.backward(u)) / 2

    def second(self, u: State) -> State:
        return self.backward(self.forward(u))


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class GridSystem(System):
    """A PDE on its grid. Its energy is H, or V where it only dissipates.

    Attributes:
        span: The length of a run.
    """

    grid: Grid
    span: float

    @property
    def steps(self) -> int:
        """The number of default steps in a run."""
        return round(self.span / self.dt)

    def runs(self, starts: np.ndarray) -> np.ndarray:
        """Exact runs of one span from t = 0, shaped as `simulate` returns them."""
        rows = self.trajectories(np.reshape(starts, (-1, self.dim)), steps=self.steps).x
        runs = rows.reshape(-1, self.steps + 1, self.dim).swapaxes(0, 1)
        return runs.reshape(self.steps + 1, *np.shape(starts))


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class StiffSystem(GridSystem):
    """One whose substeps are so short, for stability's sake, that classical Runge–Kutta is exact.

    Its field does not depend on time.
    """

    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        count = int(np.abs(dt).max() / self.longest_substep) + 1
        end = np.asarray(self._march(x, dt[:, None] / count, count, t, u))
        if not np.isfinite(end).all():
            raise SympzooError("The reference flow failed, as the field grew without bound.")
        return end

    @functools.cached_property
    def _march(self) -> Callable[..., jax.Array]:
        def march(x: Any, h: Any, count: Any, t: Any, u: Any) -> jax.Array:
            def substep(_: Any, x: Any) -> jax.Array:
                return rk4(lambda x, share: self._fields(x, t, u), x, h)

            return jax.lax.fori_loop(0, count, substep, x)

        return jax.jit(march)


@dataclasses.dataclass(frozen=True)
class Profiles:
    """Initial profiles, each followed for a random time up to `span`.

    Early times are drawn more often, since fine detail soon diffuses away.
    """

    draw: Callable[[Grid, np.random.Generator], np.ndarray]
    grid: Grid
    span: float = 0.0

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        starts = np.stack([self.draw(self.grid, rng) for _ in range(count)])
        return system.flow(starts, self.span * rng.random(count) ** 2) if self.span else starts


def on_grid(
    grid: Grid,
    start: Callable[[Grid, np.random.Generator], np.ndarray],
    *,
    dt: float,
    span: float,
    stiff_rate: float | None = None,
    **terms: Any,
) -> GridSystem:
    """A system whose regions are its `starts`, and the `runs` from them.

    `stiff_rate` is the fastest decay of a system too stiff for the usual reference flow.
    """
    return (StiffSystem if stiff_rate else GridSystem)(
        state_names=numbered("u", grid.points),
        regions={"runs": Profiles(start, grid, span), "starts": Profiles(start, grid)},
        grid=grid,
        dt=dt,
        span=span,
        longest_substep=min(dt / 200, 1 / stiff_rate) if stiff_rate else dt,
        **terms,
    )
