"""The pretrained SympNets that have a symmetry."""

from pathlib import Path

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create
from sympzoo.models.model import Model
from sympzoo.recipes.recipe import TRAINING_SEED, Recipe
from sympzoo.training.fitting import fit


class HotSpotRecipe(Recipe, frozen=True, kw_only=True):
    """For a thermal chain, which meets far larger motions when it is long than a short sample has.

    Attributes:
        hottest: The states to train on and to hold are multiplied by factors from one up to this.
    """

    hottest: float

    def train(self, data_folder: Path | None) -> Model:
        truth = self.truth
        x = self._heated(truth.sample_states(self.pairs, seed=TRAINING_SEED, region=self.region))
        data = Dataset.from_pairs(x, truth.flow(x, self.dt), self.dt, state_names=truth.state_names)
        return fit(create(self.architecture, truth.dim, **self.options), data, **self.fit).model

    def states_to_hold(self, model: Model) -> np.ndarray:
        return self._heated(super().states_to_hold(model))

    def _heated(self, x: np.ndarray) -> np.ndarray:
        return x * np.linspace(1.0, self.hottest, len(x))[:, None]


RECIPES = [
    Recipe(
        architecture="radial_sympnet",
        system="kepler",
        pairs=3000,
        dt=0.4,
        fit={"iterations": 1000},
        recommended=True,
        target=1e-6,
        long_run_steps=200_000,
    ),
    HotSpotRecipe(
        architecture="chain_sympnet",
        system="fpu_ring",
        options={"layers": 12},
        pairs=600,
        hottest=1.3,
        dt=0.5,
        fit={"iterations": 500},
        recommended=True,
        target=1e-6,
        long_run_steps=100_000,
    ),
]
