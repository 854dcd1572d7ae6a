"""CPU seconds to strupnet's own best test MSE: strupnet beside `sz.fit`, on the same data.

    python benchmarks/strupnet_training.py --peer-python PYTHON

strupnet follows the paper: Adam at 0.002, 50,000 epochs, float64. Ours is the default `fit` of a
model of the same size, cut off at the first of a ladder of iteration limits that reaches that MSE,
and then timed again in a fresh process, with compilation.
"""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

PEER = Path(__file__).parent / "peers" / "strupnet_fit.py"
EPOCHS = 50_000
LADDER = sorted({round(1.4**k) for k in range(24)})


class Case(NamedTuple):
    method: str
    options: dict
    system: str = "henon_heiles_paper"
    pairs: int = 200
    dt: float = 0.1

    @property
    def name(self):
        size = "-".join(map(str, self.options.values()))
        return f"{self.system}-{self.dt}-{self.method}-{size}"

    def data(self):
        system = sz.system(self.system)
        return [
            system.sample(pairs, self.dt, seed=seed, region="cube")
            for seed, pairs in enumerate((self.pairs, 2000))
        ]


CASES = [
    Case("P", {"layers": 8, "degree": 3}, pairs=100, dt=0.01),
    Case("R", {"layers": 8, "width": 4}),
    Case("G", {"layers": 6, "width": 8}),
    Case("H", {"layers": 4, "width": 8}),
    Case("GR", {"layers": 4, "width": 8}),
    Case("LA", {"layers": 4, "sublayers": 3}),
    Case("P", {"layers": 8, "degree": 4}, system="double_pendulum"),
]


def peer_result(case, python):
    train, test = (data.pairs() for data in case.data())
    arrays = {"x": train.x, "x_next": train.x_next, "test": test.x, "test_next": test.x_next}
    options = {"max_degree" if k == "degree" else k: v for k, v in case.options.items()}
    options = json.dumps(options | {"method": case.method})
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(file := Path(scratch, "data.npz"), dt=case.dt, **arrays)
        return json.loads(subprocess.check_output([python, PEER, file, options, str(EPOCHS)]))


def our_fit(case, iterations):
    """The test MSE of a fit, and the CPU seconds that making and fitting the model took."""
    train, test = case.data()
    create, fit = sz.create, sz.fit  # These are imported when first named.
    begun = time.process_time()
    model = create(f"{case.method.lower()}_sympnet", train.dim, linear_part=False, **case.options)
    model = fit(model, train, iterations=iterations).model
    seconds = time.process_time() - begun
    return sz.evaluate(model, test).mse, seconds


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(case, peer):
    """A row of the table."""
    final_mse, final_seconds = our_fit(case, None)
    cells = [
        case.name,
        f"{peer['mse']:.1e}",
        f"{peer['seconds']:.0f} ({peer['total_seconds']:.0f})",
    ]
    ladder = LADDER if final_mse <= peer["mse"] else []
    if enough := next((n for n in ladder if our_fit(case, n)[0] <= peer["mse"]), None):
        cold, warm = in_fresh_process(our_fit, case, enough)[1], our_fit(case, enough)[1]
        ratios = f"{peer['seconds'] / cold:.0f}x ({peer['total_seconds'] / cold:.0f}x)"
        cells += [str(enough), f"{cold:.2f} ({warm:.2f})", ratios]
    else:
        cells += ["not reached", "", ""]
    return [*cells, f"{final_mse:.1e} in {final_seconds:.0f} s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    python = parser.parse_args().peer_python
    print(
        "| Case | strupnet's best MSE | its seconds (all epochs) | our iterations "
        "| our seconds (once compiled) | ratio (to all epochs) | our default fit |"
    )
    for case in CASES:
        print("|", " | ".join(compare(case, peer_result(case, python))), "|", flush=True)


if __name__ == "__main__":
    main()
