"""The README's picture: energy error over a long run of the Hénon–Heiles system.

    python benchmarks/why.py

A P-SympNet and an unstructured network get the same 1,000 pairs and the same default `fit`. RK4
gets the true equations, and the same step.
"""

from pathlib import Path

import jax
import numpy as np
from matplotlib.figure import Figure

import sympzoo as sz
from sympzoo.models.canonical import apply_j

jax.config.update("jax_enable_x64", True)

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "why.png"
DT, STEPS = 0.1, 1_000_000
START = np.array([0.0, 0.1, 0.42, 0.1])


def rk4(hamiltonian):
    def field(x):
        return apply_j(jax.grad(hamiltonian)(x))

    def step(x):
        k1 = field(x)
        k2 = field(x + DT / 2 * k1)
        k3 = field(x + DT / 2 * k2)
        return x + DT / 6 * (k1 + 2 * k2 + 2 * k3 + field(x + DT * k3))

    return step


def worst_energy_error_so_far(system, step):
    path = jax.lax.scan(lambda x, _: (step(x),) * 2, START, length=STEPS)[1]
    return np.maximum.accumulate(np.abs(system.energy(path) - system.energy(START)))


def main():
    system = sz.system("henon_heiles")
    data, test = system.sample(1000, DT), system.sample(2000, DT, seed=1)
    steps = {"RK4, given the true equations": rk4(system.hamiltonian)}
    for label, architecture, options in (
        ("unstructured network", "neural_ode", {}),
        ("P-SympNet", "p_sympnet", {"layers": 24}),
    ):
        steps[label] = sz.fit(sz.create(architecture, 4, **options), data).model
        print(f"{label}: RMS error of a step {sz.evaluate(steps[label], test).rms:.1e}")

    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    ax = figure.add_subplot(xlabel="steps", ylabel="largest energy error so far")
    ax.set_title(f"Hénon–Heiles, energy {system.energy(START):.2f}, step {DT}")
    shown = np.unique(np.geomspace(1, STEPS, 400).round().astype(int))
    for (label, step), colour in zip(steps.items(), ("C1", "C3", "C0"), strict=True):
        errors = worst_energy_error_so_far(system, step)
        ax.loglog(shown, errors[shown - 1], colour, label=label, linewidth=2)
        print(f"{label}: energy error {errors[999]:.1e} by step 1,000, {errors[-1]:.1e} in all")
    ax.grid(alpha=0.3)
    ax.legend()
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=120)


if __name__ == "__main__":
    main()
