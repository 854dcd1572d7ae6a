"""The pretrained maps of a cylinder."""

import math

from sympzoo.recipes.recipe import Recipe

RECIPES = [
    # A kick and a drift are one layer, so the second only gives the fit room to find them.
    Recipe(
        architecture="fourier_sympnet",
        system="standard_map",
        options={"layers": 2, "harmonics": 1, "degree": 2},
        pairs=300,
        dt=1.0,
        recommended=True,
        target=1e-12,
    ),
    Recipe(
        architecture="fourier_sympnet",
        system="field_lines",
        pairs=1500,
        dt=2 * math.pi,
        recommended=True,
        target=1e-7,
        long_run_steps=100_000,
    ),
]
