"""The checkpoints that are families: over a system's parameters, and over a range of steps."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.factory import create, system
from sympzoo.models.cards.parameters import Condition, Parameter, Similarity, conditions_at
from sympzoo.models.cards.record import Interval
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Drive, Pair
from sympzoo.recipes import figures
from sympzoo.recipes.phnn import ORDER_SIX, DampedRecipe
from sympzoo.recipes.recipe import LIMITS_SEED, ON_EXACT_DATA, TEST_SEED, TRAINING_SEED, Recipe
from sympzoo.recipes.units import SIMILARITIES, with_units
from sympzoo.simulation import simulate
from sympzoo.systems.family import SystemFamily
from sympzoo.training.fitting import fit
from sympzoo.training.limits.builder import limited_to_region
from sympzoo.training.pairing import pairs_for

_PAIRS, _STATES_FOR_LIMITS, _STEPS_TO_SPREAD = 2000, 50_000, 100
_DECADES = 1.0  # How far, to either side of one, a test draws the parameters that are only units.


class FamilyRecipe(Recipe, frozen=True, kw_only=True):
    """Trains in the system's natural units, over its ratios and the steps in `dt`.

    Attributes:
        series: The degree of the weights in the step, and in each ratio or parameter.
        ranges: Of the parameters of a system that has no similarity.
        default_dt: The card's step, if it is not the longest.
        training_region: A wider one than `region`, if orbits from that leave it.
    """

    series: dict[str, int]
    ranges: dict[str, Interval] = msgspec.field(default_factory=dict)
    default_dt: float | None = None
    training_region: str | None = None
    recommended: bool = True
    long_run_steps: int = 1_000_000
    long_run_states: int = 100

    @property
    def similarity(self) -> Similarity | None:
        return SIMILARITIES.get(self.system)

    @property
    def family(self) -> SystemFamily:
        """With each ratio varied by its own parameter, while the others stay at one."""
        ratios: Any = self.similarity.ratios.values() if self.similarity else ()
        ranges = self.ranges | {next(iter(r.powers)): (r.low, r.high) for r in ratios}
        shortest, longest = np.broadcast_to(self.dt, 2).tolist()
        member = functools.partial(system, self.system)
        return SystemFamily(member, ranges, (shortest, longest), self.region)

    # Training

    def train(self, data_folder: Path | None) -> Model:
        family = dataclasses.replace(self.family, region=self.training_region or self.region)
        data = family.sample(self.pairs, seed=TRAINING_SEED, dense_at_ends=True)
        data = self.in_natural_units(data)
        options: Any = {"parameters": dict.fromkeys(data.parameters, 1.0), "series": self.series}
        blank = create(self.architecture, data.dim, **options, **self.options)
        return self.with_constants(fit(blank, data, **self.fit).model)

    def in_natural_units(self, data: Dataset) -> Dataset:
        """With the ratios for parameters. No ratio's own parameter changes the unit of time."""
        if not (self.similarity and data.parameters):
            return data
        defaults = self.truth.parameters
        conditions = conditions_at(self.similarity, defaults | data.parameters)
        return dataclasses.replace(
            data,
            x=data.x / self.similarity.factors(defaults, data.parameters).state,
            parameters={name: conditions[name] for name in self.similarity.ratios},
        )

    def with_constants(self, model: Model) -> Model:
        """The trained model with the system's own parameters, and no limits as yet."""
        model = model.with_limits(None)
        if self.similarity:
            return with_units(model, self.similarity, self.truth)
        values = self.truth.parameters
        parameters = {k: Parameter.parse(k, (values[k], *ends)) for k, ends in self.ranges.items()}
        return model.with_card(parameters=parameters)

    def limited(self, model: Model, data_folder: Path | None) -> Model:
        family = self.family
        drawn: Any = {"seed": LIMITS_SEED, "dense_at_ends": True}
        pairs = pairs_for(model, family.sample(_PAIRS, **drawn))
        states, values = family.states(_STATES_FOR_LIMITS, **drawn)
        if self.training_region:  # The limits must also hold wherever those orbits go.
            options: Any = {
                "steps": _STEPS_TO_SPREAD,
                "every": _STEPS_TO_SPREAD,
                "extrapolate": True,
            }
            ends = simulate(model, states, family.steps[1], parameters=values, **options)[-1]
            states = np.concatenate([states, ends])
            values = {name: np.tile(column, 2) for name, column in values.items()}
        model = limited_to_region(
            model,
            pairs,
            self.truth.ends_of,
            steps=family.steps,
            states=states,
            parameters=values or None,
        )
        return model.with_card(dt=self.default_dt or family.steps[1])

    # Measuring, on fresh states and fresh values of every parameter

    def measure_one_step(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        errors = self._errors(model, self._fresh(model, self.family, _PAIRS))
        return {"one_step_rms": _rms(errors), "one_step_worst": float(errors.max())}

    def measure(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        (shortest, longest), default = self.family.steps, self.default_dt or self.family.steps[1]
        at_longest = self._errors(model, self._fresh(model, self._at_step(longest), _PAIRS))
        steps = shortest, default
        at_defaults = self.truth.sample(_PAIRS, steps, seed=TEST_SEED, region=self.region)
        states = self.truth.sample_states(10, seed=TEST_SEED, region=self.region)
        measured = self.measure_one_step(model, data_folder) | {
            "one_step_rms_at_longest": _rms(at_longest),
            "one_step_rms_at_defaults": figures.one_step(model, at_defaults)["one_step_rms"],
            **figures.within_guard(model, self.truth, np.random.default_rng(TEST_SEED)),
            **figures.after_many_steps(model, self.truth, states),
        }
        if self.long_run_steps:
            for dt, suffix in {longest: "_at_longest", default: ""}.items():
                measured |= {name + suffix: v for name, v in self._long_run(model, dt).items()}
        return measured

    def _long_run(self, model: Model, dt: float) -> dict[str, float]:
        starts = self._fresh(model, self._at_step(dt), self.long_run_states)
        units = self._natural_units(model, starts)
        measured = figures.long_run(
            model,
            self.truth,
            starts.x,
            self.long_run_steps,
            dt=starts.dt,
            parameters=starts.drive.parameters,
            energy_unit=units[:, 0] * units[:, model.dim // 2] * dt / starts.dt,
        )
        if self.truth.period:  # A drive changes the energy, though it must not make it drift.
            del measured["energy_error"]
        return measured

    def _at_step(self, dt: float) -> SystemFamily:
        return dataclasses.replace(self.family, steps=(dt, dt))

    def _fresh(self, model: Model, family: SystemFamily, count: int) -> Pair:
        """True steps of random members, each in random units of its own."""
        pairs = pairs_for(model, family.sample(count, seed=TEST_SEED))
        if not (similarity := self.similarity):
            return pairs
        rng, own = np.random.default_rng(TEST_SEED), dict(pairs.drive.parameters or {})
        values = {
            name: 10 ** rng.uniform(-_DECADES, _DECADES, count)
            * (rng.choice([-1, 1], count) if parameter.low is None else 1)
            for name, parameter in model.card.parameters.items()
            if name not in own
        }
        for ratio in similarity.ratios.values():
            name = next(iter(ratio.powers))
            values[name] = own[name] / ratio.of(values | {name: 1.0})
        change = similarity.factors(self.truth.parameters | own, values)
        t, u = pairs.drive.t, pairs.drive.u
        drive = Drive(
            None if t is None else t * change.time,
            None if u is None else u * change.inputs,
            parameters=values,
        )
        starts = Pair(pairs.x * change.state, None, pairs.dt * change.time, drive)
        return starts._replace(x_next=self.truth.ends_of(starts))

    def _natural_units(self, model: Model, pairs: Pair) -> np.ndarray:
        """The unit of each state, in which all parameters but the ratios' own are one."""
        values, own = pairs.drive.parameters or {}, self.family.ranges
        if not (similarity := self.similarity):
            return np.ones_like(pairs.x)
        ratios = {next(iter(r.powers)): r.of(values) for r in similarity.ratios.values()}
        natural = self.truth.parameters | {name: ratios[name] for name in own}
        return np.abs(similarity.factors(natural, values).state)

    def _errors(self, model: Model, pairs: Pair) -> np.ndarray:
        found = np.asarray(batched(model, pairs.x, pairs.dt, pairs.drive))
        return np.abs(found - pairs.x_next) / self._natural_units(model, pairs)


class OscillatorRecipe(FamilyRecipe, frozen=True, kw_only=True):
    """Fits the true derivatives, at the default constants and then over ever wider ranges.

    A fit over the whole range at once would not find the frequency of a drive.

    Attributes:
        widening: The share of each range that each of those fits covers.
    """

    widening: tuple[float, ...] = (0.03, 0.2, 1.0)
    long_run_steps: int = 0

    def train(self, data_folder: Path | None) -> Model:
        whole = self.in_natural_units(self._derivatives(1.0)).parameters
        conditions = {
            name: Condition(
                degree=degree, interval=(whole[name].min().item(), whole[name].max().item())
            )
            for name, degree in sorted(self.series.items())
        }
        model = create(self.architecture, self.truth.dim, **self.options)
        model = fit(
            model, dataclasses.replace(self._derivatives(0.0), parameters={}), **self.fit
        ).model
        model = model.with_card(parameters=dict.fromkeys(conditions, Parameter(value=1.0)))
        model = model.with_series(conditions)
        for share in self.widening:
            model = fit(model, self.in_natural_units(self._derivatives(share)), **self.fit).model
        return self.with_constants(model)

    def limited(self, model: Model, data_folder: Path | None) -> Model:
        """The model is linear and exact, so the limits of one member suit them all."""
        member = DampedRecipe(architecture=self.architecture, system=self.system, dt=self.dt)
        return member.limited(model, data_folder)

    def _derivatives(self, share: float) -> Dataset:
        family, defaults = self.family, self.truth.parameters
        ranges: Any = {
            name: defaults[name] + share * (np.array(ends) - defaults[name])
            for name, ends in family.ranges.items()
        }
        family = dataclasses.replace(family, ranges=ranges)
        data = family.sample(self.pairs, seed=TRAINING_SEED, dense_at_ends=True)
        truth = self.truth.with_parameters(**data.parameters)
        return dataclasses.replace(data, dxdt=truth.vector_field(data.x, data.t, data.u))


def _rms(errors: np.ndarray) -> float:
    return math.sqrt(np.mean(errors**2))


def _sympnet(name: str, *, iterations: int, options: dict[str, Any], **recipe: Any) -> Recipe:
    """Each of these systems is the same under p → −p."""
    return FamilyRecipe(
        architecture="p_sympnet",
        system=name,
        options=options | {"mirrored": True},
        fit={"iterations": iterations, **ON_EXACT_DATA},
        **recipe,
    )


def _oscillator(name: str, **options: Any) -> Recipe:
    return OscillatorRecipe(
        architecture="phnn",
        system=name,
        options=ORDER_SIX | {"rest": [0, 0], "width": 4} | options,
        series=dict.fromkeys(SIMILARITIES[name].ratios, 1),
        pairs=600,
        dt=(0.0, 0.1),
        fit={"iterations": 40},
        target=1e-9,
    )


RECIPES = [
    _sympnet(
        "pendulum",
        options={"layers": 14, "degree": 10, "even": True, "rest": [0, 0]},
        series={"dt": 8},
        region="orbits",
        pairs=4000,
        iterations=500,
        dt=(0.0, 1.0),
        default_dt=0.25,
        target=2e-9,
    ),
    _sympnet(
        "henon_heiles",
        options={"layers": 32, "degree": 4, "rest": [0] * 4},
        series={"dt": 6},
        region="orbits",
        pairs=2500,
        iterations=500,
        dt=(0.0, 1.0),
        default_dt=0.25,
        target=1e-7,
    ),
    _sympnet(
        "double_pendulum",
        tag="family",
        options={"layers": 60, "degree": 8, "even": True, "rest": [0] * 4},
        series={"dt": 1, "length_ratio": 3, "mass_ratio": 3},
        region="orbits_low",
        pairs=10_000,
        iterations=70,
        dt=(0.0, 0.1),
        recommended=False,
        target=1e-5,
    ),
    _sympnet(
        "driven_pendulum",
        options={"layers": 20, "degree": 8},
        series={"epsilon": 4},
        ranges={"epsilon": (0.0, 0.3)},
        region="swings",
        training_region="wider_swings",
        pairs=2000,
        iterations=200,
        dt=2 * math.pi / 3,
        target=1e-6,
    ),
    _oscillator("damped_oscillator", inputs=1),
    _oscillator("forced_oscillator", force="periodic"),
]
