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


During = Callable[[Any], tuple[Any, Any]]
"""The time and the inputs, in the user's units, at a share of the way through the step."""


def drive_during(drive: Drive, dt: Scalar) -> During:
    """The drive over a step of `dt`, in the units of `drive.t`. Smooth inputs change linearly."""
    t, u, u_next = drive.t, drive.u, drive.u_next
    return lambda share: (
        None if t is None else t + share * dt,
        u if u_next is None else u + share * (u_next - u),
    )


def along_step(field: Callable[[State, Any, Any], State], during: During) -> StageField:
    """A field f(z, t, u) over one step."""
    return lambda z, share: field(z, *during(share))


def at_stages(field: StageField, states: Any, shares: Any) -> jax.Array:
    """The field at several stages, traced and compiled only once."""
    states = jnp.asarray(states)
    return jax.vmap(field)(states, np.asarray(shares, states.dtype))
