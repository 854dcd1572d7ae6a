"""The steps of a recording: rounded, uneven, or with gaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LONGEST_GAP = 10
"""In usual steps. A run is cut at a longer gap, since no forecast could be trusted across it."""


class Grid(NamedTuple):
    """A regular clock.

    Attributes:
        tolerance: How far a written step lies from `step`, at most.
        ticks: For each run, the number of steps from its first row to each row.
    """

    step: float
    tolerance: float
    ticks: list[np.ndarray]


def long_gaps(t: np.ndarray) -> np.ndarray:
    """The rows that follow a gap too long to bridge."""
    steps = np.diff(t)
    return 1 + np.flatnonzero(steps > (LONGEST_GAP + 0.5) * np.median(steps))


def regular_grid(runs: Sequence[np.ndarray]) -> Grid | None:
    """The clock that gives these times to within their rounding, if few of its ticks are absent."""
    steps = np.concatenate([np.diff(t) for t in runs])
    usual = np.quantile(steps, 0.5, method="lower")
    usual = steps[np.abs(steps - usual) < usual / 2].mean()
    counts = np.round(steps / usual)
    if counts.min() < 1 or np.mean(counts == 1) < 0.5:
        return None
    ticks = [np.append(0, np.round(np.diff(t) / usual).cumsum()).astype(int) for t in runs]
    k = np.concatenate([each - each.mean() for each in ticks])
    elapsed = np.concatenate([t - t[0] - np.mean(t - t[0]) for t in runs])
    step = float(f"{k @ elapsed / (k @ k):.13g}")
    rounding = max(_last_digit(t) for t in runs)
    if np.abs(elapsed - step * k).max() > min(rounding + 1e-12 * step * k.max(), step / 5):
        return None
    return Grid(step, float(np.abs(steps - step * counts).max()), ticks)


def _last_digit(t: np.ndarray) -> float:
    """The worth of the last digit written, judged on the larger times, which may have fewer."""
    large = t[np.abs(t) >= np.quantile(np.abs(t), 0.75, method="lower")]
    for decimals in range(-6, 16):
        if np.array_equal(np.round(large, decimals), large):
            return max(10.0**-decimals, float(np.spacing(np.abs(t).max())))
    return float(np.spacing(np.abs(t).max()))


def evened(dt: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The steps as one value, if they differ by no more than the arithmetic of these times."""
    steps, noise = dt[dt > 0], 2 * float(np.spacing(np.abs(t).max()))
    if not len(steps) or np.ptp(steps) > max(2 * noise, 1e-9 * steps[0]) or noise > steps[0] / 100:
        return dt
    step = steps[0] + np.mean(steps - steps[0])
    return _simplest(float(step), max(noise, float(np.ptp(steps)))) * (dt > 0)


def _simplest(step: float, accuracy: float) -> float:
    """A round step, or that of a round rate, which lies too close to be chance; or else `step`."""
    for digits in range(1, 13):
        for sign in (1, -1):
            place = 10.0 ** (np.floor(np.log10(step**sign)) + 1 - digits) / step**sign
            rounded = float(f"{step**sign:.{digits}g}")
            candidate = rounded if sign == 1 else 1 / rounded
            if abs(candidate - step) <= accuracy < place * step / 10:
                return candidate
    return step
