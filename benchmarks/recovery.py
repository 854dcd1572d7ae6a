"""The paper's Tables 1 and 2, and `recover_hamiltonian` against the same series in sympy.

python benchmarks/recovery.py [--seeds 5]
"""

import argparse
import time

import jax
import numpy as np
import sympy

import sympzoo as sz
from sympzoo.analysis.bch import bch_terms

jax.config.update("jax_enable_x64", True)

STATES = q1, q2, p1, p2 = sympy.symbols("q1 q2 p1 p2")
TABLES = {
    "double_mass_spring": {
        "truth": (p1**2 + p2**2) / 2 + 0.6 * q1**2 - 0.4 * q1 * q2 + 0.6 * q2**2,
        "data": {"pairs": 200, "dt": 0.02},
        "model": {"layers": 6, "degree": 2},
        "orders": (0, 1, 2, 3, 4, 5, 10),
        "paper": (6.0e-3, 1.6e-4, 3.9e-6, 1.1e-7, 3.0e-9, 2.3e-9),
    },
    "henon_heiles_paper": {
        "truth": (q1**2 + q2**2 + p1**2 + p2**2) / 2 + q1**2 * q2 + q2**3,
        "data": {"pairs": 100, "dt": 0.01},
        "model": {"layers": 16, "degree": 4},
        "orders": (0, 1, 2, 3, 4, 5),
        "paper": (1.6e-2, 7.1e-4, 9.7e-5, 2.9e-5),
    },
}


def coefficient_errors(expression, truth):
    """The mean error over all monomials, as in the paper, and over those up to the true degree.

    The first is flattered by the many tiny coefficients of high degree.
    """
    errors = (expression - truth.expand()).as_coefficients_dict()
    degree = sympy.total_degree(truth)
    low = set(sympy.itermonomials(STATES, degree)) - {1}
    return (
        np.mean([abs(float(error)) for error in errors.values()]),
        np.mean([abs(float(errors.get(monomial, 0))) for monomial in low]),
    )


def table(name, seed):
    """For each order, the two errors of one default fit."""
    case = TABLES[name]
    data = sz.system(name).sample(**case["data"], seed=seed, region="cube")
    model = sz.fit(sz.create("p_sympnet", 4, seed=seed, **case["model"]), data, seed=seed).model
    return [
        coefficient_errors(sz.recover_hamiltonian(model, order), case["truth"])
        for order in case["orders"]
    ]


def in_sympy(model, dt, order, states, tidy):
    """The same recurrence, on sympy's expressions or on the elements of its polynomial ring."""

    def bracket(f, g):
        freedoms = zip(states[:2], states[2:], strict=True)
        return tidy(sum(f.diff(q) * g.diff(p) - f.diff(p) * g.diff(q) for q, p in freedoms))

    layers = []
    for ridge, _ in model.shears():
        s = sum(w * state for w, state in zip(ridge.w.tolist(), states, strict=True))
        powers = enumerate(ridge.slopes.tolist(), start=1)
        layers.append(tidy(sum(dt * slope / n * s**n for n, slope in powers)))
    return tidy(sum(bch_terms(layers, order, bracket)) / dt).as_expr()


def race():
    """CPU seconds of first calls, each with sympy's cache emptied, and a check that they agree."""
    model, dt, order = sz.create("p_sympnet", 4, layers=8, degree=3), 0.1, 3
    recover, ring = sz.recover_hamiltonian, sympy.ring(STATES, sympy.RR)[1:]
    runners = {
        "recover_hamiltonian": lambda: recover(model, order, dt=dt, drop_below=0),
        "sympy expressions": lambda: in_sympy(model, dt, order, STATES, sympy.expand),
        "sympy's sparse ring": lambda: in_sympy(model, dt, order, ring, lambda f: f),
    }
    results = []
    for name, run in runners.items():
        sympy.core.cache.clear_cache()
        begun = time.process_time()
        results.append((run(), time.process_time() - begun))
        (ours, our_seconds), (answer, seconds) = results[0], results[-1]
        gaps = (answer - ours).as_coefficients_dict() | {1: 0}  # A constant means nothing.
        gap = float(max(map(abs, gaps.values())))
        print(f"{name:22} {seconds:7.3f} s {seconds / our_seconds:6.0f}x  differs by {gap:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    race()
    for name, case in TABLES.items() if seeds else ():
        medians = np.median([table(name, seed) for seed in seeds], axis=0)
        print(f"\n{name}: order, mean error of all monomials, and of those up to the true degree")
        for order, (everything, low) in zip(case["orders"], medians, strict=True):
            print(f"{order:3} {everything:9.1e} {low:9.1e}", flush=True)


if __name__ == "__main__":
    main()
