"""The course of a fit: what is held out, and whether single steps or windows are fitted."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled, noise_level, rows_per_radian
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.scaling import centre_and_spread
from sympzoo.training.pairing import limited_to, matched, pairs_for
from sympzoo.training.problem import Problem
from sympzoo.training.search import Search
from sympzoo.training.single_steps import fit_steps
from sympzoo.training.starts import best_start, restarts
from sympzoo.training.trimming import tamed
from sympzoo.training.windows import fit_windows, rough_fit, stretches_to_hold_out

MAX_WINDOW = 5000
_MAX_STATES_FOR_WINDOWS = 32  # Above it, their cost is paid only when the user asks.


class Trained(NamedTuple):
    model: Model
    window: int
    held_out: Dataset


def train(
    search: Search,
    model: Model,
    data: Dataset,
    *,
    validation: float | Dataset,
    window: int | None,
    freeze: Sequence[str],
    check: bool,
) -> Trained:
    """Run the search, and give its best model the data's limits."""
    windows, noise = _windows_needed(data, window), noise_level(data)
    # Noise can only be told from rough but exact motion once a first fit has been made.
    maybe_noisy = window is None and noise.any() and data.dim <= _MAX_STATES_FOR_WINDOWS
    stretches = stretches_to_hold_out(data) if windows or maybe_noisy else 40
    parts = _split(model, data, validation, search.seed, stretches)
    everything, pairs, held_out = (
        pairs_for(model, filled(part, rows_per_radian(data)) if windows else part)
        for part in (data, *parts)
    )
    model.check_terms(everything)
    if check:
        model.check_data(everything)
    problem = Problem.of(model, pairs, centre_and_spread(pairs.x)[1], freeze=freeze)
    start = best_start(model, problem, pairs, search.seed, guess=not freeze)
    if windows or maybe_noisy:
        errors = rough_fit(search, problem.starting_from(start), held_out)
        start, windows = search.model, windows or bool((errors > noise)[noise > 0].any())
    steps, cut_short = 1, search.stop in ("time", "interrupted")
    if windows and not cut_short:
        try:
            steps, states = fit_windows(search, *parts, steps=window, freeze=freeze)
            everything = pairs_for(model, states) if data.hidden.any() else everything
        except KeyboardInterrupt:  # The search catches it only while it iterates.
            search.stop = "interrupted"
    elif not cut_short:
        others = () if freeze or model.costly else restarts(model, pairs, search.seed)
        fit_steps(search, itertools.chain([start], others), problem, held_out)
    trained = limited_to(search.model.settled(everything), everything, data.dt_tolerance)
    return Trained(tamed(trained, everything, problem), steps, parts[1])


def _windows_needed(data: Dataset, window: int | None) -> bool:
    """Whether the user asks for windows, or too few steps were measured in full to do without."""
    if window is None:
        return bool(np.isnan(data.x).any()) and 2 * len(data.pairs().x) < len(data)
    checks.whole("window", window, 1, MAX_WINDOW)
    if window == 1 and data.hidden.any():
        raise SympzooError("Hidden states cannot be found from single steps. Leave `window` out.")
    if window > 1 and 2 * len(data.runs()) > len(data):
        raise SympzooError("Windows need runs of several steps, and this data is separate pairs.")
    return window > 1


def _split(
    model: Model, data: Dataset, validation: float | Dataset, seed: int, stretches: int
) -> tuple[Dataset, Dataset]:
    if isinstance(validation, Dataset):
        validation = matched(model, validation)
        if (validation.hidden != data.hidden).any():
            raise SympzooError("The validation data must measure the same states as the data.")
        return data, validation
    if not 0 <= validation <= 0.9:
        raise SympzooError(f"validation is a share from 0 to 0.9, or a Dataset, got {validation}.")
    if validation and len(data) < 5:
        raise SympzooError(f"{len(data)} steps are too few to hold any out. Pass validation=0.")
    return data.split(validation, seed, stretches=stretches) if validation else (data, data)
