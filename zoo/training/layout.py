"""A model's trained arrays as one vector of weights."""

import fnmatch
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.model import Model


class Layout(NamedTuple):
    """Which of a model's arrays are trained, and so make up the weight vector."""

    structure: Any
    trained: tuple[int, ...]

    def join(self, arrays: Sequence[Any]) -> np.ndarray:
        return np.concatenate([np.ravel(arrays[i]) for i in self.trained], dtype=np.float64)

    def split(self, theta: Any, arrays: Sequence[Any]) -> list[Any]:
        shapes = [arrays[i].shape for i in self.trained]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        pieces = zip(shapes, [0, *ends], ends, strict=False)
        return [theta[start:end].reshape(shape) for shape, start, end in pieces]

    def build(self, weights: Sequence[Any], arrays: Sequence[Any]) -> Model:
        replaced = dict(zip(self.trained, weights, strict=True))
        return self.structure.unflatten([replaced.get(i, each) for i, each in enumerate(arrays)])


def trainable(model: Model, freeze: Sequence[str]) -> dict[int, Any]:
    """The decay of each array that is to be trained, by its place among the model's leaves."""
    leaves = jax.tree.leaves_with_path(model, is_leaf=lambda node: isinstance(node, nnx.Variable))
    leaves = [(path, leaf) for path, leaf in leaves if jax.tree.leaves(leaf)]
    params = {
        jax.tree_util.keystr(path, simple=True, separator="."): (i, leaf)
        for i, (path, leaf) in enumerate(leaves)
        if isinstance(leaf, nnx.Param)
    }
    frozen: set[str] = set()
    for pattern in [freeze] if isinstance(freeze, str) else freeze:
        forms = pattern, f"{pattern}.*", f"learned_{pattern}", f"learned_{pattern}.*"
        matches = [name for form in forms for name in fnmatch.filter(params, form)]
        if not matches:
            parts = dict.fromkeys(name.split(".")[0].removeprefix("learned_") for name in params)
            raise unknown("part to freeze", pattern, params if "." in pattern else parts)
        frozen.update(matches)
    if frozen == params.keys():
        raise SympzooError("The model has no weights left to train.")
    return {i: getattr(p, "decay", 1.0) for name, (i, p) in params.items() if name not in frozen}
