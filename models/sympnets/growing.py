"""SympNets that can take on more layers and terms without changing their step."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.config import Layers
from sympzoo.models.errors import unknown
from sympzoo.models.sympnets.general import GeneralConfig, GeneralSympNet
from sympzoo.models.weights import Draw, assign, named_variables, on_host


class GrowingConfig(GeneralConfig, frozen=True, kw_only=True):
    """Options of a SympNet whose size may be left open.

    Attributes:
        grow: The sizes that `fit` may raise. The default is none if `layers` is given, and
            otherwise all that are not given.
    """

    TERMS: ClassVar[dict[str, tuple[int, int]]] = {}
    """For each size but `layers`: by how much it grows at a time, and up to what."""

    layers: Layers
    grow: tuple[str, ...] = ()

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        sizes = ["layers", *cls.TERMS]
        left_open = [name for name in sizes if name not in options and "layers" not in options]
        config = super().parse({"grow": left_open, **options})
        for name in set(config.grow) - set(sizes):
            raise unknown("size", name, sizes)
        return config

    def larger(self, factor: float) -> Self:
        """With so many times the layers and with more terms, as far as those are open."""
        sizes = {"layers": 2 * round(factor * self.layers / 2)} | {
            name: max(size := getattr(self, name), min(size + more, most))
            for name, (more, most) in self.TERMS.items()
        }
        return msgspec.structs.replace(self, **{name: sizes[name] for name in self.grow})


class GrowingSympNet(GeneralSympNet):
    """Its weights have the layers along the last axis but one, and any terms along the last."""

    AMPLITUDES: ClassVar[tuple[str, ...]]
    """The weights whose zero makes a layer the identity."""

    config: GrowingConfig

    @property
    def period(self) -> int:
        """After how many layers the kinds of layer repeat."""
        return 1

    def enlarged(self, factor: float, seed: int) -> Self | None:
        config = self.config.larger(factor)
        if config == self.config or self.linear:
            return None
        blank = type(self)(config, draw=Draw(seed, self.dtype)).with_series(self._card.series)
        copy, weights = nnx.clone(self), named_variables(blank, nnx.Param)
        copy.config = config
        for name, old in named_variables(self, nnx.Param).items():
            if name not in weights:
                continue
            array = on_host(weights[name]) * (name not in self.AMPLITUDES)
            *_, layers, terms = old.shape
            array[..., self._places(layers, array.shape[-2]), :terms] = on_host(old)
            assign(weights[name], array)
            if "." not in name:
                setattr(copy, name, weights[name])
        copy.weight_series = nnx.data(blank.weight_series)
        return copy

    def with_fixed_size(self) -> Self:
        copy = nnx.clone(self)
        copy.config = msgspec.structs.replace(self.config, grow=())
        return copy

    def _places(self, count: int, room: int) -> np.ndarray:
        """Where the old layers go: spread evenly among the new, each at one of its own kind."""
        rounds, kinds = np.divmod(np.arange(count), self.period)
        spare = (room - count) // self.period
        return (rounds + rounds * spare // (rounds[-1] + 1)) * self.period + kinds
