"""The course of a fit, stage by stage. The numbers that steer it are in `thresholds.py`."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, noise_level, rows_per_radian
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.training import outliers, thresholds
from sympzoo.training.limits.builder import limited_to_data
from sympzoo.training.pairing import pairs_for
from sympzoo.training.recordings.hidden import state_guesser
from sympzoo.training.recordings.windows import fit_windows, rough_fit
from sympzoo.training.single_steps import fit_steps
from sympzoo.training.sizing import fit_and_grow
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import Search
from sympzoo.training.starts import best_start, restarts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `fit` that choose its stages, with `frozen` as the names of weights."""

    validation: float | Dataset
    window: int | None
    frozen: frozenset[str] = frozenset()
    check: bool
    keep_outliers: bool


class Trained(NamedTuple):
    """The model, the steps in its longest windows, and the data without its outliers."""

    model: Model
    window: int
    data: Dataset
    held_out: Dataset


def train(search: Search, model: Model, data: Dataset, plan: Plan, *, refits: int = 0) -> Trained:
    """Run the search, and give its best model the data's limits."""
    # 1. Set aside what is an outlier at first sight.
    if not plan.keep_outliers:
        data = outliers.without(data, outliers.far_out(data))

    # 2. Hold some data out. Windows need longer stretches of it than single steps do.
    windows, noise = _windows_needed(data, plan.window), _possible_noise(data, plan.window)
    may_need_windows = windows or bool(noise.any())
    training, held_out = _split(data, plan.validation, search.seed, long=may_need_windows)
    parts = [data, training, held_out]
    if windows:
        parts = [*map(state_guesser(model, training), parts)]
    all_pairs, pairs, held_out_pairs = (pairs_for(model, part) for part in parts)

    # 3. Refuse data that does not suit the model.
    model.check_terms(all_pairs)
    if plan.check and not data.hidden.all():  # States that are all guessed can be no slip.
        model.check_data(all_pairs)

    # 4. Choose the units and the first weights.
    model = model if plan.frozen else model.shaped_for(pairs)
    problem = Problem.of(model, pairs, model.spread_of(pairs.x), frozen=plan.frozen)
    start = best_start(model, problem, pairs, search.seed)
    if data.y is not None and not any(name.startswith("learned_output") for name in plan.frozen):
        start = _with_output_guess(start, parts[1])

    # 5. Noise can be told from rough but exact motion only by a first fit.
    if may_need_windows:
        errors = rough_fit(search, problem.starting_from(start), held_out_pairs)
        start, windows = search.model, windows or bool((errors > noise)[noise > 0].any())

    # 6. Train: on windows that lengthen, which leave out spikes as they show, or on single steps.
    window = 1
    if windows and not search.cut_short:
        with search.interruptible():
            found = fit_windows(
                search,
                training,
                held_out,
                guesses=np.concatenate([parts[1].x, parts[2].x]),
                steps=plan.window,
                frozen=plan.frozen,
                keep_outliers=plan.keep_outliers,
            )
            data, held_out = (
                outliers.without(part, outliers.like(part, found.data, found.spikes))
                for part in (data, held_out)
            )
            states = found.states if data.hidden.any() else filled(data, rows_per_radian(data))
            window, all_pairs = found.steps, pairs_for(model, states)
    elif not search.cut_short:
        starts = itertools.chain([start], restarts(model, problem, pairs, search.seed))
        if plan.validation and search.is_second_order(problem):
            problem = fit_and_grow(search, starts, problem, held_out_pairs)
        else:
            fit_steps(search, starts, problem, held_out_pairs)

    # 7. If single steps have shown further outliers, start over without them.
    looks_again = not (windows or plan.keep_outliers or search.cut_short)
    if looks_again and refits < thresholds.MAX_REFITS:
        with search.interruptible():
            rows = outliers.misfits(search, problem.on(all_pairs), data)
            if rows.any():
                search.start_over()
                return train(search, model, outliers.without(data, rows), plan, refits=refits + 1)

    # 8. Settle what no data can determine, and set the limits.
    settled = search.model.settled_keeping(all_pairs, plan.frozen)
    # Hidden states were only guessed in the held-out pairs, so those would overstate the error.
    tested = held_out_pairs if plan.validation and not data.hidden.any() else None
    trained = limited_to_data(
        settled, all_pairs, problem, held_out=tested, window=window, dt_tolerance=data.dt_tolerance
    )
    return Trained(trained.with_fixed_size(), window, data, held_out)


def _with_output_guess(model: Model, data: Dataset) -> Model:
    y = data.measured[:, data.dim :]
    rows = ~np.isnan(y).any(1)
    u = None if data.u is None else data.u[rows]
    return model.with_output_guess(data.x[rows], u, y[rows]) if rows.any() else model


def _windows_needed(data: Dataset, window: int | None) -> bool:
    """Whether the user asks for windows, or too few steps were measured in full to do without."""
    if window is None:
        is_sparse = bool(np.isnan(data.x).any()) and 2 * len(data.pairs().x) < len(data)
        return is_sparse or data.y is not None
    checks.whole("window", window, 1, thresholds.MAX_WINDOW)
    if window == 1 and (data.hidden.any() or data.y is not None):
        what = "Hidden states" if data.hidden.any() else "Outputs"
        raise SympzooError(f"{what} cannot be found from single steps. Leave out `window=`.")
    if window > 1 and 2 * len(data.runs()) > len(data):
        raise SympzooError("Windows need runs of several steps, and this data is separate pairs.")
    return window > 1


def _possible_noise(data: Dataset, window: int | None) -> np.ndarray:
    """What looks like the noise of each state, where that could call for windows."""
    is_open = window is None and data.dim <= thresholds.MAX_STATES_FOR_WINDOWS
    return noise_level(data) if is_open and data.y is None else np.zeros(data.dim)


def _split(
    data: Dataset, validation: float | Dataset, seed: int, *, long: bool
) -> tuple[Dataset, Dataset]:
    """The data to train on, and the data that chooses the weights."""
    if isinstance(validation, Dataset):
        if validation.observed != data.observed:
            raise SympzooError("The validation data must measure the same states as the data.")
        return data, validation
    if not validation:
        return data, data
    if len(data) < 5:
        raise SympzooError(f"{len(data)} steps are too few to hold any out. Pass `validation=0`.")
    stretches = thresholds.LONG_STRETCHES if long else thresholds.STRETCHES
    if long and len(data.runs()) >= thresholds.FEWEST_RUNS_TO_HOLD_OUT_WHOLE:
        stretches = len(data.runs())
    return data.split(validation, seed, stretches=stretches)
