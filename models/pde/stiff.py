"""Implicit steps for A ż = f(z, t) on a grid, stable however stiff it is, at linear cost.

The method is HBVM(2s, s), of order 2s, with its blended iteration: L. Brugnano and F. Iavernaro,
"Line Integral Methods for Conservative Problems" (2016). It is Gauss–Legendre collocation with
twice the quadrature nodes. So it is symmetric and A-stable, and for densities up to degree 4 it
keeps H, or lowers V, exactly.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial import legendre

from sympzoo.models.integrators.solve import fixed_point
from sympzoo.models.integrators.stages import StageField, at_stages
from sympzoo.models.pde import stencils
from sympzoo.models.scaling import Scalar, State

STAGES = {"stiff2": 1, "stiff4": 2, "stiff6": 3}

# The inverse only steers the iteration, so it need not be exact.
_LEVELS = 5


class _Tableau(NamedTuple):
    """A step's velocity is a Legendre series. These take its terms to the nodes and back."""

    nodes: np.ndarray
    integrate: np.ndarray
    project: np.ndarray
    blend: np.ndarray
    radius: np.ndarray


@functools.cache
def _tableau(stages: int, dtype: np.dtype) -> _Tableau:
    nodes, weights = legendre.leggauss(2 * stages)
    basis = np.diag(np.sqrt(2 * np.arange(stages) + 1))
    integrate = legendre.legval(nodes, legendre.legint(basis, lbnd=-1, scl=0.5)).T
    project = legendre.legval(nodes, basis) * weights / 2
    coupling = project @ integrate
    radius = np.abs(np.linalg.eigvals(coupling)).min()
    parts = (nodes + 1) / 2, integrate, project, radius * np.linalg.inv(coupling), radius
    return _Tableau(*(np.asarray(part, dtype) for part in parts))


def stiff_step(
    right_side: StageField,
    inertia: jax.Array,
    jacobian: jax.Array,
    z: State,
    h: Scalar,
    *,
    stages: int,
) -> State:
    """One step, or NaN. `jacobian` is a stencil near f's derivative; it only speeds the solve."""
    nodes, integrate, project, blend, radius = _tableau(stages, z.dtype)
    length = max(len(inertia), len(jacobian))
    shifted = stencils.widened(inertia, length) - radius * h * stencils.widened(jacobian, length)
    factors = stencils.inverse_factors(jax.lax.stop_gradient(shifted), _LEVELS)
    # The first unknown is the end of the step, so that the solve's tolerance is relative to z.
    start = jnp.stack([z] + [jnp.zeros_like(z)] * (stages - 1))

    def update(unknowns: jax.Array) -> jax.Array:
        moves = unknowns - start
        slopes = at_stages(right_side, z + integrate @ moves, nodes)
        defect = h * (project @ slopes) - stencils.apply(inertia, moves)
        if stages > 1:
            blended = blend @ defect
            remainder = stencils.apply_factors(factors, defect - blended)
            defect = blended + stencils.apply(inertia, remainder)
        return unknowns + stencils.apply_factors(factors, defect)

    return fixed_point(update, start)[0]
