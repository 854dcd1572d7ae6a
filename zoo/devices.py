"""Choosing JAX's devices for a job, and spreading a batch over them, in one process or several.

Every process runs the same program on the same data. With one CPU, nothing here costs anything.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from sympzoo.models.running.compiling import devices_in_use


@contextlib.contextmanager
def chosen(*, large: bool) -> Iterator[Callable[[Any], Any]]:
    """Keep a job off the accelerator unless it is large, or the user has named a device.

    Yields a function that brings arrays to where the job runs. Called after the job, it brings the
    results back.
    """
    if large or jax.default_device.value or not _has_accelerator():
        yield lambda arrays: arrays
        return
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield lambda arrays: jax.device_put(jax.device_get(arrays))


def _has_accelerator() -> bool:
    """And a CPU beside it, which JAX leaves out if it is told to use other platforms alone."""
    platforms = jax.config.jax_platforms or "cpu"  # type: ignore[attr-defined]
    return jax.default_backend() != "cpu" and "cpu" in platforms


def capacity() -> int:
    """How many float64 numbers the accelerators in use hold. Zero for CPUs."""
    devices = devices_in_use()
    mine = next(device for device in devices if device.process_index == jax.process_index())
    return len(devices) * (mine.memory_stats() or {}).get("bytes_limit", 0) // 8


def shard(batch: Any) -> Any:
    """Arrays split along their first axis, whose length the number of devices must divide."""
    if len(devices := devices_in_use()) == 1:
        return batch
    sharding = NamedSharding(Mesh(devices, "batch"), PartitionSpec("batch"))
    return jax.tree.map(
        lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__), batch
    )


def gather(array: Any) -> Any:
    """The whole of an array, in every process."""
    if not isinstance(array, jax.Array) or array.is_fully_addressable:
        return array
    return multihost_utils.process_allgather(array, tiled=True)


def in_any_process(holds: bool) -> bool:
    if jax.process_count() == 1:
        return holds
    return bool(multihost_utils.process_allgather(np.array(holds)).any())
