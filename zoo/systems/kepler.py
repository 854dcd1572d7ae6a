"""A planet about a fixed star, in Cartesian coordinates."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from numpy.polynomial.polynomial import polyval
from scipy.special import factorial

from sympzoo.models.cards.record import Interval
from sympzoo.models.checks import positives
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.system import System

_BISECTIONS = 64


def kepler(attraction: float = 1.0, mass: float = 1.0, semi_major_axis: float = 1.0) -> System:
    """H = ‖p‖² / 2m − k / ‖q‖ in the plane, where the attraction k is G M m for a star of mass M.

    "orbits" are ellipses of eccentricity 0.3 to 0.6, within 5% of the semi-major axis.
    """
    constants = positives(attraction=attraction, mass=mass, semi_major_axis=semi_major_axis)
    radian = math.sqrt(mass * semi_major_axis**3 / attraction)
    sizes = 0.95 * semi_major_axis, 1.05 * semi_major_axis
    return _Kepler(
        state_names=("x", "y", "px", "py"),
        hamiltonian=Partial(_kepler, **constants),
        regions={"orbits": Ellipses(semi_major_axis=sizes, eccentricity=(0.3, 0.6))},
        dt=0.4 * radian,
    )


def _kepler(x: State, attraction: float, mass: float, semi_major_axis: float) -> Scalar:
    """The force has no length of its own, so the size of the orbits is what sets that unit."""
    q, p = jnp.split(x, 2)
    return p @ p / (2 * mass) - attraction / jnp.sqrt(q @ q)


class _Kepler(System):
    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        """In closed form for any conic, by the universal variable s, for which ds = dt / r."""
        attraction, mass = (np.resize(self.parameters[k], len(x)) for k in ("attraction", "mass"))
        q, v, mu = x[:, :2].T, x[:, 2:].T / mass, attraction / mass
        r, outward = np.hypot(*q), np.sum(q * v, axis=0)
        binding = 2 * mu / r - np.sum(v * v, axis=0)

        def is_late(s: np.ndarray) -> np.ndarray:
            _, g1, g2, g3 = _stumpff(s, binding)
            return ~(np.abs(r * g1 + outward * g2 + mu * g3) < np.abs(dt))

        with np.errstate(all="ignore"):
            early, late = 0 * dt, dt / r
            while not (enough := is_late(late)).all():
                late = np.where(enough, late, 2 * late)
            for _ in range(_BISECTIONS):
                s = (early + late) / 2
                early, late = np.where(is_late(s), [early, s], [s, late])
            g0, g1, g2, _ = _stumpff(s, binding)
            r_next = r * g0 + outward * g1 + mu * g2
            q_next = (1 - mu * g2 / r) * q + (r * g1 + outward * g2) * v
            v_next = -mu * g1 / (r * r_next) * q + (1 - mu * g2 / r_next) * v
        return np.vstack([q_next, mass * v_next]).T


def _stumpff(s: np.ndarray, binding: np.ndarray) -> list[np.ndarray]:
    """Gₙ = Σₖ (−binding)ᵏ s²ᵏ⁺ⁿ / (2k + n)!, for n from 0 to 3."""
    z = binding * s * s
    angle = np.sqrt(z + 0j)
    cosine, sinc = np.cos(angle).real, (np.sin(angle) / angle).real
    closed = cosine, sinc, (1 - cosine) / z, (1 - sinc) / z
    series = (polyval(-z, 1 / factorial(np.arange(n, 20, 2))) for n in range(4))
    return [s**n * np.where(np.abs(z) < 1, near, closed[n]) for n, near in enumerate(series)]


@dataclass(frozen=True)
class Ellipses:
    """Kepler orbits of any orientation and either sense, uniform in the eccentric anomaly."""

    semi_major_axis: Interval
    eccentricity: Interval

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        a, e = (rng.uniform(*each, count) for each in (self.semi_major_axis, self.eccentricity))
        anomaly, orientation = rng.uniform(0, 2 * np.pi, (2, count))
        minor = 1j * rng.choice([-1, 1], count) * np.sqrt(1 - e**2)
        q = a * (np.cos(anomaly) - e + minor * np.sin(anomaly))
        p = (minor * np.cos(anomaly) - np.sin(anomaly)) / (1 - e * np.cos(anomaly))
        p *= np.sqrt(system.parameters["attraction"] * system.parameters["mass"] / a)
        q, p = np.exp(1j * orientation) * [q, p]
        return np.column_stack([q.real, q.imag, p.real, p.imag])
