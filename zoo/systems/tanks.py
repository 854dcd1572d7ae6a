"""Tanks joined by pipes, after Eidnes and others (2023)."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.ode import odeint

from sympzoo.models.cards.card import numbered
from sympzoo.models.errors import SympzooError
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.regions import Box
from sympzoo.systems.system import System

PIPES = ((1, 2), (2, 3), (3, 4), (1, 3), (1, 4))
FRICTION = (0.03, 0.03, 0.09, 0.03, 0.03)
LEAK_SATURATION = 0.3


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Tanks(System):
    """A system that also has its matrix S, which a user who knows the pipes can give to a model."""

    structure: np.ndarray

    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        return np.asarray(self._flows(x, dt))

    @functools.cached_property
    def _flows(self) -> Callable[..., jax.Array]:
        # Each state takes its own steps, for they must shorten wherever a leak saturates.
        def flow(x: State, dt: Scalar) -> State:
            def rate(change: State, _: Scalar) -> State:
                return dt * self.field(x + change, dt, jnp.zeros(0))  # type: ignore[misc]

            return x + odeint(rate, 0 * x, jnp.array([0.0, 1.0]), rtol=1e-13, atol=1e-14)[-1]

        return jax.jit(jax.vmap(flow))


@dataclasses.dataclass(frozen=True)
class Visited:
    """The states that runs from `starts` pass through within `duration`."""

    starts: Box
    duration: float

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        # Early times get more weight: the states are largest then, and soon decay.
        times = self.duration * rng.random(count) ** 4
        return system.flow(self.starts.sample(system, count, rng), times)


def tanks(
    pipes: Sequence[tuple[int, int]] = PIPES,
    friction: float | Sequence[float] = FRICTION,
    leaks: Mapping[int, float] | None = None,
    inertia: float = 0.02,
    gravity: float = 9.81,
) -> Tanks:
    """The flow φ in each pipe, then the volume μ in each tank, with H = ½Σφ²/inertia + ½gΣμ².

    Args:
        pipes: From which tank to which, counted from 1.
        friction: One number, or one for each pipe.
        leaks: For each tank that leaks, k in −k · clip(μ, −0.3, 0.3). The default is 10, in the
            last tank.
    """
    incidence = _incidence(pipes)
    count, flows = incidence.shape
    if np.shape(friction) not in ((), (flows,)):
        raise SympzooError(f"friction needs one number, or one for each of the {flows} pipes.")
    leaks = {count: 10.0} if leaks is None else leaks
    if not set(leaks) <= set(range(1, count + 1)):
        raise SympzooError(f"Leaks belong to tanks 1 to {count}, got {list(leaks)}.")
    structure = np.block(
        [[np.zeros((flows, flows)), incidence.T], [-incidence, np.zeros((count, count))]]
    )
    weights = np.repeat([1 / inertia, gravity], [flows, count])
    linear = (structure - np.diag(np.append(np.full(flows, friction), np.zeros(count)))) * weights
    leakage = np.array([0.0] * flows + [leaks.get(tank + 1, 0.0) for tank in range(count)])
    cube = Box(-1.0, 1.0)
    return Tanks(
        state_names=numbered("phi", flows) + numbered("mu", count),
        hamiltonian=lambda x: weights @ x**2 / 2,
        field=lambda x, t, u: linear @ x - leakage * jnp.clip(x, -LEAK_SATURATION, LEAK_SATURATION),
        regions={"cube": cube, "visited": Visited(cube, 1.0)},
        dt=0.01,
        structure=structure,
    )


def _incidence(pipes: Sequence[tuple[int, int]]) -> np.ndarray:
    """−1 where a pipe leaves a tank and +1 where it enters, as (tanks, pipes)."""
    ends = np.asarray(pipes)
    if (
        ends.dtype.kind != "i"
        or ends.shape[1:] != (2,)
        or ends.min() < 1
        or not np.diff(ends).all()
    ):
        raise SympzooError(f"A pipe joins two different tanks, counted from 1, got {pipes}.")
    tank = np.eye(ends.max())
    return (tank[ends[:, 1] - 1] - tank[ends[:, 0] - 1]).T
