"""Compiling for a CPU, where a small job's time goes to compiling and to calling its kernels.

All that sympzoo assumes of XLA beyond JAX's documented interface is in this file.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.scheduling_groups import xla_metadata_call
from jax.extend.core import Jaxpr, get_opaque_trace_state, subjaxprs

# jaxlib 0.10's calls of YNNPACK, for sums and for products alike, can give garbage.
SAFELY: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": ""}
# These halve the time that compiling takes.
QUICKLY = SAFELY | {"xla_cpu_parallel_codegen_split_count": 1}
if jax.__version_info__ < (0, 11):
    QUICKLY["xla_cpu_use_fusion_emitters"] = False
# A single kernel cannot be shared among threads.
_AS_ONE_KERNEL = QUICKLY | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# Vectors have 256 bits even where the processor has more. Wider ones take longer to compile.
WIDELY = SAFELY | {"xla_cpu_prefer_vector_width": 512}

# The primitives that XLA emits as plain loops. Any other may need its runtime, which a single
# kernel cannot call, so a function that uses one is compiled in the ordinary way.
_SELF_CONTAINED = frozenset(
    """
    abs add add_any div integer_pow max min mul neg one_minus_square pow rem sign square sub
    ceil clamp floor round convert_element_type stop_gradient copy
    cbrt erf exp expm1 log log1p logistic rsqrt sqrt
    acos asin asinh atan atan2 cos cosh sin sinh tan tanh
    and eq ge gt is_finite le le_to lt lt_to ne not or select_n xor
    broadcast_in_dim concatenate dynamic_slice dynamic_update_slice gather iota pad reshape rev
    slice split squeeze stack tile transpose unstack
    argmax argmin cumsum dot_general reduce_and reduce_max reduce_min reduce_or reduce_sum
    closed_call eval_jaxpr custom_vmap_call cond custom_jvp_call custom_linear_solve custom_vjp_call
    jit scan while
    """.split()  # noqa: SIM905
)

_MOST_WORK_FOR_ONE_KERNEL = 10_000
_MOST_OPERATIONS_IN_A_FIT = 1500  # A kernel of so many takes some seconds to compile.

MOST_KEPT_VERSIONS = 64
"""Of one function. Each new model compiles its own, which takes megabytes and dozens of the 65,530
memory maps that Linux allows, and JAX would keep thousands."""

with jax.core.eval_context():
    _UNTRACED = get_opaque_trace_state()


def compiled(
    *static: str, options: dict[str, Any] = SAFELY, most_operations: float = math.inf
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit` with these static keywords, for a function that then also takes `small`.

    XLA runs a loop as a kernel for each operation, and calling them can cost twenty times their
    work. So a `small` job becomes a single kernel, as XLA's tiniest loops do unasked. The time to
    compile that grows faster than the function, so it may be limited to `most_operations`.
    """
    jit = functools.partial(jax.jit, static_argnames=static)

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        traces = 0

        @functools.wraps(function)
        def counted(*arguments: Any, **keywords: Any) -> Any:
            nonlocal traces
            traces += 1
            return function(*arguments, **keywords)

        nested, large = jit(counted), jit(counted, compiler_options=options)

        @functools.partial(jit, compiler_options=options | _AS_ONE_KERNEL)
        def one_kernel(*arguments: Any, **keywords: Any) -> tuple[Any, Any]:
            call = functools.partial(nested, **keywords)
            jaxpr = nested.trace(*arguments, **keywords).lojax.jaxpr.jaxpr
            if _is_self_contained(jaxpr) and len(list(_primitives(jaxpr))) <= most_operations:
                return _as_one_kernel(call, arguments)
            return call(*arguments), None

        @functools.wraps(function)
        def run(*arguments: Any, small: bool = False, **keywords: Any) -> Any:
            nonlocal traces
            if under_a_trace():
                return nested(*arguments, **keywords)
            if traces > MOST_KEPT_VERSIONS:
                traces = 0
                for each in (nested, large, one_kernel):
                    each.clear_cache()  # type: ignore[attr-defined]
            if small and on_one_cpu():
                return one_kernel(*arguments, **keywords)[0]
            return large(*arguments, **keywords)

        return run

    return decorate


def is_small(weights: Any, batch_size: int) -> bool:
    """Whether calling the kernels of a step would cost more than running them."""
    count = sum(array.size for array in jax.tree.leaves(weights))
    return count * batch_size <= _MOST_WORK_FOR_ONE_KERNEL


def compiled_for_fit(*static: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`compiled`, for a function that may well take longer to compile than all its calls do."""
    return compiled(*static, options=QUICKLY, most_operations=_MOST_OPERATIONS_IN_A_FIT)


def devices_in_use() -> list[Any]:
    """All of JAX's devices, unless `jax.default_device` names one or a platform."""
    chosen = jax.default_device.value
    return jax.devices(chosen) if chosen is None or isinstance(chosen, str) else [chosen]


def on_one_cpu() -> bool:
    return [device.platform for device in devices_in_use()] == ["cpu"]


def _as_one_kernel(function: Callable[..., Any], arguments: Any) -> tuple[Any, jax.Array]:
    """The function's result from a single kernel, and an array that the caller must return too.

    XLA aborts the process on a kernel with an argument that nothing reads, and it may find an
    argument to be needless only as it simplifies. So the kernel also returns one number of each
    argument, and those that hold no number are not passed to it.
    """
    leaves, structure = jax.tree.flatten(arguments)

    def kernel(passed: list[Any]) -> tuple[Any, jax.Array]:
        whole = (
            jnp.zeros(leaf.shape, leaf.dtype) if array is None else array
            for leaf, array in zip(leaves, passed, strict=True)
        )
        firsts = [array.ravel()[0].real.astype("float32") for array in jax.tree.leaves(passed)]
        return function(*jax.tree.unflatten(structure, whole)), jnp.array(firsts)

    call = xla_metadata_call(kernel, xla_cpu_small_call="true", inlineable="false")
    return call([leaf if leaf.size else None for leaf in leaves])


def _is_self_contained(jaxpr: Any) -> bool:
    """Whether a single kernel can compute it: from plain numbers, and with no help at run time."""
    return (
        any(result.aval.size for result in jaxpr.outvars)
        and all(isinstance(argument.aval.dtype, np.dtype) for argument in jaxpr.invars)
        and _SELF_CONTAINED.issuperset(_primitives(jaxpr))
    )


def _primitives(jaxpr: Jaxpr) -> Iterator[str]:
    yield from (equation.primitive.name for equation in jaxpr.eqns)
    for inner in subjaxprs(jaxpr):
        yield from _primitives(inner)


def under_a_trace() -> bool:
    """Or in one of JAX's debugging modes. Only an outermost `jit` can set options of its own."""
    debugging = jax.config.jax_disable_jit or jax.config.jax_debug_nans  # type: ignore[attr-defined]
    return get_opaque_trace_state() != _UNTRACED or debugging
