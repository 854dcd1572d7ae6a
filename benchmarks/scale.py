"""CPU milliseconds of each operation and architecture, small and at 10 and 100 times the size.

    python benchmarks/scale.py [--commands] [--million] [ARCHITECTURE ...]

Python is timed after imports and once compiled, with compilation shown apart. Commands are timed
as whole processes.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

DT = 1e-4
FACTORS = 1, 10, 100


def seconds(job):
    began = time.process_time()
    jax.block_until_ready(job())
    return time.process_time() - began


def warm(job):
    job()
    return seconds(job)


def command(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program = Path(sys.executable).with_name("sympzoo")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def states(*shape):
    return np.random.default_rng(0).uniform(-0.1, 0.1, shape)


def in_python(name, folder):
    model, system = sz.create(name, 4), sz.system("henon_heiles")

    def step(batch=1, dim=4):
        try:
            sized, x = sz.create(name, dim), states(batch, dim)
        except sz.SympzooError:  # Past the limit on weights.
            return np.nan
        return warm(lambda: sized(x, DT, t=0.0))

    def simulate(steps):
        return warm(lambda: sz.simulate(model, states(4), DT, steps=steps))

    def fit(pairs):
        data = system.sample(pairs, 0.01)
        history = sz.fit(model, data, iterations=3).history
        return history[-1].seconds - history[-2].seconds

    return {
        "first step": [seconds(lambda: model(states(4), DT, t=0.0))],
        "step, batch 100": [step(batch=100 * factor) for factor in FACTORS],
        "step, 4 states": [step(dim=4 * factor) for factor in FACTORS],
        "simulate, 1,000 steps": [simulate(1000 * factor) for factor in FACTORS],
        "fit iteration, 50 pairs": [fit(50 * factor) for factor in FACTORS],
        "save": [seconds(lambda: sz.save(model, folder / name))],
        "load": [seconds(lambda: sz.load(folder / name))],
        "export": [seconds(lambda: sz.export.to_onnx(model, folder / f"{name}.onnx", dt=DT))],
    }


def in_commands(name, folder):
    def simulate(steps):
        options = "--x0", "0.1,0,0,0.1", "--dt", DT, "--steps", steps
        return command("simulate", folder / name, *options)

    def fit(rows):
        path, output = folder / "run.csv", folder / f"fitted{rows}"
        x = sz.simulate(sz.load("henon_heiles"), [0.1, 0.2, 0.3, 0], 0.01, steps=rows)
        table = np.column_stack([0.01 * np.arange(rows + 1), x])
        np.savetxt(path, table, delimiter=",", header="t,a,b,c,d", comments="")
        options = "--state", "a,b,c,d", "--iterations", 3, "--overwrite", "-o", output
        return command("fit", name, path, *options)

    output = folder / f"{name}.onnx"
    return {
        "`info`": [command("info", folder / name)],
        "`simulate`, 1,000 steps": [simulate(1000 * factor) for factor in FACTORS],
        "`fit`, 500 rows": [fit(500 * factor) for factor in FACTORS],
        "`export`": [command("export", folder / name, "--dt", DT, "--overwrite", "-o", output)],
    }


def a_million():
    model = sz.create("p_sympnet", 4, layers=16, degree=4)
    system, x = sz.system("henon_heiles_paper"), np.split(states(1_000_000, 4) * 5, 100)
    x_next = np.concatenate([system.flow(part, 0.01) for part in x])
    data, began = sz.Dataset.from_pairs(np.concatenate(x), x_next, 0.01), time.process_time()
    mse = sz.fit(model, data).validation_mse
    print(f"fit, 1,000,000 pairs: {time.process_time() - began:.0f} s, validation MSE {mse:.1e}")
    run = seconds(lambda: sz.simulate(sz.load("pendulum"), [1, 0], steps=10**8, every=10**4))
    print(f"simulate, 100,000,000 steps: {run:.0f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=sz.list_architectures())
    parser.add_argument("--commands", action="store_true", help="time the command line too")
    parser.add_argument("--million", action="store_true", help="the largest jobs alone")
    arguments = parser.parse_args()
    if arguments.million:
        a_million()
        return
    with tempfile.TemporaryDirectory() as scratch:
        sz.export.to_onnx(sz.create("p_sympnet", 2, layers=1), Path(scratch, "imports.onnx"), dt=DT)
        for row, name in enumerate(arguments.architectures):
            times = in_python(name, Path(scratch))
            times |= in_commands(name, Path(scratch)) if arguments.commands else {}
            if row == 0:
                print("| Architecture |", " | ".join(times), "|\n|---" + "|---" * len(times) + "|")
            cells = (" / ".join(f"{1000 * t:.3g}" for t in each) for each in times.values())
            print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
