"""`identify` with default settings on public recordings and on simulated ones; and grey boxes.

    python benchmarks/identification.py DATA_FOLDER [CASE ...] [--peer-python PYTHON_WITH_JAX_SYSID]

docs/benchmarks/recordings.md says where the files come from, and how each case is scored.
"""

import argparse
import json
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import signal

import sympzoo as sz
from sympzoo.recipes.rig import angle_rmse

jax.config.update("jax_enable_x64", True)

PEER = Path(__file__).parent / "peers" / "jax_sysid_fit.py"


class Recording(NamedTuple):
    """A public set of one input and one output. The peer is given `peer_order` states."""

    tests: tuple[str, ...] = ("test",)
    output: str = "y"
    warmup: int = 50
    peer_order: int | None = None


RECORDINGS = {
    "silverbox": Recording(("test_multisine", "test_arrow"), peer_order=3),
    "bouc_wen": Recording(peer_order=3),
    "emps": Recording(output="q", warmup=20),
    "cascaded_tanks": Recording(peer_order=2),
}


def identified(data, score, seeds):
    """Print each seed's scores and winner, and then the medians."""
    rows = []
    for seed in seeds:
        began = time.process_time()
        result = sz.identify(data, seed=seed)
        rows.append([time.process_time() - began, *score(result.model)])
        print(f"  seed {seed}: {listed(rows[-1])}\n    {result.calls.splitlines()[0]}", flush=True)
        jax.clear_caches()  # So that every seed pays for its compilation.
    print(f"  median: {listed(np.median(rows, axis=0))}", flush=True)


def listed(row):
    return f"{row[0]:.0f} CPU s, RMSE " + ", ".join(f"{error:.3g}" for error in row[1:])


def rig(arms, options):
    training, test = (
        sz.read_csv(options.folder / "pendulum_rig" / f"{arms}_{part}.csv")
        for part in ("train", "validation")
    )
    identified(training, lambda model: [angle_rmse(model, test)], options.seeds)


def files_of(name, folder):
    case = RECORDINGS[name]
    paths = [folder / name / f"{part}.csv" for part in ("train", *case.tests)]
    return paths, [sz.read_csv(path, inputs="u", outputs=case.output) for path in paths]


def recording(name, options):
    case, (paths, (training, *tests)) = RECORDINGS[name], files_of(name, options.folder)

    def score(model):
        return [sz.forecast(model, test, warmup=case.warmup).rmse[0] for test in tests]

    identified(training, score, options.seeds)
    if options.peer_python and case.peer_order:
        command = [options.peer_python, PEER, str(case.peer_order), str(case.warmup), *paths]
        peer = json.loads(subprocess.check_output(command).splitlines()[-1])
        print(f"  jax-sysid: {listed([peer['seconds'], *peer['errors']])}", flush=True)


def three_joints(options):
    """A damped arm of three links, swung by a torque at its base. Noise is 0.002 in each state."""
    lengths, masses, dt = np.array([0.5, 0.4, 0.3]), np.array([1.0, 0.7, 0.4]), 0.02
    beyond = np.cumsum(masses[::-1])[::-1]
    inertia = np.outer(lengths, lengths) * beyond[np.maximum.outer(*[np.arange(3)] * 2)]
    joints = np.eye(3) - np.eye(3, k=-1)

    def field(x, t, u):
        q, v = jnp.split(x, 2)
        between = q[:, None] - q
        torques = -9.81 * beyond * lengths * jnp.sin(q) - (inertia * jnp.sin(between)) @ v**2
        torques += joints.T @ (jnp.pad(u, (0, 2)) - np.array([0.3, 0.1, 0.03]) * (joints @ v))
        return jnp.append(v, jnp.linalg.solve(inertia * jnp.cos(between), torques))

    names = ("q1", "q2", "q3", "v1", "v2", "v3")
    arm = sz.System(state_names=names, field=field, input_names=("u",), regions={})

    def runs(seed, noise):
        rng = np.random.default_rng(seed)
        u = rng.uniform(-3, 3, (40, 8, 1)).repeat(10, axis=0)
        x = [np.pad(rng.uniform(-0.9, 0.9, (8, 3)), ((0, 0), (0, 3)))]
        for row in u[:-1]:
            x.append(arm.flow(x[-1], dt, u=row))
        x = np.swapaxes(x, 0, 1) + noise * rng.normal(size=(8, 400, 6))
        return sz.Dataset.from_trajectories(dt * np.arange(400), x, u.swapaxes(0, 1))

    test = runs(1, 0.0)
    print(f"  the angles' deviation: {test.x[:, :3].std():.3g}")

    def score(model):
        return [np.sqrt(np.mean(sz.forecast(model, test, warmup=1).rmse[:3] ** 2))]

    identified(runs(0, 0.002), score, options.seeds[:1])


def four_modes(options):
    """Modes of 1% to 2% damping, seen by one accelerometer whose noise is 1% of its signal."""
    rates, dt = 2 * np.pi * np.array([3.1, 8.3, 14.2, 23.5]), 0.005
    ratios, gains = np.array([0.02, 0.015, 0.01, 0.012]), np.array([1.0, -0.7, 0.5, 0.4])
    modes = [
        signal.cont2discrete(([gain, 0, 0], [1, 2 * ratio * rate, rate**2]), dt)
        for gain, ratio, rate in zip(gains, ratios, rates, strict=True)
    ]

    def run(seed, noise):
        rng = np.random.default_rng(seed)
        u = rng.normal(size=8000)
        y = sum(signal.lfilter(above[0], below, u) for above, below, _ in modes)
        y += noise * y.std() * rng.normal(size=len(y))
        return sz.Dataset.from_trajectories(dt * np.arange(len(u)), None, u, y=y)

    def score(model):
        poles = sz.linearize(model, model.scaling.on_host()[0]).poles
        poles = poles[poles.imag > 0]
        print(f"  Hz: {(abs(poles) / 2 / np.pi).round(4)}, {(-poles.real / abs(poles)).round(5)}")
        return [sz.forecast(model, test, warmup=200).rmse[0]]

    test = run(1, 0.0)
    print(f"  the output's deviation: {test.y.std():.3g}")
    identified(run(0, 0.01), score, options.seeds[:1])


def emps_grey_box(options):
    """Its builders' model, from rough first values."""
    builders = {"mass": 95.11, "viscous": 203.5, "coulomb": 20.39, "offset": -3.16}
    model = sz.create(
        "phnn",
        2,
        state_names=["position", "velocity"],
        inputs=1,
        mass="mass",
        energy="offset*position",
        damping="viscous",
        friction="coulomb",
        input_matrix=[[0], [35.15]],
        output="position",
        parameters={"mass": 50.0, "viscous": 100.0, "coulomb": 10.0, "offset": -1.0},
        integrator="rk4",
    )
    training, test = files_of("emps", options.folder)[1]
    result = sz.fit(model, training)
    print(f"  test RMSE {sz.forecast(result.model, test, warmup=20).rmse[0]:.3g}")
    for name, value in result.model.parameters.items():
        error, miss = result.standard_errors[name], value / builders[name] - 1
        print(f"  {name}: {value:.4g} ± {error:.2g}, {miss:+.1%} from its builders' value")


def coverage(options):
    """How often 95% intervals hold the truth, when the noise has a memory of five rows."""
    truth, dt, rows = {"mass": 2.0, "stiffness": 50.0, "viscous": 1.5}, 0.02, 1500
    plant = signal.cont2discrete(([1.0], [truth[k] for k in ("mass", "viscous", "stiffness")]), dt)
    terms = {"mass": "mass", "energy": "stiffness*q^2/2", "damping": "viscous"}
    first = {"mass": 1.5, "stiffness": 40.0, "viscous": 1.0}
    options = {"inputs": 1, "input_matrix": [[0], [1]], "integrator": "rk4", "parameters": first}
    model, covered = sz.create("phnn", 2, **terms, **options), dict.fromkeys(truth, 0)
    for seed in range(100):
        rng = np.random.default_rng(3027 + seed)
        u = rng.normal(size=rows // 10).repeat(10)
        q = signal.lfilter(plant[0][0], plant[1], u)
        q += 0.05 * q.std() * signal.lfilter([0.6], [1, -0.8], rng.normal(size=rows))
        x = np.column_stack([q, np.nan * q])
        data = sz.Dataset.from_trajectories(dt * np.arange(rows), x, u, missing=True)
        result = sz.fit(model, data)
        for name, value in result.model.parameters.items():
            covered[name] += abs(value - truth[name]) <= 1.96 * result.standard_errors[name]
    print(f"  of 100 fits: {covered}")


CASES = {
    **{f"{arms}_rig": partial(rig, arms) for arms in ("single", "double")},
    **{name: partial(recording, name) for name in RECORDINGS},
    **{case.__name__: case for case in (three_joints, four_modes, emps_grey_box, coverage)},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(5)))
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    if strangers := set(arguments.cases) - CASES.keys():
        parser.error(f"unknown case {strangers.pop()}")
    for name in arguments.cases or CASES:
        print(name, flush=True)
        CASES[name](arguments)
