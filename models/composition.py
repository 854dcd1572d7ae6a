"""One model after another."""

from collections.abc import Collection
from typing import Self

import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.cards.card import Card
from sympzoo.models.cards.limits import Limits
from sympzoo.models.config import Config
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw


class Composition(Model):
    """A step of `first`, then a step of `second`, each in its own units."""

    def __init__(self, first: Model, second: Model) -> None:
        if (first.dim, first.dtype) != (second.dim, second.dtype):
            raise SympzooError(
                f"Cannot compose a model of {first.dim} {first.dtype} states "
                f"with one of {second.dim} {second.dtype} states."
            )
        if (first.canonical_order != second.canonical_order).any():
            raise SympzooError("Cannot compose an interleaved model with one in the order (q, p).")
        if any(part.uses_time or part.input_count or part.functions for part in (first, second)):
            raise SympzooError("Cannot compose models that take time, inputs or Python functions.")
        super().__init__(Config(dim=first.dim), draw=Draw(dtype=first.dtype))
        self.first, self.second = nnx.clone(first), nnx.clone(second)

    @property
    def card(self) -> Card:
        return msgspec.structs.replace(super().card, parts=(self.first.card, self.second.card))

    @property
    def symplectic(self) -> bool:
        return self.first.symplectic and self.second.symplectic

    @property
    def canonical_order(self) -> np.ndarray:
        return self.first.canonical_order

    @property
    def linear(self) -> bool:
        return self.first.linear and self.second.linear

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        return self.second.advance(self.first.advance(z, h, drive), h, drive)

    def step_back(self, z: State, h: Scalar, drive: Drive) -> State:
        return self.first.retreat(self.second.retreat(z, h, drive), h, drive)

    @property
    def angles(self) -> tuple[int, ...]:
        return tuple(angle for angle in self.first.angles if angle in self.second.angles)

    def check_data(self, pairs: Pair) -> None:
        if self.symplectic:
            self.first.check_data(pairs)

    def rescaled(self, pairs: Pair) -> Self:
        return self.rescaled_keeping(pairs, ())

    def rescaled_keeping(self, pairs: Pair, frozen: Collection[str]) -> Self:
        copy = nnx.clone(self)
        for name in ("first", "second"):
            own = [each.removeprefix(f"{name}.") for each in frozen if each.startswith(f"{name}.")]
            setattr(copy, name, getattr(copy, name).rescaled_keeping(pairs, own))
        return copy

    def redrawn(self, seed: int) -> Self:
        copy = nnx.clone(self)
        copy.first, copy.second = self.first.redrawn(2 * seed), self.second.redrawn(2 * seed + 1)
        return copy


def compose(first: Model, second: Model) -> Composition:
    """The model `second(first(x, dt), dt)`, valid where both are.

    Each part takes the whole step, so models of H₁ and H₂ compose to a splitting of H₁ + H₂.
    """
    model, a, b = Composition(first, second), first.card.limits, second.card.limits
    limits = (a or b) and (a or Limits()).within(b or Limits(), model.dim, model.angles)
    return model.with_card(
        architecture="composition",
        state_names=first.card.state_names,
        dt=min(filter(None, (first.card.dt, second.card.dt)), default=None),
        limits=limits,
    )
