"""What is left in a fit's residuals: their own memory, and any trace of the inputs."""

import math

import numpy as np
from scipy import stats
from scipy.linalg import solve_toeplitz

from sympzoo.data.past_inputs import lagged
from sympzoo.training.solvers.search import on_one_thread

_MOST_LAGS, _ROWS_PER_LAG = 20, 20
_SIGNIFICANCE = 1e-4


@on_one_thread
def whitening_filter(residuals: np.ndarray) -> np.ndarray:
    """The taps 1, −a₁, −a₂, … of the autoregressive model with the least BIC, by Yule–Walker."""
    count, taps = len(residuals), np.ones(1)
    most = min(_MOST_LAGS, count // _ROWS_PER_LAG)
    moments = np.array([residuals[lag:] @ residuals[: count - lag] for lag in range(most + 1)])
    if not moments[0]:
        return taps
    moments, least = moments / moments[0], 0.0
    for order in range(1, most + 1):
        weights = solve_toeplitz(moments[:order], moments[1 : order + 1])
        left = max(1 - weights @ moments[1 : order + 1], 1e-12)
        if (criterion := count * math.log(left) + order * math.log(count)) < least:
            taps, least = np.append(1.0, -weights), criterion
    return taps


@on_one_thread
def share_from_inputs(residuals: np.ndarray, u: np.ndarray) -> float:
    """The share of what is new in each residual that the recent inputs explain.

    It is zero unless an F-test rules out chance. The residuals' own past is regressed out first,
    since that test needs independent errors. Rows with a NaN count for nothing.
    """
    lags = min(_MOST_LAGS, len(u) // (_ROWS_PER_LAG * (1 + u.shape[1])))
    past = np.roll(lagged(residuals[:, None], lags), 1, axis=0)
    table = np.column_stack([residuals, np.ones(len(u)), past, lagged(u, lags)])[lags + 1 :]
    table = table[np.isfinite(table).all(1)]
    if len(table) < 2 * table.shape[1]:
        return 0.0
    target, columns = table[:, 0], table[:, 1:] / (np.abs(table[:, 1:]).max(0) + 1e-300)

    def regressed(columns: np.ndarray) -> tuple[float, int]:
        weights, _, rank, _ = np.linalg.lstsq(columns, target, rcond=1e-9)
        return float(np.sum((target - columns @ weights) ** 2)), int(rank)

    (before, few), (after, many) = regressed(columns[:, : lags + 2]), regressed(columns)
    if many == few or not before:
        return 0.0
    share, freedom = 1 - after / before, (many - few, len(target) - many)
    by_chance = stats.beta.sf(share, freedom[0] / 2, freedom[1] / 2)
    return share if by_chance < _SIGNIFICANCE else 0.0
