"""Nonlinear Hamiltonian systems."""

import math

import jax.numpy as jnp

from sympzoo.models.card import default_state_names
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.regions import PAPER_CUBE, Box, Well
from sympzoo.systems.system import System

_TWO_FREEDOMS = default_state_names(4, canonical=True)


def pendulum(gravity: float = 1.0) -> System:
    """H = ½p² − g cos q. It swings up to 2 rad in "orbits", and rotates too in "orbits_wide"."""
    top_speed = 3 * math.sqrt(gravity)
    return System(
        state_names=("q", "p"),
        hamiltonian=lambda x: x[1] ** 2 / 2 - gravity * jnp.cos(x[0]),
        regions={
            "orbits": Well(gravity * (1 - math.cos(2.0))),
            "orbits_wide": Box((-math.pi, -top_speed), (math.pi, top_speed), 3.5 * gravity),
            "cube": PAPER_CUBE,
        },
    )


def double_pendulum(gravity: float = 1.0) -> System:
    """Two unit masses on unit arms.

    The energy is up to 0.5 g above rest in "orbits". In "orbits_wide" it is up to 3 g above, where
    the outer arm goes over the top and the motion is chaotic.
    """

    def hamiltonian(x: State) -> Scalar:
        q1, q2, p1, p2 = x
        kinetic = p1**2 + 2 * p2**2 - 2 * p1 * p2 * jnp.cos(q1 - q2)
        potential = -gravity * (2 * jnp.cos(q1) + jnp.cos(q2))
        return kinetic / (2 + 2 * jnp.sin(q1 - q2) ** 2) + potential

    corner = (math.pi, math.pi, math.sqrt(12 * gravity), math.sqrt(6 * gravity))
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=hamiltonian,
        regions={
            "orbits": Well(0.5 * gravity),
            "orbits_wide": Box([-end for end in corner], corner, energy_below=0.0),
            "cube": PAPER_CUBE,
        },
    )


def henon_heiles(coupling: float = 1.0) -> System:
    """H = ½‖x‖² + c (q₁²q₂ − q₂³/3). The energy is up to 1/8 in "orbits"."""
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=lambda x: x @ x / 2 + coupling * (x[0] ** 2 * x[1] - x[1] ** 3 / 3),
        regions={"orbits": Well(1 / 8), "cube": PAPER_CUBE},
    )


def henon_heiles_paper() -> System:
    """H = ½‖x‖² + q₁²q₂ + q₂³. Orbits above an energy of 1/54 can escape."""
    return System(
        state_names=_TWO_FREEDOMS,
        hamiltonian=lambda x: x @ x / 2 + x[0] ** 2 * x[1] + x[1] ** 3,
        regions={"cube": PAPER_CUBE, "orbits": Well(1 / 72)},
        dt=0.01,
    )


def fpu(masses: int = 4, hardening: float = 1.0) -> System:
    """A chain of springs ½d² + ¼βd⁴, fixed at one end. The energy is up to 0.5 in "orbits"."""

    def hamiltonian(x: State) -> Scalar:
        stretch, p = jnp.diff(x[:masses], append=0.0), x[masses:]
        return jnp.sum(p**2 / 2 + stretch**2 / 2 + hardening * stretch**4 / 4)

    return System(
        state_names=default_state_names(2 * masses, canonical=True),
        hamiltonian=hamiltonian,
        regions={"orbits": Well(0.5), "cube": PAPER_CUBE},
        dt=0.01,
    )
