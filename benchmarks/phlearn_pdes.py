"""pde_phnn beside phlearn on KdV and BBM: CPU time and error, on the same data.

phlearn trains once by the midpoint rule of its examples, and once by its scheme of order four.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import sympzoo as sz

PEER = Path(__file__).parent / "peers" / "phlearn_pde.py"
PAIRS, TEST_RUNS = 200, 5

# Both sides are told which of A, S, R and F there are, and learn the stencils.
KERNEL_SIZES = {"kdv": [1, 3, 0, 0], "bbm": [3, 3, 0, 0]}
OPTIONS = {"kdv": {"damping": None}, "bbm": {"damping": None, "inertia": "learned"}}
ITERATIONS = 3  # Few, since the time to reach the accuracy of phlearn is what is compared.


def write_data(name: str, file: Path) -> None:
    system = sz.system(name)
    pairs = system.sample(PAIRS, seed=0).pairs()
    starts = system.sample_states(TEST_RUNS, seed=1, region="starts")
    arrays = {"x": pairs.x, "x_next": pairs.x_next, "runs": system.runs(starts)}
    np.savez(file, dt=system.dt, kernel_sizes=KERNEL_SIZES[name], **arrays)


def run_peer(python: str, file: Path, scheme: str, seconds: float) -> dict[str, float]:
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    output = subprocess.check_output([python, PEER, file, scheme, str(seconds)], env=environment)
    return json.loads(output.splitlines()[-1])


def run_ours(name: str, data: dict[str, np.ndarray]) -> dict[str, float]:
    """A whole fit, with its compilation."""
    pairs = sz.Dataset.from_pairs(data["x"], data["x_next"], data["dt"])
    create, fit, runs = sz.create, sz.fit, data["runs"]
    jax.clear_caches()
    start = time.process_time()
    model = fit(create("pde_phnn", pairs.dim, **OPTIONS[name]), pairs, iterations=ITERATIONS).model
    seconds = time.process_time() - start
    path = sz.simulate(model, runs[0], steps=len(runs) - 1, extrapolate=True)
    return {"seconds": seconds, "mse": float(np.mean((path - runs) ** 2))}


def report(name: str, peer: dict[str, dict[str, float]], ours: dict[str, float]) -> None:
    for label, result in (peer | {"sympzoo": ours}).items():
        print(f"{name:4} {label:9} {result['seconds']:7.1f} CPU s   MSE {result['mse']:.1e}")
    best = min(peer.values(), key=lambda result: result["mse"])
    time_ratio, error_ratio = (best[key] / ours[key] for key in ("seconds", "mse"))
    print(f"{name:4} phlearn's best / sympzoo: CPU time {time_ratio:.0f}, MSE {error_ratio:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python that has phlearn")
    parser.add_argument("--peer-seconds", type=float, default=1200.0, help="for each scheme")
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for name in KERNEL_SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_data(name, file := Path(scratch, "data.npz"))
            peer = {
                scheme: run_peer(arguments.peer_python, file, scheme, arguments.peer_seconds)
                for scheme in ("midpoint", "srk4")
            }
            report(name, peer, run_ours(name, dict(np.load(file))))


if __name__ == "__main__":
    main()
