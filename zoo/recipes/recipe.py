"""How one pretrained checkpoint is made, and how its card's figures are measured."""

import functools
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create, system
from sympzoo.models.limits import Limits
from sympzoo.models.model import Model
from sympzoo.models.record import Interval, Record
from sympzoo.recipes import figures
from sympzoo.systems.system import System
from sympzoo.training.fitting import fit

# The figures come from states that training never saw, so they have seeds of their own.
TRAINING_SEED, LIMITS_SEED, TEST_SEED = 0, 1, 2

_shared_system = functools.cache(system)


class Recipe(Record, frozen=True, kw_only=True):
    """A model, its data and its training. The card records every field.

    A family whose data or figures are different overrides `train` or `measure`.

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
        return self.limited(fit(model, self.sample(self.pairs, TRAINING_SEED), **self.fit).model)

    def limited(self, model: Model) -> Model:
        """The model with the recipe's own steps, and limits around all of its region."""
        card, dt = model.card, np.broadcast_to(self.dt, 2).tolist()
        assert card.limits is not None
        limits = msgspec.structs.replace(card.limits, dt=tuple(dt))
        if limits.states and self.long_run_steps:
            # The training sample alone may miss corners of the region that orbits do visit.
            states = self.truth.sample_states(50_000, seed=LIMITS_SEED, region=self.region)
            around = self.limits_around(model, states)
            limits = msgspec.structs.replace(
                limits, states=around.states, ellipsoids=around.ellipsoids
            )
        return model.with_card(dt=dt[1], limits=limits)

    def limits_around(self, model: Model, states: np.ndarray) -> Limits:
        """The limits that the model would have had from data at these states."""
        pairs = self.sample(10, LIMITS_SEED).pairs()
        return model.limits_around(pairs._replace(x=states, x_next=states))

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
    """For polynomial layers, which run wild where the convex guard reaches beyond the region.

    Attributes:
        margin_pairs: Further pairs to train on, drawn from all that the guard lets through.
    """

    margin_pairs: int

    def train(self, data_folder: Path | None) -> Model:
        model, inner = (
            create(self.architecture, self.truth.dim, **self.options),
            self.sample(self.pairs, TRAINING_SEED),
        )
        card = self.limited(fit(model, inner, iterations=0).model).card
        wider = figures.states_let_through(card, np.random.default_rng(TRAINING_SEED))
        x = np.concatenate([inner.pairs().x, wider[: self.margin_pairs]])
        x = np.random.default_rng(TRAINING_SEED).permutation(x)
        data = Dataset.from_pairs(
            x, self.truth.flow(x, self.dt), self.dt, state_names=card.state_names
        )
        return self.limited(fit(model, data, **self.fit).model)
