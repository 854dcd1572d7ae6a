"""Fit public measurements, and score the forecasts on files that no fit has seen.

    python benchmarks/measurements.py DATA_FOLDER [CASE ...]

docs/your-data.md says where the files come from, and how each case is scored.
"""

import argparse
import dataclasses
import time
from pathlib import Path

import jax
import numpy as np

import sympzoo as sz
from sympzoo.recipes.rig import RECIPES, angle_rmse

SINGLE, DOUBLE = RECIPES
TEST_WARMUP = 50  # What the standard protocols of Silverbox and the tanks allow.
FULL_SCALE = 10.0  # Of the tanks' level sensor, in volts.


def rig(recipe, folder):
    test = sz.read_csv(recipe.file(folder, "validation"))
    return {"angle RMSE, rad": angle_rmse(recipe.train(folder), test)}


def single_from_the_angle(folder):
    training, test = (
        sz.read_csv(SINGLE.file(folder, part), state="theta,omega", observed="theta")
        for part in ("train", "validation")
    )
    model = sz.fit(sz.create("phnn", 2, **SINGLE.options), training, **SINGLE.fit).model
    # The files are one swing, so the rows before the first forecast end the training file.
    warmup = 20
    both = training.only([slice(len(training.t) + 1 - warmup, len(training.t))]).followed_by(test)
    both.dt[warmup - 2] = both.dt[0]
    return {"angle RMSE, rad": angle_rmse(model, both, warmup)}


def silverbox(folder):
    def read(name):
        path = folder / "silverbox" / f"{name}.csv"
        return sz.read_csv(path, state="y,rate", observed="y", inputs="u").with_past_inputs(2)

    options = {"energy": "polynomial", "mass": "constant", "integrator": "rk4", "substeps": 2}
    model = sz.create("phnn", 2, inputs=3, smooth_inputs=True, **options)
    model = sz.fit(model, read("train")).model
    return {
        f"{name} RMSE, mV": 1e3
        * sz.forecast(model, read(f"test_{name}"), warmup=TEST_WARMUP).rmse[0]
        for name in ("multisine", "arrow")
    }


def cascaded_tanks(folder):
    training, test = (
        sz.read_csv(folder / "cascaded_tanks" / name, state="upper,y", observed="y", inputs="u")
        for name in ("train.csv", "test.csv")
    )
    # A saturated sensor does not tell the level, so those readings count as missing.
    training.x[training.x >= FULL_SCALE - 0.01] = np.nan
    errors = []
    for seed in range(5):
        model = sz.create("neural_ode", 2, inputs=1, width=4, integrator="rk4", seed=seed)
        model = sz.fit(model, training, validation=0, window=255, penalty=1000, seed=seed).model
        level = sz.forecast(model, test, warmup=TEST_WARMUP).x[TEST_WARMUP:, 1]
        errors.append(np.sqrt(np.mean((level.clip(max=FULL_SCALE) - test.x[TEST_WARMUP:, 1]) ** 2)))
    return spread_of("RMSE, V", errors)


def forced_oscillator(folder):
    system = sz.system("forced_oscillator")
    errors, dampings = [], []
    for seed in range(1, 6):
        exact, fresh = (
            system.trajectories(system.sample_states(30, seed=s, region="ring"), 0.1, steps=100)
            for s in (seed, 100 + seed)
        )
        noise = 0.03 * np.random.default_rng(seed).normal(size=exact.x.shape)
        model = sz.create("phnn", 2, force="time", rest=[0, 0], integrator="rk4", seed=seed)
        model = sz.fit(model, dataclasses.replace(exact, x=exact.x + noise), seed=seed).model
        errors.append(np.mean(sz.forecast(model, fresh, warmup=1).rmse ** 2))
        dampings.append(100 * abs(model.dissipation([0, 0])[1, 1] / 0.3 - 1))
    return spread_of("MSE", errors) | spread_of("damping error, %", dampings)


def schmidt_lipson(folder):
    figures = {}
    for name, state in (("pendulum", "theta,omega"), ("linear_oscillator", "x,v")):
        data = sz.read_csv(folder / "schmidt_lipson" / f"{name}.csv", state=state)
        cut = round(0.8 * len(data.t))
        training, test = data.only([slice(0, cut)]), data.only([slice(cut, len(data.t))])
        model = sz.fit(sz.create("phnn", 2, integrator="rk4"), training).model
        ahead = sz.forecast(model, test)
        figures[f"{name} RMSE over {ahead.steps} steps"] = ahead.rmse[0]
        figures[f"{name} deviation"] = np.nanstd(test.x[:, 0])
    return figures


def spread_of(name, values):
    return {f"{name}, {f.__name__}": f(np.array(values)) for f in (np.median, np.min, np.max)}


CASES = {
    "single": lambda folder: rig(SINGLE, folder),
    "single_from_the_angle": single_from_the_angle,
    "double": lambda folder: rig(DOUBLE, folder),
    "silverbox": silverbox,
    "cascaded_tanks": cascaded_tanks,
    "forced_oscillator": forced_oscillator,
    "schmidt_lipson": schmidt_lipson,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    arguments = parser.parse_args()
    if strangers := set(arguments.cases) - CASES.keys():
        parser.error(f"unknown case {strangers.pop()}")
    jax.config.update("jax_enable_x64", True)
    for name in arguments.cases or CASES:
        began = time.process_time()
        figures = CASES[name](arguments.folder)
        print(f"{name}: {time.process_time() - began:.0f} CPU s")
        for label, value in figures.items():
            print(f"  {label}: {value:.3g}", flush=True)


if __name__ == "__main__":
    main()
