"""Default `fit` on the one-turn maps of real rings, beside pyAT.

pip install ".[accelerator]"
python benchmarks/one_turn_maps.py [CASE ...]
"""

import argparse
import runpy
import time
from functools import partial
from importlib.resources import files
from pathlib import Path

import at
import numpy as np

import sympzoo as sz
from sympzoo.export.timing import NATIVE, CompiledLoop, best_seconds

example = runpy.run_path(Path(__file__).parent.parent / "examples" / "one_turn_map.py")

CASES = {  # A lattice that comes with pyAT, and the largest momentum offset.
    "ebs": ("hmba.mat", 0.0),
    "soleil": ("soleil.m", 0.0),  # It played no part in choosing the defaults.
    "ebs_momentum": ("hmba.mat", 0.005),
}
WIDTH, HEIGHT, PAIRS = 2e-3, 1e-3, 4000
TURNS, ORBITS, PARTICLES, TIMED_TURNS = 1024, 24, 4096, 16


def tune_error(ring, model):
    """The largest difference from pyAT's tunes, and how many of the orbits stayed in the limits."""
    starts = ring.sample(ORBITS, seed=2).pairs().x
    run = sz.track(model, starts, steps=TURNS, every=1)
    stayed = run.survived == TURNS
    paths = run.path[:, stayed], ring.track(starts[stayed], TURNS)
    fitted, true = (example["tunes"](ring.normal(path)) for path in paths)
    return np.abs(fitted - true).max(), stayed.sum()


def compare_speed(ring, model, spent):
    """Both sides take all the particles at once, on one core. The C has its guard."""
    starts = ring.sample(PARTICLES, seed=3).pairs().x
    begun = time.process_time()
    loops = {"-O2": CompiledLoop(model, dt=1.0)}
    loops[" ".join(NATIVE)] = CompiledLoop(model, flags=NATIVE, dt=1.0)
    compiling = (time.process_time() - begun) / len(loops)
    runs = [partial(loop.batch, starts, TIMED_TURNS) for loop in loops.values()]
    peer, *ours = best_seconds([partial(ring.track, starts, 1), *runs], rounds=3) / PARTICLES
    print(f"  pyAT: {1e6 * peer:.0f} µs for a particle and a turn")
    for flags, seconds in zip(loops, np.divide(ours, TIMED_TURNS), strict=True):
        paid = (spent + compiling) / (peer - seconds)
        print(
            f"  C, {flags}: {1e9 * seconds:.0f} ns, {peer / seconds:,.0f} times as fast; "
            f"it has paid after {paid:,.0f} particle-turns"
        )


def measure(name, file, most_delta):
    ring = example["Ring"](at.load_lattice(str(files("machine_data") / file)), WIDTH, HEIGHT)
    begun = time.process_time()
    data = ring.sample(PAIRS, most_delta)
    sampling = time.process_time() - begun
    parameters = {"delta": 0.0} if most_delta else None
    model = sz.fit(sz.create("p_sympnet", 4, interleaved=True, parameters=parameters), data).model
    spent = time.process_time() - begun
    error = example["relative_error"](model, ring.sample(2000, most_delta, seed=1))
    print(
        f"{name}, {len(ring.lattice):,} elements: {sampling:.0f} s to sample, "
        f"{spent - sampling:.0f} s to fit, {model.config.layers} layers of degree "
        f"{model.config.degree}, relative RMS error {error:.2g}"
    )
    if not most_delta:
        worst, stayed = tune_error(ring, model)
        print(f"  tunes: within {worst:.2g}, on the {stayed} of {ORBITS} orbits that stayed")
        compare_speed(ring, model, spent)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    for case in parser.parse_args().cases:
        measure(case, *CASES[case])
