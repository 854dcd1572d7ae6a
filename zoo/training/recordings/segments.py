"""A recording cut into shooting segments, with an estimate of every state in it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.compiling import compiled_for_fit, is_small
from sympzoo.training import thresholds
from sympzoo.training.recordings.shooting import Segment, refined


def pieces(runs: Sequence[slice], longest: int) -> list[slice]:
    """Each run in equal pieces of at most `longest` rows."""
    result: list[slice] = []
    for run in runs:
        count = math.ceil((run.stop - run.start) / longest)
        edges = np.linspace(run.start, run.stop, count + 1).round().astype(int).tolist()
        result += map(slice, edges[:-1], edges[1:])
    return result


def thinned(data: Dataset, rows: int, stretch: int = 0) -> Dataset:
    """About so many rows from all over a recording, in stretches of an eighth of that or longer."""
    stretches = pieces(data.runs(), max(stretch, rows // 8))
    return data.only(stretches[:: math.ceil(len(data.t) / rows)])


def side_by_side(stretches: Sequence[slice]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each stretch, with its last repeated to one length; and which are no repeats."""
    start, stop = np.array([(each.start, each.stop) for each in stretches]).T[..., None]
    rows = start + np.arange(max(2, (stop - start).max()))
    return np.minimum(rows, stop - 1), rows < stop


@dataclasses.dataclass(frozen=True)
class Segments:
    """Stretches of a recording side by side, the shorter ones padded.

    Attributes:
        rows: The recording's row at each place, (segments, length).
        in_data: Which places are no padding.
        stacked: All the segments along a leading axis, each as one window until it is `cut`.
        seen: What would be measured along the guess, once that is a run of a model.
    """

    rows: np.ndarray
    in_data: np.ndarray
    stacked: Segment
    seen: Any = None

    @classmethod
    def of(cls, model: Model, data: Dataset, guess: np.ndarray, stretches: Sequence[slice]) -> Self:
        rows, in_data = side_by_side(stretches)
        measured = data.measured[rows]
        scored = in_data[..., None] & ~np.isnan(measured)
        following = np.minimum(rows + 1, rows[:, -1:])
        u, u_next = (None, None) if data.u is None else (data.u[rows], data.u[following])
        parameters = {name: values[rows] for name, values in data.parameters.items()}
        drive = model.signature.taken_from(Drive(data.t[rows], u, u_next, parameters))
        segment = Segment(
            observed=np.tile(data.observed, (len(rows), 1)),
            measured=np.nan_to_num(measured),
            weight=scored,
            inverse_noise=scored,
            guess=guess[rows],
            window_start=np.where(in_data, 0, np.arange(rows.shape[1])),
            # The step from a window's last row is thrown away, but it has to be a sound one.
            dt=np.where(data.dt > 0, data.dt, data.dt[data.dt > 0].min())[rows],
            drive=drive,
        )
        return cls(rows, in_data, jax.tree.map(lambda column: column.astype(model.dtype), segment))

    def having(self, **changes: Any) -> Self:
        cast = {name: value.astype(self.stacked.dt.dtype) for name, value in changes.items()}
        return dataclasses.replace(self, stacked=self.stacked._replace(**cast))

    def cut(self, window: int) -> Self:
        """Each segment as equal windows of at most this many rows."""
        places, lengths = np.arange(self.rows.shape[1]), self.in_data.sum(1, keepdims=True)
        number = places * -(-lengths // window) // lengths
        is_first = (np.diff(number, prepend=-1) > 0) | ~self.in_data
        return self.having(
            window_start=np.maximum.accumulate(np.where(is_first, places, 0), axis=1)
        )

    def with_noise(self, noise: np.ndarray) -> Self:
        """With this noise in each measured state."""
        return self.having(inverse_noise=self.stacked.weight / noise)

    def along_rows(self, values: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
        """Values at each place, by the recording's rows; `otherwise` where no segment has one."""
        x = otherwise.copy()
        x[self.rows[self.in_data]] = values[self.in_data]
        return x

    def as_forecasts(self, warmup: int) -> Self:
        """With each window's start decided by its first rows, and the others scored."""
        early = (np.arange(self.rows.shape[1]) - self.stacked.window_start < warmup)[..., None]
        inverse_noise, weight = self.stacked.inverse_noise * early, self.stacked.weight * ~early
        return self.having(inverse_noise=inverse_noise, weight=weight)

    def errors(self) -> np.ndarray:
        """What the run shows less the measurement, where that is scored."""
        return np.where(self.stacked.weight, self.seen - self.stacked.measured, 0.0)

    def rms(self, which: Any) -> np.ndarray:
        """The error of each measured state, over these segments."""
        counts = self.stacked.weight[which].sum((0, 1))
        return np.sqrt(np.sum(self.errors()[which] ** 2, axis=(0, 1)) / np.maximum(counts, 1))

    def samples(self, which: Any) -> Segment:
        """These segments, weighted so that a mean over all places is one over the scored values."""
        segment = jax.tree.map(lambda column: column[which], self.stacked)
        return segment._replace(weight=segment.weight / np.sqrt(segment.weight.mean()))

    def run(self, function: Callable[[Model, Segment], Any], model: Model) -> Any:
        """The function's results for each segment, in numpy."""
        small = is_small(model, len(self.rows))
        return jax.device_get(_for_each(model, self.stacked, function=function, small=small))

    def with_starts_from_afar(self, model: Model, spread: np.ndarray) -> tuple[Self, np.ndarray]:
        """`with_best_starts`, given only half the range of what is measured, and not its noise."""
        # A rough pass shows how well each measured state can be followed, and so its noise.
        rough = self.with_noise(thresholds.FIRST_NOISE * spread).with_best_starts(model, 10)[0]
        noise = np.maximum(rough.rms(...), np.finfo(model.dtype).eps ** 0.5 * spread)
        return rough.with_noise(noise).with_best_starts(model, 10)

    def with_best_starts(self, model: Model, steps: int) -> tuple[Self, np.ndarray]:
        """With the runs that best fit each window as the guess; and the segments that all had one.

        A Gauss–Newton step that makes its window fit worse is halved.
        """
        segment, window = np.arange(len(self.rows))[:, None], self.stacked.window_start.astype(int)
        best, least = self.stacked.guess, np.full(window.shape, np.inf)
        trial, best_seen = best, np.full_like(self.stacked.measured, np.nan)
        for _ in range(steps):
            path, seen, change = self.having(guess=trial).run(refined, model)
            with np.errstate(over="ignore", invalid="ignore"):
                errors = dataclasses.replace(self, seen=seen).errors()
                misfit = np.sum((errors * self.stacked.inverse_noise) ** 2, axis=2)
                misfit[~np.isfinite(path).all(2)] = np.inf
                cost = np.zeros(window.shape)
                np.add.at(cost, (segment, window), misfit)
                better = cost[segment, window] < least
                best = np.where(better[..., None], path, best)
                best_seen = np.where(better[..., None], seen, best_seen)
                least = np.where(better, cost[segment, window], least)
                trial = np.where(better[..., None], path + change, (best + trial) / 2)
        return dataclasses.replace(self.having(guess=best), seen=best_seen), least.max(1) < np.inf


@compiled_for_fit("function")
def _for_each(model: Model, segments: Segment, *, function: Callable[[Model, Segment], Any]) -> Any:
    return jax.vmap(function, (None, 0))(model, segments)
