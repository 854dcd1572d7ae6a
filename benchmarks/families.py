"""What a pretrained family is worth: python benchmarks/families.py

From 50 pairs of a double pendulum whose ratios are unknown, it estimates both ratios from the
family, and compares the test error with that of a fresh model. Both fits have default settings.
"""

import time

import jax
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

family, rng = sz.load("p_sympnet.double_pendulum.family"), np.random.default_rng(2027)
print("| mass2, length2 | Worst error of the two | Test MSE | CPU s | Afresh | CPU s | Ratio |")
print("|---|---|---|---|---|---|---|")
for seed, (mass, length) in enumerate(2 ** rng.uniform(-1, 1, (5, 2))):
    truth = sz.system("double_pendulum", mass2=mass, length2=length)
    data = truth.sample(50, 0.1, seed=100 + seed, region="orbits_low")
    test = truth.sample(2000, 0.1, seed=200 + seed, region="orbits_low")
    began = time.process_time()
    tuned = sz.fit(family, data, estimate=["mass2", "length2"]).model
    between = time.process_time()
    fresh = sz.fit(sz.create("p_sympnet", 4), data).model
    seconds = between - began, time.process_time() - between
    miss = max(
        abs(tuned.parameters["mass2"] / mass - 1), abs(tuned.parameters["length2"] / length - 1)
    )
    ours, afresh = sz.evaluate(tuned, test).mse, sz.evaluate(fresh, test).mse
    print(
        f"| {mass:.2f}, {length:.2f} | {miss:.1e} | {ours:.1e} | {seconds[0]:.0f} "
        f"| {afresh:.1e} | {seconds[1]:.0f} | {afresh / ours:,.0f} |",
        flush=True,
    )
