"""What the SympNets with a symmetry share: drifts, in turn with the kicks of learned potentials.

They suit H = ‖p‖² / 2m + V(q). Each kick has a potential of its own, so training finds a splitting
method that is made for one system, and far more accurate than a general one of the same cost.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.config import Layers
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.weights import Draw, assign, multiply, on_host

GUESSED_DEGREE = 3
"""Of a force that is found by regression. Higher powers would fit the error of the long step."""

Halves = tuple[jax.Array, jax.Array]


class Potential(Protocol):
    """V(q), as a pytree of its weights."""

    def energy(self, q: jax.Array) -> Scalar: ...

    def gradient(self, q: jax.Array) -> jax.Array: ...


class Drift(NamedTuple):
    """The shear of ½ mobility · ‖p‖². The mobility is the inverse of a mass."""

    mobility: jax.Array

    def field(self, z: State) -> State:
        p = jnp.split(z, 2)[1]
        return jnp.concatenate([self.mobility * p, jnp.zeros_like(p)])

    def hamiltonian(self, z: State) -> Scalar:
        return self.mobility * jnp.sum(jnp.split(z, 2)[1] ** 2) / 2


class Kick(NamedTuple):
    """The shear of a potential."""

    potential: Potential

    def field(self, z: State) -> State:
        q = jnp.split(z, 2)[0]
        return jnp.concatenate([jnp.zeros_like(q), -self.potential.gradient(q)])

    def hamiltonian(self, z: State) -> Scalar:
        return self.potential.energy(jnp.split(z, 2)[0])


class Steps(NamedTuple):
    """Data in a model's own units. `q` and `p` hold the starts, and then the ends."""

    q: np.ndarray
    p: np.ndarray
    h: np.ndarray

    @property
    def velocity(self) -> np.ndarray:
        return (self.q[1] - self.q[0]) / self.h

    @property
    def gradient(self) -> np.ndarray:
        """The mean of ∇V over each step."""
        return (self.p[0] - self.p[1]) / self.h

    @property
    def mobility(self) -> float:
        return float(regression(self.p.mean(0)[..., None], self.velocity)[0][0])


class KickConfig(ShearConfig, frozen=True, kw_only=True):
    """`layers` is the number of kicks."""

    layers: Layers = 8


class KickNet(SympNet):
    """Kicks p − h ∇Vᵢ(q), with a drift q + h dᵢ p before each of them and after the last.

    A family writes `potentials`, which are linear in its `strengths`, and `guessed_strengths`.
    """

    config: KickConfig
    strengths: nnx.Param

    def __init__(self, config: KickConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        drifts = _drifts_between(_fourth_order_shares(config.layers))
        self.drifts = draw.param(drifts + 0.01 * draw.noise(len(drifts)), decay=0.0)

    def potentials(self, strengths: jax.Array) -> Any:
        """Those of all the kicks, with a leading axis of layers."""
        raise NotImplementedError

    def guessed_strengths(self, steps: Steps) -> np.ndarray:
        """Those of a single potential that explains these steps."""
        raise NotImplementedError

    def stacks(self) -> tuple[Drift, Kick, Drift]:
        drifts, potentials = self._stages(1.0)
        after = jnp.zeros_like(drifts[1:]).at[-1].set(drifts[-1])
        return Drift(drifts[:-1]), Kick(potentials), Drift(after)

    def _stages(self, h: Any) -> tuple[jax.Array, Any]:
        share = h / self.config.layers
        return share * self.drifts[...], self.potentials(share * self.strengths[...])

    def _sweep(self, z: State, h: Scalar, *, reverse: bool) -> State:
        # The shears of `stacks`, but on q and p apart, which spares half the work and all copies.
        halves = z[: self.dim // 2], z[self.dim // 2 :]
        for backward in (False, True) if self.config.symmetric else (reverse,):
            halves = _split_flow(halves, *self._stages(h / (1 + self.config.symmetric)), backward)
        return jnp.concatenate(halves)

    def in_units_of(self, pairs: Pair, length: float, momentum: float) -> Self:
        """A copy in about these units, and in the time that makes the mass one."""
        sizes = np.array([length or 1.0, momentum or 1.0])
        # Other scales than powers of two round every step, which makes the invariants drift.
        scale = np.repeat(np.exp2(np.round(np.log2(sizes))), self.dim // 2)
        copy = nnx.clone(self)
        copy.scaling.adopt(pairs, 0.0, scale)
        multiply(copy.scaling.rate, abs(copy.steps_in(pairs).mobility) or 1.0)
        return copy

    def steps_in(self, pairs: Pair) -> Steps:
        _, scale, rate = self.scaling.on_host()
        q, p = np.split(np.stack([pairs.x, pairs.x_next]) / scale, 2, axis=-1)
        return Steps(q, p, rate * pairs.dt[:, None])

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """A splitting of order four, for the mass and the force that regressions find."""
        copy, steps = nnx.clone(self), self.steps_in(pairs)
        shares = _fourth_order_shares(self.config.layers)
        drifts = _drifts_between(shares) + 0.01 * Draw(seed).noise(len(on_host(self.drifts)))
        assign(copy.drifts, steps.mobility * drifts)
        assign(copy.strengths, np.multiply.outer(shares, self.guessed_strengths(steps)))
        yield copy


def _split_flow(halves: Halves, drifts: jax.Array, potentials: Any, backward: bool) -> Halves:
    def stage(halves: Halves, weights: tuple[Potential, jax.Array]) -> tuple[Halves, None]:
        (q, p), (potential, drift) = halves, weights
        p = p - potential.gradient(q)
        return (q + drift * p, p), None

    q, p = halves
    first, rest = (drifts[-1], drifts[:-1]) if backward else (drifts[0], drifts[1:])
    return jax.lax.scan(stage, (q + first * p, p), (potentials, rest), reverse=backward)[0]


def _fourth_order_shares(count: int) -> np.ndarray:
    """The lengths of Verlet steps whose cubes cancel, with a mean of one (Suzuki, 1990).

    Some must go backwards. From steps that all go forwards, a fit never gets beyond order two.
    """
    shares = np.ones(count)
    back = [count // 4, -1 - count // 4] if count > 5 else [count // 2] if count > 2 else []
    if back:
        shares[back] = -np.cbrt(count / len(back) - 1)
    return shares / shares.mean()


def _drifts_between(shares: np.ndarray) -> np.ndarray:
    return np.convolve(shares, [0.5, 0.5])


def regression(features: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares weights of the features along the last axis, and what they leave."""
    weights = np.linalg.lstsq(features.reshape(values.size, -1), values.ravel(), rcond=1e-6)[0]
    return weights, values - features @ weights
