"""Area-preserving maps of a cylinder: the kicked rotor, and the field lines of a tokamak."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.regions import Box
from sympzoo.systems.system import System


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class KickedRotor(System):
    """A map with no flow between its steps. Its time counts the kicks."""

    kick: float

    def vector_field(self, x: object, t: object = 0.0, u: object = None) -> np.ndarray:
        raise SympzooError("The standard map has no vector field, only whole steps.")

    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        if ((dt < 0) | (dt % 1 != 0)).any():
            raise SympzooError("The step of the standard map is a whole number of kicks.")
        for kicks in range(int(dt.max(initial=0))):
            momentum = x[:, 1] + self.kick * np.sin(x[:, 0])
            x = np.where(kicks < dt[:, None], np.column_stack([x[:, 0] + momentum, momentum]), x)
        return x


def standard_map(kick: float = 0.9) -> System:
    """Chirikov's map p′ = p + kick · sin θ, θ′ = θ + p′.

    Below a kick of about 0.97, invariant curves keep p from wandering. In the region, θ advances
    by up to one and a half turns either way.
    """
    kick = float(checks.numbers("kick", kick, ()))
    region = Box((-math.pi, -3 * math.pi), (math.pi, 3 * math.pi))
    return KickedRotor(state_names=("theta", "p"), kick=kick, regions={"band": region}, dt=1.0)


def field_lines(perturbation: float = 0.004) -> System:
    """The field lines of a tokamak with two resonant perturbations. A step is one toroidal turn.

    The poloidal angle θ and the toroidal flux ψ are canonical, with the toroidal angle φ as time:
    H = ψ − ψ²/3 + perturbation · ψ (1 − ψ) (cos(2θ − φ) + cos(3θ − 2φ)). The rotational transform
    falls from 1 on the axis to 1/3 at the edge, so there are islands at ψ = 3/4 and ψ = 1/2. No
    line leaves 0 ≤ ψ ≤ 1.
    """
    perturbation = float(checks.numbers("perturbation", perturbation, ()))

    def poloidal_flux(x: State, phi: Scalar) -> Scalar:
        theta, psi = x
        modes = jnp.cos(2 * theta - phi) + jnp.cos(3 * theta - 2 * phi)
        return psi - psi**2 / 3 + perturbation * psi * (1 - psi) * modes

    def field(x: State, phi: Scalar, u: jax.Array) -> State:
        by_theta, by_psi = jax.grad(poloidal_flux)(x, phi)
        return jnp.stack([by_psi, -by_theta])

    return System(
        state_names=("theta", "psi"),
        field=field,
        regions={"orbits": Box((-math.pi, 0.0), (math.pi, 1.0))},
        dt=2 * math.pi,
        longest_substep=0.25,
    )
