"""The loop over a model's layers, laid out for the processor when it runs on many states.

`vmap` gives a loop its batch as the first axis, so that a CPU's vector instructions would span the
few variables of one state. They must span the states instead, and a GPU must keep each state in
registers through all the layers.

A ridge is a layer that sees a state only as `w @ z`, and moves it along one vector. It gets the
best of both if it has the method `for_columns`, which gives that vector a last axis of length one.
"""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap

from sympzoo.models.scaling import Scalar, State

Layer = Callable[[Any, Any, Scalar], Any]

# Beyond these, an array for each variable and a copy of each layer take too long to compile.
_MOST_VARIABLES, _MOST_UNROLLED_LAYERS = 16, 64

_platform: contextvars.ContextVar[str | None] = contextvars.ContextVar("platform", default=None)


@contextlib.contextmanager
def laid_out_for(platform: str | None) -> Iterator[None]:
    """Trace the loops over layers for this platform. They then have no reverse derivative."""
    token = _platform.set(platform)
    try:
        yield
    finally:
        _platform.reset(token)


def through_layers(
    layer: Layer, z: State, stacks: tuple[Any, ...], h: Scalar, *, reverse: bool
) -> State:
    """Apply `layer(z, weights, h)` for the weights along the first axis of `stacks`, in turn."""

    def loop(layer: Layer, z: Any, stacks: Any, h: Any, unroll: int = 1) -> Any:
        def body(z: Any, weights: Any) -> tuple[Any, None]:
            return layer(z, weights, h), None

        return jax.lax.scan(body, z, stacks, reverse=reverse, unroll=unroll)[0]

    platform, are_ridges = _platform.get(), all(hasattr(each, "for_columns") for each in stacks)
    gains = are_ridges or len(z) > 2 or platform != "cpu"
    if platform is None or len(z) > _MOST_VARIABLES or not gains:
        return loop(layer, z, stacks, h)
    for_one = custom_vmap(lambda *arguments: loop(layer, *arguments))

    @for_one.def_vmap
    def for_many(size: int, is_batched: Any, z: Any, stacks: Any, h: Any) -> tuple[Any, bool]:
        columns = jnp.broadcast_to(z, (size, z.shape[-1])).T
        if platform == "cpu" and are_ridges and not any(jax.tree.leaves(is_batched[1])):
            return loop(layer, columns, tuple(s.for_columns() for s in stacks), h).T, True

        def on_entries(entries: tuple[Scalar, ...], weights: Any, h: Scalar) -> tuple[Scalar, ...]:
            fuses = are_ridges and platform != "cpu"
            return tuple(layer(_Entries(entries) if fuses else jnp.stack(entries), weights, h))

        stacks = jax.tree.map(lambda a, b: a.swapaxes(0, 1) if b else a, stacks, is_batched[1])
        axes = jax.tree.map(lambda b: 0 if b else None, (True, *is_batched[1:]))
        unroll = 1 if platform == "cpu" else _MOST_UNROLLED_LAYERS
        entries = loop(jax.vmap(on_entries, axes), tuple(columns), stacks, h, unroll)
        # Without the barrier, each column of the stack could compute all the layers for itself.
        return jnp.stack(entries if unroll == 1 else jax.lax.optimization_barrier(entries), 1), True

    return for_one(z, stacks, h)


class _Entries:
    """A state as separate numbers, so that a GPU's compiler can fuse ridges into one kernel."""

    def __init__(self, entries: tuple[Scalar, ...]) -> None:
        self._entries = entries

    def __iter__(self) -> Iterator[Scalar]:
        return iter(self._entries)

    def __rmatmul__(self, w: State) -> Any:
        return sum(w[i] * entry for i, entry in enumerate(self))

    def __add__(self, move: State) -> "_Entries":
        return _Entries(tuple(entry + move[i] for i, entry in enumerate(self)))
