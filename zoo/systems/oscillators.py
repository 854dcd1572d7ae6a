"""A mass on a spring, with damping."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from sympzoo.models.checks import positive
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
    system = _oscillator(_damped, mass, stiffness, damping=damping)
    return dataclasses.replace(system, input_names=("u",))


def forced_oscillator(
    mass: float = 1.0,
    stiffness: float = 1.0,
    damping: float = 0.3,
    amplitude: float = 1.0,
    frequency: float = 3.0,
) -> System:
    """q̇ = p/m, ṗ = −kq − cp/m + a sin ωt, with data from t = 0 to 10."""
    drive = {"damping": damping, "amplitude": amplitude, "frequency": frequency}
    system = _oscillator(_forced, mass, stiffness, **drive)
    return dataclasses.replace(system, time_span=(0.0, 10.0))


def _oscillator(
    field: Callable[..., State], mass: float, stiffness: float, **others: float
) -> System:
    spring = {"mass": positive("mass", mass), "stiffness": float(stiffness)}
    return System(
        state_names=("q", "p"),
        hamiltonian=Partial(_energy, **spring),
        field=Partial(field, **spring, **{name: float(value) for name, value in others.items()}),
        regions={"disc": Ring(0.0, 4.5), "ring": Ring(1.0, 4.5)},
    )


def _energy(x: State, mass: float, stiffness: float) -> Scalar:
    return (stiffness * x[0] ** 2 + x[1] ** 2 / mass) / 2


def _damped(x: State, t: Scalar, u: Any, mass: float, stiffness: float, damping: float) -> State:
    q, p = x
    return jnp.stack([p / mass, -stiffness * q - damping * p / mass + u[0]])


def _forced(
    x: State, t: Scalar, u: Any, amplitude: float, frequency: float, **rest: float
) -> State:
    return _damped(x, t, [amplitude * jnp.sin(frequency * t)], **rest)
