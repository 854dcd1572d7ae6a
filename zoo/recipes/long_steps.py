"""SympNets of one long step, which cover a span of time at the least cost."""

from sympzoo.recipes.recipe import ON_EXACT_DATA, Recipe

RECIPES = [
    Recipe(
        architecture="p_sympnet",
        system=system,
        tag="long",
        # Each of these systems is the same under p → −p, and the pendulums under x → −x too.
        options={"layers": layers, "degree": degree, "mirrored": True, "even": even, "rest": rest},
        region="orbits",
        pairs=pairs,
        dt=1.0,
        fit={"iterations": iterations, **ON_EXACT_DATA},
        long_run_steps=100_000,
    )
    for system, rest, layers, degree, even, pairs, iterations in (
        ("pendulum", [0] * 2, 12, 10, True, 1000, 1500),
        ("henon_heiles", [0] * 4, 28, 4, False, 1500, 3000),
        ("double_pendulum", [0] * 4, 128, 10, True, 4000, 650),
    )
]
