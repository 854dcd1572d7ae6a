"""What a recording shows before any fit: its noise, its pace, and a guess at what is hidden."""

import dataclasses

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.differences import divided_differences
from sympzoo.models.scaling import centre_and_spread

_FAINTEST, _LOUDEST = 1e-5, 0.25  # As shares of a state's spread.
_STENCILS = 2000


def noise_level(data: Dataset) -> np.ndarray:
    """The deviation of each state's measurement noise; zero where none shows.

    Differences of a smooth signal shrink as their order rises, and those of noise do not.
    """
    lower, higher = _roughness(data, 6), _roughness(data, 8)
    share = higher / centre_and_spread(np.where(data.hidden, 0.0, data.x))[1]
    return np.where((higher > 0.8 * lower) & (share > _FAINTEST) & (share < _LOUDEST), higher, 0.0)


def _roughness(data: Dataset, order: int) -> np.ndarray:
    """The typical divided difference, scaled so that white noise gives its deviation."""
    breaks = np.append(0, np.cumsum((data.dt == 0) | np.isnan(data.x[:, ~data.hidden]).any(1)))
    first = np.flatnonzero(breaks[order:-1] == breaks[: -order - 1])
    if len(first) < 10:
        return np.zeros(data.dim)
    rows = first[:: len(first) // _STENCILS + 1, None] + np.arange(order + 1)
    differences = np.nan_to_num(divided_differences(data.t[rows], data.x[rows]))
    # Noise is everywhere and corners are not, so the lower quartile sees only the noise.
    return np.quantile(np.abs(differences), 0.25, axis=0) / 0.3186


def rows_per_radian(data: Dataset) -> int:
    """After how many rows the signals keep half of their correlation: one radian of a swing."""
    x = np.ma.masked_invalid(data.measured[:100_000])
    z = (x - x.mean(0)) / x.std(0)
    run = data.run_numbers[: len(z)]
    lag = 1
    while (same := run[lag:] == run[:-lag]).any() and ((z[lag:] - z[:-lag])[same] ** 2).mean() < 1:
        lag += 1 + lag // 8
    return lag


def warmup_rows(data: Dataset) -> int:
    """Enough rows to find the whole state through the noise."""
    return max(rows_per_radian(data), 4 * data.dim // len(data.observed))


def hides_only_rates(data: Dataset) -> bool:
    """Whether each hidden state can be the rate of a measured one."""
    return 2 * int(data.hidden.sum()) <= data.dim


def filled(data: Dataset, pace: int) -> Dataset:
    """A copy with a guess for every value that was not measured, smoothed over `pace` rows.

    Gaps are interpolated. The hidden states are taken as the rates of the measured ones, in
    order, and then as the rates of those: a momentum, for a measured position. If no state was
    measured, the outputs stand in for the first ones.
    """
    if data.hidden.all() and data.y is not None:
        x = np.hstack([data.y, data.x])[:, : data.dim]
        return dataclasses.replace(data, x=filled(as_states(data, x), pace).x)
    x, (hidden,), (observed,) = data.x.copy(), np.nonzero(data.hidden), np.nonzero(~data.hidden)
    for run in data.runs():
        t = data.t[run]
        for column in observed:
            x[run, column] = _interpolated(t, x[run, column], np.nanmean(data.x[:, column]))
        for column, source in zip(hidden, [*observed, *hidden], strict=False):
            # q̇ = p and ṗ = −q, so the sign keeps the pair canonical whichever one was measured.
            x[run, column] = np.sign(column - source) * _rate(t, x[run, source], pace)
    return dataclasses.replace(data, x=np.where(np.isnan(x), np.nanmean(x, axis=0), x))


def as_states(data: Dataset, values: np.ndarray) -> Dataset:
    """The same rows and runs with these columns as their states, and no outputs."""
    return Dataset(t=data.t, x=values, dt=data.dt)


def with_rates(data: Dataset, values: np.ndarray, count: int, pace: int) -> np.ndarray:
    """Columns along the data's rows, and their first derivatives: (rows, 1 + count, columns)."""
    padded = np.pad(values, ((0, 0), (0, count * values.shape[1])), constant_values=np.nan)
    return filled(as_states(data, padded), pace).x.reshape(len(values), 1 + count, -1)


def _interpolated(t: np.ndarray, values: np.ndarray, otherwise: float) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    known = ~np.isnan(values)
    if known.all() or known.sum() < 2:
        return np.where(known, values, otherwise)
    return CubicSpline(t[known], values[known])(np.clip(t, t[known][0], t[known][-1]))


def _rate(t: np.ndarray, values: np.ndarray, pace: int) -> np.ndarray:
    from scipy.signal import savgol_filter

    even, step = np.linspace(t[0], t[-1], len(t), retstep=True)
    width = min(max(5, pace | 1), len(t))
    rate = savgol_filter(np.interp(even, t, values), width, min(3, width - 1), deriv=1, delta=step)
    return np.interp(t, even, rate)
