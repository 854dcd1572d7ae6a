"""Finding gross outliers: rows that no motion explains, such as a sensor's glitch or a slip.

Least squares spreads one such error over the whole model. But a row that is merely hard to fit is
the most telling one in the data, so each test here asks for more than a large error.
"""

import contextlib
import dataclasses
import itertools
import math

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from sympzoo.data.dataset import Dataset
from sympzoo.training import thresholds
from sympzoo.training.levenberg_marquardt import NotDifferentiableError, levenberg_marquardt
from sympzoo.training.problem import Problem
from sympzoo.training.search import Search, blas_threads

_MAX_ROUNDS, _ITERATIONS_OF_A_ROUND, _GAIN_OF_A_ROUND = 8, 3, 1.5
_MOST_NAMED = 10


def without(data: Dataset, rows: np.ndarray) -> Dataset:
    """A copy in which the marked rows were not measured."""
    return dataclasses.replace(data, x=np.where(rows[:, None], np.nan, data.x))


def like(data: Dataset, other: Dataset, rows: np.ndarray) -> np.ndarray:
    """Marks the rows that have the time and the values of the marked rows of another dataset."""

    def records(data: Dataset) -> np.ndarray:
        table = np.nan_to_num(np.column_stack([data.t, data.x]))
        return table.view(f"V{table[0].nbytes}").ravel()

    return np.isin(records(data), records(other)[rows])


def far_out(data: Dataset) -> np.ndarray:
    """Marks the rows that jump far beyond the range of all others, and back.

    They would spoil the units and the checks, which come before any fit.
    """
    marked = np.zeros(len(data.t), bool)
    for column in data.x[:, ~data.hidden].T:
        distances = np.nan_to_num(np.abs(column - np.nanmedian(column)))
        marked |= _above_a_gap(distances, thresholds.FAR_OUT, thresholds.MAX_OUTLIER_SHARE)
    # A long stretch of such rows is motion, and so is a run that has no others.
    burst = thresholds.MAX_OUTLIER_BURST + 1
    long = minimum_filter1d(marked, burst, mode="constant")
    long = maximum_filter1d(long, burst, origin=burst % 2 - 1)
    runs = data.run_numbers
    return marked & ~long & (np.bincount(runs, ~marked) > 0)[runs]


def spikes(errors: np.ndarray, noise_floor: np.ndarray) -> np.ndarray:
    """Marks the rows whose error along a run, (rows, states), dwarfs the noise and its neighbours'.

    A model's own error changes smoothly along a run. NaN is an error that is not known.
    """
    sizes = np.abs(errors)
    noise = np.maximum(np.nanmedian(sizes, axis=0) / 0.6745, noise_floor)
    width = 2 * thresholds.MAX_OUTLIER_BURST + 3
    around = median_filter(np.where(np.isnan(sizes), noise, sizes), (width, 1), mode="mirror")
    marked = (sizes > thresholds.GROSS * np.maximum(noise, around)).any(1)
    return marked & (marked.mean() <= thresholds.MAX_OUTLIER_SHARE)


def misfits(search: Search, problem: Problem, data: Dataset) -> np.ndarray:
    """Marks the rows that the search's model cannot follow, and that spoil its fit of the others.

    Args:
        problem: That of all the single steps of `data`.
    """
    rows = np.zeros(len(data.t), bool)
    if problem.start.size > thresholds.MAX_SECOND_ORDER_WEIGHTS:
        return rows
    # An outlier in the held-out data makes a poor model seem the best, and may hide in its errors.
    for model in search.finalists():
        if (steps := _gross_steps(problem.starting_from(model), search.penalty)).any():
            break
    complete = ~np.isnan(data.x).any(1)
    starts = np.zeros_like(rows)
    starts[np.flatnonzero((data.dt[:-1] > 0) & complete[:-1] & complete[1:])[steps]] = True
    ends, is_first, is_last = np.roll(starts, 1), np.roll(data.dt == 0, 1), data.dt == 0
    # A row between two wrong steps explains both. A lone one is blamed on the rows that no other
    # step vouches for, or else on its end.
    lone = starts & ~ends & ~np.roll(starts, -1)
    blames_its_end = lone & (np.roll(is_last, -1) | ~is_first)
    return (starts & ends) | (lone & is_first) | np.roll(blames_its_end, 1)


def note_on(data: Dataset, rows: np.ndarray) -> str:
    """Words for the rows that were set aside, numbered from zero."""
    kind, names = "row", [f"{row} (t = {data.t[row]:.12g})" for row in rows[:_MOST_NAMED]]
    if len(data.t) == 2 * len(data):
        kind, rows = "pair", np.unique(rows // 2)
        names = list(map(str, rows[:_MOST_NAMED]))
    more = f" and {len(rows) - _MOST_NAMED:,} more" * (len(rows) > _MOST_NAMED)
    which = f"{kind}{'s' * (len(rows) > 1)} {', '.join(names)}{more}"
    return (
        f"Gross outliers were set aside: {which}, counting from 0. "
        "If they are right, pass `keep_outliers=True`."
    )


def _gross_steps(problem: Problem, penalty: float) -> np.ndarray:
    """Fit on without the worst steps, and if a gap then opens above the rest, also with them."""
    share, rounding = 2 * thresholds.MAX_OUTLIER_SHARE, np.finfo(problem.dtype).eps ** 0.75
    trimmed, errors, rounds = problem, _errors(problem), 0
    while rounds < _MAX_ROUNDS:
        typical = max(np.median(errors), rounding)
        worst = errors > max(np.quantile(errors, 1 - share), thresholds.GROSS * typical)
        if not worst.any():
            break
        trimmed, rounds = _improved(trimmed, ~worst, penalty), rounds + 1
        errors = _errors(trimmed)
        if np.median(errors) > typical / _GAIN_OF_A_ROUND:
            break
    gross = _above_a_gap(np.maximum(errors, rounding), thresholds.HARM, share)
    if not gross.any():
        return gross
    # A true step that lies apart from the others is wrong only while it is left out.
    for _ in range(rounds):
        problem = _improved(problem, ~gross, penalty, always=gross)
    with_them = _errors(problem)
    harm = np.linalg.norm(with_them[~gross]) > thresholds.HARM * np.linalg.norm(errors[~gross])
    usual = np.median(with_them) if harm else with_them[~gross].max()
    return gross & (with_them > thresholds.GROSS * usual)


def _improved(
    problem: Problem, steps: np.ndarray, penalty: float, *, always: np.ndarray | bool = False
) -> Problem:
    """The problem, starting from weights that had a few more iterations on the marked steps."""
    every = math.ceil(len(problem) / (3 * problem.subsample_size))
    part = problem.on(problem.take(steps & (np.arange(len(steps)) % every == 0) | always))
    theta, iterates = problem.start, levenberg_marquardt(part, penalty)
    with contextlib.suppress(NotDifferentiableError), blas_threads(problem):
        for better, _ in itertools.islice(iterates, _ITERATIONS_OF_A_ROUND):
            theta = better
    return dataclasses.replace(problem, start=theta)


def _errors(problem: Problem) -> np.ndarray:
    """Of each step, the largest error of any state, relative to its spread."""
    errors = np.abs(problem.terms(problem.start)[:, : problem.errors] / problem.spread)
    return np.nan_to_num(errors.max(1), nan=np.inf).clip(max=1e100)


def _above_a_gap(sizes: np.ndarray, gap: float, share: float) -> np.ndarray:
    """Marks the largest sizes, up to a share of all, that are `gap` times as large as any other."""
    largest = np.sort(sizes)[::-1][: int(share * len(sizes)) + 1]
    (gaps,) = np.nonzero((largest[:-1] > gap * largest[1:]) & (largest[1:] > 0))
    return sizes >= (largest[gaps[-1]] if len(gaps) else np.inf)
