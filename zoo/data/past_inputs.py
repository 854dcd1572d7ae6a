"""How a model takes the earlier values of its inputs: as further inputs, with names to match."""

from collections.abc import Sequence

import numpy as np


def with_lags(names: Sequence[str], count: int) -> tuple[str, ...]:
    return (*names, *(f"{name}_lag{lag}" for lag in range(1, count + 1) for name in names))


def recorded_inputs(input_names: tuple[str, ...]) -> tuple[tuple[str, ...], int]:
    """The inverse of `with_lags`."""
    for width in range(1, len(input_names)):
        count = len(input_names) // width - 1
        if with_lags(input_names[:width], count) == input_names:
            return input_names[:width], count
    return input_names, 0


def lagged(u: np.ndarray, count: int, first_rows: np.ndarray | int = 0) -> np.ndarray:
    """Each row, then the `count` before it. `first_rows` has the row that starts each one's run."""
    rows = np.arange(len(u))
    return np.hstack([u[np.maximum(rows - lag, first_rows)] for lag in range(count + 1)])
