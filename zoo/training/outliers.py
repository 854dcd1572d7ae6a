"""Finding gross outliers: rows that no motion explains, such as a sensor's glitch or a slip.

Least squares spreads one such error over the whole model. But a row that is merely hard to fit is
the most telling one in the data, so each test here asks for more than a large error.
"""

import contextlib
import dataclasses
import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sympzoo.data.dataset import Dataset
from sympzoo.training import thresholds
from sympzoo.training.solvers.levenberg_marquardt import NotDifferentiableError, levenberg_marquardt
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search, blas_threads

_MAX_ROUNDS, _ITERATIONS_OF_A_ROUND, _GAIN_OF_A_ROUND = 8, 3, 1.5
_ITERATIONS_FOR_A_ROUND = 12  # So that the search adds a quarter at most to a short fit.
_MOST_NEIGHBOURS, _MOST_NAMED = 2000, 10


def without(data: Dataset, rows: np.ndarray) -> Dataset:
    """A copy in which the marked rows were not measured."""
    y = None if data.y is None else np.where(rows[:, None], np.nan, data.y)
    return dataclasses.replace(data, x=np.where(rows[:, None], np.nan, data.x), y=y)


def like(data: Dataset, other: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Marks the rows that have the time and the values of these rows of another dataset."""

    def records(data: Dataset) -> np.ndarray:
        table = np.nan_to_num(np.column_stack([data.t, data.measured]))
        return np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel()

    return np.isin(records(data), records(other)[rows])


def far_out(data: Dataset) -> np.ndarray:
    """Marks the rows that jump far beyond the range of all others, and back.

    They would spoil the units and the checks, which come before any fit.
    """
    marked = np.zeros(len(data.t), bool)
    for column in data.measured.T:
        distances = np.nan_to_num(np.abs(column - np.nanmedian(column)))
        marked |= _above_a_gap(distances, thresholds.FAR_OUT, thresholds.MAX_OUTLIER_SHARE)
    # A long stretch of such rows is motion, and so is a run that has no others.
    stretches = np.cumsum(~marked)
    long = np.bincount(stretches, marked)[stretches] > thresholds.MAX_OUTLIER_BURST
    runs = data.run_numbers
    return marked & ~long & (np.bincount(runs, ~marked) > 0)[runs]


def spikes(errors: np.ndarray, noise_floor: np.ndarray) -> np.ndarray:
    """Marks the rows whose error along a run, (rows, states), dwarfs the noise and its neighbours'.

    A model's own error changes smoothly along a run. NaN is an error that is not known.
    """
    sizes = np.abs(errors)
    noise = np.maximum(np.nanmedian(sizes, axis=0) / 0.6745, noise_floor)
    reach = thresholds.MAX_OUTLIER_BURST + 1
    padded = np.pad(np.where(np.isnan(sizes), noise, sizes), ((reach, reach), (0, 0)), "reflect")
    around = np.median(sliding_window_view(padded, 2 * reach + 1, axis=0), axis=-1)
    marked = (sizes > thresholds.GROSS * np.maximum(noise, around)).any(1)
    return marked & (marked.mean() <= thresholds.MAX_OUTLIER_SHARE)


def misfits(search: Search, problem: Problem, data: Dataset) -> np.ndarray:
    """Marks the rows that the search's model cannot follow, and that spoil its fit of the others.

    Args:
        problem: That of all the single steps of `data`.
    """
    if problem.start.size <= thresholds.MAX_SECOND_ORDER_WEIGHTS:
        # An outlier among the held-out steps makes a poor model seem the best, and hides in its
        # errors.
        rounds = _MAX_ROUNDS
        # Among far more steps than weights, an outlier cannot bend the fit and so shows at once.
        if search.iterations is not None and _thinning(problem) > 1:
            rounds = min(rounds, search.iterations // _ITERATIONS_FOR_A_ROUND or 1)
        for model in search.finalists():
            gross, errors = _gross_steps(problem.starting_from(model), search.penalty, rounds)
            if gross.any():
                return _rows_to_blame(data, gross, errors)
    return np.zeros(len(data.t), bool)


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


def _gross_steps(problem: Problem, penalty: float, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Marks the steps with gross errors, and gives every step's error in a fit without those.

    It fits on without the worst steps and, if a gap then opens above the rest, also with them.
    """
    share, rounding = 2 * thresholds.MAX_OUTLIER_SHARE, np.finfo(problem.dtype).eps ** 0.75
    trimmed, errors = problem, _errors(problem)
    for _ in range(rounds):
        typical = max(np.median(errors), rounding)
        worst = errors > max(np.quantile(errors, 1 - share), thresholds.GROSS * typical)
        if not worst.any():
            break
        trimmed = _improved(trimmed, ~worst, penalty, _ITERATIONS_OF_A_ROUND)
        errors = _errors(trimmed)
        if np.median(errors) > typical / _GAIN_OF_A_ROUND:
            break
    gross = _above_a_gap(np.maximum(errors, rounding), thresholds.HARM, share)
    if not gross.any():
        return gross, errors
    # A true step that lies apart from the others is wrong mainly because it was left out. Fitting
    # it does harm the others, so only an error that then stays gross can tell against it.
    iterations = _MAX_ROUNDS * _ITERATIONS_OF_A_ROUND
    with_them = _errors(_improved(problem, ~gross, penalty, iterations, always=gross))
    others = with_them[~gross]
    harms = np.linalg.norm(others) > thresholds.HARM * np.linalg.norm(errors[~gross])
    usual = np.where(harms & ~_remote(problem, gross), np.median(others), others.max())
    return gross & (with_them > thresholds.GROSS * usual), errors


def _rows_to_blame(data: Dataset, gross: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Marks the rows that explain the gross steps."""
    firsts, runs = data.pair_starts, data.run_numbers
    error_from, rows = np.full(len(data.t), np.inf), np.zeros(len(data.t), bool)
    error_from[firsts], firsts = errors, firsts[gross]
    apart = (np.diff(firsts) > thresholds.MAX_OUTLIER_BURST) | (np.diff(runs[firsts]) > 0)
    for group in np.split(firsts, np.flatnonzero(apart) + 1):
        if len(group) > 1:  # One step leaves the motion, and another returns to it.
            rows[group[0] + 1 : group[-1] + 1] = True
        else:  # Of its two ends, the one that the step beyond it vouches for less.
            before, after = error_from[group[0] - 1], error_from[group[0] + 1]
            rows[group], rows[group + 1] = before >= after, after >= before
    return rows


def _remote(problem: Problem, steps: np.ndarray) -> np.ndarray:
    """Marks those of the steps that start and end where the other steps are sparse."""
    from scipy.spatial import KDTree  # It is slow to import, and seldom needed.

    starts, ends = (x / problem.spread for x in (problem.samples.x, problem.samples.x_next))
    others = starts[~steps][:: math.ceil(len(steps) / _MOST_NEIGHBOURS)]
    tree, remote = KDTree(others), np.zeros_like(steps)
    sparse = np.quantile(tree.query(others, [2])[0], 0.9)
    remote[steps] = np.minimum(*(tree.query(x[steps])[0] for x in (starts, ends))) > sparse
    return remote


def _improved(
    problem: Problem, steps: np.ndarray, penalty: float, iterations: int, *, always: Any = False
) -> Problem:
    """The problem, starting from weights that had a few more iterations on the marked steps."""
    every = _thinning(problem)
    part = problem.on(problem.take(steps & (np.arange(len(steps)) % every == 0) | always))
    theta, iterates = problem.start, levenberg_marquardt(part, penalty)
    with contextlib.suppress(NotDifferentiableError), blas_threads(problem):
        for better, _ in itertools.islice(iterates, iterations):
            theta = better
    return dataclasses.replace(problem, start=theta)


def _thinning(problem: Problem) -> int:
    """Every so many of its steps are enough to determine the weights."""
    return max(1, len(problem) // problem.subsample_size)


def _errors(problem: Problem) -> np.ndarray:
    """Of each step, the largest error of any state, relative to its spread."""
    errors = np.abs(problem.terms(problem.start)[:, : problem.errors] / problem.spread)
    return np.nan_to_num(errors.max(1), nan=np.inf).clip(max=1e100)


def _above_a_gap(sizes: np.ndarray, gap: float, share: float) -> np.ndarray:
    """Marks the largest sizes, up to a share of all, that are `gap` times as large as any other."""
    largest = np.sort(sizes)[::-1][: int(share * len(sizes)) + 1]
    (gaps,) = np.nonzero((largest[:-1] > gap * largest[1:]) & (largest[1:] > 0))
    return sizes >= (largest[gaps[-1]] if len(gaps) else np.inf)
