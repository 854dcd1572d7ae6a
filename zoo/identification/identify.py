"""`identify`: climb each ladder of structures within a budget, and keep the best model."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.identification.ladders import Change, Ladder, ladders
from sympzoo.identification.structure import Structure
from sympzoo.identification.trials import Trial, is_short, tried
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.training.fitting import FitResult
from sympzoo.training.progress import progress_line
from sympzoo.training.recordings.segments import thinned

_FEWEST_STEPS, _MOST_ROWS = 50, 30_000
_MOST_STATES = 32
_LEAST_GAIN = 1.01
_FAR_BEHIND = 1.5  # Than the best of all, by its cost.
_HELPS = 1.1
_RUNAWAY = 9.0  # An error of so many deviations is not worth a figure.
_WORTH_A_RETRY = 3.0  # A change that failed may pay once the error has fallen by this factor.
_SEEDS_AGREE, _MOST_SEEDS, _SEEDS_IF_SHORT = 1.1, 8, 5
_SHARE_OF_ONE_FIT, _SHARE_OF_ONE_LADDER = 0.25, 0.75


@dataclasses.dataclass(frozen=True)
class Identification(FitResult):
    """What `identify` returns: the result of the best fit, and how it was chosen. Print it.

    Attributes:
        options: Those of `create` that it chose, with `architecture` and `dim`.
        calls: Python that makes that fit again.
        trials: All that was tried, in order.
        chosen: The one of them that won.
        out_of_time: Whether the budget kept anything from being tried.
    """

    options: dict[str, Any]
    calls: str = dataclasses.field(repr=False)
    trials: list[Trial] = dataclasses.field(repr=False)
    chosen: Trial = dataclasses.field(repr=False)
    out_of_time: bool

    def __str__(self) -> str:
        lines = [f"  {'error':>8}  weights  seconds  structure"]
        for trial in self.trials:
            error = f"{100 * trial.error:.3g}%" if trial.error < _RUNAWAY else "unstable"
            error = "failed" if trial.fault else error
            mark, figures = "*" * (trial is self.chosen), f"{trial.weights:7}  {trial.seconds:7.0f}"
            lines.append(f"{mark:1} {error:>8}  {figures}  {trial.change}")
        lines.append(
            "The error is that of free runs on unseen rows, as a share of their deviation."
        )
        if self.out_of_time:
            lines.append("The time ran out before every structure was tried.")
        return "\n".join([*lines, "", self.calls])


def identify(
    data: Dataset,
    *,
    angles: Sequence[str] = (),
    max_seconds: float = 480.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Identification:
    """Find a model of a recording, with its structure. Ctrl-C returns the best so far.

    It fits a cheap model, and keeps each change to it that improves held-out free runs by more than
    its weights cost. If the data has outputs and no states, it finds the number of states too.

    Args:
        angles: The states that are known to be angles. It tries that for the others by itself.
        max_seconds: A budget in wall-clock time. No fit starts that is unlikely to end within it.
        seed: For the first weights and the held-out part.
        progress: Show a live line. By default only terminals and notebooks do.
    """
    _check(data)
    names = data.state_names or ()
    for name in set(checks.names(angles)) - set(names):
        raise unknown("state", name, names)
    known = sorted({*map(names.index, checks.names(angles)), *data.wrapping()})
    data = data.unwrapped(known)
    part = data if len(data.t) <= _MOST_ROWS else thinned(data, _MOST_ROWS)
    with progress_line(progress) as show:
        climb = _Climb(part, checks.positive("max_seconds", max_seconds), seed, show)
        try:
            tops = [climb.up(ladder) for ladder in ladders(climb.data, known, lambda: climb.best)]
            climb.settle([top for top in tops if top])
            climb.refit(data)
        except KeyboardInterrupt:
            if climb.best is None:
                raise
    if (chosen := climb.best) is None or (result := chosen.result) is None:
        fault = next((trial.fault for trial in climb.trials if trial.fault), "Every one blew up.")
        raise SympzooError(f"No structure could be fitted to this data. {fault}")
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    structure = chosen.structure
    kind = {"architecture": structure.architecture, "dim": structure.dim}
    return Identification(
        **{field.name: getattr(result, field.name) for field in dataclasses.fields(result)},
        options=kind | structure.options_for(data),
        calls=structure.calls(data, chosen.seed, seed),
        trials=climb.trials,
        chosen=chosen,
        out_of_time=climb.out_of_time,
    )


@dataclasses.dataclass
class _Climb:
    """The trials so far, the best of them, and the time that is left."""

    data: Dataset
    max_seconds: float
    seed: int
    show: Callable[[str], None]

    def __post_init__(self) -> None:
        self.trials: list[Trial] = []
        self.best: Trial | None = None
        self.out_of_time = False
        self._end = time.monotonic() + self.max_seconds

    def up(self, ladder: Ladder) -> Trial | None:
        """Try each change on the ladder's best structure, and again those that failed early."""
        end = self._end - (1 - _SHARE_OF_ONE_LADDER) * self._seconds_left
        if self.best and self._is_finished(self.best.seconds):
            return None
        first = ladder.first
        top = self._step(first, f"{first.architecture} with {first.dim} states")
        pending, failed, count = list(ladder.changes), list[tuple[Change, float]](), 1
        while pending := pending or _to_retry(failed, top):
            is_dropped = self._is_behind(top) and count >= ladder.trials_granted
            if is_dropped or self._is_finished(top.seconds, end):
                break
            change = pending.pop(0)
            trial = self._try_change(top, change)
            count += trial is not None
            if trial and change.if_it_helps and _HELPS * trial.error < top.error:
                pending.insert(0, change.if_it_helps)
            if trial and _LEAST_GAIN * trial.cost < change.leeway * top.cost:
                # While the model is far off, a term can help for the wrong reason.
                added = sorted(trial.structure.options.keys() - top.structure.options.keys())
                failed += [(Change({}, drops=name), trial.error) for name in added]
                top, pending = trial, [change] * bool(change.more_states) + pending
            else:
                failed.append((change, top.error))
        return top

    def settle(self, tops: list[Trial]) -> None:
        """Fit those that may win from other seeds too. Of close rivals, the most reliable wins.

        The best of many seeds that scatter widely is likely to have been lucky in its score.
        """
        seeds = [self._restarts(top, _MOST_SEEDS) for top in sorted(tops, key=lambda top: top.cost)]
        if rivals := [each for each in seeds if not self._is_behind(each[0])]:
            self.best = min(rivals, key=lambda each: _median(each).cost)[0]

    def _restarts(self, first: Trial, most_seeds: int) -> list[Trial]:
        """The fits of a structure, best first, from as many seeds as it takes for two to agree."""
        structure = first.structure
        while True:
            trials = [trial for trial in self.trials if trial.structure == structure]
            trials.sort(key=lambda trial: trial.error)
            agree = len(trials) > 1 and trials[1].error < _SEEDS_AGREE * trials[0].error
            is_settled = agree or len(trials) >= most_seeds or self._is_behind(trials[0])
            if is_settled or self._is_finished(first.seconds):
                return trials
            seed = 1000 * len(trials) + self.seed
            self._try(structure, f"    {structure.architecture} again, seed={seed}", seed)

    def refit(self, data: Dataset) -> None:
        """Fit the best structure to the whole recording, if the trials saw only a part."""
        if (best := self.best) is None or data is self.data:
            return
        if self._has_time(best.seconds * math.sqrt(len(data) / len(self.data))):
            options: Any = {"seed": best.seed, "fit_seed": self.seed, "seconds": self._seconds_left}
            self.show("fitting the best structure to all the data")
            trial = tried(best.structure, "the best, on all the data", data, **options)
            self.trials.append(trial)
            if trial.error < _FAR_BEHIND * best.error:
                self.best = trial

    def _try_change(self, start: Trial, change: Change) -> Trial | None:
        options, structure = dict(change.options), start.structure
        if change.more_states:
            options["dim"] = min(structure.dim + change.more_states, _MOST_STATES)
        changed = structure.having(**options).without(change.drops)
        if changed == structure or not change.suits(start):
            return None
        words = ", ".join(f"{name}={value!r}" for name, value in options.items())
        return self._step(changed, f"  {words or f'without {change.drops}'}")

    def _step(self, structure: Structure, change: str) -> Trial:
        """On a short recording the seeds scatter widely, so the median one stands for them."""
        before, trial = self.best, self._try(structure, change, self.seed)
        if is_short(self.data) and math.isfinite(trial.error):
            trial = _median(self._restarts(trial, _SEEDS_IF_SHORT))
            self.best = min(before or trial, trial, key=lambda each: each.cost)
        return trial

    def _try(self, structure: Structure, change: str, seed: int) -> Trial:
        best = f", best error {100 * self.best.error:.3g}%" if self.best else ""
        self.show(f"trial {len(self.trials) + 1}{best}: {change.strip()}")
        seconds = min(self._seconds_left, _SHARE_OF_ONE_FIT * self.max_seconds)
        options: Any = {"seed": seed, "fit_seed": self.seed, "seconds": seconds}
        trial = tried(structure, change, self.data, **options)
        self.trials.append(trial)
        if _LEAST_GAIN * trial.cost < (self.best.cost if self.best else math.inf):
            self.best = trial
        return trial

    @property
    def _seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def _is_behind(self, trial: Trial) -> bool:
        return self.best is None or trial.cost > _FAR_BEHIND * self.best.cost

    def _has_time(self, seconds: float, end: float = math.inf) -> bool:
        enough = time.monotonic() + seconds < min(end, self._end)
        self.out_of_time |= not enough
        return enough

    def _is_finished(self, seconds: float, end: float = math.inf) -> bool:
        """Whether nothing but noise is left to explain, or no time for a fit of this length."""
        return (self.best is not None and self.best.is_final) or not self._has_time(seconds, end)


def _median(trials: list[Trial]) -> Trial:
    return trials[len(trials) // 2]


def _to_retry(failed: list[tuple[Change, float]], top: Trial) -> list[Change]:
    """Take out the changes that failed when the error was far larger than it is now."""
    changes = [change for change, error in failed if error > _WORTH_A_RETRY * top.error]
    failed.clear()
    return changes


def _check(data: Dataset) -> None:
    if not isinstance(data, Dataset):
        raise SympzooError(f"The data must be a Dataset, got {type(data).__name__}.")
    if len(data) < _FEWEST_STEPS:
        raise SympzooError(f"{len(data)} steps are too few to choose a structure by. Use `fit`.")
    if (size := max(data.dim, 2 * len(data.observed) * (not data.dim))) > _MOST_STATES:
        raise SympzooError(f"identify takes up to {_MOST_STATES} states, not {size}. Use `fit`.")
    if not data.observed:
        raise SympzooError("The data holds no measured value.")
    names = [*(data.state_names or [None] * data.dim), *(data.output_names or ())]
    for place, spread in zip(
        data.observed, np.ma.masked_invalid(data.measured).ptp(0), strict=True
    ):
        if not spread:
            name = names[place] if place < len(names) and names[place] else f"Column {place + 1}"
            raise SympzooError(f"{name} never changes, so it says nothing of the dynamics.")
