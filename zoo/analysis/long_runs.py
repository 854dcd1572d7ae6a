"""Long guarded runs of a model, judged by the true energy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.rollout import rollout
from sympzoo.systems.system import System

READINGS = 1000


class LongRuns(NamedTuple):
    """Runs that stand still once they leave the model's limits.

    Attributes:
        path, errors: The states and the errors of their energy, at evenly spaced times from zero.
            A system with no energy has errors of zero.
        taken: How many of the `steps` each run took.
    """

    path: np.ndarray
    errors: np.ndarray
    taken: np.ndarray
    steps: int


def energy_errors(
    model: Model,
    truth: System,
    starts: np.ndarray,
    steps: int,
    *,
    dt: Any = None,
    parameters: Mapping[str, np.ndarray] | None = None,
) -> LongRuns:
    """`dt` and each of the `parameters` may have a value for each run."""
    every, truth = steps // READINGS, truth.with_parameters(**parameters or {})
    arguments = model.arguments(starts, dt, Drive(0.0, parameters=parameters))
    path, taken = map(np.asarray, rollout(model, *arguments, steps=every * READINGS, every=every))
    energies = truth.energy(path) if truth.hamiltonian else np.zeros(path.shape[:-1])
    return LongRuns(path, np.abs(energies - energies[0]), taken, every * READINGS)
