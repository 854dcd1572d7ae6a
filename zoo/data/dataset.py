"""Observed motion: separate pairs of states, or whole runs."""

import dataclasses
from collections.abc import Sequence, Sized
from typing import Any, Self

import numpy as np

from sympzoo.data.past_inputs import lagged, with_lags
from sympzoo.models.checks import numbers, whole
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Drive, Pair


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Rows of states, run after run. Make one with `from_pairs`, `from_trajectories` or `read_csv`.

    Attributes:
        t: The time of each row.
        x: The states, (rows, dim), with NaN for what was not measured.
        dt: The step from each row to the next, and zero on the last row of a run.
        u: The inputs, (rows, inputs), if there are any.
        dxdt: The measured derivatives, if there are any.
        dt_tolerance: How far the steps were rounded where they came from.
    """

    t: np.ndarray
    x: np.ndarray
    dt: np.ndarray
    u: np.ndarray | None = None
    dxdt: np.ndarray | None = None
    state_names: tuple[str, ...] | None = None
    input_names: tuple[str, ...] | None = None
    dt_tolerance: float = 0.0

    @classmethod
    def from_pairs(
        cls,
        x: Any,
        x_next: Any,
        dt: Any,
        *,
        t: Any = 0.0,
        u: Any = None,
        dxdt: Any = None,
        state_names: Sequence[str] | None = None,
        input_names: Sequence[str] | None = None,
    ) -> Self:
        """Separate steps from `x` to `x_next`, both (pairs, dim).

        `dt` and `t` are one number, or one for each pair. `u` and `dxdt` belong to `x`.
        """
        x = numbers("x", x, (None, None))
        x_next = numbers("x_next", x_next, x.shape)
        dt, t = (
            numbers(name, np.full(len(x), value) if np.ndim(value) == 0 else value, (len(x),))
            for name, value in (("dt", dt), ("t", t))
        )
        if (dt <= 0).any():
            raise SympzooError(f"dt must be positive, got {dt.min()} for pair {dt.argmin()}.")
        return cls(
            t=np.stack([t, t + dt], axis=1).ravel(),
            x=np.stack([x, x_next], axis=1).reshape(-1, x.shape[1]),
            dt=np.stack([dt, 0 * dt], axis=1).ravel(),
            u=None if u is None else numbers("u", u, (len(x), None)).repeat(2, axis=0),
            dxdt=None if dxdt is None else numbers("dxdt", dxdt, x.shape).repeat(2, axis=0),
            state_names=None if state_names is None else tuple(state_names),
            input_names=None if input_names is None else tuple(input_names),
        )

    @classmethod
    def from_trajectories(
        cls,
        t: Any,
        x: Any,
        u: Any = None,
        *,
        dxdt: Any = None,
        state_names: Sequence[str] | None = None,
        input_names: Sequence[str] | None = None,
        missing: bool = False,
    ) -> Self:
        """Runs of states: `x` is (time, dim), (runs, time, dim) or a list of runs.

        `u` and `dxdt` are shaped alike. `t` has the times of each run, or one row that all share.
        With `missing`, NaN in `x` is a value that was not measured, and a whole column of it is a
        hidden state.
        """
        for name, value in (("t", t), ("x", x)):
            if not isinstance(value, Sized) or not len(value):
                raise SympzooError(f"{name} needs a row for each time, got {value!r}.")
        if np.ndim(x[0]) < 2:
            x, u, dxdt = ([value] if value is not None else None for value in (x, u, dxdt))
        times = [t] * len(x) if np.ndim(t[0]) == 0 else t
        times = [numbers("t", each, (None,)) for each in times]
        for run in times:
            if (np.diff(run) <= 0).any():
                row = int(np.argmax(np.diff(run) <= 0)) + 1
                raise SympzooError(f"Time must increase, but t[{row}] = {run[row]} does not.")

        def joined(name: str, runs: Any, *, missing: bool = False) -> np.ndarray:
            if len(runs) != len(times):
                raise SympzooError(f"{name} has {len(runs)} runs, and t has {len(times)}.")
            width = numbers(name, runs[0], (None, None), missing=missing).shape[1]
            pieces = zip(runs, times, strict=True)
            return np.concatenate(
                [numbers(name, run, (len(t), width), missing=missing) for run, t in pieces]
            )

        return cls(
            t=np.concatenate(times),
            x=joined("x", x, missing=missing),
            dt=np.concatenate([np.diff(run, append=run[-1]) for run in times]),
            u=None if u is None else joined("u", u),
            dxdt=None if dxdt is None else joined("dxdt", dxdt),
            state_names=None if state_names is None else tuple(state_names),
            input_names=None if input_names is None else tuple(input_names),
        )

    @property
    def dim(self) -> int:
        return self.x.shape[1]

    def __len__(self) -> int:
        """The number of steps."""
        return int(np.count_nonzero(self.dt))

    @property
    def hidden(self) -> np.ndarray:
        """For each state, whether it was never measured."""
        return np.isnan(self.x).all(0)

    @property
    def run_numbers(self) -> np.ndarray:
        return np.append(1, 1 + np.cumsum(self.dt[:-1] == 0))

    def runs(self) -> list[slice]:
        """The rows of each unbroken run."""
        edges = np.flatnonzero(np.diff(self.dt > 0, prepend=False)).reshape(-1, 2)
        return [slice(start, stop + 1) for start, stop in edges.tolist()]

    def pairs(self) -> Pair:
        """Every step whose two ends were measured in full, along a leading axis."""
        complete = ~np.isnan(self.x).any(1)
        first = np.flatnonzero((self.dt[:-1] > 0) & complete[:-1] & complete[1:])
        inputs = () if self.u is None else (self.u[first], self.u[first + 1])
        dxdt = None if self.dxdt is None else self.dxdt[first]
        drive = Drive(self.t[first], *inputs)
        return Pair(self.x[first], self.x[first + 1], self.dt[first], drive, dxdt)

    def only(self, stretches: Sequence[slice]) -> Self:
        """These stretches of rows, each as a run of its own."""
        rows = np.r_[tuple(stretches)]
        part = dataclasses.replace(self, **{name: a[rows] for name, a in self._columns().items()})
        part.dt[np.cumsum([each.stop - each.start for each in stretches]) - 1] = 0.0
        return part

    def followed_by(self, other: "Dataset") -> Self:
        """The runs of both, which have the same states and inputs."""
        mine, theirs = self._columns(), other._columns()
        joined: dict[str, Any] = {"dxdt": None}  # Unless both have it.
        for name in mine.keys() & theirs:
            joined[name] = np.concatenate([mine[name], theirs[name]])
        return dataclasses.replace(self, **joined)

    def _columns(self) -> dict[str, Any]:
        return {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}

    def with_past_inputs(self, count: int) -> Self:
        """A copy whose inputs are followed by their values 1 to `count` rows before.

        A model can then learn a delay or a filter between the recorded input and the system.
        Before a run starts, its first input is taken as held.
        """
        if self.u is None:
            raise SympzooError("Past inputs need inputs, and the data has none.")
        count = whole("The count of past inputs", count, 1, 100)
        starts = np.arange(len(self.t)) * np.append(True, self.dt[:-1] == 0)
        u = lagged(self.u, count, np.maximum.accumulate(starts))
        names = self.input_names and with_lags(self.input_names, count)
        return dataclasses.replace(self, u=u, input_names=names)

    def wrapping(self) -> list[int]:
        """The states that look like wrapped angles: they span one turn, and jump across it."""
        with np.errstate(invalid="ignore"):
            jump = np.fmax.reduce(np.abs(np.diff(self.x, axis=0))[self.dt[:-1] > 0], initial=0.0)
            span = np.fmax.reduce(self.x) - np.fmin.reduce(self.x)
        return np.flatnonzero((jump > 1.7 * np.pi) & (span < 2.05 * np.pi)).tolist()

    def unwrapped(self, angles: Sequence[int]) -> Self:
        """A copy in which these states do not jump by 2π within a run.

        Each run is moved by whole turns to lie around a mean from −π/2 to 3π/2, so that swings
        about 0 and about π come out alike in every recording.
        """
        x = self.x.copy()
        for angle in (x[run, column] for column in angles for run in self.runs()):
            if (known := ~np.isnan(angle)).any():
                smooth = np.unwrap(angle[known])
                angle[known] = smooth - 2 * np.pi * np.floor(smooth.mean() / (2 * np.pi) + 0.25)
        return dataclasses.replace(self, x=x)

    def split(self, share: float, seed: int = 0, *, stretches: int = 40) -> tuple[Self, Self]:
        """The data to train on, and about `share` of it, in whole stretches, to hold out."""
        first = np.flatnonzero(self.dt)
        count = min(stretches, len(first))
        chosen = np.random.default_rng(seed).permutation(count)[: max(1, round(share * count))]
        held = np.zeros(len(self.dt), bool)
        held[first] = np.isin(np.arange(len(first)) * count // len(first), chosen)
        training, held_out = self.dt * ~held, self.dt * held
        return dataclasses.replace(self, dt=training), dataclasses.replace(self, dt=held_out)
