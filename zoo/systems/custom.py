"""A user's own Hamiltonian over a region and over ranges, checked before time is spent on it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from sympzoo.models import checks
from sympzoo.models.cards.record import Interval
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.given.functions import named_parameters
from sympzoo.systems.equations import constants_and_ranges, equations_of
from sympzoo.systems.family import SystemFamily
from sympzoo.systems.orbits import Orbits, Traced
from sympzoo.systems.regions import Box, Well
from sympzoo.systems.system import Region, System

Sampler = Callable[..., Any]
"""From a count and a numpy `Generator` to so many states. It gets the parameters that it names."""

_PROBES = 256
_LONGEST_MOVE = 20.0  # In one step, in widths of the region.
_STEP_ROUNDING = 1e-7


class CustomSystem:
    """The system of every value of the parameters, each with its own region.

    Args:
        steps: The shortest and the longest, if they are known yet.

    Attributes:
        ranges: The parameters that have one.
        angles: The indices of the positions that turn full circle.
        takes_time: Whether a step depends on the phase of a drive, as that of whole periods does
            not: it starts at the phase zero.
    """

    def __init__(
        self,
        hamiltonian: str | Callable[..., Any],
        region: Box | Well | Orbits | Sampler,
        *,
        steps: Interval | None = None,
        state_names: Sequence[str] | None = None,
        angles: Sequence[str] = (),
        parameters: Mapping[str, Any] | None = None,
        period: float | None = None,
    ) -> None:
        self._constants, self.ranges = constants_and_ranges(parameters)
        values = {name: each.value for name, each in self.ranges.items()}
        self._equations = equations_of(hamiltonian, state_names, self._constants, values, period)
        positions = self._equations.state_names[: self._equations.dim // 2]
        for angle in set(checks.names(angles)) - set(positions):
            raise unknown("position", angle, positions)
        self.angles = [positions.index(angle) for angle in checks.names(angles)]
        self.period, self.region = period, region
        self.takes_time = bool(period and steps and not _is_whole_periods(steps, period))
        self._traced = functools.cache(self._trace)
        if isinstance(region, Well):  # The other members look for their minimum from this one.
            self.region = _checked(region, self._equations)
        self._require_sound(steps)

    def member(self, dt: float = 1.0, /, **values: float) -> System:
        """The system at some values. Half of the states of a well or a box lie at its edge."""
        system = self._equations.with_parameters(**values)
        return dataclasses.replace(
            system,
            regions={"region": self._region_of(system)},
            dt=dt,
            longest_substep=min(dt, self.period or dt) / 4,
            time_span=(0.0, self.period) if self.period and self.takes_time else None,
        )

    def family(self, steps: Interval) -> SystemFamily:
        ranges: Any = {name: (each.low, each.high) for name, each in self.ranges.items()}
        return SystemFamily(functools.partial(self.member, steps[1]), ranges, steps)

    @functools.cached_property
    def probes(self) -> tuple[System, np.ndarray]:
        """Some states from all over the ranges, after the system with the parameters of each."""
        x, values = self.family((1.0, 1.0)).states(_PROBES, seed=0, dense_at_ends=True)
        return self.member().with_parameters(**values), x

    def _region_of(self, system: System) -> Region:
        if isinstance(self.region, Orbits):
            return self._traced(**self._on_grid(system.parameters))
        if callable(self.region):
            known, named = self._constants | system.parameters, named_parameters(self.region)[2:]
            return _Sampled(self.region, {name: known[name] for name in named if name in known})
        return _WithRim(_checked(self.region, system))

    def _on_grid(self, values: Mapping[str, float]) -> dict[str, float]:
        """Orbits take long to trace, so the members share those of a few values of each range."""
        levels = {1: 7, 2: 3}.get(len(values), 2)
        grids: Any = {
            k: np.linspace(r.low or 0, r.high or 0, levels) for k, r in self.ranges.items()
        }
        return {name: grid[np.abs(grid - values[name]).argmin()] for name, grid in grids.items()}

    def _trace(self, /, **values: float) -> Traced:
        assert isinstance(self.region, Orbits)
        system = self._equations.with_parameters(**values)
        return self.region.traced(system, self.angles, every_phase=self.takes_time)

    def _require_sound(self, steps: Interval | None) -> None:
        """Check the default member, and that at each end of each range."""
        ends: Any = [{k: end} for k, each in self.ranges.items() for end in (each.low, each.high)]
        for values in [dict[str, float](), *ends]:
            try:
                system = self.member(**values)
                states = system.sample_states(_PROBES)
                _require_smooth(system, states, steps[1] if steps else 0.0)
                _require_periodic(system, states, self.angles)
                _require_fresh(states, system.sample_states(_PROBES, seed=1))
            except SympzooError as error:
                for name, value in values.items():
                    raise SympzooError(f"With {name} = {value:g}: {error}") from None
                raise


@dataclasses.dataclass(frozen=True)
class _WithRim:
    """A region, half of whose states are drawn at its edge, where a fit is at its worst."""

    region: Box | Well

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        inner, pool = np.split(self.region.sample(system, 6 * count, rng), [count // 2])
        if isinstance(self.region, Box) and self.region.energy_below is None:
            low, high = np.asarray(self.region.low), np.asarray(self.region.high)
            rim = np.clip(2 * pool - (low + high) / 2, low, high)
        else:
            rim = pool[np.argsort(-system.energy(pool))]
        return np.concatenate([inner, rim])[:count]


@dataclasses.dataclass(frozen=True)
class _Sampled:
    """The region of a user's sampler."""

    sampler: Sampler
    parameters: Mapping[str, float]

    def sample(self, system: System, count: int, rng: np.random.Generator) -> np.ndarray:
        try:
            states = self.sampler(count, rng, **self.parameters)
        except TypeError as error:
            raise SympzooError(f"A sampler must be a function of (count, rng): {error}") from error
        return checks.numbers("The sampler's result", states, (count, system.dim))


def _is_whole_periods(steps: Interval, period: float) -> bool:
    periods = np.divide(steps, period)
    return bool(np.abs(periods - round(periods[1])).max() <= _STEP_ROUNDING * periods[1])


def _checked(region: Any, system: System) -> Any:
    """A box, or a well with its rest state moved down to the minimum."""

    def state(name: str, value: Any) -> np.ndarray:
        if np.shape(value) not in ((), (1,), (system.dim,)) or not np.isfinite(value).all():
            raise SympzooError(
                f"The region's {name} needs one or {system.dim} numbers, got {value}."
            )
        return np.full(system.dim, value, np.float64)

    if isinstance(region, Box):
        if (state("low", region.low) >= state("high", region.high)).any():
            raise SympzooError("The region's low corner must lie below its high one in each state.")
        return region
    if not isinstance(region, Well):
        raise SympzooError(f"The region is a Well or a Box, Orbits or a sampler, got {region!r}.")
    checks.positive("A well's depth", region.depth)
    start = state("rest", region.rest)
    with np.errstate(all="ignore"):
        found = minimize(system.energy_and_gradient, start, jac=True, tol=1e-12)
    if not np.isfinite([found.fun, *found.jac]).all():
        raise SympzooError(f"The energy has no minimum near {start.tolist()}.")
    return Well(region.depth, found.x.tolist())


def _require_smooth(system: System, states: np.ndarray, dt: float) -> None:
    speeds = system.vector_field(states)
    finite = np.isfinite(speeds).all(axis=1) & np.isfinite(system.energy(states))
    if not finite.all():
        state = states[~finite][0].round(6).tolist()
        raise SympzooError(f"The Hamiltonian or its gradient is not finite at {state}.")
    for name in np.compress(np.ptp(states, axis=0) == 0, system.state_names):
        raise SympzooError(f"The region has no width in {name}.")
    widths = (np.abs(speeds) * dt / np.ptp(states, axis=0)).max()
    if widths > _LONGEST_MOVE:
        raise SympzooError(
            f"At its first speed, a state would cross the region {widths:.3g} times in one step. "
            "Shorten the step, or keep the region away from a singularity."
        )


def _require_periodic(system: System, states: np.ndarray, angles: Sequence[int]) -> None:
    """In each angle, and in the time."""
    t = np.linspace(0, system.period or 0.0, len(states))
    here = system.vector_field(states, t)

    def differs(there: np.ndarray) -> bool:
        return not (np.abs(there - here) <= 1e-9 * np.abs(here).max(axis=0)).all()

    for i in angles:
        turned = states + 2 * np.pi * np.eye(system.dim)[i]
        gain = np.abs(system.energy(turned) - (energies := system.energy(states))).max()
        if differs(system.vector_field(turned, t)) or not gain <= 1e-9 * np.ptp(energies):
            raise SympzooError(f"The Hamiltonian is not 2π-periodic in {system.state_names[i]}.")
    if system.period and differs(system.vector_field(states, t + system.period)):
        raise SympzooError(
            f"H does not repeat after a time of {system.period:.12g}. Give `period=` with all its "
            "digits, as 2*pi/3 does."
        )


def _require_fresh(states: np.ndarray, others: np.ndarray) -> None:
    """The checks of a design mean nothing on the states that trained it."""
    if np.array_equal(states, others):
        raise SympzooError("The sampler gives the same states every time. Draw them from its rng.")
