"""From what a user asks to freeze to the names of those weights."""

import fnmatch
from typing import Any

from flax import nnx

from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.model import Model
from sympzoo.models.weights import named_variables

# What a model puts before the name of a part, and a user may leave out.
_PREFIXES = ("", "learned_", "functions.", "weight_series.")


def frozen_names(model: Model, freeze: Any) -> frozenset[str]:
    """The dotted names of the weights that match any of these patterns or NNX filters."""
    names, frozen = list(named_variables(model, nnx.Param)), set()
    for each in listed(freeze):
        frozen.update(_matching(names, each) if isinstance(each, str) else _filtered(model, each))
    return frozenset(frozen)


def listed(freeze: Any) -> list[Any]:
    return list(freeze) if isinstance(freeze, list | tuple | set | frozenset) else [freeze]


def _matching(names: list[str], pattern: str) -> list[str]:
    forms = [f"{prefix}{pattern}{rest}" for prefix in _PREFIXES for rest in ("", ".*")]
    if matches := [name for form in forms for name in fnmatch.filter(names, form)]:
        return matches
    parts = (min(map(name.removeprefix, _PREFIXES), key=len).split(".")[0] for name in names)
    raise unknown("part to freeze", pattern, names if "." in pattern else dict.fromkeys(parts))


def _filtered(model: Model, which: Any) -> list[str]:
    if which is None:
        return []
    if not (callable(which) or which is ...):
        raise SympzooError(f"`freeze=` takes names, patterns and NNX filters, got {which!r}.")
    if matches := list(named_variables(model, nnx.All(nnx.Param, which))):
        return matches
    raise SympzooError(f"No weight matches the filter {which!r}.")
