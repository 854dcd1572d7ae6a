"""A stable linear model of a recording, whose states a fit takes for its hidden ones at first.

Its poles come from the subspace method PO-MOESP (M. Verhaegen, 1994). Given those, all the rest
is linear in the measurements. Time is counted in rows.
"""

import dataclasses
import math
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import expm
from scipy.optimize import least_squares

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import as_states, filled, rows_per_radian
from sympzoo.models.errors import SympzooError
from sympzoo.training.recordings.segments import pieces, side_by_side, thinned
from sympzoo.training.solvers.search import on_one_thread

_MOST_ROWS, _MOST_STRETCHES = 20_000, 5000
_RADIANS_AHEAD, _ROWS_AHEAD_PER_STATE, _MOST_ROWS_PER_RADIAN = 4, 5, 12
_FASTEST_DECAY, _FASTEST_TURN, _LEAST_DAMPING = 1.0, 2.5, 1e-4
_WINDOW_RADIANS, _SHORTEST_WINDOW = 16, 200
_MOST_POLISHED_STATES, _POLISHING_ROWS, _POLISHING_STEPS = 4, 4000, 12


class LinearRun(NamedTuple):
    """A linear model along a recording, from the best start in each of some windows.

    Attributes:
        states: For each row, the positions of the modes and then their rates.
        seen: What would be measured. `through_states` leaves out what the inputs add directly.
        last_rows: Those that end a window.
    """

    states: np.ndarray
    seen: np.ndarray
    through_states: np.ndarray
    last_rows: np.ndarray


@dataclasses.dataclass(frozen=True)
class LinearModel:
    """ẋ = Ax + Bv and y = Cx + Dv, for the scaled inputs and a one, v, and the scaled measurements.

    Each mode is a position and its rate. An odd order adds a last position with no rate.

    Attributes:
        states_seen: How many of the first measurements are states, and so have no part in D.
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray
    input_scale: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    window: int
    smooth_inputs: bool
    states_seen: int

    @classmethod
    @on_one_thread
    def of(
        cls, data: Dataset, order: int, *, smooth_inputs: bool = False, states_seen: int = 0
    ) -> Self:
        pace = rows_per_radian(data)
        window = max(_SHORTEST_WINDOW, _WINDOW_RADIANS * pace)
        data = thinned(data, _MOST_ROWS, window)
        y, u = filled(as_states(data, data.measured), pace).x, _inputs(data)
        centre, scale, input_scale = y.mean(0), _or_one(y.std(0)), _or_one(np.abs(u).max(0))
        signals = np.hstack([(y - centre) / scale, u / input_scale])
        a, c = _modal_form(*_modes([signals[run] for run in data.runs()], len(scale), order, pace))
        b, d = np.zeros((order, u.shape[1] + 1)), np.zeros((len(scale), u.shape[1] + 1))
        seen = max(states_seen, int((~data.hidden).sum()))
        model = cls(a, b, c, d, input_scale, centre, scale, window, smooth_inputs, seen)
        return model._with_inputs(data)

    @on_one_thread
    def polished(self, data: Dataset) -> "LinearModel":
        """With the poles whose free runs fit best, if there are so few that this is quick.

        Where the system is far from linear, the subspace method can miss those by a lot.
        """
        if len(self.a) > _MOST_POLISHED_STATES:
            return self
        some = thinned(data, _POLISHING_ROWS, self.window)
        free = self.a < 0  # The stiffness and the damping of each mode.

        def with_poles(logarithms: np.ndarray, data: Dataset) -> LinearModel:
            a = self.a.copy()
            a[free] = -np.exp(logarithms)
            return dataclasses.replace(self, a=a)._with_inputs(data)

        def errors(logarithms: np.ndarray) -> np.ndarray:
            seen = with_poles(logarithms, some).along(some).seen
            return np.nan_to_num((seen - some.measured) / self.scale).ravel()

        start = np.log(-self.a[free])
        bounds = start - 10, np.maximum(start, 2 * math.log(_FASTEST_TURN)) + 0.1
        found = least_squares(errors, start, bounds=bounds, ftol=1e-3, max_nfev=_POLISHING_STEPS)
        return with_poles(found.x, thinned(data, _MOST_ROWS, self.window))

    @on_one_thread
    def along(self, data: Dataset) -> LinearRun:
        windows = _Windows.of(self, data)
        forced = self._response(windows.v, self.b[..., None])[..., 0]
        direct = windows.v @ self.d.T
        starts = windows.best_starts((windows.y - forced @ self.c.T - direct)[..., None])
        states = (forced + (windows.powers @ starts[:, None])[..., 0])[windows.in_data]

        def along_rows(values: np.ndarray) -> np.ndarray:
            result = np.zeros((len(data.t), values.shape[1]))
            result[windows.rows[windows.in_data]] = values
            return result

        unscaled = (states @ self.c.T + each for each in (direct[windows.in_data], self.d[:, -1]))
        seen, through_states = (self.centre + self.scale * along_rows(y) for y in unscaled)
        return LinearRun(along_rows(states), seen, through_states, windows.rows[:, -1])

    def _with_inputs(self, data: Dataset) -> Self:
        """With the B and D that best account for what the windows' starts cannot."""
        windows, (channels, order) = _Windows.of(self, data), self.c.shape
        each_entry_of_b = np.eye(self.b.size).reshape(*self.b.shape, -1)
        free = np.ones(self.d.shape, bool)
        free[: self.states_seen, :-1] = False
        each_entry_of_d = np.eye(self.d.size).reshape(*self.d.shape, -1)[..., free.ravel()]
        blocks = [
            self.c @ self._response(windows.v, each_entry_of_b),
            np.tensordot(windows.v, each_entry_of_d, (2, 1)),
            windows.y[..., None],
        ]
        columns = np.concatenate(blocks, axis=-1)
        columns -= (self.c @ windows.powers) @ windows.best_starts(columns)[:, None]
        columns = columns[windows.known]
        sizes = _or_one(np.linalg.norm(columns[:, :-1], axis=0))
        sizes = np.maximum(sizes, 1e-6 * sizes.max())
        found = np.linalg.lstsq(columns[:, :-1] / sizes, columns[:, -1], rcond=1e-5)[0] / sizes
        b, d = found[: self.b.size].reshape(order, -1), each_entry_of_d @ found[self.b.size :]
        return dataclasses.replace(self, b=b, d=d.reshape(channels, -1))

    def _response(self, v: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The states from rest, (windows, rows, order, count), for each of a stack of B."""
        n = len(self.a)
        blocks = np.eye(3 * n, k=n)
        blocks[:n, :n] = self.a
        step, held, ramp = np.split(expm(blocks)[:n], 3, axis=1)
        pushes = np.tensordot(v, np.tensordot(held, b, 1), (2, 1))
        if self.smooth_inputs:
            pushes[:, :-1] += np.tensordot(np.diff(v, axis=1), np.tensordot(ramp, b, 1), (2, 1))
        states = np.zeros_like(pushes)
        for row in range(1, v.shape[1]):
            states[:, row] = step @ states[:, row - 1] + pushes[:, row - 1]
        return states


class _Windows(NamedTuple):
    """A recording in scaled windows side by side, with e^(At) for each of their rows."""

    rows: np.ndarray
    in_data: np.ndarray
    v: np.ndarray
    y: np.ndarray
    known: np.ndarray
    powers: np.ndarray
    c: np.ndarray

    @classmethod
    def of(cls, model: LinearModel, data: Dataset) -> Self:
        rows, in_data = side_by_side(pieces(data.runs(), model.window))
        v = np.pad(_inputs(data) / model.input_scale, ((0, 0), (0, 1)), constant_values=1.0)[rows]
        y = ((data.measured - model.centre) / model.scale)[rows]
        known, powers = in_data[..., None] & ~np.isnan(y), [np.eye(len(model.a))]
        step = expm(model.a)
        for _ in range(rows.shape[1] - 1):
            powers.append(step @ powers[-1])
        return cls(rows, in_data, v, np.nan_to_num(y), known, np.array(powers), model.c)

    def best_starts(self, columns: np.ndarray) -> np.ndarray:
        """For each window and column of measurements, the start whose free run is nearest."""
        count, order = len(self.rows), self.c.shape[1]
        free_runs = (self.known[..., None] * (self.c @ self.powers)).reshape(count, -1, order)
        sizes = _or_one(np.linalg.norm(free_runs, axis=1, keepdims=True))
        inverse = np.linalg.pinv(free_runs / sizes, rcond=1e-3) / sizes.mT
        return inverse @ columns.reshape(count, free_runs.shape[1], -1)


def _modes(
    runs: list[np.ndarray], channels: int, order: int, pace: int
) -> tuple[np.ndarray, np.ndarray]:
    """The poles, and how each shows in the measurements, which are the runs' first columns."""
    stride, longest = math.ceil(pace / _MOST_ROWS_PER_RADIAN), max(map(len, runs))
    fewest = order // channels + 2
    stride = max(1, min(stride, longest // (8 * fewest)))
    ahead = max(_RADIANS_AHEAD * pace // stride, _ROWS_AHEAD_PER_STATE * order // channels)
    ahead = max(fewest, min(ahead, longest // stride // 4))
    if longest < 2 * ahead * stride:
        raise SympzooError(f"Runs of {longest} rows are too short to find {order} states in.")
    # Means over a stride filter inputs and outputs alike, and so leave the poles as they are.
    means = [sliding_window_view(run, stride, 0).mean(-1) for run in runs if len(run) >= stride]
    span = (2 * ahead - 1) * stride + 1
    stretches = np.concatenate(
        [sliding_window_view(run, span, 0)[..., ::stride] for run in means if len(run) >= span]
    )
    past, future = np.split(stretches[:: math.ceil(len(stretches) / _MOST_STRETCHES)].mT, 2, axis=1)
    past, inputs, future = (
        each.reshape(len(each), -1)
        for each in (past, future[..., channels:], future[..., :channels])
    )
    inputs = np.pad(inputs, ((0, 0), (0, 1)), constant_values=1.0)
    past, future = (each - _projected(each, inputs) for each in (past, future))
    observability = np.linalg.svd(_projected(future, past), full_matrices=False)[2][:order].T
    observability = np.pad(observability, ((0, 0), (0, order - observability.shape[1])))
    step = np.linalg.lstsq(observability[:-channels], observability[channels:])[0]
    multipliers, vectors = np.linalg.eig(step)
    decay = np.abs(np.log(np.maximum(np.abs(multipliers), 1e-9))) / stride  # Growth is mirrored.
    turn = np.where(multipliers.imag != 0, np.angle(multipliers), 0.0) / stride
    turn = turn.clip(-_FASTEST_TURN, _FASTEST_TURN)
    decay = decay.clip(_LEAST_DAMPING * np.maximum(np.abs(turn), 1 / pace), _FASTEST_DECAY)
    return 1j * turn - decay, observability[:channels] @ vectors


def _modal_form(poles: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A and C. Two real poles make one mode that is overdamped."""
    order, positions = len(poles), math.ceil(len(poles) / 2)
    shapes = shapes / _or_one(shapes[np.abs(shapes).argmax(0), np.arange(order)])
    real = np.flatnonzero(poles.imag == 0)[np.argsort(-poles.real[poles.imag == 0])]
    # The eigenvalues of a real matrix come with their conjugates beside them.
    pairs = [[i, i + 1] for i in np.flatnonzero(poles.imag > 0)]
    pairs += [real[i : i + 2].tolist() for i in range(0, len(real) - 1, 2)]
    a, c = np.zeros((order, order)), np.zeros((len(shapes), order))
    for q, pair in enumerate(pairs):
        p = positions + q
        a[q, p], a[p, q], a[p, p] = 1.0, -poles[pair].prod().real, poles[pair].sum().real
        c[:, [q, p]] = (shapes[:, pair] @ np.linalg.pinv([np.ones(2), poles[pair]], 1e-9)).real
    if order % 2:
        q = positions - 1
        a[q, q], c[:, q] = poles[real[-1]].real, shapes[:, real[-1]].real
    return a, c


def _projected(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    # With past inputs most columns are there many times, and the cost grows with their square.
    fingerprints = (np.sin(np.arange(len(basis)))[:, None] * basis).sum(0)
    basis = basis[:, np.unique(fingerprints, return_index=True)[1]]
    return basis @ np.linalg.lstsq(basis, columns, rcond=1e-9)[0]


def _inputs(data: Dataset) -> np.ndarray:
    return np.zeros((len(data.t), 0)) if data.u is None else data.u


def _or_one(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes != 0, sizes, 1.0)
