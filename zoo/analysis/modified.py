"""The Hamiltonian that any SympNet has learned, as a JAX function.

Along a Hamiltonian flow the action A grows at the rate ½ zᵀ∇H − H, so H = ½ żᵀJz − Ȧ. Each shear
adds a known action. Central differences over a few steps of the model, forwards and back, then
give ż and Ȧ. That is the series for the logarithm of the step: it agrees with the
Baker–Campbell–Hausdorff series to the same order, but needs no nested derivatives, and it
converges even if large layers cancel one another.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.analysis.series import Setting, relative_sizes, require_shrinking
from sympzoo.models.canonical import apply_j
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.scaling import State
from sympzoo.models.sympnets.shear import Shear, ShearNet, SympNet


def modified_hamiltonian(
    model: Model, order: int = 5, *, dt: float | None = None
) -> Callable[[Any], jax.Array]:
    """The energy whose exact flow is a SympNet's step, up to a constant, in the user's units.

    The function takes states with any leading axes, and works under `jit`, `vmap` and `grad`.

    Args:
        order: The error is of a higher power of the step than this.
        dt: The step. The default is the card's.

    Raises:
        SympzooError: If the series does not converge.
    """
    setting = Setting.of(model, dt, order)
    count = order // 2 + 1
    judged = max(count, 2)
    net = _NetWithAction(nnx.clone(setting.model))
    orbits = jax.jit(jax.vmap(lambda z: net.central_differences(z, setting.h, judged)))
    differences = np.asarray(orbits(setting.probes().astype(model.dtype)))[..., :-1]
    terms = [_weights(n, judged) - _weights(n - 1, judged) for n in range(1, judged + 1)]
    require_shrinking(relative_sizes([weights @ differences for weights in terms]), order)

    @jax.jit
    def energy(x: State) -> jax.Array:
        z = (x[model.canonical_order] - setting.shift) / setting.scale
        rates = _weights(count, count).astype(x.dtype) @ net.central_differences(
            z, setting.h, count
        )
        return (rates[:-1] @ apply_j(z) / 2 - rates[-1]) * (setting.energy_unit / setting.h)

    def energies(x: Any) -> jax.Array:
        return jnp.vectorize(energy, signature="(d)->()")(model.arguments(x, 1.0, Drive())[0])

    return energies


class _ShearWithAction(NamedTuple):
    shear: Shear

    def field(self, point: State) -> State:
        z = point[:-1]
        velocity = self.shear.field(z)
        return jnp.append(velocity, velocity @ apply_j(z) / 2 - self.shear.hamiltonian(z))


class _NetWithAction(ShearNet):
    """A SympNet's shears, on its state with the action appended."""

    def __init__(self, net: SympNet) -> None:
        self.config, self.net = net.config, net

    def stacks(self) -> tuple[_ShearWithAction, ...]:
        return tuple(map(_ShearWithAction, self.net.stacks()))

    def central_differences(self, z: State, h: Any, count: int) -> jax.Array:
        """For k = 1..count, the point k steps ahead less the point k steps behind."""

        def spread(ends: tuple[State, State], _: None) -> tuple[tuple[State, State], State]:
            ahead, behind = self.step(ends[0], h, Drive()), self.step_back(ends[1], h, Drive())
            return (ahead, behind), ahead - behind

        start = jnp.pad(z, (0, 1))
        return jax.lax.scan(spread, (start, start), length=count)[1]


def _weights(count: int, length: int) -> np.ndarray:
    """Of the central differences in the derivative that uses `count` of them, padded with zeros."""
    middle = math.comb(2 * count, count)
    signed = [(-1) ** (k + 1) * math.comb(2 * count, count + k) / k for k in range(1, length + 1)]
    return np.array(signed) / middle
