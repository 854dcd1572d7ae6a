"""What structure and pretraining are worth: a damped rigid body, and fine-tuning on 50 pairs."""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

import sympzoo as sz
from sympzoo.recipes.building import find_recipes
from sympzoo.systems.regions import Box

INERTIA, DAMPING = np.array([1.0, 2.0, 3.0]), 0.02
CHANGES = {
    "hnn.double_pendulum": {"gravity": 1.1},
    "phnn_full.tanks": {"inertia": 0.022},
}
NETWORKS = ["*.linear", "*.inner", "*.bias", "*.outer", "learned_force"]


def size_of(model):
    return sum(weight.size for weight in jax.tree.leaves(nnx.state(model, nnx.Param)))


def rigid_body():
    """Euler's equations for the angular momentum m: S(m) is the cross product with m."""
    body = sz.System(
        state_names=("m1", "m2", "m3"),
        hamiltonian=lambda m: m @ (m / INERTIA) / 2,
        field=lambda m, t, u: jnp.cross(m, m / INERTIA) - DAMPING * m / INERTIA,
        regions={"cube": Box(-1.0, 1.0), "inner": Box(-0.6, 0.6)},
    )
    data, starts = body.sample(400), body.sample_states(10, seed=1, region="inner")
    truth = body.trajectories(starts, 1.0, steps=200).x.reshape(10, -1, 3).swapaxes(0, 1)
    for seed in range(3):
        structured = sz.create("phnn_full", dim=3, seed=seed)
        # A hidden unit has seven weights, and the linear part twelve.
        baseline = sz.create("neural_ode", dim=3, seed=seed, width=(size_of(structured) - 6) // 7)
        for model in (structured, baseline):
            model = sz.fit(model, data, iterations=150, seed=seed).model
            paths = sz.simulate(model, starts, steps=2000, every=10, extrapolate=True)
            error = np.sqrt(np.mean((paths - truth) ** 2))
            name = model.card.architecture
            print(f"seed {seed}, {name}, {size_of(model)} weights: RMS error {error:.1e}")


def fine_tuning():
    """Fifty pairs cannot hold a large model in place, so it is also tuned with parts frozen."""
    for name, change in CHANGES.items():
        (recipe,), pretrained = find_recipes([name]), sz.load(name)
        system = sz.system(recipe.system, **change)
        test = system.sample(500, recipe.dt, seed=9, region=recipe.region)
        for seed in range(2):
            data = system.sample(50, recipe.dt, seed=10 + seed, region=recipe.region)
            fresh = sz.create(recipe.architecture, seed=seed, **pretrained.card.settings)
            starts = {"afresh": (fresh, ()), "tuned": (pretrained, ())}
            if recipe.architecture == "phnn_full":
                starts["tuned with frozen networks"] = (pretrained, NETWORKS)
            for label, (start, freeze) in starts.items():
                model = sz.fit(start, data, iterations=100, freeze=freeze, seed=seed).model
                print(f"{name}, seed {seed}, {label}: test MSE {sz.evaluate(model, test).mse:.1e}")


if __name__ == "__main__":
    claims = {claim.__name__: claim for claim in (rigid_body, fine_tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim", choices=claims)
    jax.config.update("jax_enable_x64", True)
    claims[parser.parse_args().claim]()
