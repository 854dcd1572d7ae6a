"""A recording laid out in lanes of windows, with an estimate of every state in it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.compiling import QUICKLY, compiled, is_small
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.training.shooting import Lane, refined


def pieces(runs: Sequence[slice], longest: int) -> list[slice]:
    """Each run in equal pieces of at most `longest` rows."""
    result: list[slice] = []
    for run in runs:
        count = math.ceil((run.stop - run.start) / longest)
        edges = np.linspace(run.start, run.stop, count + 1).round().astype(int).tolist()
        result += map(slice, edges[:-1], edges[1:])
    return result


@dataclasses.dataclass(frozen=True)
class Lanes:
    """Stretches of a recording side by side, the shorter ones padded.

    Attributes:
        rows: The recording's row at each place, (lanes, length).
        real: Which places are no padding.
        lane: All the lanes along a leading axis, each as one window until it is `cut`.
    """

    rows: np.ndarray
    real: np.ndarray
    lane: Lane

    @classmethod
    def of(cls, model: Model, data: Dataset, guess: np.ndarray, stretches: Sequence[slice]) -> Self:
        start, stop = np.array([(each.start, each.stop) for each in stretches]).T[..., None]
        places = np.arange(max(2, (stop - start).max()))
        rows, real = np.minimum(start + places, stop - 1), start + places < stop
        (observed,) = np.nonzero(~data.hidden)
        measured = data.x[:, observed][rows]
        scored = real[..., None] & ~np.isnan(measured)
        drive = Drive(
            data.t[rows] if model.uses_time else None,
            None if data.u is None else data.u[rows],
            data.u[np.minimum(rows + 1, stop - 1)]
            if data.u is not None and model.uses_next_input
            else None,
        )
        lane = Lane(
            observed=np.tile(observed, (len(rows), 1)),
            measured=np.nan_to_num(measured),
            scored=scored,
            trust=scored,
            guess=guess[rows],
            first=np.where(real, 0, places),
            # The step from a window's last row is thrown away, but it has to be a sound one.
            dt=np.where(data.dt > 0, data.dt, data.dt[data.dt > 0].min())[rows],
            drive=drive,
        )
        return cls(rows, real, jax.tree.map(lambda column: column.astype(model.dtype), lane))

    def having(self, **changes: Any) -> Self:
        cast = {name: value.astype(self.lane.dt.dtype) for name, value in changes.items()}
        return dataclasses.replace(self, lane=self.lane._replace(**cast))

    def cut(self, window: int) -> Self:
        """Each lane as equal windows of at most this many rows."""
        places, lengths = np.arange(self.rows.shape[1]), self.real.sum(1, keepdims=True)
        number = places * -(-lengths // window) // lengths
        is_first = (np.diff(number, prepend=-1) > 0) | ~self.real
        return self.having(first=np.maximum.accumulate(np.where(is_first, places, 0), axis=1))

    def trusting(self, noise: np.ndarray) -> Self:
        """With this noise in each measured state."""
        return self.having(trust=self.lane.scored / noise)

    def as_forecasts(self, warmup: int) -> Self:
        """With each window's start decided by its first rows, and the others scored."""
        early = (np.arange(self.rows.shape[1]) - self.lane.first < warmup)[..., None]
        return self.having(trust=self.lane.trust * early, scored=self.lane.scored * ~early)

    def errors(self) -> np.ndarray:
        """The guess less the measurement, where that is scored."""
        seen = self.lane.guess[..., self.lane.observed[0].astype(int)]
        return np.where(self.lane.scored, seen - self.lane.measured, 0.0)

    def rms(self, which: Any) -> np.ndarray:
        """The error of each measured state, over these lanes."""
        counts = self.lane.scored[which].sum((0, 1))
        return np.sqrt(np.sum(self.errors()[which] ** 2, axis=(0, 1)) / np.maximum(counts, 1))

    def samples(self, which: Any) -> Lane:
        """These lanes, weighted so that a mean over all places is one over the scored values."""
        lane = jax.tree.map(lambda column: column[which], self.lane)
        return lane._replace(scored=lane.scored / np.sqrt(lane.scored.mean()))

    def run(self, function: Callable[[Model, Lane], Any], model: Model) -> Any:
        """The function's results for each lane, in numpy."""
        small = is_small(model, len(self.rows))
        return jax.device_get(_for_each(model, self.lane, function=function, small=small))

    def settled(self, model: Model, steps: int) -> tuple[Self, np.ndarray]:
        """With the runs that best fit each window as the guess; and the lanes that all had one.

        A Gauss–Newton step that makes its window fit worse is halved.
        """
        lane, window = np.arange(len(self.rows))[:, None], self.lane.first.astype(int)
        best, least = self.lane.guess, np.full(window.shape, np.inf)
        trial = best
        for _ in range(steps):
            path, change = self.having(guess=trial).run(refined, model)
            with np.errstate(over="ignore", invalid="ignore"):
                misfit = np.sum((self.having(guess=path).errors() * self.lane.trust) ** 2, axis=2)
                misfit[~np.isfinite(path).all(2)] = np.inf
                cost = np.zeros(window.shape)
                np.add.at(cost, (lane, window), misfit)
                better = cost[lane, window] < least
                best = np.where(better[..., None], path, best)
                least = np.where(better, cost[lane, window], least)
                trial = np.where(better[..., None], path + change, (best + trial) / 2)
        return self.having(guess=best), least.max(1) < np.inf


@compiled("function", options=QUICKLY)
def _for_each(model: Model, lanes: Lane, *, function: Callable[[Model, Lane], Any]) -> Any:
    return jax.vmap(function, (None, 0))(model, lanes)
