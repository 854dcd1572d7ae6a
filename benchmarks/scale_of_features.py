"""The cost of each feature at a usual size, and at 10 and 100 times it.

    python benchmarks/scale_of_features.py [PATTERN ...]

Each job is timed once, in a fresh process and with its compilation, as a user would meet it.
"""

import fnmatch
import functools
import multiprocessing
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from scale import FACTORS, command, figure, peak_gigabytes, seconds, states
from scipy import signal

import sympzoo as sz

JOBS = {}


def job(name, usual):
    """The function prepares a job of some size in a folder, and returns it."""
    return lambda prepare: JOBS.setdefault(f"{name}, {usual:,}", (prepare, usual))


def recording(rows):
    """A mass on a spring, of which only the position is measured, with noise."""
    rng, (above, below, _) = np.random.default_rng(0), signal.cont2discrete(([1], [2, 1, 50]), 0.02)
    u = rng.normal(size=rows // 10).repeat(10)
    y = signal.lfilter(above[0], below, u)
    y += 0.02 * y.std() * rng.normal(size=rows)
    return sz.Dataset.from_trajectories(0.02 * np.arange(rows), None, u, y=y)


def grey_box():
    terms = {"mass": "m", "energy": "k*q^2/2", "damping": "c", "output": "q", "integrator": "rk4"}
    first = {"m": 1.5, "k": 40.0, "c": 1.5}
    return sz.create("phnn", 2, inputs=1, input_matrix=[[0], [1]], parameters=first, **terms)


@job("`track` for 1,000 steps; states", 1000)
def _(size, folder):
    return functools.partial(sz.track, sz.load("henon_heiles"), states(size, 4), steps=1000)


@job("`track` for 100 steps, each with its own length; states", 1000)
def _(size, folder):
    lengths = {"length": np.linspace(1, 2, size)}
    model, x = sz.load("pendulum"), states(size, 2)
    return functools.partial(sz.track, model, x, steps=100, parameters=lengths)


@job("`model.jacobian`; states", 1000)
def _(size, folder):
    return functools.partial(sz.load("henon_heiles").jacobian, states(size, 4))


@job("A resized chain for 1,000 steps; sites", 100)
def _(size, folder):
    model, x = sz.load("fpu_ring"), states(2 * size)
    return lambda: sz.simulate(model.resized(2 * size), x, steps=1000, every=1000)


@job("That chain as C, with parity; sites", 100)
def _(size, folder):
    model = sz.load("fpu_ring").resized(2 * size)
    return functools.partial(sz.export.to_c, model, folder / "chain.c")


@job("An FMU, with parity; states", 4)
def _(size, folder):
    model = sz.create("p_sympnet", size, layers=8)
    return functools.partial(sz.export.to_fmu, model, folder / "step.fmu", dt=1e-3)


@job("ONNX with a Jacobian, with parity; steps in a call", 1)
def _(size, folder):
    model, path = sz.load("henon_heiles"), folder / "step.onnx"
    return functools.partial(sz.export.to_onnx, model, path, dt=0.25, steps=size, jacobian=True)


@job("A fit of a family, 20 iterations; pairs", 500)
def _(size, folder):
    x, lengths = 10 * states(size, 2), np.linspace(1, 2, size)
    x_next = sz.system("pendulum").with_parameters(length=lengths).flow(x, 0.1)
    data = sz.Dataset.from_pairs(x, x_next, 0.1, parameters={"length": lengths})
    model = sz.create("p_sympnet", 2, layers=8, parameters={"length": 1.0})
    return lambda: sz.fit(model, data, iterations=20).model


@job("A grey box with standard errors; rows", 2000)
def _(size, folder):
    model, data = grey_box(), recording(size)
    return lambda: sz.fit(model, data).standard_errors


@job("`forecast`; rows", 10_000)
def _(size, folder):
    model, data = grey_box(), recording(size)
    return lambda: sz.forecast(model, data).rmse


@job("`identify` of a linear system; rows", 3000)
def _(size, folder):
    data = recording(size)
    return lambda: sz.identify(data).model


@job("The command `track`, 100 steps; states", 10_000)
def _(size, folder):
    np.savetxt(file := folder / "x.csv", states(size, 2), delimiter=",", header="q,p", comments="")
    return functools.partial(command, "track", "pendulum", file, "--steps", 100, "-o", folder / "y")


def measured(name, factor):
    prepare, usual = JOBS[name]
    for each in ("fit", "identify", "track"):  # Imports are left out, except from a command.
        getattr(sz, each)
    sz.export.to_file  # noqa: B018
    with tempfile.TemporaryDirectory() as scratch:
        work = prepare(usual * factor, Path(scratch))
        children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        own = seconds(work)
        spent = own + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - children
    return spent, peak_gigabytes(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)


def main(patterns):
    print("| Job; what grows, and its usual number | CPU s | Peak GB |\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in JOBS:
            if any(fnmatch.fnmatch(name, f"*{pattern}*") for pattern in patterns):
                times, peaks = zip(*(pool.apply(measured, (name, f)) for f in FACTORS), strict=True)
                listed = " / ".join(map(figure, times))
                print(f"| {name} | {listed} | {max(peaks):.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
