"""Inputs on which to compare an exported file with its model, and what JAX makes of them."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from sympzoo.export.graph import SHORT_STATE
from sympzoo.export.interface import Arrays, Step
from sympzoo.models.cards.limits import Limits
from sympzoo.models.errors import SympzooError
from sympzoo.models.running import guard

COUNT = 16
MAX_GROWTH = 1e3
"""An orbit is regular while it magnifies a small change less than this. Later, rounding rules."""

_NUDGE = 1e-9
_POOL = 500
_DEEP = 0.9  # A reach at which no rounding can move a state out of the limits' shapes.


class Range(NamedTuple):
    centre: np.ndarray
    reach: np.ndarray


def ranges(step: Step) -> dict[str, Range]:
    """Where the inputs are valid or, if they have no bound, of the size that the model expects."""
    model, limits = step.model, step.card.limits or Limits()
    shift, scale, rate = model.scaling.on_host()
    reach = np.full(model.dim, scale / 2)
    reach[list(model.angles)] = np.pi
    found = {"x": _range(step.card.box, np.full(model.dim, shift), reach)}
    if limits.shapes:
        found["x"] = found["x"]._replace(centre=_typical_state(step, found["x"]))
    if model.uses_time:
        found["t"] = _range([limits.time], np.zeros(1), np.ones(1) / rate)
    if count := model.input_count:
        found["u"] = _range(limits.inputs, np.zeros(count), np.ones(count))
    if model.uses_next_input:
        found["u_next"] = found["u"]
    if chosen := [step.card.parameters[name] for name in step.options.parameters]:
        # Only near the model's own values are the other ranges sure to hold.
        sizes = [abs(each.value) or abs(each.high or each.low or 1.0) for each in chosen]
        found["parameters"] = Range(
            np.array([each.value for each in chosen]), 0.2 * np.array(sizes)
        )
    return found


def _typical_state(step: Step, box: Range) -> np.ndarray:
    """The middle of the limits or, if that is a hole in them, a state well inside."""
    domain, rng = guard.domain(step.card), np.random.default_rng(0)
    states = domain.sample(_POOL, rng, centre=box.centre, spread=box.reach)
    if not len(states) or domain.reach(box.centre) <= _DEEP:
        return box.centre
    return states[domain.reach(states).argmin()]


def _range(intervals: Any, centre: np.ndarray, reach: np.ndarray) -> Range:
    for i, interval in enumerate(intervals):
        if interval:
            centre[i], reach[i] = np.mean(interval), np.ptp(interval) / 2
    return Range(centre, reach)


def rows(arrays: Arrays, which: Any) -> Arrays:
    """Some states of a batch."""
    return {name: each if name == "dt" else each[which] for name, each in arrays.items()}


class Probes:
    """States inside the limits from which the model's step is regular, with a drive for each.

    Attributes:
        inputs: In float64, but exact in the export's dtype.
        outputs: JAX's, in float64.
        reach: Half the range of each component of the state.
        unit: The size of each, by which errors are measured.
        growth: How much one call magnifies a change of each state.
    """

    def __init__(self, step: Step) -> None:
        self.step, self.ranges, self.rng = step, ranges(step), np.random.default_rng(0)
        self._domain = guard.domain(step.card)
        self._jitted = jax.jit(jax.vmap(step, [None if n == "dt" else 0 for n in step.inputs]))
        centre, reach = self.ranges["x"]
        self.reach = np.maximum(reach, 1e-6 * np.abs(centre) + np.finfo(np.float32).tiny)
        self.unit = np.abs(centre) + self.reach
        inputs = self._drawn()
        for attempt in range(24):
            self.inputs = {name: self._rounded(each) for name, each in inputs.items()}
            self.outputs, twins = self._with_twins(self.inputs, self._nudged(self.inputs["x"]))
            self.growth = self._separation(self.outputs["x_next"], twins)
            if (regular := self.growth < MAX_GROWTH).all():
                return
            nearer = centre + 0.7 * (inputs["x"] - centre)
            if not (deep := self._is_deep(nearer)).all():
                nearer = np.where(deep[:, None], nearer, self._states())
            inputs["x"] = np.where(regular[:, None], inputs["x"], nearer)
            if "parameters" in inputs:  # to the other side of the model's own, and nearer
                own, share = self.ranges["parameters"].centre, -0.7 if attempt < 12 else 0.0
                shares = np.where(regular, 1, share)[:, None]
                inputs["parameters"] = own + (inputs["parameters"] - own) * shares
            if "dt" in inputs and attempt > 3 and not regular.any():
                inputs["dt"] = (inputs["dt"] + self._steps[0]) / 2
        if not regular.any():
            raise SympzooError(
                "The export cannot be checked: from every state tried, the model overflows, fails "
                "to converge, leaves its limits or is chaotic. Try fewer or shorter steps."
            )
        chosen = np.resize(np.flatnonzero(regular), COUNT)
        self.inputs, self.outputs = rows(self.inputs, chosen), rows(self.outputs, chosen)
        self.growth = self.growth[chosen]

    @property
    def coarseness(self) -> float:
        """One, unless a state lies so far from zero that storing it loses digits of its motion."""
        return max(1.0, float((self.unit / self.reach).max()) / 100)

    def as_taken(self, inputs: Arrays) -> Arrays:
        """The inputs as the file understands them."""
        return inputs

    def expected(self, inputs: Arrays) -> Arrays:
        """JAX's outputs. Batches are padded to one size, so that it compiles once."""
        count, size = len(inputs["x"]), 2 * COUNT
        chunks = np.resize(np.arange(count), (-(-count // size), size))
        with jax.enable_x64(True):
            results = [self._jitted(*rows(inputs, chunk).values()) for chunk in chunks]
        columns = (np.concatenate(each)[:count] for each in zip(*results, strict=True))
        return dict(zip(self.step.outputs, columns, strict=True))

    def advanced(self, inputs: Arrays, x: np.ndarray) -> Arrays:
        """The inputs of the next call."""
        if "t" not in inputs:
            return inputs | {"x": x}
        elapsed = self.step.options.steps * np.asarray(inputs.get("dt", self.step.options.dt))
        return inputs | {"x": x, "t": self._rounded(inputs["t"] + elapsed)}

    def orbits(self, calls: int) -> np.ndarray:
        """JAX's states after each call, NaN from where an orbit is no longer regular."""
        inputs, twins, path = self.inputs, self._nudged(self.inputs["x"]), list[np.ndarray]()
        for _ in range(calls):
            outputs, twins = self._with_twins(inputs, twins)
            regular = self._separation(outputs["x_next"], twins) < MAX_GROWTH
            # At the very edge of a shape, rounding would decide whether an orbit goes on.
            regular &= self._is_deep(inputs["x"]) | (not path)
            if not regular.any():
                break
            path.append(np.where(regular[:, None], outputs["x_next"], np.nan))
            inputs = self.advanced(inputs, path[-1])
        return np.array(path)

    def outside(self) -> list[Arrays]:
        """Batches that cross each of the limits, some only just."""
        limits, batches = self.step.card.limits or Limits(), []
        for name in self.ranges:
            (centre, reach), values = self.ranges[name], self.inputs[name]
            each = np.arange(COUNT).reshape(-1, *[1] * (values.ndim - 1))
            one_by_one = (each // 2 - np.arange(len(centre))) % (COUNT // 2) == 0
            beyond = centre + (-1.0) ** each * 1.05 * reach
            batches.append(self.inputs | {name: np.where(one_by_one, beyond, values)})
            batches.append(self.inputs | {name: centre + (values - centre) * 1.2 ** (1 + each)})
        if limits.steps and "dt" in self.inputs:
            too_short = limits.steps[0] - 0.01 * limits.steps[1] - limits.dt_tolerance
            batches.append(self.inputs | {"dt": np.asarray(too_short)})
        return [{name: self._rounded(each) for name, each in batch.items()} for batch in batches]

    @functools.cached_property
    def _steps(self) -> tuple[float, float]:
        card = self.step.card
        usual = card.dt or 0.1 / self.step.model.scaling.on_host()[2]
        return (card.limits and card.limits.dt) or (0.0, usual)

    def _drawn(self) -> Arrays:
        # Early times leave room for a long run. No float32 holds this share of a step exactly.
        inputs = {"x": self._states(), "dt": np.asarray(np.interp(0.618, [0, 1], self._steps))}
        for name in list(self.ranges)[1:]:
            share = self.rng.uniform(-1, 1, (COUNT, *self.step.inputs[name]))
            centre, reach = self.ranges[name]
            inputs[name] = centre + reach * (0.2 * share - 0.7 if name == "t" else 0.5 * share)
        return {name: inputs[name] for name in self.step.inputs}

    def _states(self) -> np.ndarray:
        (centre, reach), dim = self.ranges["x"], self.step.model.dim
        shares = self.rng.uniform(-1, 1, (COUNT, dim))
        if dim > SHORT_STATE:  # a grid, on which noise would be no state that the model has seen
            shares = np.fft.irfft(np.fft.rfft(shares)[:, :4], dim)
            shares /= np.abs(shares).max(1, keepdims=True)
        states = centre + shares * reach * np.linspace(0.95, 0.2, COUNT)[:, None]
        if self._domain.shapes:
            pool = self._domain.sample(_POOL, self.rng, centre=centre, spread=reach)
            if len(pool := pool[self._is_deep(pool)]):
                states = np.where(
                    self._is_deep(states)[:, None], states, np.resize(pool, states.shape)
                )
        return states

    def _is_deep(self, x: np.ndarray) -> np.ndarray:
        """Whether states lie well inside the limits, if those are more than a box."""
        with np.errstate(all="ignore"):
            return (self._domain.reach(x) <= _DEEP) | (not self._domain.shapes)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values, self.step.options.dtype).astype(np.float64)

    def _nudged(self, x: np.ndarray) -> np.ndarray:
        return x + _NUDGE * self.reach * self.rng.uniform(-1, 1, x.shape)

    def _separation(self, x: np.ndarray, twins: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            # A state that has run away counts as apart, however near its twin.
            distance = np.abs(x - twins) / _NUDGE + np.abs(x - self.ranges["x"].centre)
            return (distance / self.reach).max(1)

    def _with_twins(self, inputs: Arrays, twins: np.ndarray) -> tuple[Arrays, np.ndarray]:
        both = rows(inputs, np.tile(np.arange(COUNT), 2))
        outputs = self.expected(both | {"x": np.concatenate([inputs["x"], twins])})
        return rows(outputs, slice(COUNT)), outputs["x_next"][COUNT:]
