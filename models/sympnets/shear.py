"""What the SympNets share: a stack of shears, each the exact flow of a simple field.

If C J Cᵀ = 0, then Cz is constant along the flow of K(Cz), so that flow is z + h J ∇K(Cz).
B. Tapley, "Symplectic Neural Networks Based on Dynamical Systems" (2024).
"""

from collections.abc import Collection, Iterator
from typing import Any, Protocol, Self

import jax
import numpy as np
from flax import nnx

from sympzoo.models.canonical import canonical_scale
from sympzoo.models.canonical_data import require_canonical
from sympzoo.models.config import Config
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.running.layer_loop import through_layers
from sympzoo.models.scaling import Scalar, State, centre_and_spread
from sympzoo.models.weights import Draw, named_variables


class Shear(Protocol):
    """One layer, as a pytree of its weights. Its field is constant along its own flow."""

    def field(self, z: State) -> State: ...

    def hamiltonian(self, z: State) -> Scalar: ...


class ShearConfig(Config, frozen=True, kw_only=True):
    """`symmetric` takes half a step and then its adjoint, so a step of −dt undoes one of dt."""

    symmetric: bool = False


class ShearNet(Model):
    """A composition of shears. Its inverse is the same shears in reverse order, with −h."""

    config: ShearConfig

    def stacks(self) -> tuple[Any, ...]:
        """Shears whose weights have a leading axis of layers. Several stacks take turns."""
        raise NotImplementedError

    @property
    def layered(self) -> bool:
        return True

    def rescaled_keeping(self, pairs: Pair, frozen: Collection[str]) -> Self:
        # Some of the weights of a network that never had units mean nothing without the others.
        if not self.scaling.was_adopted and named_variables(self, nnx.Param).keys() - set(frozen):
            return self.rescaled(pairs)
        return super().rescaled_keeping(pairs, frozen)

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        return self._sweep(z, h, reverse=False)

    def step_back(self, z: State, h: Scalar, drive: Drive) -> State:
        return self._sweep(z, -h, reverse=True)

    def shears(self) -> Iterator[tuple[Shear, float]]:
        """Every shear of a plain model in the order of a step, with the share that it takes."""
        stacks = jax.device_get(jax.jit(type(self).stacks)(self))
        count = len(jax.tree.leaves(stacks)[0])
        order = [s for i in range(count) for s in jax.tree.map(lambda w, i=i: w[i], stacks)]
        if self.config.symmetric:
            return ((shear, 0.5) for shear in order + order[::-1])
        return ((shear, 1.0) for shear in order)

    def _sweep(self, z: State, h: Scalar, *, reverse: bool) -> State:
        stacks = self.stacks()
        if self.config.symmetric:
            return through_shears(
                stacks, through_shears(stacks, z, h / 2, reverse=False), h / 2, reverse=True
            )
        return through_shears(stacks, z, h, reverse=reverse)


def through_shears(stacks: tuple[Any, ...], z: State, h: Scalar, *, reverse: bool) -> State:
    def layer(z: State, shears: tuple[Shear, ...], h: Scalar) -> State:
        for shear in shears[::-1] if reverse else shears:
            z = z + h * shear.field(z)
        return z

    return through_layers(layer, z, stacks, h, reverse=reverse)


class SympNet(ShearNet):
    """A composition of Hamiltonian shears, on states (q, p)."""

    def __init__(self, config: ShearConfig, *, draw: Draw) -> None:
        if config.dim % 2:
            raise SympzooError(
                f"A SympNet's state is (q, p), so its length must be even, got {config.dim}. "
                "volnet and neural_ode take any length."
            )
        super().__init__(config, draw=draw)

    @property
    def symplectic(self) -> bool:
        return True

    @property
    def rest(self) -> tuple[float, ...] | None:
        """The state that the step leaves fixed for all weights, if there is one."""
        return None

    def check_data(self, pairs: Pair) -> None:
        order, names = self.canonical_order, self.card.state_names
        in_order = pairs._replace(x=pairs.x[:, order], x_next=pairs.x_next[:, order])
        require_canonical(in_order, [names[i] for i in order])

    def rescaled(self, pairs: Pair) -> Self:
        centre, spread = centre_and_spread(pairs.x)
        copy = nnx.clone(self)
        shift = centre if self.rest is None else np.asarray(self.rest)
        order, places = self.canonical_order, np.argsort(self.canonical_order)
        # A linear model is exact, so rounding in its scaling would show as a drift of energy.
        scale = canonical_scale(spread[order], tuple(places[list(self.angles)]), exact=self.linear)
        copy.scaling.adopt(pairs, shift, scale[places])
        return copy
