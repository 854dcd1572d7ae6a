"""A mass on a spring, with damping."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.system import System


@dataclasses.dataclass(frozen=True)
class Ring:
    """The radii inner + (outer − inner)√U, as phlearn draws them. With no hole that is uniform."""

    inner: float
    outer: float

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        radius = self.inner + (self.outer - self.inner) * np.sqrt(rng.random(count))
        angle = rng.uniform(0, 2 * np.pi, count)
        return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


def damped_oscillator(mass: float = 1.0, stiffness: float = 1.0, damping: float = 0.3) -> System:
    """q̇ = p/m, ṗ = −kq − cp/m + u."""
    system = _oscillator(mass, stiffness, damping, lambda t, u: u[0])
    return dataclasses.replace(system, input_names=("u",))


def forced_oscillator(
    mass: float = 1.0,
    stiffness: float = 1.0,
    damping: float = 0.3,
    amplitude: float = 1.0,
    frequency: float = 3.0,
) -> System:
    """q̇ = p/m, ṗ = −kq − cp/m + a sin ωt, with data from t = 0 to 10."""
    system = _oscillator(mass, stiffness, damping, lambda t, u: amplitude * jnp.sin(frequency * t))
    return dataclasses.replace(system, time_span=(0.0, 10.0))


def _oscillator(
    mass: float, stiffness: float, damping: float, force: Callable[[Scalar, jax.Array], Scalar]
) -> System:
    def field(x: State, t: Scalar, u: jax.Array) -> State:
        q, p = x
        return jnp.stack([p / mass, -stiffness * q - damping * p / mass + force(t, u)])

    return System(
        state_names=("q", "p"),
        hamiltonian=lambda x: (stiffness * x[0] ** 2 + x[1] ** 2 / mass) / 2,
        field=field,
        regions={"disc": Ring(0.0, 4.5), "ring": Ring(1.0, 4.5)},
    )
