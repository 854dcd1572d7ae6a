"""Chains of equal masses, of any length."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from sympzoo.models import checks
from sympzoo.models.cards.card import default_state_names
from sympzoo.models.cards.lattice import stretches
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.system import System

_MAX_SITES = 32_768


def fpu_ring(sites: int = 16, hardening: float = 1.0) -> System:
    """A ring of unit masses and springs ½d² + ¼βd⁴, with β the hardening.

    In "thermal" each stretch and momentum is normal, with a deviation of 0.35 / √β.
    """
    sites = checks.whole("sites", sites, 2, _MAX_SITES)
    hardening = checks.positive("hardening", hardening)
    return System(
        state_names=default_state_names(2 * sites, canonical=True),
        hamiltonian=Partial(_fpu_ring, hardening=hardening),
        regions={"thermal": Thermal(0.35 / np.sqrt(hardening))},
        dt=0.5,
    )


def _fpu_ring(x: State, hardening: float) -> Scalar:
    q, p = jnp.split(x, 2)
    stretch = stretches(q, 1, "ring")[1:]
    return jnp.sum(p**2 / 2 + stretch**2 / 2 + hardening * stretch**4 / 4)


@dataclass(frozen=True)
class Thermal:
    """Rings whose stretches and momenta are normal, but for each adding up to zero."""

    deviation: float

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        stretch, p = _centred(self.deviation * rng.normal(size=(2, count, system.dim // 2)))
        return np.hstack([_centred(np.cumsum(stretch, axis=1)), p])


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(-1, keepdims=True)
