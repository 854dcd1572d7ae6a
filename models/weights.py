"""Making, listing and hashing a model's arrays."""

import hashlib
import math
import zlib
from typing import Any

import jax
import numpy as np
from flax import nnx
from numpy.typing import ArrayLike, DTypeLike

from sympzoo.models.errors import SympzooError, unknown

MAX_WEIGHTS = 20_000_000

Checksums = tuple[tuple[str, int], ...]
Decay = float | tuple[float, ...]


class Fixed(nnx.Variable):
    """An array that is saved with the model, but that no optimiser trains."""


class Empty(nnx.Variable):
    """An array with no entries. It holds None, since orbax refuses to save an empty array."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.get_metadata("empty_shape")

    def __getitem__(self, key: Any) -> Any:
        return np.zeros(self.shape, jax.dtypes.canonicalize_dtype(self.dtype))[key]


def checked_dtype(dtype: DTypeLike) -> np.dtype:
    """The dtype, provided that JAX would not narrow it."""
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    if name not in ("float64", "float32"):
        raise unknown("dtype", name, ["float64", "float32"])
    if jax.dtypes.canonicalize_dtype(name) != name:
        raise SympzooError(
            "float64 needs JAX's 64-bit mode. Add jax.config.update('jax_enable_x64', True) "
            "at the start of your program, or pass dtype='float32'."
        )
    return np.dtype(name)


class Draw:
    """Makes the first weights of a model.

    It draws with numpy, since each `jax.random` call would compile for longer than a small fit
    takes. `decay` is how strongly `fit` pulls a weight towards zero; one suits a weight of
    ordinary size whose zero leaves its layer the identity. A tuple runs along the last axis.
    """

    def __init__(self, seed: int | nnx.Rngs = 0, dtype: DTypeLike = "float64") -> None:
        entropy = (
            jax.random.key_data(seed.params()).tolist() if isinstance(seed, nnx.Rngs) else seed
        )
        self.rng = np.random.default_rng(entropy)
        self.dtype = checked_dtype(dtype)
        self._count = 0

    def noise(self, *shape: int) -> np.ndarray:
        """Standard normal numbers, refused before allocation if the model grows too large."""
        self._count += math.prod(shape)
        if self._count > MAX_WEIGHTS:
            raise SympzooError(f"The model would have more than {MAX_WEIGHTS:,} weights.")
        return self.rng.normal(size=shape)

    def normal(self, *shape: int, scale: float = 1.0, decay: Decay = 1.0) -> nnx.Param:
        return self.param(scale * self.noise(*shape), decay=decay)

    def directions(self, *shape: int, decay: Decay = 1.0) -> nnx.Param:
        """Random unit vectors along the last axis."""
        vectors = self.noise(*shape)
        return self.param(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), decay=decay)

    def param(self, value: ArrayLike, *, decay: Decay = 1.0) -> nnx.Param:
        return self._variable(nnx.Param, value, decay=decay)

    def fixed(self, value: ArrayLike) -> Fixed:
        return self._variable(Fixed, value)

    def _variable(self, kind: type[nnx.Variable], value: ArrayLike, **metadata: Any) -> Any:
        if not (array := np.asarray(value, self.dtype)).size:
            return Empty(None, empty_shape=array.shape, dtype=self.dtype, size=0)
        return kind(jax.device_put(array), **metadata)


def assign(variable: nnx.Variable, value: ArrayLike) -> None:
    """Overwrite a variable, keeping its shape and dtype, with nothing compiled."""
    if isinstance(value, jax.core.Tracer):
        variable.set_value(value)
        return
    array = np.broadcast_to(np.asarray(value, variable.dtype), variable.shape)
    if array.size:
        variable.set_value(jax.device_put(array))


def on_host(variable: nnx.Variable) -> np.ndarray:
    """A variable's value for numpy, with nothing compiled."""
    return np.asarray(variable[...], variable.dtype)


def value_of(variable: nnx.Variable) -> Any:
    """A variable's value for arithmetic that may be traced, and otherwise compiles nothing."""
    return variable[...] if is_traced(variable) else on_host(variable)


def multiply(variable: nnx.Variable, factor: Any) -> None:
    assign(variable, value_of(variable) * factor)


def named_variables(module: nnx.Module, which: Any = ...) -> dict[str, nnx.Variable]:
    """The module's own variables that match an NNX filter, by their dotted paths."""
    flat = nnx.to_flat_state(nnx.state(module, which))
    return {".".join(map(str, path)): variable for path, variable in flat}


def named_arrays(module: nnx.Module, which: Any = ...) -> dict[str, np.ndarray]:
    return {name: on_host(v) for name, v in named_variables(module, which).items()}


def weight_count(module: nnx.Module) -> int:
    return sum(variable.size for variable in named_variables(module, nnx.Param).values())


def weights_hash(module: nnx.Module) -> str:
    return hash_arrays(named_arrays(module))


def hash_arrays(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.shape}{array.dtype}".encode() + array.tobytes())
    return digest.hexdigest()


def checksums(module: nnx.Module) -> Checksums:
    """Of the trained weights. They are taken in float32, so that they outlast a change of dtype."""
    # Every run reads these, and this walk is several times quicker than that of `nnx.state`.
    leaves = jax.tree.leaves_with_path(module, is_leaf=lambda node: isinstance(node, nnx.Variable))
    with np.errstate(over="ignore"):
        return tuple(
            (jax.tree_util.keystr(path), zlib.crc32(np.asarray(array, np.float32).tobytes()))
            for path, leaf in leaves
            if isinstance(leaf, nnx.Param)
            for array in jax.tree.leaves(leaf)
        )


def has_changed(module: nnx.Module, before: Checksums) -> bool:
    """Whether any weight that the module had then, and still has, is now different."""
    now = dict(checksums(module))
    return any(now.get(name, checksum) != checksum for name, checksum in before)


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))
