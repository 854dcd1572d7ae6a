"""The figures on a card, each measured against the true system. What cannot be is left out."""

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models import guard
from sympzoo.models.card import Limits
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.rollout import rollout
from sympzoo.simulation import simulate
from sympzoo.systems.system import System
from sympzoo.training.evaluation import evaluate

_MANY_STEPS = 1000


def one_step(model: Model, data: Dataset) -> dict[str, float]:
    """RMS and worst error. A linear model's errors grow with the state, so it has a ratio too."""
    score = evaluate(model, data)
    figures = {"one_step_rms": score.rms, "one_step_worst": score.worst}
    if model.linear:
        figures["one_step_relative"] = score.rms / float(np.sqrt(np.mean(data.pairs().x_next ** 2)))
    return figures


def within_guard(model: Model, truth: System, rng: np.random.Generator) -> dict[str, float]:
    """The worst error of the default step, over all the states that the guard lets through."""
    card = model.card
    limits = card.limits or Limits()
    if len(limits.states) != model.dim:
        return {}
    low, high = np.transpose([interval or (-np.pi, np.pi) for interval in limits.states])
    x = rng.uniform(low, high, (200_000, model.dim))
    x = x[np.broadcast_to(guard.inside(card, x, None, Drive()), len(x))][:2000]
    if not len(x):
        return {}
    t = rng.uniform(*limits.time or (0.0, 0.0), len(x))
    u = rng.uniform(*truth.input_range, (len(x), model.input_count)) if model.input_count else None
    data = Dataset.from_pairs(x, truth.flow(x, card.dt, t=t, u=u), card.dt, t=t, u=u)
    return {"worst_within_guard": evaluate(model, data).worst}


def after_many_steps(model: Model, truth: System, states: np.ndarray) -> dict[str, float]:
    """The median over runs of the RMS error after 1,000 default steps with no input.

    A force of time is followed only as far as it was learned. Where the true states grow, the
    error is relative to them.
    """
    card = model.card
    assert card.dt is not None
    span = (card.limits or Limits()).time
    steps = min(_MANY_STEPS, int(span[1] / card.dt)) if span else _MANY_STEPS
    u = np.zeros(model.input_count) if model.input_count else None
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


def long_run(model: Model, truth: System, states: np.ndarray, steps: int) -> dict[str, float]:
    """How many guarded steps every run survived, and the error of the true energy meanwhile.

    The energy is read at 1,000 evenly spaced times. Its drift is the RMS error over the last
    tenth of the run, divided by that over the first tenth.
    """
    x, dt, drive = model.arguments(states, None, Drive())
    path, taken = rollout(model, x, dt, drive, steps=steps, every=steps // 1000, guarded=True)
    figures = {"long_run_steps": float(np.min(taken))}
    if truth.hamiltonian is not None:
        errors = np.abs(truth.energy(path[1:]) - truth.energy(states))
        figures["energy_error"] = float(errors.max())
        figures["energy_drift"] = float(_rms(errors[-100:].ravel()) / _rms(errors[:100].ravel()))
    return figures


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(values), axis=-1))
