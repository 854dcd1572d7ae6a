"""What the PDE checkpoints do beyond their cards: removed terms, a longer domain, cost and ONNX."""

import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import sympzoo as sz
from sympzoo.recipes.pde import RECIPES, relative_error
from sympzoo.systems.profiles import kdv_soliton


def removed_terms() -> None:
    kdv, plain = sz.system("kdv"), sz.load("kdv_burgers").with_force(None).with_damping(None)
    starts = kdv.sample_states(5, seed=3, region="starts")
    error = relative_error(sz.simulate(plain, starts, steps=kdv.steps), kdv.runs(starts))
    print(f"kdv_burgers without damping and force, against KdV: {error:.1e}")


def collision() -> None:
    kdv = sz.system("kdv", length=80, points=400)
    start = kdv_soliton(kdv.grid, 1.5, 20) + kdv_soliton(kdv.grid, 0.75, 26)
    end = sz.simulate(sz.load("kdv").with_points(400), start, steps=800, every=800)[-1]
    print(f"a collision on 400 points, at t = 2: {relative_error(end, kdv.flow(start, 2.0)):.1e}")


def cost() -> None:
    start = sz.system("kdv").sample_states(1, region="starts")[0]
    for copies in 1, 4, 16:
        model, u = sz.load("kdv").with_points(100 * copies), np.tile(start, copies)
        run = jax.jit(lambda u, model=model: sz.simulate(model, u, steps=200, every=200))
        compiled = run.lower(u).compile()
        began = time.process_time()
        compiled(u).block_until_ready()
        micros = (time.process_time() - began) / 200 * 1e6
        memory = compiled.memory_analysis().temp_size_in_bytes / 1000
        print(f"{len(u)} points: {micros:.0f} µs a step, {memory:.0f} kB")


def parity() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for recipe in RECIPES:
            report = sz.export.to_onnx(sz.load(recipe.name), Path(folder) / f"{recipe.name}.onnx")
            print(f"{recipe.name} in ONNX: {report.checks['step'].error:.1e}", flush=True)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for measurement in removed_terms, collision, cost, parity:
        measurement()
