"""Default `fit` on the paper's problems: the median of five seeds, on 2,000 fresh states.

python benchmarks/targets.py [--seeds N] [PATTERN ...]
"""

import argparse
import fnmatch
import time

import jax
import jax.numpy as jnp
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)


def on_the_cube(hamiltonian, dim):
    names = [f"{letter}{i + 1}" for letter in "qp" for i in range(dim // 2)]
    regions = {"cube": sz.Box(-0.5, 0.5)}
    return sz.System(state_names=tuple(names), hamiltonian=hamiltonian, regions=regions)


def toda(x):
    stretches = jnp.diff(x[:2], prepend=0.0, append=0.0)
    return x[2:] @ x[2:] / 2 + jnp.sum(jnp.exp(-stretches))


def relativistic_charge(x):
    """In a uniform magnetic field and a harmonic trap."""
    kinetic = x[2:] - jnp.array([-x[1], x[0]]) / 2
    return jnp.sqrt(1 + kinetic @ kinetic) + x[:2] @ x[:2] / 2


def elastic_pendulum(x):
    stretch, angle, radial, angular = x
    length = 2 + stretch
    return (radial**2 + (angular / length) ** 2) / 2 + 2 * stretch**2 - length * jnp.cos(angle)


# Not in the catalogue, and never used in choosing the trainer's defaults.
UNSEEN = {f.__name__: on_the_cube(f, 4) for f in (toda, relativistic_charge, elastic_pendulum)}

CASES = [  # system, step, pairs, architecture, options, target
    ("skew_oscillator", 0.1, 100, "p", {"layers": 4, "degree": 2}, 1e-28),
    ("dense_linear", 0.1, 200, "p", {"layers": 20, "degree": 2}, 1e-28),
    ("wave_paper", 0.1, 400, "p", {"layers": 100, "degree": 2}, 1e-28),
    ("henon_heiles_paper", 0.01, 100, "p", {"layers": 16, "degree": 4}, 1e-23),
    ("henon_heiles_paper", 0.1, 200, "p", {"layers": 24, "degree": 4}, 1e-21),
    *(("henon_heiles_paper", 0.1, 200, name, {}, 1e-13) for name in ("r", "gr", "g", "h")),
    ("henon_heiles_paper", 0.1, 200, "la", {}, 1e-10),
    ("fpu", 0.01, 400, "p", {"layers": 24, "degree": 4}, 1e-17),
    ("double_pendulum", 1.0, 2000, "p", {"layers": 64, "degree": 6}, 1e-10),
    *(("double_pendulum", 0.1, 200, name, {}, 1e-8) for name in "pr"),
    *((name, 0.1, 200, "p", {}, None) for name in UNSEEN),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'fpu/0.01/p'")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    fit = sz.fit  # Imports it, outside the timing.

    print("| Case | Options | Target | Test MSE | Test / validation | CPU s, first seed |")
    for name, dt, pairs, architecture, options, target in CASES:
        case = f"{name}/{dt}/{architecture}"
        if not any(fnmatch.fnmatch(case, pattern) for pattern in arguments.patterns):
            continue
        system = UNSEEN.get(name) or sz.system(name)
        test, rows = system.sample(2000, dt, seed=2027, region="cube"), []
        for seed in range(arguments.seeds):
            data = system.sample(pairs, dt, seed=seed, region="cube")
            began = time.process_time()
            model = sz.create(f"{architecture}_sympnet", system.dim, seed=seed, **options)
            result = fit(model, data, seed=seed)
            seconds, mse = time.process_time() - began, sz.evaluate(result.model, test).mse
            rows.append((mse, mse / result.validation_mse, seconds))
        mse, ratio, _ = np.median(rows, axis=0)
        each = " ".join(f"{row[0]:.0e}" for row in rows)
        cells = case, options, target, f"{mse:.1e} ({each})", f"{ratio:.2g}", f"{rows[0][2]:.1f}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
