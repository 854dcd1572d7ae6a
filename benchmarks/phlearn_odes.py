"""phnn beside phlearn on the oscillator and the tanks: CPU time and error, on the same data.

Both are told S, which states are damped, which one is forced, and whether by time or by state.
On the oscillator, both are told the state of rest.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import sympzoo as sz

PEER = Path(__file__).parent / "peers" / "phlearn_ode.py"
DT, PAIRS, TEST_RUNS = 0.01, 30_000, 10


class Case(NamedTuple):
    region: str
    steps: int
    damping: list[float]
    options: dict


CASES = {
    "forced_oscillator": Case(
        "ring", 1000, [0.3], {"force": "time", "damping_on": [1], "rest": [0, 0]}
    ),
    "tanks": Case(
        "cube",
        100,
        [0.03, 0.03, 0.09, 0.03, 0.03],
        {
            "structure": sz.system("tanks").structure,
            "damping_on": [0, 1, 2, 3, 4],
            "force": "state",
            "force_on": [8],
        },
    ),
}


def runs_of(name, count, seed):
    system, case = sz.system(name), CASES[name]
    starts = system.sample_states(count, seed=seed, region=case.region)
    return system.trajectories(starts, DT, steps=case.steps)


def run_peer(name, data, runs, arguments):
    case, pairs = CASES[name], data.pairs()
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(
            file := Path(scratch, "data.npz"),
            x=pairs.x,
            x_next=pairs.x_next,
            t=pairs.drive.t,
            dt=DT,
            runs=runs,
            structure=case.options.get("structure", [[0.0, 1.0], [-1.0, 0.0]]),
            damped=np.isin(np.arange(data.dim), case.options["damping_on"]),
            force_of_time=case.options["force"] == "time",
            rests_at_zero="rest" in case.options,
        )
        command = [arguments.peer_python, PEER, file, str(arguments.epochs)]
        output = subprocess.check_output(command, env=os.environ | {"TQDM_DISABLE": "1"})
    return json.loads(output.splitlines()[-1])


def run_ours(name, data, runs, iterations, final=False):
    """The same figures as phlearn's. The fit's seconds include its compilation."""
    jax.config.update("jax_enable_x64", True)
    create, fit, case = sz.create, sz.fit, CASES[name]  # imported before the clock starts
    began = time.process_time()
    model = fit(create("phnn", data.dim, **case.options), data, iterations=iterations).model
    seconds = time.process_time() - began

    def simulate(model):
        options = {"steps": case.steps, "extrapolate": True}
        return np.stack([sz.simulate(model, run[0], **options) for run in runs])

    def step_seconds(model):
        simulate(model)
        began = time.process_time()
        for _ in range(10):
            simulate(model)
        return (time.process_time() - began) / (10 * len(runs) * case.steps)

    result = {"seconds": seconds, "mse": np.mean((simulate(model) - runs) ** 2)}
    if final:
        result["damping"] = np.diag(model.dissipation(runs[0, 0]))[case.options["damping_on"]]
        result["steps"] = {m: step_seconds(model.with_integrator(m)) for m in ("rk4", "gauss4")}
    return result


def in_new_process(*arguments):
    """So that nothing compiled by an earlier fit is used again."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(run_ours, arguments)


def compare(name, data, runs, peer, most):
    def report(label, result):
        print(f"  {label}: {result['seconds']:.1f} CPU s, trajectory MSE {result['mse']:.1e}")
        if "damping" in result:
            error = np.abs(np.divide(result["damping"], CASES[name].damping) - 1).max()
            print(f"    worst relative error of the damping {error:.1e}")

    print(name)
    report(f"phlearn's best in {peer['in_all']:.0f} CPU s", peer)
    for iterations in (0, 2, 8, 12, 16, 32):
        if (quick := in_new_process(name, data, runs, iterations))["mse"] <= peer["mse"]:
            report(f"phnn, {iterations} iterations", quick)
            print(f"    {peer['seconds'] / quick['seconds']:.0f}x less time to phlearn's accuracy")
            break
    final = in_new_process(name, data, runs, most, True)
    report(f"phnn, {most or 'default'} iterations", final)
    print(f"    {peer['mse'] / final['mse']:.1e}x lower MSE")
    print(f"  phlearn's RK4: {1e6 * peer['step_seconds']:.0f} µs a step")
    for method, seconds in final["steps"].items():
        print(f"  {method}: {1e6 * seconds:.1f} µs, {peer['step_seconds'] / seconds:.0f}x faster")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python that has phlearn")
    parser.add_argument("--epochs", type=int, default=100, help="phlearn's")
    parser.add_argument("--iterations", type=int, help="ours, for the final accuracy")
    parser.add_argument("systems", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for name in arguments.systems:
        data = runs_of(name, PAIRS // CASES[name].steps, seed=0)
        runs = runs_of(name, TEST_RUNS, seed=1).x.reshape(TEST_RUNS, -1, data.dim)
        compare(name, data, runs, run_peer(name, data, runs, arguments), arguments.iterations)


if __name__ == "__main__":
    main()
