"""SympNets of one long step, which cover a span of time at the least cost."""

from sympzoo.recipes.recipe import MarginRecipe, Recipe

RECIPES = [
    Recipe(
        architecture="p_sympnet",
        system=system,
        tag="long",
        options={"layers": layers, "degree": degree},
        region="orbits",
        pairs=pairs,
        dt=1.0,
        fit={"iterations": iterations},
        long_run_steps=100_000,
    )
    for system, layers, degree, pairs, iterations in (
        ("pendulum", 12, 8, 400, 1000),
        ("henon_heiles", 32, 4, 600, 500),
    )
] + [
    MarginRecipe(
        architecture="p_sympnet",
        system="double_pendulum",
        tag="long",
        options={"layers": 56, "degree": 6},
        pairs=1200,
        margin_pairs=1200,
        dt=1.0,
        fit={"iterations": 300},
        long_run_steps=100_000,
    )
]
