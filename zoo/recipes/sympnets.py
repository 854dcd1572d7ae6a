"""The pretrained SympNets, and the volume-preserving network."""

from typing import Any

from sympzoo.recipes.recipe import MarginRecipe, Recipe

_PROVEN: dict[str, Any] = {"long_run_steps": 1_000_000, "long_run_states": 100}


def _linear(system: str, dim: int, dt: float, *, bounded: bool) -> Recipe:
    """Exact in closed form, for any state."""
    return Recipe(
        architecture="p_sympnet",
        system=system,
        options={"layers": dim, "degree": 2, "rest": [0] * dim},
        pairs=max(200, 8 * dim),
        dt=dt,
        recommended=True,
        target=1e-14,
        **_PROVEN if bounded else {},
    )


def _any_step(
    system: str, longest: float, target: float, *, pairs: int, iterations: int, **options: Any
) -> Recipe:
    """Time-symmetric, so that its error is odd in the step, as the true flow's series is."""
    return Recipe(
        architecture="p_sympnet",
        system=system,
        options=options | {"symmetric": True},
        region="orbits",
        pairs=pairs,
        dt=(0.0, longest),
        fit={"iterations": iterations},
        recommended=True,
        target=target,
        **_PROVEN,
    )


def _one_step(
    architecture: str, system: str, *, pairs: int, iterations: int = 150, **options: Any
) -> Recipe:
    return Recipe(
        architecture=architecture,
        system=system,
        options=options,
        pairs=pairs,
        fit={"iterations": iterations},
        long_run_steps=0 if system == "dense_linear" else 100_000,
    )


_RECOMMENDED = [
    _linear("skew_oscillator", 2, 0.1, bounded=True),
    _linear("double_mass_spring", 4, 0.02, bounded=True),
    _linear("dense_linear", 20, 0.1, bounded=False),
    _linear("wave", 100, 0.1, bounded=True),
    _linear("wave_paper", 100, 0.1, bounded=False),
    _any_step("fpu", 0.1, 1e-6, pairs=1200, iterations=400, layers=28, degree=4),
    Recipe(
        architecture="p_sympnet",
        system="henon_heiles_paper",
        options={"layers": 16, "degree": 4},
        region="cube",
        pairs=400,
        dt=0.01,
        fit={"iterations": 1000},
        recommended=True,
    ),
    Recipe(
        architecture="volnet",
        system="abc_flow",
        options={"layers": 12, "degree": 12},
        pairs=2000,
        fit={"iterations": 200},
        recommended=True,
    ),
]

_PERIODIC = [
    Recipe(
        architecture="fourier_sympnet",
        system="pendulum",
        options={"layers": 6, "harmonics": 1, "degree": 3, "symmetric": True},
        region="orbits_wide",
        pairs=600,
        dt=(0.0, 0.25),
        fit={"iterations": 500},
        target=1e-8,
        **_PROVEN,
    ),
    Recipe(
        architecture="fourier_sympnet",
        system="double_pendulum",
        options={"layers": 40, "harmonics": 3, "degree": 4},
        region="orbits_wide",
        pairs=4000,
        dt=0.05,
        fit={"iterations": 200},
        long_run_steps=100_000,
    ),
]

# For each system: pairs, then the layers of R, of GR, of G and H, and of LA, then G's iterations.
_SIZES = {
    "skew_oscillator": (200, 6, 4, 8, 6, 150),
    "pendulum": (300, 8, 4, 8, 12, 150),
    "double_mass_spring": (300, 12, 4, 8, 8, 150),
    "henon_heiles": (500, 16, 6, 8, 16, 150),
    "fpu": (800, 32, 8, 8, 20, 150),
    "double_pendulum": (800, 32, 12, 16, 32, 400),
}

_OTHERS = [
    recipe
    for system, (pairs, ridges, generalized, alternating, blocks, patience) in _SIZES.items()
    for recipe in (
        _one_step("r_sympnet", system, pairs=pairs, layers=ridges),
        _one_step("gr_sympnet", system, pairs=pairs, layers=generalized),
        _one_step("g_sympnet", system, pairs=pairs, layers=alternating, iterations=patience),
        _one_step("h_sympnet", system, pairs=pairs, layers=alternating),
        _one_step("la_sympnet", system, pairs=pairs, layers=blocks),
    )
] + [
    MarginRecipe(
        architecture="p_sympnet",
        system="double_pendulum",
        options={"layers": 32, "degree": 8},
        pairs=1500,
        margin_pairs=2000,
        fit={"iterations": 300},
        long_run_steps=100_000,
    ),
    _one_step("r_sympnet", "dense_linear", pairs=200, layers=24, width=2),
    _one_step("gr_sympnet", "dense_linear", pairs=300, layers=4, width=10),
    _one_step("g_sympnet", "dense_linear", pairs=300, layers=6, width=12),
    _one_step("h_sympnet", "dense_linear", pairs=300, layers=8, width=10),
    _one_step("la_sympnet", "dense_linear", pairs=150, layers=2, sublayers=4),
    _one_step("splitting_sympnet", "pendulum", pairs=300, width=8),
    _one_step("splitting_sympnet", "henon_heiles", pairs=500, width=12),
    _one_step("splitting_sympnet", "fpu", pairs=800, width=16),
]

RECIPES = _RECOMMENDED + _PERIODIC + _OTHERS
