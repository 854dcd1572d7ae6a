"""The Arnold–Beltrami–Childress flow."""

import math

import jax
import jax.numpy as jnp

from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.regions import PAPER_CUBE, Box
from sympzoo.systems.system import System


def abc_flow(a: float = 1.0, b: float = math.sqrt(2 / 3), c: float = math.sqrt(1 / 3)) -> System:
    """A chaotic flow with no divergence, 2π-periodic in x, y and z."""

    def field(position: State, t: Scalar, u: jax.Array) -> State:
        x, y, z = position
        return jnp.stack(
            [
                a * jnp.sin(z) + c * jnp.cos(y),
                b * jnp.sin(x) + a * jnp.cos(z),
                c * jnp.sin(y) + b * jnp.cos(x),
            ]
        )

    regions = {"orbits": Box(-math.pi, math.pi), "cube": PAPER_CUBE}
    return System(state_names=("x", "y", "z"), field=field, regions=regions)
