"""The checkpoints of the PDEs."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create, system
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.rollout import rollout
from sympzoo.recipes import figures
from sympzoo.recipes.recipe import TEST_SEED, TRAINING_SEED, Recipe
from sympzoo.systems.grid import GridSystem
from sympzoo.training.fitting import fit
from sympzoo.training.limits.builder import fit_limits

_CANDIDATE_STARTS = 5000


class PdeRecipe(Recipe, frozen=True, kw_only=True):
    """Trains on `pairs` steps out of `runs` runs, each of the system's span."""

    architecture: str = "pde_phnn"
    runs: int = 16
    pairs: int = 20
    recommended: bool = True
    long_run_states: int = 5

    @property
    def truth(self) -> GridSystem:
        truth = super().truth
        assert isinstance(truth, GridSystem)
        return truth

    def data(self) -> tuple[Dataset, Dataset]:
        """To train on, and to hold out."""
        truth, rng = self.truth, np.random.default_rng(TRAINING_SEED)
        starts = truth.sample_states(_CANDIDATE_STARTS, seed=TRAINING_SEED, region="starts")
        runs = truth.runs(_extremes_first(starts)[: self.runs])
        early = (truth.steps * rng.random(self.pairs) ** 2).astype(int)
        drawn = runs[early, rng.integers(self.runs, size=self.pairs)]
        extremes = _extremes_first(runs.reshape(-1, truth.dim))[:3]
        x = np.concatenate([extremes, drawn])[: self.pairs]
        t = rng.uniform(*truth.time_span or (0.0, 0.0), len(x))
        data = Dataset.from_pairs(x, truth.flow(x, self.dt, t=t), self.dt, t=t)
        return data, truth.sample(self.pairs // 4, seed=TRAINING_SEED + 10)

    def train(self, data_folder: Path | None) -> Model:
        truth, (data, held_out) = self.truth, self.data()
        model = create(self.architecture, truth.dim, spacing=truth.grid.spacing, **self.options)
        return fit(model, data, validation=held_out, **self.fit).model

    def limited(self, model: Model, data_folder: Path | None) -> Model:
        data, held_out = self.data()
        return fit_limits(model, data, validation=held_out)

    def measure_one_step(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        """From fresh starts, whose first steps are the hardest."""
        return figures.one_step(model, self.truth.sample(50, seed=TEST_SEED, region="starts"))

    def measure(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        """Guarded runs from fresh starts: the worst relative error, and ten spans' survival."""
        truth = self.truth
        starts = truth.sample_states(self.long_run_states, seed=TEST_SEED, region="starts")
        x, dt, drive = model.arguments(starts, None, Drive(0.0))
        path, taken = rollout(model, x, dt, drive, steps=10 * truth.steps, every=1)
        return self.measure_one_step(model, data_folder) | {
            "run_relative_error": relative_error(path[: truth.steps + 1], truth.runs(starts)),
            "long_run_steps": float(np.min(taken)),
            "long_run_largest": float(np.abs(path).max()),
        }


def relative_error(path: Any, expected: np.ndarray) -> float:
    """The worst ‖error‖ / ‖field‖ over all runs and times."""
    return float(
        np.max(np.linalg.norm(path - expected, axis=-1) / np.linalg.norm(expected, axis=-1))
    )


def _extremes_first(fields: np.ndarray) -> np.ndarray:
    """The highest, the lowest and the steepest field, which set the limits, and then all."""
    measures = (fields, -fields, np.abs(np.diff(fields)))
    return np.concatenate([fields[[each.max(1).argmax() for each in measures]], fields])


def _recipe(name: str, *, iterations: int = 12, pairs: int = 20, **options: Any) -> PdeRecipe:
    return PdeRecipe(
        system=name,
        dt=system(name).dt,
        pairs=pairs,
        options=options,
        fit={"iterations": iterations},
    )


_DIFFUSIVE: dict[str, Any] = {"structure": None, "width": 0}

RECIPES = [
    _recipe("kdv", damping=None, width=0),
    _recipe(
        "kdv_burgers",
        damping=[1],
        width=0,
        force=["x", "t"],
        force_width=0,
        force_period=2 * math.pi,
    ),
    _recipe("bbm", inertia="learned", damping=None, width=0),
    _recipe("cahn_hilliard", damping="conserving", **_DIFFUSIVE),
    _recipe("allen_cahn", damping=[1], **_DIFFUSIVE),
    _recipe("heat", damping=[1], potential_of=[1], degree=2, **_DIFFUSIVE),
    _recipe(
        "perona_malik",
        iterations=250,
        structure=None,
        damping=[1],
        potential_of=[1],
        degree=2,
        width=12,
        scheme="symmetric6",
    ),
]
