"""First weights from the midpoint rule, whose residual needs no solve and is nearly linear.

Training through an implicit step from zero weights can stray among ill-posed equations, where the
solve fails. From this guess it starts next to the data's own equation.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.flatten_util import ravel_pytree
from scipy.optimize import least_squares

from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.running.compiling import compiled

M = TypeVar("M", bound=Model)

_GUESSED = nnx.All(nnx.Param, nnx.Not(nnx.Any(*map(nnx.PathContains, ("hidden", "heights")))))
_MOST_POINTS, _MOST_WEIGHTS, _MOST_EVALUATIONS = 10_000, 1000, 30
_RIDGE = 1e-4


def midpoint_guesses(
    starts: Sequence[M], defect: Callable[[M, Pair], jax.Array], pairs: Pair, seed: int
) -> Iterator[M]:
    """From each start, a copy with all but its hidden units fitted to a sample of the pairs."""
    model = starts[0]
    sample = pairs.at_most(_MOST_POINTS // model.dim, seed).astype(model.dtype)
    graph, weights, *others = nnx.split(model, _GUESSED, ...)
    flat, unravel = ravel_pytree(weights)
    move = np.sqrt(np.mean(((pairs.x_next - pairs.x) / model.scaling.on_host()[1]) ** 2))
    if not (move and 0 < flat.size <= _MOST_WEIGHTS):
        return

    def build(theta: jax.Array) -> M:
        return nnx.merge(graph, unravel(theta.astype(model.dtype)), *others, copy=True)

    def residuals(theta: jax.Array, sample: Pair) -> jax.Array:
        defects = jax.vmap(defect, (None, 0))(build(theta), sample)
        return jnp.concatenate([defects.ravel() / move, _RIDGE * theta])

    function, jacobian = (compiled()(f) for f in (residuals, jax.jacfwd(residuals)))
    # S and R must move gently, or they leave their valley before the densities have grown.
    reaches = nnx.map_state(
        lambda path, weight: np.full(weight.shape, 0.1 if "operator" in path else 1e3), weights
    )
    scale = ravel_pytree(reaches)[0]
    options = {"x_scale": scale, "max_nfev": _MOST_EVALUATIONS, "args": (sample,)}
    for start in starts:
        theta = ravel_pytree(nnx.state(start, _GUESSED))[0]
        yield build(least_squares(function, theta, jacobian, **options).x)
