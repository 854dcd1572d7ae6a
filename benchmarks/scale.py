"""The cost of each operation and architecture, at a small size and at 10 and 100 times it.

    python benchmarks/scale.py [--table amount|length|commands|million] [ARCHITECTURE ...]

Python is timed after imports and once compiled, with compilation shown apart. Commands are timed
as whole processes. Each architecture gets a fresh process, so that its peak memory is its own.
"""

import argparse
import math
import multiprocessing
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
    """The mean over as many calls as fill a tenth of a second."""
    job()
    times = [seconds(job)]
    while sum(times) < 0.1:
        times.append(seconds(job))
    return np.mean(times)


def command(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    program = Path(sys.executable).with_name("sympzoo")
    subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def states(*shape):
    return np.random.default_rng(0).uniform(-0.1, 0.1, shape)


def step(model, *batch):
    x = states(*batch, model.dim)
    return warm(lambda: model(x, DT, t=0.0))


def simulate(model, steps):
    x = states(model.dim)
    return warm(lambda: sz.simulate(model, x, DT, steps=steps))


def fit(model, pairs):
    """The second and third iterations, since the first compiles."""
    data = sz.system("fpu", masses=model.dim // 2).sample(pairs, 0.01, region="cube")
    history = sz.fit(model, data, iterations=3, check=False).history
    return history[-1].seconds - next(line.seconds for line in history if line.number == 1)


def by_amount(name, folder):
    model = sz.create(name, 4)
    return {
        "first step": [seconds(lambda: model(states(4), DT, t=0.0))],
        "step, batch 100": [step(model, 100 * factor) for factor in FACTORS],
        "simulate, 1,000 steps": [simulate(model, 1000 * factor) for factor in FACTORS],
        "two iterations, 50 pairs": [fit(model, 50 * factor) for factor in FACTORS],
    }


def by_length(name, folder):
    small = sz.create("p_sympnet", 2, layers=1)  # This much only brings in the imports.
    sz.export.to_onnx(sz.load(sz.save(small, folder / "imports")), folder / "imports.onnx", dt=DT)
    jobs = {
        "step": lambda model, path: step(model),
        "simulate, 100 steps": lambda model, path: simulate(model, 100),
        "two iterations, 50 pairs": lambda model, path: fit(model, 50),
        "save": lambda model, path: seconds(lambda: sz.save(model, path)),
        "load": lambda model, path: seconds(lambda: sz.load(path)),
        "export": lambda model, path: seconds(
            lambda: sz.export.to_onnx(model, path.with_suffix(".onnx"), dt=DT)
        ),
    }
    times = {label: [] for label in jobs}
    for factor in FACTORS:
        try:
            model = sz.create(name, 4 * factor)
        except sz.SympzooError:  # Past the limit on weights.
            model = None
        for label, job in jobs.items():
            times[label].append(job(model, folder / str(factor)) if model else math.nan)
    return times


def by_command(name, folder):
    saved = sz.save(sz.create(name, 4), folder / "model")

    def simulate(steps):
        return command("simulate", saved, "--x0", "0.1,0,0,0.1", "--dt", DT, "--steps", steps)

    def fit_file(rows):
        path = folder / "run.csv"
        x = sz.simulate(sz.load("henon_heiles"), [0.1, 0.2, 0.3, 0], 0.01, steps=rows)
        table = np.column_stack([0.01 * np.arange(rows + 1), x])
        np.savetxt(path, table, delimiter=",", header="t,a,b,c,d", comments="")
        return command(
            "fit", name, path, "--iterations", 3, "--no-check", "-o", folder / f"fitted{rows}"
        )

    return {
        "`info`": [command("info", saved)],
        "`simulate`, 1,000 steps": [simulate(1000 * factor) for factor in FACTORS],
        "`fit`, 500 rows": [fit_file(500 * factor) for factor in FACTORS],
        "`export`": [command("export", saved, "--dt", DT, "-o", folder / "step.onnx")],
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
    print(f"peak memory {peak_gigabytes(resource.RUSAGE_SELF):.2f} GB")


def peak_gigabytes(*who):
    return max(resource.getrusage(each).ru_maxrss for each in who) / 2**20


# Each table, and the factor from seconds to its unit.
TABLES = {"amount": (by_amount, 1000), "length": (by_length, 1000), "commands": (by_command, 1)}


def row(table, name):
    measure, factor = TABLES[table]
    with tempfile.TemporaryDirectory() as scratch:
        times = measure(name, Path(scratch))
    cells = {key: " / ".join(figure(factor * t) for t in each) for key, each in times.items()}
    peak = peak_gigabytes(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return {"Architecture": f"`{name}`", **cells, "peak GB": f"{peak:.1f}"}


def figure(value):
    return "refused" if math.isnan(value) else f"{float(f'{value:.2g}'):,g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=sz.list_architectures())
    parser.add_argument("--table", choices=[*TABLES, "million"], help="The default is all.")
    arguments = parser.parse_args()
    for table in [arguments.table] if arguments.table else [*TABLES, "million"]:
        if table == "million":
            a_million()
            continue
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for number, name in enumerate(arguments.architectures):
                cells = pool.apply(row, (table, name))
                if number == 0:
                    print("\n|", " | ".join(cells), "|\n" + "|---" * len(cells) + "|")
                print("|", " | ".join(cells.values()), "|", flush=True)


if __name__ == "__main__":
    main()
