"""What the passes need to know about JAX's primitives."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

CALLS = frozenset(
    ["jit", "remat2", "closed_call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call"]
)
"""Primitives that only call a jaxpr."""

ELEMENTWISE = frozenset(
    "abs add and ceil convert_element_type cos div eq exp expm1 floor ge gt le log log1p "  # noqa: SIM905
    "logistic lt max min mul ne neg not or pow round select_n sign sin sqrt sub tanh xor".split()
)

MOVES = frozenset(
    "broadcast_in_dim concatenate dynamic_slice dynamic_update_slice gather reshape rev "  # noqa: SIM905
    "scatter select_n slice squeeze tile transpose".split()
)
"""Primitives that only copy elements, once their indices or conditions are known."""


SUMS = frozenset(["cumsum", "scatter-add"])
"""Linear primitives that export best as a matrix. The second is the gradient of indexing."""


def _power(x: Any, y: int) -> Any:
    if y < 0:
        return 1 / _power(x, -y)
    if y < 2:
        return x if y else jnp.ones_like(x)
    half = _power(x, y // 2)
    return half * half * x if y % 2 else half * half


def _pad(x: Any, value: Any, padding_config: Any) -> Any:
    def fill(like: Any, axis: int, count: int) -> Any:
        return jnp.full((*like.shape[:axis], max(count, 0), *like.shape[axis + 1 :]), value)

    for axis, (low, high, between) in enumerate(padding_config):
        if between:
            x, shape = jnp.expand_dims(x, axis + 1), x.shape
            x = jnp.concatenate([x, fill(x, axis + 1, between)], axis + 1)
            x, high = x.reshape(*shape[:axis], -1, *shape[axis + 1 :]), high - between
        x = lax.slice_in_dim(x, max(-low, 0), x.shape[axis] + min(high, 0), axis=axis)
        parts = [fill(x, axis, low), x, fill(x, axis, high)]
        x = jnp.concatenate([part for part in parts if part.size], axis)
    return x


def _split(x: Any, sizes: Any, axis: int) -> list[Any]:
    ends = np.cumsum([0, *sizes]).tolist()
    return [lax.slice_in_dim(x, start, end, axis=axis) for start, end in itertools.pairwise(ends)]


def until_all_stop(
    *inputs: Any, cond_jaxpr: Any, body_jaxpr: Any, cond_nconsts: int, body_nconsts: int
) -> list[Any]:
    """A `while` under `vmap`, which has a test for each member, as a loop with a single test."""
    start = cond_nconsts + body_nconsts
    test = functools.partial(core.jaxpr_as_fun(cond_jaxpr), *inputs[:cond_nconsts])
    body = functools.partial(core.jaxpr_as_fun(body_jaxpr), *inputs[cond_nconsts:start])

    def repeat(state: list[Any]) -> list[Any]:
        (active,) = test(*state)
        return [
            lax.select(lax.broadcast_in_dim(active, old.shape, range(active.ndim)), new, old)
            for new, old in zip(body(*state), state, strict=True)
        ]

    return lax.while_loop(lambda state: test(*state)[0].any(), repeat, list(inputs[start:]))


REWRITES: dict[str, Callable[..., Any]] = {
    # Fewer kinds of operation leave less for the later passes, jax2onnx and C to handle.
    "pad": _pad,
    "split": _split,
    "unstack": lambda x, axis: [lax.index_in_dim(x, i, axis, False) for i in range(x.shape[axis])],
    "add_any": lambda x, y: x + y,
    "stack": lambda *parts, axis: jnp.concatenate([jnp.expand_dims(p, axis) for p in parts], axis),
    # onnxruntime's Pow is ten times slower than a product.
    "integer_pow": _power,
    "square": lambda x: x * x,
    "one_minus_square": lambda x: 1 - x * x,
    "rsqrt": lambda x, **_: 1 / jnp.sqrt(x),
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "is_finite": lambda x: jnp.abs(x) < np.inf,
    # It has no float64 kernel for these.
    "tan": lambda x, **_: jnp.sin(x) / jnp.cos(x),
    "sinh": lambda x: (jnp.exp(x) - jnp.exp(-x)) / 2,
    "cosh": lambda x: (jnp.exp(x) + jnp.exp(-x)) / 2,
}


def _broadcast(x: np.ndarray, shape: Any, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    new_axes = tuple(axis for axis in range(len(shape)) if axis not in broadcast_dimensions)
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _slice(x: np.ndarray, start_indices: Any, limit_indices: Any, strides: Any) -> np.ndarray:
    return x[tuple(map(slice, start_indices, limit_indices, strides or [1] * x.ndim))]


# JAX compiles each primitive anew for each shape, which would take most of an export's time.
_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "neg": np.negative,
    "mul": lambda x, y, **_: x * y,
    "slice": _slice,
    "broadcast_in_dim": _broadcast,
    "squeeze": lambda x, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, permutation: x.transpose(permutation),
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "convert_element_type": lambda x, new_dtype, **_: x.astype(new_dtype),
}


def bind(primitive: core.Primitive, params: dict[str, Any], inputs: Sequence[Any]) -> list[Any]:
    """The outputs of a primitive, always as a list."""
    outputs = primitive.bind(*inputs, **params)
    return outputs if primitive.multiple_results else [outputs]


def evaluate(
    primitive: core.Primitive, params: dict[str, Any], inputs: Sequence[Any]
) -> list[np.ndarray]:
    """The outputs of a primitive for constant inputs, even while a function is being traced."""
    if primitive.name in _IN_NUMPY:
        return [np.asarray(_IN_NUMPY[primitive.name](*inputs, **params))]
    with jax.core.eval_context():
        return [np.asarray(each) for each in bind(primitive, params, inputs)]
