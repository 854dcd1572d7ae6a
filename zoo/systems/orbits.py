"""A region that is given by example orbits: those orbits, and the ones near and between them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from scipy.integrate import RK45

from sympzoo.data.dataset import Dataset
from sympzoo.data.turns import wrapped
from sympzoo.models import checks
from sympzoo.models.errors import SympzooError
from sympzoo.models.integrators.steps import rk4
from sympzoo.models.scaling import centre_and_spread
from sympzoo.systems.properties import fastest_rate, is_isotropic, turned
from sympzoo.systems.system import System

_MOST_EXAMPLES = 64
_NEIGHBOURS, _ROWS = 512, 256  # So many orbits are followed, and so many states kept of each.
_MOST_SOLVER_STEPS, _MOST_SUBSTEPS = 5000, 200_000
_RADIANS_IN_A_SUBSTEP = 0.15

# An example is followed this many times as long as it keeps reaching further by this share.
_PATIENCE, _FURTHER = 3.0, 0.01
_FEWEST_PERIODS, _PHASE_ROUNDING = 16, 1e-3

# As shares of each state's half range: how far a neighbour starts from the examples, how far its
# energy may lie from theirs, and how far a state that is drawn lies from one that was kept.
_NUDGE, _ENERGY_MARGIN, _BLUR = 0.02, 0.01, 0.001
_MARGIN = 1.1  # On the examples' box and on their top speed.


@dataclasses.dataclass(frozen=True, eq=False)
class Orbits:
    """The orbits through some states, with those near them and between them.

    Attributes:
        states: One or more states of each example, with any leading axes, or a `Dataset`. Under a
            drive they are those at the time zero.
        duration: How long to follow them. The default is until they have stopped spreading.
    """

    states: Any
    duration: float | None = None

    def traced(self, system: System, angles: Sequence[int], *, every_phase: bool) -> "Traced":
        """The region for one system.

        Args:
            every_phase: Under a drive, whether it holds more than the states at whole periods.
        """
        starts = self._starts(system)
        duration, seen = _explored(system, starts, self.duration, angles)
        follow, at_whole_periods = _follower(system, duration, fastest_rate(system, seen), angles)
        examples = follow(np.resize(starts, (_NEIGHBOURS, system.dim)))[: len(starts)]
        isotropic = not angles and is_isotropic(system, seen)
        spread = _half_ranges(examples.reshape(-1, system.dim))

        others = follow(_near_and_between(examples[:, at_whole_periods], spread))
        paths = np.concatenate([examples, others[_are_like(others, examples, system, spread)]])
        states = (paths if every_phase else paths[:, at_whole_periods]).reshape(-1, system.dim)
        speeds = _speeds(system, states, spread)
        weights = np.cumsum(speeds + speeds.mean())
        return Traced(states, weights / weights[-1], _BLUR * spread, isotropic)

    def _starts(self, system: System) -> np.ndarray:
        """Some of the states, evenly by their energy from the lowest to the highest."""
        given = self.states
        if isinstance(given, Dataset):
            given = _recorded_states(given, system)
        if isinstance(given, list | tuple) and given and all(np.ndim(run) == 2 for run in given):
            given = [state for run in given for state in run]  # Runs may differ in length.
        try:
            given = np.reshape(given, (-1, np.shape(given)[-1]))
        except (IndexError, ValueError):
            raise SympzooError(f"An example orbit needs states of {system.dim} numbers.") from None
        states = checks.numbers("The examples' array", given, (None, system.dim))
        energies = system.energy(states)
        for state in states[~np.isfinite(energies + system.vector_field(states).sum(1))][:1]:
            raise SympzooError(
                f"The Hamiltonian or its gradient is not finite at {state.tolist()}."
            )
        chosen = np.linspace(0, len(states) - 1, min(len(states), _MOST_EXAMPLES), dtype=int)
        return states[np.argsort(energies)[chosen]]


@dataclasses.dataclass(frozen=True, eq=False)
class Traced:
    """The states of many orbits. The fast ones, which are the hardest to fit, are drawn more often.

    Attributes:
        shares: For each state, the chance that it or an earlier one is drawn.
        isotropic: Whether the region also holds every rotation and reflection of them.
    """

    states: np.ndarray
    shares: np.ndarray
    blur: np.ndarray
    isotropic: bool

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        x = self.states[np.searchsorted(self.shares, rng.random(count))]
        x = x + self.blur * rng.uniform(-1, 1, x.shape)
        return turned(x, rng) if self.isotropic else x


def _recorded_states(data: Dataset, system: System) -> np.ndarray:
    """The whole states, by their names if the data has those, and at whole periods of a drive."""
    names, x = data.state_names or (), data.x
    if set(names) >= set(system.state_names):
        x = x[:, [names.index(name) for name in system.state_names]]
    elif data.dim != system.dim or set(names) & set(system.state_names):
        raise SympzooError(
            f"The examples have the states {', '.join(names) or data.dim}, and H has "
            f"{', '.join(system.state_names)}."
        )
    phases = data.t / system.period if system.period else np.zeros(len(x))
    usable = np.isfinite(x).all(axis=1) & (np.abs(phases - phases.round()) < _PHASE_ROUNDING)
    if not usable.any():
        raise SympzooError("The examples hold no whole state, or none at a whole period of H.")
    return x[usable]


def _explored(
    system: System, starts: np.ndarray, duration: float | None, angles: Sequence[int]
) -> tuple[float, np.ndarray]:
    """How long the examples are to be followed, and some of the states that they pass."""

    def rate(t: float, flat: np.ndarray) -> np.ndarray:
        return system.vector_field(flat.reshape(starts.shape), t).ravel()

    if not (system.period or rate(0.0, starts).any()):
        raise SympzooError("Every example is at rest, so it shows no region.")
    end = math.inf if duration is None else checks.positive("duration", duration)
    widest = np.where(np.isin(range(system.dim), angles), 2 * np.pi, np.inf)
    size, shortest = np.abs(starts).max() or 1.0, _FEWEST_PERIODS * (system.period or 0.0)
    seen, low, high, reached, last_growth = [starts], starts, starts, 0.0, 0.0
    with np.errstate(all="ignore"):
        solver = RK45(rate, 0.0, starts.ravel(), end, rtol=1e-6, atol=1e-9 * size)
        while len(seen) < _MOST_SOLVER_STEPS and not solver.step() and solver.t < 1e100:
            seen.append(solver.y.reshape(starts.shape))
            low, high = np.minimum(low, seen[-1]), np.maximum(high, seen[-1])
            if ((extent := np.minimum(high - low, widest)) > (1 + _FURTHER) * reached).any():
                reached, last_growth = np.maximum(reached, extent), solver.t
            if solver.t >= (duration or max(_PATIENCE * last_growth, shortest)):
                break
        else:
            if duration or solver.status == "failed" or last_growth > 0.9 * solver.t:
                raise SympzooError(
                    f"An example orbit escapes or meets a singularity, or is too long to follow: "
                    f"it got to t = {solver.t:.3g}. Name any position that turns full circle with "
                    "`angles=`, or take a shorter stretch with `duration=`."
                )
    return solver.t, np.concatenate(seen)[:: 1 + len(seen) * len(starts) // 4096]


def _follower(
    system: System, duration: float, rate: float, angles: Sequence[int]
) -> tuple[Callable[[np.ndarray], np.ndarray], slice]:
    """A function from starts to rough paths, (orbits, rows, dim), and the rows at whole periods.

    Its substep is fixed, so an orbit that meets a singularity goes wrong without slowing the rest.
    """
    periods = math.ceil(duration / system.period) if system.period else _ROWS
    phases = max(16, _ROWS // periods) if system.period else 1
    interval = (system.period or duration / _ROWS) / phases
    substeps = 1 + int(interval * rate / _RADIANS_IN_A_SUBSTEP)
    if periods * phases * substeps > _MOST_SUBSTEPS:
        raise SympzooError(
            f"The example orbits take too many steps to follow until t = {duration:.3g}: they may "
            "pass very near a singularity. Take a shorter stretch with `duration=`."
        )
    h: Any = interval / substeps
    is_angle = np.isin(range(system.dim), angles)

    def substep(x: jax.Array, t: jax.Array) -> tuple[jax.Array, None]:
        return rk4(lambda z, share: system.field_of_one_state(z, t + share * h), x, h), None

    def row(x: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.lax.scan(substep, x, t + h * np.arange(substeps))[0], x

    times: Any = interval * np.arange(periods * phases + 1)
    compiled = jax.jit(jax.vmap(lambda x: jax.lax.scan(row, x, times)[1]))

    def follow(starts: np.ndarray) -> np.ndarray:
        with jax.enable_x64(True):
            paths = np.asarray(compiled(starts))
        with np.errstate(invalid="ignore"):
            return np.where(is_angle, wrapped(paths), paths)

    return follow, slice(None, None, phases)


def _half_ranges(x: np.ndarray) -> np.ndarray:
    """A position or a momentum that the examples leave constant gets the least of its kind's."""
    halves = np.ptp(x, axis=0).reshape(2, -1) / 2
    varies = halves > 1e-9 * halves.max(axis=1, keepdims=True)
    least = halves.min(axis=1, keepdims=True, where=varies, initial=halves.max())
    return np.where(varies, halves, least).ravel()


def _near_and_between(examples: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """States on the way from one example to the nearest state of another, each moved a little."""
    rng, (count, rows, dim) = np.random.default_rng(0), examples.shape
    first = examples[rng.integers(count, size=_NEIGHBOURS), rng.integers(rows, size=_NEIGHBOURS)]
    others = examples[rng.integers(count, size=_NEIGHBOURS)]
    distances = np.linalg.norm((others - first[:, None]) / spread, axis=-1)
    second = others[np.arange(_NEIGHBOURS), distances.argmin(axis=1)]
    nudges = _NUDGE * spread * rng.uniform(-1, 1, (_NEIGHBOURS, dim))
    return first + rng.random((_NEIGHBOURS, 1)) * (second - first) + nudges


@np.errstate(all="ignore")
def _are_like(
    paths: np.ndarray, examples: np.ndarray, system: System, spread: np.ndarray
) -> np.ndarray:
    """Which paths keep to the examples' box, energies and speeds, and so shun a singularity too."""
    examples = examples.reshape(-1, system.dim)
    gradients = np.roll(system.vector_field(examples), system.dim // 2, axis=1)
    margin = _ENERGY_MARGIN * np.median(np.abs(gradients) @ spread)
    known, energies = system.energy(examples), system.energy(paths)
    return (
        (np.abs(paths - centre_and_spread(examples)[0]) <= _MARGIN * spread).all(axis=-1)
        & (energies >= known.min() - margin)
        & (energies <= known.max() + margin)
        & (_speeds(system, paths, spread) <= _MARGIN * _speeds(system, examples, spread).max())
    ).all(axis=1)


def _speeds(system: System, x: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.linalg.norm(system.vector_field(x) / spread, axis=-1)
