"""The options of an architecture, as data that is checked once for Python, cards and commands."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from sympzoo.models.cards.record import Record
from sympzoo.models.errors import SympzooError, unknown

MAX_DIM = 2048
MAX_LAYERS = 8192
MAX_WIDTH = 4096

Dim = Annotated[int, msgspec.Meta(ge=1, le=MAX_DIM)]
Layers = Annotated[int, msgspec.Meta(ge=1, le=MAX_LAYERS)]
Width = Annotated[int, msgspec.Meta(ge=1, le=MAX_WIDTH)]

GIVEN = "given"
"""Stands in the options for a term that the user passed as a function or a formula."""


class Choices(Record, frozen=True, kw_only=True):
    """Options that a user gives by name."""

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Check names, types and ranges. Arrays become tuples, and numbers may come as text."""
        for name in options:
            if name not in cls.__struct_fields__:
                raise unknown("option", name, cls.__struct_fields__)
        try:
            plain = msgspec.to_builtins(dict(options), enc_hook=_plain)
            return msgspec.convert(plain, cls, strict=False)
        except msgspec.ValidationError as error:
            raise SympzooError(f"Bad option: {str(error).replace('$.', '')}") from None


class Config(Choices, frozen=True, kw_only=True):
    """The base of every architecture's options. `dim` is the length of the state."""

    terms: ClassVar[tuple[str, ...]] = ()
    """The options that may be given as formulas."""

    dim: Dim

    @classmethod
    def names_in_formulas(cls, options: Mapping[str, Any]) -> tuple[tuple[str, ...], ...]:
        """Those of the states and those of the inputs, unless the user gives others."""
        return (), ()

    @classmethod
    def implied_by(cls, formulas: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        """The options, with what these formulas say about them."""
        return options


def _plain(value: Any) -> Any:
    """A numpy or JAX array as lists, and a dtype as its name."""
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    array = np.asarray(value)
    if array.dtype == object:
        raise SympzooError(f"Bad option: {value!r} is no number, text or array.")
    return array.tolist()
