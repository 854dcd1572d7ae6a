"""Fitting noisy or partly measured data on windows of many steps, which lengthen as it improves."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, rows_per_radian, warmup_rows
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.lanes import Lanes, pieces
from sympzoo.training.problem import Problem
from sympzoo.training.search import Search
from sympzoo.training.shooting import WINDOWS

_TOLERANCE = 0.005  # At the floor that noise sets, a stage that gains less than this share is done.
_GROWTH = 3
_ITERATIONS_OF_A_STAGE = 60
_ROWS_WHILE_GROWING = 8000


class Windowed(NamedTuple):
    """The steps in the longest window reached, and the data with the states estimated in full."""

    steps: int
    states: Dataset


def stretches_to_hold_out(data: Dataset) -> int:
    """Into how many parts to split the data, so that whole runs or long stretches are held out."""
    runs = len(data.runs())
    return runs if runs >= 7 else 13


def rough_fit(search: Search, problem: Problem, held_out: Pair) -> np.ndarray:
    """Fit single steps until they gain little. Returns the RMS error that is left in each state."""
    some = problem.on(
        problem.take(slice(None, None, math.ceil(len(problem) / _ROWS_WHILE_GROWING)))
    )
    iterations = _share_of_iterations(search, 4)
    search.run(some, problem.on(held_out), iterations=iterations, tolerance=10 * _TOLERANCE)
    best = some.starting_from(search.model)
    return np.sqrt(np.mean(best.terms(best.start)[:, : best.errors] ** 2, axis=0))


def fit_windows(
    search: Search,
    training: Dataset,
    held_out: Dataset,
    *,
    steps: int | None,
    freeze: Sequence[str],
) -> Windowed:
    """Carry a search on from its best model, with windows of up to `steps` steps."""
    model, pace, data = search.model, rows_per_radian(training), training.followed_by(held_out)
    longest = steps + 1 if steps else int(np.clip(32 * pace, 200, 600))
    guesses = filled(data, pace).x
    lanes = Lanes.of(model, data, guesses, pieces(data.runs(), longest))
    trains, length = lanes.rows[:, 0] < len(training.t), lanes.rows.shape[1]
    warmup = max(1, min(warmup_rows(training), lanes.real[~trains].sum(1).max() // 2))
    spread = centre_and_spread(data.x[:, ~data.hidden])[1]
    noise, reached = spread / 100, 1
    problem = Problem.of(model, lanes.samples(trains), spread, objective=WINDOWS, freeze=freeze)
    schedule = _schedule(warmup, length)
    for stage, window in enumerate(schedule):
        lanes, sound = lanes.cut(window).trusting(noise).settled(search.model, 4)
        if not sound[trains].all():
            break
        noise = np.maximum(lanes.rms(trains), np.finfo(model.dtype).eps ** 0.5 * spread)
        lanes = lanes.trusting(noise)
        stages_left = len(schedule) - stage
        every = math.ceil(trains.sum() * length / _ROWS_WHILE_GROWING) if stages_left > 1 else 1
        problem = problem.starting_from(search.model)
        weighted = dataclasses.replace(problem, spread=np.resize(noise, problem.errors))
        search.forget_score()
        search.run(
            weighted.on(lanes.samples(np.flatnonzero(trains)[::every])),
            weighted.on(lanes.cut(_GROWTH * window).as_forecasts(warmup).samples(~trains)),
            iterations=_share_of_iterations(search, stages_left),
            tolerance=_TOLERANCE * (1 if stages_left <= 2 else 4),
        )
        reached = window - 1
        if search.cut_short:
            break
    x = guesses.copy()
    x[lanes.rows[lanes.real]] = lanes.settled(search.model, 3)[0].lane.guess[lanes.real]
    return Windowed(reached, dataclasses.replace(data, x=np.where(np.isnan(data.x), x, data.x)))


def _share_of_iterations(search: Search, stages_left: int) -> int:
    """The most iterations for one stage, so that the later ones get theirs."""
    left = search.iterations_left
    return _ITERATIONS_OF_A_STAGE if left is None else left // stages_left


def _schedule(shortest: int, longest: int) -> list[int]:
    """The rows in a window at each stage. The last is repeated, with the noise measured anew."""
    schedule = [longest, longest]
    while schedule[0] > 2 * shortest:
        schedule.insert(0, max(2, shortest, schedule[0] // _GROWTH))
    return schedule
