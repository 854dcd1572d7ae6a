"""The earlier values of inputs, which a model takes as further inputs."""

import numpy as np


def lagged(u: np.ndarray, count: int, first_rows: np.ndarray | int = 0) -> np.ndarray:
    """Each row, then the `count` before it. `first_rows` has the row that starts each one's run."""
    rows = np.arange(len(u))
    return np.hstack([u[np.maximum(rows - lag, first_rows)] for lag in range(count + 1)])
