"""A system from a user's own Hamiltonian and region, checked before any time is spent on it."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import checkify
from scipy.optimize import minimize

from sympzoo.models import checks
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.systems.formula import parse_formula
from sympzoo.systems.regions import Box, Well
from sympzoo.systems.system import System

MAX_STATES = 32

_LONGEST_MOVE = 20.0  # In one step, in widths of the region.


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


def hamiltonian_system(
    hamiltonian: str | Callable[[Any], Any],
    region: Box | Well,
    dt: float,
    state_names: Sequence[str] | None = None,
    angles: Sequence[str] = (),
    parameters: Mapping[str, float] | None = None,
) -> System:
    """The system, whose states are drawn from the region and from its edge."""
    state_names = checks.names(state_names) or None
    if isinstance(hamiltonian, str):
        hamiltonian = parse_formula(hamiltonian, state_names, parameters)
        state_names = hamiltonian.state_names
    elif parameters:
        raise SympzooError("parameters are for a formula. A function holds its own.")
    if state_names is None:
        raise SympzooError("A Hamiltonian given as a function needs state_names.")
    dim = len(state_names)
    if dim not in range(2, MAX_STATES + 1, 2):
        raise SympzooError(
            f"The states are the positions and then their momenta, {MAX_STATES} at most; got {dim}."
        )
    _require_not_interleaved(state_names)
    _require_one_number(hamiltonian, dim)
    system = System(
        state_names=tuple(state_names),
        hamiltonian=hamiltonian,
        regions={"region": _WithRim(_checked(region, hamiltonian, dim))},
        dt=dt,
        longest_substep=dt / 4,
    )
    states = system.sample_states(256)
    _require_smooth(system, states)
    for angle in angles:
        _require_periodic(system, states, angle)
    return system


def is_linear(system: System) -> bool:
    """Whether the field is affine in the region, to rounding."""
    a, b = np.split(system.sample_states(256), 2)
    at_a, at_b, between = system.vector_field([a, b, (a + b) / 2])
    return bool((np.abs(at_a + at_b - 2 * between) <= 1e-14 * np.abs(at_a).max(axis=0)).all())


def _require_not_interleaved(names: Sequence[str]) -> None:
    pairs = zip(names[::2], names[1::2], strict=True)
    if len(names) > 2 and all(
        p in (f"p{q}", f"p_{q}", "p" + q.removeprefix("q")) for q, p in pairs
    ):
        order = ",".join([*names[::2], *names[1::2]])
        raise SympzooError(f"List all the positions, then their momenta: {order}.")


def _require_one_number(hamiltonian: Callable[[Any], Any], dim: int) -> None:
    try:
        # Unchecked, JAX would take an index past the end for the last one.
        error, energy = checkify.checkify(hamiltonian, checkify.index_checks)(jax.numpy.zeros(dim))
        jax.eval_shape(hamiltonian, np.zeros(dim))
        error.throw()
    except (TypeError, ValueError, IndexError) as cause:
        raise SympzooError(
            f"The Hamiltonian must be a function of one array of {dim} states, written with "
            f"jax.numpy: {str(cause).splitlines()[0]}"
        ) from cause
    if np.shape(energy) != ():
        raise SympzooError(
            f"The Hamiltonian must give one number, got the shape {np.shape(energy)}."
        )


def _checked(region: Box | Well, hamiltonian: Callable[[Any], Any], dim: int) -> Box | Well:
    """The region; a well with its rest state moved down to the minimum."""

    def state(name: str, value: Any) -> np.ndarray:
        if np.shape(value) not in ((), (1,), (dim,)) or not np.isfinite(value).all():
            raise SympzooError(f"The region's {name} needs one or {dim} numbers, got {value}.")
        return np.full(dim, value, np.float64)

    if isinstance(region, Box):
        if (state("low", region.low) >= state("high", region.high)).any():
            raise SympzooError("The region's low corner must lie below its high one in each state.")
        return region
    if not isinstance(region, Well):
        raise SympzooError(f"The region is a Well or a Box, got {region!r}.")
    checks.positive("A well's depth", region.depth)
    with_gradient, start = jax.jit(jax.value_and_grad(hamiltonian)), state("rest", region.rest)
    with np.errstate(all="ignore"):
        found = minimize(lambda x: jax.device_get(with_gradient(x)), start, jac=True, tol=1e-12)
    if not np.isfinite([found.fun, *found.jac]).all():
        raise SympzooError(f"The energy has no minimum near {start.tolist()}.")
    return Well(region.depth, found.x.tolist())


def _require_smooth(system: System, states: np.ndarray) -> None:
    speeds = system.vector_field(states)
    finite = np.isfinite(speeds).all(axis=1) & np.isfinite(system.energy(states))
    if not finite.all():
        state = states[~finite][0].round(6).tolist()
        raise SympzooError(f"The Hamiltonian or its gradient is not finite at {state}.")
    widths = (np.abs(speeds) * system.dt / np.ptp(states, axis=0)).max()
    if widths > _LONGEST_MOVE:
        raise SympzooError(
            f"At its first speed, a state would cross the region {widths:.3g} times in one step. "
            "Shorten the step, or keep the region away from a singularity."
        )


def _require_periodic(system: System, states: np.ndarray, angle: str) -> None:
    positions = system.state_names[: system.dim // 2]
    if angle not in positions:
        raise unknown("position", angle, positions)
    turn = 2 * np.pi * np.eye(system.dim)[positions.index(angle)]
    energies, turned = system.energy([states, states + turn])
    if not np.abs(turned - energies).max() <= 1e-9 * np.ptp(energies):
        raise SympzooError(f"The Hamiltonian is not 2π-periodic in {angle}.")
