"""How one pretrained checkpoint is made, and how its card's figures are measured."""

import functools
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create, system
from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.record import Interval, Record
from sympzoo.models.model import Model
from sympzoo.recipes import figures
from sympzoo.systems.system import System
from sympzoo.training.fitting import fit
from sympzoo.training.limits.builder import limited_to_region
from sympzoo.training.limits.enclosing import convex_domain
from sympzoo.training.pairing import pairs_for

# The figures come from states that training never saw, so they have seeds of their own.
TRAINING_SEED, LIMITS_SEED, TEST_SEED = 0, 1, 2

ON_EXACT_DATA = {"penalty": 0.01, "validation": 0.05, "keep_outliers": True}
"""Options of `fit` for plenty of exact steps, which have no outliers and are hard to overfit."""

_PAIRS_FOR_LIMITS, _STATES_FOR_LIMITS = 2000, 50_000

_shared_system = functools.cache(system)


class Recipe(Record, frozen=True, kw_only=True):
    """A model, its data and its training. The card records every field.

    A family whose data or figures are different overrides `train`, `limited` or `measure`.

    Attributes:
        options: For `create`.
        region: Of the system, to draw states from.
        dt: One step, or the interval of steps.
        fit: Options for `fit`.
        recommended: Whether the system's bare name loads it.
        target: The one-step RMS error to reach. `list` and `info` show a miss.
        long_run_steps: How far to follow orbits, where they are bounded.
    """

    architecture: str
    system: str
    tag: str | None = None
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    region: str | None = None
    pairs: int = 1000
    dt: float | Interval = 0.1
    fit: dict[str, Any] = msgspec.field(default_factory=dict)
    recommended: bool = False
    target: float | None = 1e-4
    long_run_steps: int = 0
    long_run_states: int = 10

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.architecture, self.system, self.tag)))

    @property
    def truth(self) -> System:
        return _shared_system(self.system)

    def missing(self, data_folder: Path | None) -> str | None:
        """Why it can be neither trained nor measured here, if it needs measurements."""
        return None

    def sample(self, pairs: int, seed: int) -> Dataset:
        return self.truth.sample(pairs, self.dt, seed=seed, region=self.region)

    def train(self, data_folder: Path | None) -> Model:
        model = create(self.architecture, self.truth.dim, **self.options)
        return fit(model, self.sample(self.pairs, TRAINING_SEED), **self.fit).model

    def limited(self, model: Model, data_folder: Path | None) -> Model:
        """The trained model with the recipe's own steps, and the limits of all of its region."""
        truth, (shortest, longest) = self.truth, np.broadcast_to(self.dt, 2).tolist()
        pairs = pairs_for(model, self.sample(_PAIRS_FOR_LIMITS, LIMITS_SEED))
        states = self.states_to_hold(model)
        model = limited_to_region(
            model, pairs, truth.ends_of, steps=(shortest, longest), states=states
        )
        limits = model.card.limits or Limits()
        # Randomly drawn times stop just short of the span's ends, and runs start at its very first.
        return model.with_limits(replace(limits, time=limits.time and truth.time_span))

    def states_to_hold(self, model: Model) -> np.ndarray:
        """So many that they reach every corner of the region that orbits visit."""
        return self.truth.sample_states(_STATES_FOR_LIMITS, seed=LIMITS_SEED, region=self.region)

    def measure_one_step(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        """The figures that are quick to measure."""
        return figures.one_step(model, self.sample(2000, TEST_SEED))

    def measure(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        """Every figure of the card."""
        truth, rng = self.truth, np.random.default_rng(TEST_SEED)
        states = truth.sample_states(self.long_run_states, seed=TEST_SEED, region=self.region)
        measured = self.measure_one_step(model, data_folder)
        measured |= figures.within_guard(model, truth, rng)
        measured |= figures.after_many_steps(model, truth, states[:10])
        if self.long_run_steps:
            measured |= figures.long_run(model, truth, states, self.long_run_steps)
        return measured


class MarginRecipe(Recipe, frozen=True, kw_only=True):
    """For polynomial layers, which would otherwise run wild just beyond the region.

    Attributes:
        margin_pairs: Further pairs to train on, from a box and an ellipsoid around the region.
    """

    margin_pairs: int

    def train(self, data_folder: Path | None) -> Model:
        model = create(self.architecture, self.truth.dim, **self.options)
        around = convex_domain(self.states_to_hold(model))
        wider = figures.states_within(around, np.random.default_rng(TRAINING_SEED))
        inner = self.sample(self.pairs, TRAINING_SEED).pairs().x
        x = np.concatenate([inner, wider[: self.margin_pairs]])
        x = np.random.default_rng(TRAINING_SEED).permutation(x)
        names = self.truth.state_names
        data = Dataset.from_pairs(x, self.truth.flow(x, self.dt), self.dt, state_names=names)
        return fit(model, data, **self.fit).model
