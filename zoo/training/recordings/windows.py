"""Fitting noisy or partly measured data on windows of many steps, which lengthen as it improves."""

import dataclasses
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian, warmup_rows
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training import outliers, thresholds
from sympzoo.training.recordings.segments import Segments, pieces
from sympzoo.training.recordings.shooting import WINDOWS
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search


class Windowed(NamedTuple):
    """What a fit on windows found, beside the search's model.

    Attributes:
        steps: In the longest window reached.
        data: The training data followed by the held-out data.
        spikes: Marks its rows that were left out as outliers.
        states: The same data, with estimates for those rows and for all that was not measured.
    """

    steps: int
    data: Dataset
    spikes: np.ndarray
    states: Dataset


def rough_fit(search: Search, problem: Problem, held_out: Pair) -> np.ndarray:
    """Fit single steps until they gain little. Returns the RMS error that is left in each state."""
    every = math.ceil(len(problem) / thresholds.ROWS_WHILE_GROWING)
    some, iterations = problem.on(problem.take(np.s_[::every])), _share_of_iterations(search, 4)
    search.run(some, problem.on(held_out), iterations=iterations, tolerance=thresholds.ROUGH_GAIN)
    best = some.starting_from(search.model)
    return np.sqrt(np.mean(best.terms(best.start)[:, : best.errors] ** 2, axis=0))


def fit_windows(
    search: Search,
    training: Dataset,
    held_out: Dataset,
    *,
    guesses: np.ndarray,
    steps: int | None,
    frozen: Collection[str],
    keep_outliers: bool,
) -> Windowed:
    """Carry a search on from its best model, with windows of up to `steps` steps.

    Args:
        guesses: A state for each row of the training data, and then of the held-out data.
    """
    model, pace, data = search.model, rows_per_radian(training), training.followed_by(held_out)
    usual = int(np.clip(thresholds.WINDOW_RADIANS * pace, *thresholds.WINDOW_ROWS))
    segments = Segments.of(model, data, guesses, pieces(data.runs(), steps + 1 if steps else usual))
    trains, length = segments.rows[:, 0] < len(training.t), segments.rows.shape[1]
    warmup = max(1, min(warmup_rows(training), segments.in_data[~trains].sum(1).max() // 2))
    spread = centre_and_spread(data.measured)[1]
    noise, floor = thresholds.FIRST_NOISE * spread, np.finfo(model.dtype).eps ** 0.5 * spread
    problem = Problem.of(model, segments.samples(trains), spread, objective=WINDOWS, frozen=frozen)
    schedule, reached, spikes = _schedule(warmup, length), 1, np.zeros(len(data.t), bool)
    measured = segments.stacked.weight
    for stage, window in enumerate(schedule):
        # Find the start of each window, and from its errors the outliers and the noise.
        segments, sound = segments.cut(window).with_noise(noise).with_best_starts(search.model, 4)
        if not sound[trains].all():
            break
        if not keep_outliers:
            errors = segments.along_rows(segments.seen, np.nan * data.measured) - data.measured
            spikes = outliers.spikes(errors, floor)
            segments = segments.having(weight=measured * ~spikes[segments.rows, None])
        noise = np.maximum(segments.rms(trains), floor)
        segments = segments.with_noise(noise)

        # Train on these windows, and validate on forecasts as long as the next ones.
        stages_left = len(schedule) - stage
        rows = thresholds.ROWS_WHILE_GROWING
        every = math.ceil(trains.sum() * length / rows) if stages_left > 1 else 1
        forecasts = segments.cut(thresholds.WINDOW_GROWTH * window).as_forecasts(warmup)
        problem = problem.starting_from(search.model)
        weighted = dataclasses.replace(problem, spread=np.resize(noise, problem.errors))
        search.forget_score()
        search.run(
            weighted.on(segments.samples(np.flatnonzero(trains)[::every])),
            weighted.on(forecasts.samples(~trains)),
            iterations=_share_of_iterations(search, stages_left),
            tolerance=thresholds.FINAL_GAIN if stages_left <= 2 else thresholds.GROWING_GAIN,
            keep_last=search.optimizer is None and problem.start.size <= thresholds.FEW_WEIGHTS,
        )
        reached = window - 1
        if search.cut_short:
            break
    segments = segments.with_best_starts(search.model, 3)[0]
    estimates = segments.along_rows(segments.stacked.guess, guesses)
    x = np.where(np.isnan(data.x) | spikes[:, None], estimates, data.x)
    return Windowed(reached, data, spikes, dataclasses.replace(data, x=x))


def _share_of_iterations(search: Search, stages_left: int) -> int:
    """The most iterations for one stage, so that the later ones get theirs."""
    left = search.iterations_left
    return thresholds.ITERATIONS_OF_A_STAGE if left is None else left // stages_left


def _schedule(shortest: int, longest: int) -> list[int]:
    """The rows in a window at each stage. The last is repeated, with the noise measured anew."""
    schedule = [longest, longest]
    while schedule[0] > 2 * shortest:
        schedule.insert(0, max(2, shortest, schedule[0] // thresholds.WINDOW_GROWTH))
    return schedule
