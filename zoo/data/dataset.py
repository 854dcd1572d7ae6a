"""Observed motion: separate pairs of states, or whole runs."""

import dataclasses
from collections.abc import Mapping, Sequence, Sized
from typing import Any, Self

import numpy as np

from sympzoo.data import clock, turns
from sympzoo.data.holding_out import steps_to_hold_out
from sympzoo.data.past_inputs import lagged
from sympzoo.models.cards.card import with_past_names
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
        y: The outputs, (rows, outputs): what was measured and is no state. NaN where it is missing.
        dxdt: The measured derivatives, if there are any.
        parameters: The value of each named physical constant, for each row.
        past_inputs: How many earlier values of the recorded inputs follow them in `u`.
        dt_tolerance: How far the true step may lie from `dt`, where that came from a file's clock.
        has_turns: Whether a model's angles have been given back their whole turns already.
        notes: What was dropped, cut or assumed when the data was read.
    """

    t: np.ndarray
    x: np.ndarray
    dt: np.ndarray
    u: np.ndarray | None = None
    y: np.ndarray | None = None
    dxdt: np.ndarray | None = None
    state_names: tuple[str, ...] | None = None
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    parameters: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    past_inputs: int = 0
    dt_tolerance: float = 0.0
    has_turns: bool = False
    notes: tuple[str, ...] = ()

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
        parameters: Mapping[str, Any] | None = None,
        state_names: Sequence[str] | None = None,
        input_names: Sequence[str] | None = None,
    ) -> Self:
        """Separate steps from `x` to `x_next`, both (pairs, dim).

        `dt`, `t` and each of the `parameters` are one number, or one for each pair. `u` and `dxdt`
        belong to `x`. A single input may be a 1-D array.
        """
        x = numbers("x", x, (None, None))
        x_next = numbers("x_next", x_next, x.shape)
        dt, t = _one_for_each("dt", dt, len(x)), _one_for_each("t", t, len(x))
        if (dt <= 0).any():
            raise SympzooError(f"dt must be positive, got {dt.min()} for pair {dt.argmin()}.")
        if np.ptp(dt):
            dt = clock.evened(dt, t + dt)
        return cls(
            t=np.stack([t, t + dt], axis=1).ravel(),
            x=np.stack([x, x_next], axis=1).reshape(-1, x.shape[1]),
            dt=np.stack([dt, 0 * dt], axis=1).ravel(),
            u=None if u is None else numbers("u", _as_columns(u), (len(x), None)).repeat(2, axis=0),
            dxdt=None if dxdt is None else numbers("dxdt", dxdt, x.shape).repeat(2, axis=0),
            parameters=_for_each_row(parameters, np.full(len(x), 2)),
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
        y: Any = None,
        dxdt: Any = None,
        parameters: Mapping[str, Any] | None = None,
        state_names: Sequence[str] | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
        missing: bool = False,
    ) -> Self:
        """Runs of states: `x` is (time, dim), (runs, time, dim) or a list of runs.

        `u` and `dxdt` are shaped alike, but a single input needs no last axis. `t` has the times of
        each run, or one row that all share. Each of the `parameters` is one number, or one for each
        run. With `missing`, NaN in `x` is a value that was not measured, and a whole column of it
        is a hidden state. The outputs `y` are shaped like `u`, and with them `x` may be None.
        """
        if x is None and y is not None:
            data = cls.from_trajectories(
                t,
                _as_runs(y, t),
                u,
                parameters=parameters,
                input_names=input_names,
                missing=missing,
            )
            names = None if output_names is None else tuple(output_names)
            return dataclasses.replace(data, x=data.x[:, :0], y=data.x, output_names=names)
        for name, value in (("t", t), ("x", x)):
            if not isinstance(value, Sized) or not len(value):
                raise SympzooError(f"{name} needs a row for each time, got {value!r}.")
        if np.ndim(x[0]) < 2:
            x, u, y, dxdt = (None if each is None else [each] for each in (x, u, y, dxdt))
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

        t = np.concatenate(times)
        return cls(
            t=t,
            x=joined("x", x, missing=missing),
            dt=clock.evened(np.concatenate([np.diff(run, append=run[-1]) for run in times]), t),
            u=None if u is None else joined("u", [_as_columns(run) for run in u]),
            y=None if y is None else joined("y", [*map(_as_columns, y)], missing=missing),
            output_names=None if output_names is None else tuple(output_names),
            dxdt=None if dxdt is None else joined("dxdt", dxdt),
            parameters=_for_each_row(parameters, [len(run) for run in times]),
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
    def measured(self) -> np.ndarray:
        """The states that are not hidden, and then the outputs: (rows, channels)."""
        states = self.x[:, ~self.hidden]
        return states if self.y is None else np.hstack([states, self.y])

    @property
    def observed(self) -> list[int]:
        """The place of each of those among all the states and the outputs."""
        outputs = range(self.dim, self.dim + (0 if self.y is None else self.y.shape[1]))
        return [*np.flatnonzero(~self.hidden).tolist(), *outputs]

    @property
    def run_numbers(self) -> np.ndarray:
        return np.append(1, 1 + np.cumsum(self.dt[:-1] == 0))

    def runs(self) -> list[slice]:
        """The rows of each unbroken run."""
        edges = np.flatnonzero(np.diff(self.dt > 0, prepend=False)).reshape(-1, 2)
        return [slice(start, stop + 1) for start, stop in edges.tolist()]

    @property
    def pair_starts(self) -> np.ndarray:
        """The row at which each of `pairs` starts."""
        complete = ~np.isnan(self.x).any(1)
        return np.flatnonzero((self.dt[:-1] > 0) & complete[:-1] & complete[1:])

    def pairs(self) -> Pair:
        """Every step whose two ends were measured in full, along a leading axis."""
        first = self.pair_starts
        inputs = () if self.u is None else (self.u[first], self.u[first + 1])
        dxdt = None if self.dxdt is None else self.dxdt[first]
        parameters = {name: values[first] for name, values in self.parameters.items()}
        drive = Drive(self.t[first], *inputs)._replace(parameters=parameters or None)
        return Pair(self.x[first], self.x[first + 1], self.dt[first], drive, dxdt)

    def only(self, stretches: Sequence[slice]) -> Self:
        """These stretches of rows, each as a run of its own."""
        part = self._rows(np.r_[tuple(stretches)])
        part.dt[np.cumsum([each.stop - each.start for each in stretches]) - 1] = 0.0
        return part

    def followed_by(self, *others: "Dataset") -> Self:
        """The runs of all, which have the same states, inputs and parameters."""
        parts: list[Dataset] = [self, *others]
        for other in others:
            if self.parameters.keys() != other.parameters.keys():
                raise SympzooError(
                    f"One dataset has the parameters {list(self.parameters)}, and the other has "
                    f"{list(other.parameters)}."
                )
        columns: dict[str, Any] = {"dxdt": None, "y": None}  # Unless all have them.
        columns |= _stacked([part._columns() for part in parts])
        return dataclasses.replace(
            self,
            **columns,
            parameters=_stacked([part.parameters for part in parts]),
            dt_tolerance=max(part.dt_tolerance for part in parts),
            has_turns=all(part.has_turns for part in parts),
            notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        )

    def _rows(self, rows: np.ndarray) -> Self:
        columns = {name: a[rows] for name, a in self._columns().items()}
        parameters = {name: a[rows] for name, a in self.parameters.items()}
        return dataclasses.replace(self, **columns, parameters=parameters)

    def _steps(self, starts: np.ndarray) -> Self:
        """The steps that start at the marked rows. Those that follow each other stay one run."""
        rows = np.flatnonzero(starts | np.roll(starts, 1))
        part = self._rows(rows)
        part.dt[~starts[rows]] = 0.0
        return part

    def _columns(self) -> dict[str, Any]:
        return {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray)}

    def with_past_inputs(self, count: int) -> Self:
        """A copy whose inputs are followed by their values 1 to `count` rows before.

        A model can then learn a delay or a filter between the recorded input and the system.
        Before a run starts, its first input is taken as held.
        """
        if self.u is None:
            raise SympzooError("Past inputs need inputs, and the data has none.")
        if self.past_inputs:
            raise SympzooError(f"The data has {self.past_inputs} past inputs already.")
        count = whole("The count of past inputs", count, 1, 100)
        starts = np.arange(len(self.t)) * np.append(True, self.dt[:-1] == 0)
        u = lagged(self.u, count, np.maximum.accumulate(starts))
        names = self.input_names and with_past_names(self.input_names, count)
        return dataclasses.replace(self, u=u, input_names=names, past_inputs=count)

    def wrapping(self) -> list[int]:
        """The states that look like wrapped angles: they span one turn, and jump across it."""
        return np.flatnonzero(turns.seem_to_wrap(self.x, self.dt > 0)).tolist()

    def unwrapped(self, angles: Sequence[int]) -> Self:
        """A copy in which these states do not jump by 2π within a run.

        Each run is moved by whole turns to lie around a mean from −π/2 to 3π/2, so that swings
        about 0 and about π come out alike in every recording. An angle that moves by more than π
        in a step because it is fast, and not because it wraps, is left as it is.
        """
        x = self.x.copy()
        for column in angles:
            x[:, column] = turns.unwrapped(x[:, column], self.runs())
        return dataclasses.replace(self, x=x)

    def split(self, share: float, seed: int = 0, *, stretches: int = 40) -> tuple[Self, Self]:
        """The data to train on, and about `share` of it, in whole stretches, to hold out.

        The stretches are drawn so that they hold a fair share of the motion too, and are made
        shorter if that takes it. The row between two stretches belongs to both.
        """
        is_step = self.dt > 0
        held = np.zeros_like(is_step)
        held[is_step] = steps_to_hold_out(self.measured[is_step], share, stretches, seed)
        return self._steps(is_step & ~held), self._steps(held)


def _stacked(parts: Sequence[Mapping[str, np.ndarray]]) -> dict[str, Any]:
    """Each column that all parts have, end to end."""
    shared = (name for name in parts[0] if all(name in part for part in parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def _as_columns(u: Any) -> Any:
    """Inputs as (rows, inputs), where a single one may have come as a 1-D array."""
    is_flat = all(map(np.isscalar, u)) if isinstance(u, list | tuple) else np.ndim(u) == 1
    return np.asarray(u)[:, None] if is_flat else u


def _as_runs(y: Any, t: Any) -> Any:
    """Outputs in the shape of states. A row for each time is one run."""
    is_one_run = np.ndim(t[0]) == 0 and len(y) == len(t) and np.ndim(y[0]) < 2
    return _as_columns(y) if is_one_run else [_as_columns(run) for run in y]


def _one_for_each(name: str, value: Any, count: int) -> np.ndarray:
    return numbers(name, np.full(count, value) if np.ndim(value) == 0 else value, (count,))


def _for_each_row(parameters: Mapping[str, Any] | None, lengths: Any) -> dict[str, np.ndarray]:
    """The parameters of runs of these lengths."""
    parameters = {} if parameters is None else parameters
    if not isinstance(parameters, Mapping) or not all(isinstance(k, str) for k in parameters):
        raise SympzooError(f'parameters needs names and values, as {{"k": 2}}, got {parameters!r}.')
    return {k: _one_for_each(k, v, len(lengths)).repeat(lengths) for k, v in parameters.items()}
