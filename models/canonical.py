"""The canonical structure J = [[0, I], [−I, 0]] on states x = (q, p)."""

from typing import Any

import numpy as np


def canonical_matrix(dim: int) -> np.ndarray:
    return np.kron([[0.0, 1.0], [-1.0, 0.0]], np.eye(dim // 2))


def apply_j(vectors: Any) -> Any:
    """J v along the last axis, in numpy or in JAX."""
    n = vectors.shape[-1] // 2
    return vectors.__array_namespace__().concatenate([vectors[..., n:], -vectors[..., :n]], axis=-1)


def canonical_scale(
    spread: np.ndarray, angles: tuple[int, ...] = (), *, exact: bool = False
) -> np.ndarray:
    """The scales nearest to `spread` that give each qᵢ·pᵢ one factor, and leave angles alone.

    `exact` makes them powers of two, so that scaling rounds nothing.
    """
    q, p = np.split(np.log2(spread), 2)
    index = list(angles)
    action = np.mean(p[index]) if angles else np.mean(q + p)
    q = (action + q - p) / 2
    q[index] = 0.0
    if exact:
        q, action = np.round(q), np.round(action)
    return np.exp2(np.concatenate([q, action - q]))
