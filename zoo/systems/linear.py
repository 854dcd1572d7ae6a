"""Systems with a quadratic energy, whose flows are matrix exponentials."""

import dataclasses

import numpy as np
from scipy.linalg import block_diag, expm

from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.cards.card import default_state_names
from sympzoo.systems.regions import PAPER_CUBE, Well
from sympzoo.systems.system import Region, System


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class LinearSystem(System):
    """H = ½ xᵀ hessian x."""

    hessian: np.ndarray

    def matrix(self, dt: float) -> np.ndarray:
        """The symplectic matrix of one step."""
        return expm(dt * canonical_matrix(self.dim) @ self.hessian)

    def solve(self, x: np.ndarray, dt: np.ndarray, t: np.ndarray, u: np.ndarray) -> np.ndarray:
        if np.ptp(dt):
            return super().solve(x, dt, t, u)
        return x @ self.matrix(dt[0]).T


def _quadratic(hessian: np.ndarray, dt: float) -> LinearSystem:
    regions: dict[str, Region] = {"cube": PAPER_CUBE}
    if np.linalg.eigvalsh(hessian).min() > 0:
        regions = {"orbits": Well(0.5)} | regions
    return LinearSystem(
        state_names=default_state_names(len(hessian), canonical=True),
        hamiltonian=lambda x: x @ hessian @ x / 2,
        hessian=hessian,
        regions=regions,
        dt=dt,
    )


def skew_oscillator() -> LinearSystem:
    """H = ½(p² + 2pq + 3q²)."""
    return _quadratic(np.array([[3.0, 1.0], [1.0, 1.0]]), dt=0.1)


def double_mass_spring(coupling: float = 0.4) -> LinearSystem:
    """Unit masses, tied to walls by springs of 0.8 and to each other by one of `coupling`."""
    stiffness = 0.8 * np.eye(2) + coupling * np.array([[1.0, -1.0], [-1.0, 1.0]])
    return _quadratic(block_diag(stiffness, np.eye(2)), dt=0.02)


def dense_linear(dim: int = 20, seed: int = 0) -> LinearSystem:
    """H = ½ xᵀ(I + S)x, with S symmetric and uniform in [0, 1]. Orbits can grow."""
    upper = np.triu(np.random.default_rng(seed).random((dim, dim)))
    return _quadratic(np.eye(dim) + upper + np.triu(upper, 1).T, dt=0.1)


def wave(masses: int = 50) -> LinearSystem:
    """H = ½ pᵀp + ½ qᵀAq, with A = tridiag(−1, 2, −1)."""
    return _quadratic(block_diag(-_laplacian(masses), np.eye(masses)), dt=0.1)


def wave_paper(masses: int = 50) -> LinearSystem:
    """The wave with A = tridiag(1, −2, 1), as the paper prints it. Solutions grow."""
    return _quadratic(block_diag(_laplacian(masses), np.eye(masses)), dt=0.1)


def _laplacian(size: int) -> np.ndarray:
    return np.eye(size, k=1) + np.eye(size, k=-1) - 2 * np.eye(size)
