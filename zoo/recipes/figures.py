"""The figures on a card, each measured against the true system. What cannot be is left out."""

from typing import Any

import numpy as np

from sympzoo.analysis.long_runs import energy_errors
from sympzoo.data.dataset import Dataset
from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.limits import Limits
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.simulation import simulate
from sympzoo.systems.system import System
from sympzoo.training.scoring.evaluation import evaluate

_MANY_STEPS = 1000


def one_step(model: Model, data: Dataset) -> dict[str, float]:
    """RMS and worst error. A linear model's errors grow with the state, so it has a ratio too."""
    score = evaluate(model, data)
    figures = {"one_step_rms": score.rms, "one_step_worst": score.worst}
    if model.linear:
        figures["one_step_relative"] = score.rms / float(np.sqrt(np.mean(data.pairs().x_next ** 2)))
    return figures


def states_within(domain: Domain, rng: np.random.Generator) -> np.ndarray:
    """Those of many uniform states of a domain's box that lie in it."""
    low, high = np.transpose([interval or (-np.pi, np.pi) for interval in domain.box.intervals])
    pieces = np.split(rng.uniform(low, high, (200_000, domain.dim)), 50)
    return np.concatenate([x[domain.reach(x) <= 1] for x in pieces])


def within_guard(model: Model, truth: System, rng: np.random.Generator) -> dict[str, float]:
    """The worst error of the default step, over all the states that the guard lets through.

    Where the step has no finite result, which is an error in use, the share of such states too.
    """
    card = model.card
    limits = card.limits or Limits()
    if len(limits.states) != model.dim:
        return {}
    x = states_within(guard.domain(card), rng)[:2000]
    if not len(x):
        return {}
    t = rng.uniform(*limits.time or (0.0, 0.0), len(x))
    u = rng.uniform(*truth.input_range, (len(x), model.input_count)) if model.input_count else None
    predicted = batched(model, *model.arguments(x, None, Drive(t, u)))
    errors = np.abs(np.asarray(predicted) - truth.flow(x, card.dt, t=t, u=u)).max(axis=1)
    finite = np.isfinite(errors)
    figures = {"worst_within_guard": float(errors[finite].max())}
    return figures if finite.all() else figures | {"failing_within_guard": 1 - float(finite.mean())}


def no_input(model: Model) -> np.ndarray | None:
    return np.zeros(model.input_count) if model.input_count else None


def after_many_steps(model: Model, truth: System, states: np.ndarray) -> dict[str, float]:
    """The median over runs of the RMS error after 1,000 default steps with no input.

    A force of time is followed only as far as it was learned. Where the true states grow, the
    error is relative to them.
    """
    card = model.card
    assert card.dt is not None
    span = (card.limits or Limits()).time
    steps = min(_MANY_STEPS, int(span[1] / card.dt)) if span else _MANY_STEPS
    u = no_input(model)
    try:
        expected = truth.flow(states, steps * card.dt)
        path = simulate(model, states, steps=steps, every=steps, u=u, extrapolate=model.linear)
    except ValueError:
        return {}
    growth = np.maximum(1.0, _rms(expected) / _rms(states)) if model.linear else 1.0
    return {
        f"error_after_{steps}_steps": float(
            np.median(_rms(np.asarray(path[-1]) - expected) / growth)
        )
    }


def long_run(
    model: Model,
    truth: System,
    states: np.ndarray,
    steps: int,
    *,
    energy_unit: Any = 1.0,
    **each_run: Any,
) -> dict[str, float]:
    """How many guarded steps every run survived, and the error of the true energy meanwhile.

    The energy is read at 1,000 evenly spaced times. Its drift is the RMS error over the last
    tenth of the run, divided by that over the first tenth.
    """
    runs = energy_errors(model, truth, states, steps, **each_run)
    figures, errors = {"long_run_steps": float(runs.taken.min())}, runs.errors[1:] / energy_unit
    if truth.hamiltonian is not None:
        figures["energy_error"] = float(errors.max())
        figures["energy_drift"] = float(_rms(errors[-100:].ravel()) / _rms(errors[:100].ravel()))
    return figures


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(values), axis=-1))
