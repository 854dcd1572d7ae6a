"""What the SympNets for any symplectic map share: the order of the states, and a linear part."""

from typing import Self

import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.cards.card import numbered
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.sympnets.linear_part import AffineStep, LinearPart, best_affine_step
from sympzoo.models.sympnets.shear import ShearConfig, SympNet
from sympzoo.models.weights import Draw

_FAR = 1.0  # The distance from the identity of a sixth of a turn.


class GeneralConfig(ShearConfig, frozen=True, kw_only=True):
    """Options of every SympNet for any symplectic map.

    Attributes:
        interleaved: The state is in the order q1, p1, q2, p2, as x, px, y, py is.
        linear_part: Whether an exact linear map lies around the layers. It belongs to one step. By
            default `fit` adds one if the data has one step, of more than a sixth of a turn.
    """

    interleaved: bool = False
    linear_part: bool | None = None


class GeneralSympNet(SympNet):
    """A SympNet whose layers assume nothing of the map but that it is symplectic.

    Its layers always see the order (q, p), and its scaling has the user's order.
    """

    config: GeneralConfig

    def __init__(self, config: GeneralConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        if config.linear_part and not self.admits_linear_part:
            raise SympzooError("A linear part would break the symmetry or the angles of the model.")
        part = LinearPart(config.dim, draw) if config.linear_part else None
        self.linear_part: LinearPart | None = nnx.data(part)

    @property
    def admits_linear_part(self) -> bool:
        """Whether the model would keep all that it promises with one."""
        return not (self.config.symmetric or self.angles)

    @property
    def far_from_identity(self) -> bool:
        return self.linear_part is not None

    @property
    def canonical_order(self) -> np.ndarray:
        order = np.arange(self.dim)
        return order.reshape(-1, 2).T.ravel() if self.config.interleaved else order

    @property
    def default_names(self) -> tuple[str, ...]:
        names = numbered("q", self.dim // 2) + numbered("p", self.dim // 2)
        return tuple(names[i] for i in np.argsort(self.canonical_order))

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        return self._around_layers(z, h, backwards=False)

    def step_back(self, z: State, h: Scalar, drive: Drive) -> State:
        return self._around_layers(z, -h, backwards=True)

    def _around_layers(self, z: State, h: Scalar, *, backwards: bool) -> State:
        if self.config.interleaved:
            z = z.reshape(-1, 2).T.ravel()
        if self.linear_part is not None:
            z = self.linear_part.before_layers(z, backwards=backwards)
        z = self._sweep(z, h, reverse=backwards)
        if self.linear_part is not None:
            z = self.linear_part.after_layers(z, backwards=backwards)
        return z.reshape(2, -1).T.ravel() if self.config.interleaved else z

    def shaped_for(self, pairs: Pair) -> Self:
        if self.linear_part is not None and not has_one_step(pairs):
            raise SympzooError(
                "The model's linear part belongs to one step, and the data has several. Fit a new "
                "model, without the option linear_part."
            )
        is_open = self.config.linear_part is None and not self.scaling.was_adopted
        # A linear model has all of its step in closed form anyway.
        if not (is_open and self.admits_linear_part and has_one_step(pairs)) or self.linear:
            return self
        step = self.rescaled(pairs).affine_step(pairs)
        if step is None or step.distance < _FAR or "t" in self._card.series:
            return self
        copy = nnx.clone(self)
        copy.config = msgspec.structs.replace(self.config, linear_part=True)
        copy.linear_part = nnx.data(LinearPart(self.dim, Draw(dtype=self.dtype)))
        return copy

    def rescaled(self, pairs: Pair) -> Self:
        copy = super().rescaled(pairs)
        if copy.linear_part is not None:
            copy.linear_part.adopt(copy.affine_step(pairs))
        return copy

    def affine_step(self, pairs: Pair) -> AffineStep | None:
        """The best one on this data, in the model's own units and the order (q, p)."""
        return best_affine_step(*self.states_and_moves(pairs), keeps_zero=self.rest is not None)

    def states_and_moves(self, pairs: Pair) -> tuple[np.ndarray, np.ndarray]:
        """The start and the change of each step, in the model's own units and the order (q, p)."""
        (shift, scale, _), order = self.scaling.on_host(), self.canonical_order
        return ((pairs.x - shift) / scale)[:, order], ((pairs.x_next - pairs.x) / scale)[:, order]


def has_one_step(pairs: Pair) -> bool:
    return bool(np.ptp(pairs.dt) <= 1e-9 * pairs.dt[0])
