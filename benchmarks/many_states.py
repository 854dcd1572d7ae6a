"""The `long` checkpoints in C, with their guards, beside heyoka and the classical methods.

python benchmarks/many_states.py --peer-python PYTHON_WITH_HEYOKA
"""

import argparse
import functools
import json
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np

import sympzoo as sz
from sympzoo.analysis.classical import integrators
from sympzoo.export.timing import NATIVE, CompiledLoop, best_seconds

jax.config.update("jax_enable_x64", True)

PEER = Path(__file__).parent / "peers" / "heyoka_times.py"
SPAN, STATES, SCORED, SEED = 20.0, 4096, 256, 2027
STEP_COUNTS = (6, 10, 14, 20, 28, 40, 56, 80, 112, 160, 240, 320, 640, 1280, 2560)
SYSTEMS = {"pendulum": True, "henon_heiles": True, "double_pendulum": False}  # Is it separable?
METHODS = "Yoshida 4", "Yoshida 6", "Gauss–Legendre 4", "Gauss–Legendre 8", "DOP853"


def nanoseconds(run, x, *arguments):
    """For one state and one unit of time."""
    return 1e9 * best_seconds([functools.partial(run, x, *arguments)], rounds=7)[0] / len(x) / SPAN


def error_of(ends, truth):
    with np.errstate(over="ignore"):
        return np.sqrt(np.mean((ends - truth) ** 2))


def cost_at(error, points):
    """By interpolation. A method that is always more accurate gets the cost of its longest step."""
    errors, costs = np.log(points[np.argsort(points[:, 0])]).T
    return np.exp(np.interp(np.log(error), errors, costs, left=np.inf))


def best_classical(name, x, scored, truth, target):
    """The cheapest at the target error, from the two counts of steps around it."""
    methods, costs = integrators(sz.system(name), separable=SYSTEMS[name]), {}
    for label in METHODS:
        loop, tried = CompiledLoop(methods[label], flags=NATIVE, steps=2), []
        for count in STEP_COUNTS:
            if (error := error_of(loop.batch(scored, count // 2, SPAN / count), truth)) < 0.3:
                tried.append((error, count))
            if error < target:
                break
        points = [(e, nanoseconds(loop.batch, x, n // 2, SPAN / n)) for e, n in tried[-2:]]
        costs[label] = cost_at(target, np.array(points))
    return min(costs.items(), key=lambda each: each[1])


def heyoka(python, name, **arrays):
    """Its cost for one state, and its best batch size with the cost there."""
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch, "states.npz"), span=SPAN, **arrays)
        costs = json.loads(subprocess.check_output([python, PEER, name, path]))
    return costs.pop("1"), min(costs.items(), key=lambda each: each[1])


def scalar_loop(loop, x, steps):
    """Every state takes one step before any takes the next, so that they overlap."""
    for _ in range(steps):
        x = loop(x, 1)


def column(name, python):
    model, system = sz.load(f"p_sympnet.{name}.long"), sz.system(name)
    x, steps = system.sample_states(STATES, seed=SEED, region="orbits"), round(SPAN / model.card.dt)
    native, plain = (CompiledLoop(model, flags=flags, steps=steps) for flags in (NATIVE, ()))
    kept = np.isfinite(native.batch(x, 1)).all(1)
    scored = x[kept][:SCORED]
    truth = system.flow(scored, SPAN)
    error = error_of(native.batch(scored, 1), truth)

    label, classical = best_classical(name, x, scored, truth, error)
    peer_alone, (size, peer) = heyoka(python, name, x=scored, truth=truth, error=error)
    ours, at_o2 = nanoseconds(native.batch, x, 1), nanoseconds(plain.batch, x, 1)
    alone = nanoseconds(native, scored, 1)
    scalar = nanoseconds(functools.partial(scalar_loop, CompiledLoop(model)), x, steps)
    return {
        "Error at t = 20": f"{error:.1e}",
        "States that the guard stopped": f"{(~kept).sum()}",
        "4,096 states, `-O3 -march=native`": f"{ours:.1f}",
        "heyoka, at its best batch size": f"{peer:.0f} at {size} ({peer / ours:.1f}x)",
        "Our best classical method": f"{classical:.1f}, {label} ({classical / ours:.1f}x)",
        "4,096 states, `-O2`": f"{at_o2:.1f}",
        "A scalar loop, `-O2`": f"{scalar:.0f} ({scalar / at_o2:.1f}x)",
        "One state, `-O3 -march=native`": f"{alone:.0f}",
        "heyoka, one state": f"{peer_alone:.0f} ({peer_alone / alone:.1f}x)",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS))
    arguments = parser.parse_args()
    columns = {name: column(name, arguments.peer_python) for name in arguments.systems}
    print("Nanoseconds for one state and one unit of time. A ratio above 1 favours the model.")
    print("| |", " | ".join(columns), "|")
    for row in next(iter(columns.values())):
        print("|", " | ".join([row, *(each[row] for each in columns.values())]), "|")


if __name__ == "__main__":
    main()
