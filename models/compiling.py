"""Compiling for a CPU, where a small job's time goes to compiling and to calling its kernels."""

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.scheduling_groups import xla_metadata_call
from jax.extend.core import get_opaque_trace_state

# jaxlib 0.10's calls of YNNPACK, for sums and for products alike, can give garbage.
SAFELY = {"xla_cpu_experimental_ynn_fusion_type": ""}
# These halve the time that compiling takes.
QUICKLY = SAFELY | {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}
# A single kernel cannot be shared among threads.
_AS_ONE_KERNEL = QUICKLY | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# What XLA's own SmallWhileLoopHoistingPass keeps out of a single kernel.
_NEEDS_RUNTIME = re.compile(r"hlo\.(custom_call|scatter|sort|top_k|fft|convolution|rng)")

_MOST_WORK_FOR_ONE_KERNEL = 10_000

with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


def compiled(
    *static: str, options: dict[str, Any] = SAFELY
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit` with these static keywords, for a function that then also takes `small`.

    XLA runs a loop as a kernel for each operation, and calling them can cost twenty times their
    work. So a `small` job becomes a single kernel, as XLA's tiniest loops do unasked.
    """
    jit = functools.partial(jax.jit, static_argnames=static)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        nested, large = jit(function), jit(function, compiler_options=options)

        @functools.partial(jit, compiler_options=_AS_ONE_KERNEL)
        def one_kernel(*arguments: Any, **keywords: Any) -> Any:
            call = functools.partial(nested, **keywords)
            if not _NEEDS_RUNTIME.search(nested.lower(*arguments, **keywords).as_text()):
                call = xla_metadata_call(call, xla_cpu_small_call="true", inlineable="false")
            return call(*arguments)

        @functools.wraps(function)
        def run(*arguments: Any, small: bool = False, **keywords: Any) -> Any:
            if not _sets_own_options():
                return nested(*arguments, **keywords)
            on_one_cpu = jax.default_backend() == "cpu" and jax.device_count() == 1
            return (one_kernel if small and on_one_cpu else large)(*arguments, **keywords)

        return run

    return decorate


def is_small(weights: Any, batch_size: int) -> bool:
    """Whether calling the kernels of a step would cost more than running them."""
    count = sum(array.size for array in jax.tree.leaves(weights))
    return count * batch_size <= _MOST_WORK_FOR_ONE_KERNEL


def _sets_own_options() -> bool:
    """Only the outermost `jit` does, and JAX's debugging modes run without it."""
    debugging = jax.config.jax_disable_jit or jax.config.jax_debug_nans  # type: ignore[attr-defined]
    return get_opaque_trace_state() == _UNTRACED and not debugging
