"""The linear system nearest to the data, from which the first weights are guessed."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from sympzoo.models.flow import FlowModel
from sympzoo.models.pair import Pair
from sympzoo.models.weights import on_host

SAMPLE = 1500
"""Enough pairs to regress on."""

_FASTEST = 1000.0
"""The highest frequency that is searched: about 300 periods within the data."""


class LinearField(NamedTuple):
    """ẏ = state · y + inputs · u + constant + signals · s(t)."""

    state: np.ndarray
    inputs: np.ndarray
    constant: np.ndarray
    signals: np.ndarray


class Slopes(NamedTuple):
    """ẏ at the middles of steps, with the state, inputs and time there, in a model's own units."""

    slopes: np.ndarray
    y: np.ndarray
    u: np.ndarray
    t: np.ndarray

    @classmethod
    def of(cls, model: FlowModel, pairs: Pair) -> Self:
        x, x_next, dt, drive, _ = pairs.at_most(SAMPLE)
        t, u, u_next = drive.t, drive.u, drive.u_next
        shift, scale, rate = model.scaling.on_host()
        start, end = (model.chart_on_host((states - shift) / scale) for states in (x, x_next))
        y, angles = (start + end) / 2, list(model.angles)
        y[:, angles] = np.sin(y[:, angles])
        u = np.zeros((len(x), 0)) if u is None else u if u_next is None else (u + u_next) / 2
        middle = (0.0 if t is None else t) + dt / 2
        return cls(
            slopes=(end - start) / (rate * dt[:, None]),
            y=y,
            u=u[:, : model.config.inputs] / on_host(model.input_scale),
            t=(middle - float(on_host(model.time_shift))) / float(on_host(model.time_scale)),
        )

    def regress(self, signals: np.ndarray | None = None) -> LinearField:
        """`signals` has a column for each function of time that the field may use."""
        blocks = [*self._columns(), np.zeros((len(self.t), 0)) if signals is None else signals]
        # Leaving out what the data barely excites keeps the weights of ordinary size.
        weights = np.linalg.lstsq(np.hstack(blocks), self.slopes, rcond=1e-4)[0].T
        ends = np.cumsum([block.shape[1] for block in blocks[:-1]])
        state, inputs, constant, of_time = np.split(weights, ends, axis=1)
        return LinearField(state, inputs, constant[:, 0], of_time)

    def frequency(self, harmonics: int, step: float) -> float:
        """The fundamental of what the state and inputs leave unexplained. `step` is in `t`."""
        basis = np.linalg.qr(np.hstack(self._columns()))[0]

        def unexplained(values: np.ndarray) -> np.ndarray:
            return values - basis @ (basis.T @ values)

        rest = unexplained(self.slopes)

        def misfit(frequency: float, count: int = harmonics) -> float:
            waves = unexplained(fourier_columns(frequency * self.t, count))
            return float(np.sum((rest - waves @ np.linalg.lstsq(waves, rest)[0]) ** 2))

        grid = np.arange(1.0, np.clip(np.pi / step, 2.0, _FASTEST), 0.5)
        power = np.sum(np.abs(np.exp(1j * np.outer(grid, self.t)) @ rest) ** 2, axis=1)
        peak = grid[power.argmax()]
        loudest = minimize_scalar(misfit, bounds=(peak - 0.9, peak + 0.9), args=(1,)).x
        # The loudest tone may be an overtone. A lower one must earn its place by a clear margin.
        return loudest / min(range(1, harmonics + 1), key=lambda k: 2**k * misfit(loudest / k))

    def _columns(self) -> list[np.ndarray]:
        return [self.y, self.u, np.ones((len(self.t), 1))]


def fourier_columns(phases: np.ndarray, count: int) -> np.ndarray:
    """The cosines of the first multiples of each phase, and then their sines."""
    multiples = np.outer(phases, np.arange(1, count + 1))
    return np.hstack([np.cos(multiples), np.sin(multiples)])
