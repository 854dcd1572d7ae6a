"""A vector field as the stages of one step see it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo.models.pair import Drive
from sympzoo.models.scaling import Scalar, State

StageField = Callable[[State, Any], State]
"""ż at a state and at a share, from 0 to 1, of the way through the step."""


def drive_during(drive: Drive, dt: Scalar, share: Any) -> tuple[Any, Any]:
    """The time and the inputs part of the way through a step. Smooth inputs change linearly."""
    t, u, u_next = drive
    return (
        None if t is None else t + share * dt,
        u if u_next is None else u + share * (u_next - u),
    )


def along_step(field: Callable[[State, Any, Any], State], drive: Drive, dt: Scalar) -> StageField:
    """A field f(z, t, u) over one step. `dt` is in the units of `drive.t`."""
    return lambda z, share: field(z, *drive_during(drive, dt, share))


def at_stages(field: StageField, states: Any, shares: Any) -> jax.Array:
    """The field at several stages, traced and compiled only once."""
    states = jnp.asarray(states)
    return jax.vmap(field)(states, np.asarray(shares, states.dtype))
