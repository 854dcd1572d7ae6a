"""Nonlinear Hamiltonian systems."""

import math

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from sympzoo.models.cards.card import default_state_names
from sympzoo.models.checks import positives
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.regions import PAPER_CUBE, Box, Well
from sympzoo.systems.system import System

_TWO_FREEDOMS = default_state_names(4, canonical=True)


def pendulum(gravity: float = 1.0, mass: float = 1.0, length: float = 1.0) -> System:
    """H = p² / 2ml² − mgl cos q. It swings up to 2 rad in "orbits"; "orbits_wide" rotates too."""
    constants = positives(gravity=gravity, mass=mass, length=length)
    depth = mass * gravity * length
    top_speed = 3 * mass * length * math.sqrt(gravity * length)
    return System(
        state_names=("q", "p"),
        hamiltonian=Partial(_pendulum, **constants),
        regions={
            "orbits": Well(depth * (1 - math.cos(2.0))),
            "orbits_wide": Box((-math.pi, -top_speed), (math.pi, top_speed), 3.5 * depth),
            "cube": PAPER_CUBE,
        },
    )


def _pendulum(x: State, gravity: float = 1.0, mass: float = 1.0, length: float = 1.0) -> Scalar:
    return x[1] ** 2 / (2 * mass * length**2) - mass * gravity * length * jnp.cos(x[0])


def driven_pendulum(epsilon: float = 0.15) -> System:
    """H = ½p² − cos q − εq cos 3t. Its `energy` is that without the drive, and its step a period.

    Without the drive it would swing up to 1.5 rad in "swings". Those orbits stay in "wider_swings".
    """
    period = 2 * math.pi / 3
    return System(
        state_names=("q", "p"),
        hamiltonian=Partial(_pendulum),
        field=Partial(_driven_pendulum, epsilon=float(epsilon)),
        regions={"swings": Well(1 - math.cos(1.5)), "wider_swings": Well(1 - math.cos(1.7))},
        dt=period,
        period=period,
    )


def _driven_pendulum(x: State, t: Scalar, u: jax.Array, epsilon: float) -> State:
    return jnp.stack([x[1], epsilon * jnp.cos(3 * t) - jnp.sin(x[0])])


def double_pendulum(
    gravity: float = 1.0,
    mass1: float = 1.0,
    mass2: float = 1.0,
    length1: float = 1.0,
    length2: float = 1.0,
) -> System:
    """Two masses on light arms, the first of which hangs from the pivot.

    In units of (m₁ + m₂) g l₁, the energy is up to ¼ above rest in "orbits", and up to ⅛ in
    "orbits_low". In "orbits_wide" it is up to that of level arms, and the motion is chaotic.
    """
    constants = positives(
        gravity=gravity, mass1=mass1, mass2=mass2, length1=length1, length2=length2
    )
    inner = (mass1 + mass2) * gravity * length1
    kinetic = inner + mass2 * gravity * length2
    inertias = (mass1 + mass2) * length1**2, mass2 * length2**2
    corner = (math.pi, math.pi, *(math.sqrt(2 * kinetic * inertia) for inertia in inertias))
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=Partial(_double_pendulum, **constants),
        regions={
            "orbits": Well(inner / 4),
            "orbits_low": Well(inner / 8),
            "orbits_wide": Box([-end for end in corner], corner, energy_below=0.0),
            "cube": PAPER_CUBE,
        },
    )


def _double_pendulum(
    x: State, gravity: float, mass1: float, mass2: float, length1: float, length2: float
) -> Scalar:
    q1, q2, a, b = x[0], x[1], x[2] / length1, x[3] / length2
    kinetic = a**2 + (1 + mass1 / mass2) * b**2 - 2 * a * b * jnp.cos(q1 - q2)
    height = (mass1 + mass2) * length1 * jnp.cos(q1) + mass2 * length2 * jnp.cos(q2)
    return kinetic / (2 * mass1 + 2 * mass2 * jnp.sin(q1 - q2) ** 2) - gravity * height


def henon_heiles(coupling: float = 1.0) -> System:
    """H = ½‖x‖² + c (q₁²q₂ − q₂³/3). The energy is up to 1 / 8c² in "orbits"."""
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=Partial(_henon_heiles, coupling=float(coupling)),
        regions={"orbits": Well(1 / 8 / (coupling**2 or 1.0)), "cube": PAPER_CUBE},
    )


def _henon_heiles(x: State, coupling: float) -> Scalar:
    return x @ x / 2 + coupling * (x[0] ** 2 * x[1] - x[1] ** 3 / 3)


def henon_heiles_paper() -> System:
    """H = ½‖x‖² + q₁²q₂ + q₂³. Orbits above an energy of 1/54 can escape."""
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=lambda x: x @ x / 2 + x[0] ** 2 * x[1] + x[1] ** 3,
        regions={"cube": PAPER_CUBE, "orbits": Well(1 / 72)},
        dt=0.01,
    )


def fpu(masses: int = 4, hardening: float = 1.0) -> System:
    """A chain of springs ½d² + ¼βd⁴, fixed at one end. The energy is up to 1 / 2β in "orbits"."""
    return System(
        state_names=default_state_names(2 * masses, canonical=True),
        hamiltonian=Partial(_fpu, hardening=float(hardening)),
        regions={"orbits": Well(0.5 / hardening if hardening > 0 else 0.5), "cube": PAPER_CUBE},
        dt=0.01,
    )


def _fpu(x: State, hardening: float) -> Scalar:
    q, p = jnp.split(x, 2)
    stretch = jnp.diff(q, append=0.0)
    return jnp.sum(p**2 / 2 + stretch**2 / 2 + hardening * stretch**4 / 4)
