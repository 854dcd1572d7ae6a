"""Random initial profiles, from the families that phlearn uses."""

import numpy as np

from sympzoo.systems.grid import Grid


def kdv_soliton(grid: Grid, k: float, centre: float) -> np.ndarray:
    """2k² sech²(k(x − centre)), which travels at 4k²."""
    return 2 * k**2 / np.cosh(k * grid.offset(centre)) ** 2


def kdv_solitons(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    drawn = rng.uniform((0.5, 0), (2, grid.length), (2, 2))
    return np.sum([kdv_soliton(grid, k, centre) for k, centre in drawn], axis=0)


def bbm_solitons(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    waves = [
        3 * (speed - 1) / np.cosh(np.sqrt(1 - 1 / speed) / 2 * grid.offset(centre)) ** 2
        for speed, centre in rng.uniform((1, 0), (4, grid.length), (2, 2))
    ]
    return np.sum(waves, axis=0)


def fourier_modes(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Two cosines of up to 0.05 and two sines of up to 0.2, each of 1 to 5 periods."""
    angles = 2 * np.pi / grid.length * np.outer(rng.integers(1, 6, 4), grid.x)
    waves = np.concatenate([np.cos(angles[:2]), np.sin(angles[2:])])
    return rng.uniform(0, (0.05, 0.05, 0.2, 0.2)) @ waves


def shifted_cosines(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    turns = grid.x / grid.length - rng.random((2, 1))
    return rng.uniform(0.5, 1, 2) @ np.cos(2 * np.pi * turns)


def rippled_steps(grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Two wells with steep walls about the middle, on a random level, with a fine ripple."""
    x, steepness = grid.x, rng.uniform(20, 40)
    walls = rng.uniform(0.05, 0.5, (2, 1)) * grid.length
    wells = np.tanh(steepness * (x - grid.length + walls)) - np.tanh(steepness * (x - walls))
    height, slow, fast = rng.uniform((0.05, 0.5, 10), (0.15, 3, 20))
    ripple = height * np.sin(slow * np.pi * x) ** 2 * np.sin(fast * np.pi * x)
    return rng.uniform(-5, 5) + rng.uniform(0.5, 1.5, 2) @ wells + ripple
