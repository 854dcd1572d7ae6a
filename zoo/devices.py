"""Spreading a batch over all of JAX's devices, in one process or several.

Every process runs the same program on the same data. With one device, nothing here costs anything.
"""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec


def shard(batch: Any) -> Any:
    """Arrays split along their first axis, whose length the number of devices must divide."""
    if jax.device_count() == 1:
        return batch
    sharding = NamedSharding(Mesh(jax.devices(), "batch"), PartitionSpec("batch"))
    return jax.tree.map(
        lambda array: jax.make_array_from_callback(array.shape, sharding, array.__getitem__), batch
    )


def gather(array: jax.Array) -> Any:
    """The whole of an array, in every process."""
    if array.is_fully_addressable:
        return array
    return multihost_utils.process_allgather(array, tiled=True)


def local_pieces(array: jax.Array) -> Iterator[tuple[int, np.ndarray]]:
    """This process's share of the first axis: each piece, with the index at which it starts."""
    for piece in array.addressable_shards:
        if piece.replica_id == 0:
            yield piece.index[0].start or 0, np.asarray(piece.data)


def total(value: Any) -> Any:
    """The sum of a value over the processes."""
    if jax.process_count() == 1:
        return value
    return multihost_utils.process_allgather(value).sum(axis=0)
