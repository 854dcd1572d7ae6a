"""The limits against the true flow, and their cost. None of these fits steered the method.

python benchmarks/limits.py [--data FOLDER] [fits] [rigs] [pretrained] [cost]
"""

import argparse
import dataclasses
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from targets import elastic_pendulum, relativistic_charge

import sympzoo as sz
from sympzoo import catalogue
from sympzoo.export.timing import CompiledLoop, best_seconds
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.models.running.rollout import rollout
from sympzoo.recipes.building import find_recipes
from sympzoo.training import plan

jax.config.update("jax_enable_x64", True)

PROBES, MOST_DRAWS, LONG_RUN = 4000, 4_000_000, 100_000


def system(dim, reach=0.5, **equations):
    names = [f"{letter}{i + 1}" for letter in "qp" for i in range(dim // 2)]
    return sz.System(state_names=tuple(names), regions={"box": sz.Box(-reach, reach)}, **equations)


def toda(x):
    q, p = jnp.split(x, 2)
    return p @ p / 2 + jnp.sum(jnp.exp(-jnp.diff(q, prepend=0.0, append=0.0)))


def coupled_pendulums(x):
    q, p = jnp.split(x, 2)
    gravities = 1 + 0.5 * np.arange(len(q))
    return p @ p / 2 - gravities @ jnp.cos(q) + 0.2 * jnp.sum(jnp.diff(q) ** 2)


def damped_spring(x, t, u):
    return jnp.array([x[1], -x[0] - 0.5 * x[0] ** 3 - 0.08 * x[1]])


MORSE = system(2, hamiltonian=lambda x: x[1] ** 2 / 2 + (1 - jnp.exp(-x[0])) ** 2)
BOND = system(2, hamiltonian=lambda x: x[1] ** 2 / 2 + ((1 + x[0] / 6) ** -6 - 1) ** 2)
WELLS = system(2, hamiltonian=lambda x: x[1] ** 2 / 2 + x[0] ** 2 / 2 + 2 * jnp.exp(-(x[0] ** 2)))
ELASTIC, CHARGE = (system(4, hamiltonian=h) for h in (elastic_pendulum, relativistic_charge))
COUPLED, SPRING = system(4, hamiltonian=coupled_pendulums), system(2, 1.5, field=damped_spring)
TODA_2, TODA_4 = system(4, hamiltonian=toda), system(8, 0.3, hamiltonian=toda)
THREE = system(6, hamiltonian=coupled_pendulums)


class Case(NamedTuple):
    """Runs of `steps` steps from `starts` or, if there are none, so many scattered pairs."""

    name: str
    architecture: str
    truth: sz.System
    steps: int
    starts: list | None = None
    noise: float = 0.0


CASES = [
    Case("One orbit, Lennard-Jones", "p_sympnet", BOND, 300, [[1.0, 0.0]]),
    Case("One orbit, Morse", "hnn", MORSE, 300, [[0.8, 0.0]]),
    Case("One orbit, charge", "p_sympnet", CHARGE, 500, [[0.8, 0.0, 0.2, 0.6]]),
    Case("One orbit, Toda", "r_sympnet", TODA_2, 500, [[0.6, -0.1, 0.0, 0.2]]),
    Case("Two orbits, three pendulums", "p_sympnet", THREE, 250, THREE.sample_states(2)),
    Case("Three orbits, pendulums", "hnn", COUPLED, 200, COUPLED.sample_states(3, seed=1)),
    Case("Two wells", "p_sympnet", WELLS, 150, [[1.6, 0.0], [-1.7, 0.0]]),
    Case("Two wells", "hnn", WELLS, 150, [[1.6, 0.0], [1.4, 0.0], [-1.7, 0.0]]),
    Case("Pairs, Toda", "p_sympnet", TODA_4, 600),
    Case("Pairs, elastic pendulum", "hnn", ELASTIC, 400),
    Case("Pairs, damped spring", "phnn", SPRING, 300),
    Case("Noisy orbit, Morse", "p_sympnet", MORSE, 800, [[1.0, 0.0]], 0.01),
    Case("Noisy run, damped spring", "phnn", SPRING, 400, [[1.5, 0.0]], 0.003),
    Case("Noisy orbits, pendulums", "p_sympnet", COUPLED, 400, COUPLED.sample_states(3), 0.002),
]


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def datasets(case):
    """The training data, the same without noise, and fresh data like it."""
    if case.starts is None:
        data = case.truth.sample(case.steps)
        return data, data, case.truth.sample(PROBES, seed=1)
    clean = case.truth.trajectories(case.starts, steps=case.steps)
    ends = clean.x[clean.dt == 0]
    # A damped run is recorded again. Any other goes on, to states that training has not seen.
    fresh = clean if case.truth.field else case.truth.trajectories(ends, steps=2 * case.steps)
    rng = np.random.default_rng(0)
    data, fresh = (
        dataclasses.replace(each, x=each.x + case.noise * rng.normal(size=each.x.shape))
        for each in (clean, fresh)
    )
    return data, clean, fresh


def timed_fit(model, data):
    """The result, and the CPU seconds of the limits and of the rest."""
    spent, builder = [], plan.limited_to_data

    def timed(*arguments, **options):
        began = time.process_time()
        limited = builder(*arguments, **options)
        spent.append(time.process_time() - began)
        return limited

    began = time.process_time()
    with mock.patch.object(plan, "limited_to_data", timed):
        result = sz.fit(model, data, progress=False)
    return result, sum(spent), time.process_time() - began - sum(spent)


def errors_of(model, truth, x):
    """Of one step from each state. The batch is padded to one size, so that it compiles once."""
    padded = np.resize(x, (PROBES, model.dim))
    found = sz.simulate(model, padded, steps=1, extrapolate=True)[1]
    return np.abs(found - truth.flow(padded, truth.dt))[: len(x)]


def validation_rms(case, result, clean):
    if not case.noise:
        return result.validation_mse**0.5
    held_out = np.isin(result.data.x[:, 0], result.held_out.pairs().x[:, 0])
    return np.sqrt(np.mean(errors_of(result.model, case.truth, clean.x[held_out]) ** 2))


def admitted_probes(domain, states, rng):
    """Those of uniform probes in the data's box, widened by half, that the limits admit."""
    middle, reach = (states.max(0) + states.min(0)) / 2, 0.75 * np.ptp(states, axis=0)
    found = []
    while sum(map(len, found)) < PROBES and len(found) * PROBES < MOST_DRAWS:
        x = middle + reach * rng.uniform(-1, 1, (PROBES, domain.dim))
        found.append(x[domain.contains(x)])
    return np.concatenate(found)[:PROBES]


def fits(_):
    header(
        *("Data", "Model", "States", "Validation RMS", "Probes within the aim"),
        *("Samples within the aim", "Worst / aim", "Worst / stated", "Fresh data admitted"),
        *("Steps continued", "Limits, s", "Fit, s"),
    )
    for case in CASES:
        (data, clean, fresh), rng = datasets(case), np.random.default_rng(1)
        result, limiting, fitting = timed_fit(sz.create(case.architecture, case.truth.dim), data)
        model, rms = result.model, validation_rms(case, result, clean)
        aim, domain = np.maximum(100 * rms, 1e-6 * np.ptp(data.x, axis=0)), guard.domain(model.card)
        # Few uniform probes hit thin limits, so samples of the limits themselves are scored too.
        probes, samples = admitted_probes(domain, data.x, rng), domain.sample(PROBES, rng)
        errors = [errors_of(model, case.truth, x) for x in (probes, samples) if len(x)]
        shares = [f"{np.mean((each <= aim).all(1)):.2%} of {len(each):,}" for each in errors]
        worst, taken = np.concatenate(errors).max(0), ""
        if case.starts is not None:
            ends = model.arguments(data.x[data.dt == 0], None, Drive())
            taken = f"{np.min(rollout(model, *ends, steps=LONG_RUN, every=LONG_RUN).taken):,}"
        row(
            *(case.name, f"`{case.architecture}`", model.dim, f"{rms:.0e}"),
            *["none admitted", *shares][-2:],
            *(f"{max(worst / each):.2f}" for each in (aim, model.card.limits.error.worst)),
            *(f"{1 - sz.evaluate(model, fresh).outside:.1%}", taken),
            *(f"{limiting:.1f}", f"{fitting:.0f}"),
        )


def rigs(data_folder):
    header("Model", "Validation steps outside", "Angle RMSE of 2 s forecasts")
    for recipe in find_recipes(["*_rig"]):
        if reason := recipe.missing(data_folder):
            row(recipe.name, "skipped", reason)
            continue
        model, data = sz.load(recipe.name), sz.read_csv(recipe.file(data_folder, "validation"))
        error = recipe.measure(model, data_folder)["angle_rmse_of_2_s_forecasts"]
        row(recipe.name, f"{sz.evaluate(model, data).outside:.2%}", f"{error:.6g}")


def pretrained(_):
    """From the cards, which `sympzoo verify` measures again."""
    cards = {name: catalogue.read_card(catalogue.folder_of(name)) for name in sz.list_models()}
    ratios = {
        name: card.errors["worst_within_guard"] / card.errors["one_step_worst"]
        for name, card in cards.items()
        if "worst_within_guard" in card.errors
    }
    tripped = [name for name, card in cards.items() if "left" in catalogue.shortfall(card)]
    header("Models", "Worst in guard / worst in region: median", "Largest", "Long runs that left")
    largest = max(ratios, key=ratios.get)
    median = np.median(list(ratios.values()))
    row(len(ratios), f"{median:.1f}", f"{ratios[largest]:.1f}, {largest}", tripped or "none")


def cost(_):
    """The recommended models whose limits are more than a box, and which take no inputs."""
    header("Model", "C step, ns", "With the guard", "In a batch")
    for recipe in find_recipes():
        card = catalogue.read_card(catalogue.folder_of(recipe.name))
        if not (recipe.recommended and card.limits.shapes) or card.input_names:
            continue
        model = sz.load(recipe.name)
        # A state that has left the limits is NaN from then on, and that could be quicker.
        x = guard.domain(card).sample(4000, np.random.default_rng(0))
        x = x[
            np.asarray(
                rollout(model, *model.arguments(x, None, Drive(0.0)), steps=20, every=20).taken
            )
            == 20
        ]
        x = np.resize(x, (256, model.dim))
        free, guarded = (CompiledLoop(model, dt=card.dt, guard=g) for g in (False, True))
        runs = (free, guarded, free.batch, guarded.batch)
        seconds = best_seconds([lambda run=run, x=x: run(x, 20) for run in runs])
        added = (f"{ratio - 1:+.0%}" for ratio in seconds[1::2] / seconds[::2])
        row(f"`{recipe.name}`", f"{1e9 * seconds[0] / (20 * len(x)):.0f}", *added)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (fits, rigs, pretrained, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, help="The folder that holds pendulum_rig/.")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
