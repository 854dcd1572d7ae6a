"""A large batch on a CPU: in blocks that stay in the cache through their steps, on all cores."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.compiling import WIDELY, compiled, is_small
from sympzoo.models.running.stepping import Leg, Progress, take_leg

# A block of layers fits the nearest cache. Other models call a kernel for each operation, which
# takes a larger block to pay for.
_NUMBERS_FOR_LAYERS, _NUMBERS_FOR_OTHERS, _FEWEST_STATES = 512, 2048, 16
_BLOCKS_IN_A_CALL = 16  # Enough that Python's share of the time is small.


def block_size(model: Model) -> int:
    numbers = _NUMBERS_FOR_LAYERS if model.layered else _NUMBERS_FOR_OTHERS
    return max(_FEWEST_STATES, 2 ** (numbers // model.dim).bit_length() // 2)


def is_one_kernel(model: Model, count: int) -> bool:
    """Whether a step of so many states is small. Each layer has only a part of the weights."""
    return is_small(model, min(count, 4) if model.layered else count)


def in_blocks(
    model: Model, progress: Progress, done: int, every: int, dt: Any, start: Drive, *, leg: Leg
) -> tuple[Progress, tuple[Any, Any]]:
    """`take_leg` for numpy arrays. It overwrites `progress`, and skips stopped states."""
    batch, size = progress.taken.shape, block_size(model)
    states = jax.tree.map(lambda a: a.reshape(-1, *a.shape[len(batch) :]), progress)
    kept = jax.tree.map(lambda a: np.repeat(a[None], leg.rows, axis=0), (states.x, states.turns))
    going = np.flatnonzero(states.taken == done)
    needed, cores = math.ceil(len(states.taken) / size), _cores()
    shape = math.ceil(needed / cores / math.ceil(needed / cores / _BLOCKS_IN_A_CALL)), size
    count, small = math.prod(shape), is_one_kernel(model, size)
    x64, device = jax.enable_x64.value, jax.default_device.value

    def run(first: int, every: int = every) -> None:
        index: Any = going[first : first + count]
        padded = np.resize(index, shape)
        part = jax.tree.map(lambda a: a.take(padded, axis=0), states)
        part.taken.flat[len(index) :] = -1
        # These settings belong to a thread.
        with jax.enable_x64(x64), jax.default_device(device):
            drive = _of_states(dt, start, batch, padded)
            results = _each_block(model, part, done, every, *drive, leg=leg, small=small)
        part, rows = jax.device_get(results)
        if index[-1] - index[0] < len(index):
            index = slice(index[0], index[-1] + 1)  # Far quicker to write to.
        filled = min(count, len(going) - first)
        for whole, new in zip(jax.tree.leaves(states), jax.tree.leaves(part), strict=True):
            whole[index] = new.reshape(count, *new.shape[2:])[:filled]
        for whole, new in zip(jax.tree.leaves(kept), jax.tree.leaves(rows), strict=True):
            whole[:, index] = new.swapaxes(0, 1).reshape(leg.rows, count, -1)[:, :filled]

    calls = range(0, len(going), count)
    if len(calls) == 1:
        run(0)
    elif calls:
        run(0, every=0)  # So that it is compiled once, and not by each thread.
        with ThreadPoolExecutor(cores) as threads:
            list(threads.map(run, calls))
    return progress, jax.tree.map(lambda a: a.reshape(leg.rows, *batch, -1), kept)


def _of_states(dt: Any, start: Drive, batch: tuple[int, ...], index: np.ndarray) -> tuple[Any, ...]:
    """The step and the drive as what all states share, and what differs, for these blocks."""

    def split(value: Any, before: int = 0, after: int = 0) -> tuple[Any, Any]:
        if value is None or value.ndim == before + after:
            return value, None
        # The batch's axes go first, where broadcasting pads them.
        value = np.moveaxis(value, range(before), range(-after - before, -after))
        value = np.broadcast_to(value, batch + value.shape[value.ndim - before - after :])
        return None, np.moveaxis(value[np.unravel_index(index, batch)], 1, 1 + before)

    parameters = {name: split(value) for name, value in (start.parameters or {}).items()}
    dts, ts, us, nexts = split(dt), split(start.t), split(start.u, 1, 1), split(start.u_next, 1, 1)
    return tuple(
        (dts[i], Drive(ts[i], us[i], nexts[i], {k: v[i] for k, v in parameters.items()} or None))
        for i in range(2)
    )


@compiled("leg", options=WIDELY)
def _each_block(
    model: Model, blocks: Progress, done: Any, every: Any, shared: Any, own: Any, *, leg: Leg
) -> Any:
    def one(block: tuple[Progress, Any]) -> Any:
        dt, start = jax.tree.map(
            lambda a, b: b if a is None else a, shared, block[1], is_leaf=lambda a: a is None
        )
        return take_leg(model, block[0], done, every, dt, start, leg)

    return jax.lax.map(one, (blocks, own))


def _cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
