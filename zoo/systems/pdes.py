"""Partial differential equations on periodic grids, with phlearn's coefficients and grids.

S. Eidnes and K. O. Lye, "Pseudo-Hamiltonian neural networks for learning partial differential
equations". The truth is the system on its grid, solved accurately in time.
"""

import jax.numpy as jnp
import numpy as np

from sympzoo.models.scaling import Scalar, State
from sympzoo.systems import profiles
from sympzoo.systems.grid import Grid, GridSystem, on_grid


def kdv(length: float = 20.0, points: int = 100) -> GridSystem:
    """uₜ + 6uuₓ + uₓₓₓ = 0."""
    return kdv_burgers(length, points, viscosity=0.0, forcing=0.0)


def kdv_burgers(
    length: float = 20.0, points: int = 100, viscosity: float = 0.3, forcing: float = 0.6
) -> GridSystem:
    """uₜ + 6uuₓ + uₓₓₓ = viscosity · uₓₓ + forcing · sin(πx/5 − t)."""
    grid = Grid(length, points)

    def field(u: State, t: Scalar, _: State) -> State:
        force = forcing * jnp.sin(np.pi / 5 * grid.x - t) if forcing else 0.0
        return -grid.first(3 * u**2 + grid.second(u)) + viscosity * grid.second(u) + force

    return on_grid(
        grid,
        profiles.kdv_solitons,
        dt=0.0025,
        span=1.0,
        field=field,
        hamiltonian=lambda u: grid.spacing * jnp.sum(grid.forward(u) ** 2 / 2 - u**3),
        time_span=(0.0, 2 * np.pi) if forcing else None,
    )


def bbm(length: float = 50.0, points: int = 100) -> GridSystem:
    """uₜ − uₓₓₜ + uₓ + uuₓ = 0."""
    grid = Grid(length, points)
    inertia = 1 + (2 / grid.spacing * np.sin(np.pi * np.fft.rfftfreq(points))) ** 2

    def field(u: State, t: Scalar, _: State) -> State:
        return jnp.fft.irfft(jnp.fft.rfft(-grid.first(u + u**2 / 2)) / inertia, points)

    return on_grid(
        grid,
        profiles.bbm_solitons,
        dt=0.05,
        span=10.0,
        field=field,
        hamiltonian=lambda u: -grid.spacing * jnp.sum(u**2 / 2 + u**3 / 6),
    )


def cahn_hilliard(length: float = 1.0, points: int = 100) -> GridSystem:
    """uₜ = (u³ − u − 0.001uₓₓ)ₓₓ."""
    grid = Grid(length, points)
    return on_grid(
        grid,
        profiles.fourier_modes,
        dt=1e-4,
        span=0.02,
        stiff_rate=0.016 / grid.spacing**4 + 8 / grid.spacing**2,
        field=lambda u, t, _: grid.second(_chemical_potential(grid, u)),
        hamiltonian=lambda u: _free_energy(grid, u),
    )


def allen_cahn(length: float = 6.0, points: int = 300) -> GridSystem:
    """uₜ = 0.001uₓₓ + u − u³."""
    grid = Grid(length, points)
    return on_grid(
        grid,
        profiles.shifted_cosines,
        dt=0.05,
        span=5.0,
        field=lambda u, t, _: -_chemical_potential(grid, u),
        hamiltonian=lambda u: _free_energy(grid, u),
    )


def heat(length: float = 6.0, points: int = 300) -> GridSystem:
    """uₜ = uₓₓ."""
    grid = Grid(length, points)
    return on_grid(
        grid,
        profiles.rippled_steps,
        dt=4e-4,
        span=0.04,
        field=lambda u, t, _: grid.second(u),
        hamiltonian=lambda u: grid.spacing * jnp.sum(grid.forward(u) ** 2) / 2,
    )


def perona_malik(length: float = 6.0, points: int = 300) -> GridSystem:
    """uₜ = (uₓ / (1 + uₓ²))ₓ, with the flux taken between the points."""
    grid = Grid(length, points)
    return on_grid(
        grid,
        profiles.rippled_steps,
        dt=2e-4,
        span=0.02,
        field=lambda u, t, _: grid.backward(grid.forward(u) / (1 + grid.forward(u) ** 2)),
        hamiltonian=lambda u: grid.spacing * jnp.sum(jnp.log1p(grid.forward(u) ** 2)) / 2,
    )


def _free_energy(grid: Grid, u: State) -> Scalar:
    return grid.spacing * jnp.sum(u**4 / 4 - u**2 / 2 + 0.001 * grid.forward(u) ** 2 / 2)


def _chemical_potential(grid: Grid, u: State) -> State:
    return u**3 - u - 0.001 * grid.second(u)
