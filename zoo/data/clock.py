"""The regular clock behind written times, which may be rounded, may jitter or may skip ticks."""

from typing import NamedTuple

import numpy as np

from sympzoo.data.differences import divided_differences

LONGEST_GAP = 10
"""In usual steps. A run is cut at a longer gap, since no forecast could be trusted across it."""

_NEGLIGIBLE = 1e-4  # As a share of a step.
_FEWEST_ROWS = 12  # With fewer, almost any times lie near some regular clock.
_FEWEST_FOR_A_PATTERN = 4
_ORDER = 8
_SAMPLE = 1000


class Series(NamedTuple):
    """Runs of rows, one after another.

    Attributes:
        t: The times as written, which never fall within a run.
        x: The measurements, which show whether the times are to be believed.
        starts: The first row of each run.
    """

    t: np.ndarray
    x: np.ndarray
    starts: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self.t))

    def within(self, changes: np.ndarray) -> np.ndarray:
        """Of the changes from each row to the next, those that stay in one run."""
        return np.delete(changes, self.starts[1:] - 1, axis=0) if len(self.starts) > 1 else changes

    def from_start(self, values: np.ndarray) -> np.ndarray:
        return values - np.repeat(values[self.starts], self.lengths)


class Grid(NamedTuple):
    """A regular clock.

    Attributes:
        tolerance: How far the true step may lie from `step`.
        ticks: For each row, the number of steps since its run began.
        departure: Where the written times are too rough to have been used, how rough they are.
    """

    step: float
    tolerance: float
    ticks: np.ndarray
    departure: float = 0.0


def long_gaps(steps: np.ndarray) -> np.ndarray:
    """Which of these steps are too long to bridge.

    A step must also stand out from its neighbours: a logger that writes on change slows down
    smoothly towards each turning point, and no data is missing there.
    """
    if not len(steps) or steps.max() <= LONGEST_GAP * steps.min():
        return np.zeros(0, int)
    moving = np.flatnonzero(steps > 0)
    steps, limit = steps[moving], LONGEST_GAP + 0.5
    long = np.flatnonzero(steps > limit * np.median(steps))
    around = np.pad(steps, 3, constant_values=np.median(steps))[long[:, None] + np.arange(7)]
    return moving[long[steps[long] > limit * np.median(around, axis=1)]]


def regular_grid(series: Series) -> Grid | None:
    """The clock that gave these times, if there is one and few of its ticks are absent."""
    steps = series.within(np.diff(series.t))
    if step := one_step(steps, series.t):
        return Grid(step, 0.0, _rows_from_start(series))
    if steps.min() == 0:
        return row_by_row(series)
    typical = np.quantile(steps[:: len(steps) // _SAMPLE + 1], 0.5, method="lower")
    if steps.max() - steps.min() < typical / 2:
        return row_by_row(series)
    rounding = _last_digit(series.t)
    # At 80 frames a second, times with two decimals look like a faster clock that skips ticks.
    if rounding > typical / 3 and (grid := row_by_row(series, jitter=False)):
        return grid
    for reach in (typical / 2, 1.01 * rounding):
        usual = steps[np.abs(steps - typical) < reach].mean()
        counts = np.round(steps / usual)
        skips = counts.min() == 1 < counts.max() <= LONGEST_GAP and np.mean(counts == 1) >= 0.5
        if skips and (grid := _fitted(series, _counted(series, usual))):
            return grid
    return row_by_row(series)


def row_by_row(series: Series, *, jitter: bool = True) -> Grid | None:
    """The clock that ticks once for every row, if it gave these times."""
    return _fitted(series, _rows_from_start(series), jitter=jitter)


def in_bursts(series: Series, gaps: np.ndarray) -> Grid | None:
    """The clock of rows that were stamped as they arrived, a few at a time, between these gaps.

    Short runs with pauses between them have such times too, but they move on during a pause.
    """
    if len(gaps) < _FEWEST_FOR_A_PATTERN:
        return None
    moves = np.nan_to_num(np.abs(series.within(np.diff(series.x, axis=0))))
    others = np.delete(moves, gaps, axis=0).mean(0)
    return row_by_row(series) if (moves[gaps].mean(0) <= 1.5 * others).all() else None


def on_change(series: Series, most_ticks: int) -> tuple[Grid, np.ndarray] | None:
    """The clock of a logger that skips each tick on which nothing changed, if this is one.

    Also returns the rows that held until the next. Such a logger never repeats a row, and after a
    silence its readings have moved by one count.
    """
    steps = series.within(np.diff(series.t))
    if not 0 < 1.5 * steps.min() < steps.max():
        return None
    usual = steps[steps < 1.5 * steps.min()].mean()
    silent = steps > 1.5 * usual
    if silent.sum() < _FEWEST_ROWS or steps.sum() > most_ticks * usual:
        return None
    changes = np.abs(np.diff(series.x, axis=0))
    moves = series.within(changes)
    one_count = np.where(moves > 0, moves, np.inf).min(0)
    quiet = (changes < 1.5 * one_count).all(1)
    if not moves.any(1).all() or series.within(quiet)[silent].mean() < 0.9:
        return None
    grid = _fitted(series, _counted(series, usual), jitter=False)
    return (grid, np.append(quiet, False)) if grid and not grid.departure else None


def _rows_from_start(series: Series) -> np.ndarray:
    rows = np.arange(len(series.t))
    return series.from_start(rows) if len(series.starts) > 1 else rows


def _counted(series: Series, step: float) -> np.ndarray:
    counts = np.round(np.diff(series.t, prepend=0) / step)
    counts[series.starts] = 0
    return series.from_start(counts.cumsum()).astype(int)


def _fitted(series: Series, ticks: np.ndarray, *, jitter: bool = True) -> Grid | None:
    """The clock with these ticks, if the times depart from it by rounding or by jitter alone."""
    k, errors = (_centred(series, values) for values in (ticks.astype(float), series.t.copy()))
    step = float(np.einsum("i,i", k, errors) / np.einsum("i,i", k, k))
    if not step > 0:
        return None
    k *= step
    errors -= k
    spread, rounding = float(np.ptp(errors)), _last_digit(series.t)
    accuracy = max(1.5 * spread / int(ticks.max()), 1e-13 * step)
    simple = _simplest(step, accuracy)
    grid = Grid(simple, accuracy + abs(simple - step), ticks)
    if spread < _NEGLIGIBLE * step:  # Then the steps as they were written are as good.
        return grid._replace(tolerance=max(grid.tolerance, 2 * spread))
    if spread <= 2 * min(rounding, step / 5):
        return grid
    if len(ticks) < _FEWEST_ROWS:
        return None
    step_errors = series.within(np.diff(errors))
    off = np.count_nonzero(np.abs(step_errors - np.median(step_errors)) > rounding / 2)
    # Rounding shows in many steps, and one lost row in few. Jitter, unlike drift, does not add up.
    rounded = spread <= 1.25 * rounding
    jitters = jitter and errors.std() <= 1.2 * step_errors.std()
    if off < _FEWEST_FOR_A_PATTERN or not (rounded or jitters):
        return None
    # Where the samples were truly taken at the written times, they are smoother there.
    if _roughness_ratio(series, ticks) > (2 if rounded else 1.2):
        return None
    return grid._replace(departure=spread / 2)


def _centred(series: Series, values: np.ndarray) -> np.ndarray:
    """The values, changed in place to have a mean of zero in each run."""
    if len(series.starts) == 1:
        values -= values[0]
        values -= values.mean()
        return values
    values, lengths = series.from_start(values), series.lengths
    return values - np.repeat(np.add.reduceat(values, series.starts) / lengths, lengths)


def _roughness_ratio(series: Series, ticks: np.ndarray) -> float:
    """How many times rougher the measurements are on these ticks than on the written times."""
    distinct = np.flatnonzero(np.diff(series.t, append=np.inf) != 0)

    def roughness(t: np.ndarray, rows: np.ndarray) -> np.ndarray:
        first = np.arange(0, len(rows) - _ORDER, len(rows) // _SAMPLE + 1)
        stencils = rows[first[:, None] + np.arange(_ORDER + 1)]
        runs = np.searchsorted(series.starts, stencils[:, [0, -1]], side="right")
        stencils = stencils[runs[:, 0] == runs[:, 1]]
        sizes = np.abs(divided_differences(t[stencils], series.x[stencils]))
        return np.ma.masked_invalid(sizes).mean(0) if len(sizes) else np.ma.masked

    on_ticks, as_written = roughness(ticks, np.arange(len(ticks))), roughness(series.t, distinct)
    floor = 1e-12 * np.fmax.reduce(np.abs(series.x[:: len(ticks) // _SAMPLE + 1]), initial=1e-100)
    ratios = np.ma.compressed((on_ticks + floor) / (as_written + floor))
    return float(np.median(ratios)) if len(ratios) else 1.0


def _last_digit(t: np.ndarray) -> float:
    """The worth of the last digit written, judged on the larger times, which may have fewer."""
    ends = np.abs(np.concatenate([t[:_SAMPLE], t[-_SAMPLE:]]))
    large = ends[ends >= np.quantile(ends, 0.75, method="lower")]
    single = large.max() < 1e38 and np.array_equal(large.astype(np.float32), large)
    spacing = float(np.spacing(large.max().astype(np.float32) if single else large.max()))
    for decimals in range(-6, 16):
        if np.array_equal(np.round(large, decimals), large):
            return max(10.0**-decimals, spacing if decimals > 0 else 0.0)
    return spacing


def evened(dt: np.ndarray, t: np.ndarray) -> np.ndarray:
    """The steps of a dataset, as one value if they have `one_step`."""
    step = one_step(dt[dt > 0], t)
    return step * (dt > 0) if step else dt


def one_step(steps: np.ndarray, t: np.ndarray) -> float | None:
    """The step, if these differ by no more than the arithmetic of the times."""
    if not len(steps):
        return None
    noise, spread = 2 * float(np.spacing(max(t.max(), -t.min()))), float(np.ptp(steps))
    if spread > max(2 * noise, 1e-9 * steps[0]) or noise > steps[0] / 100:
        return None
    return _simplest(float(steps.mean()), max(noise, spread))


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
