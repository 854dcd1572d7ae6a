import dataclasses

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from support import assert_close, randomized

import sympzoo as sz
from sympzoo.models.weights import Draw, named_arrays, weights_hash
from sympzoo.training import thresholds
from sympzoo.training.pairing import pairs_for
from sympzoo.training.solvers import levenberg_marquardt, problem, search
from sympzoo.training.solvers.problem import Problem


def in_units(data, scale=1.0, shift=0.0, clock=1.0):
    pairs = data.pairs()
    x, x_next = pairs.x * scale + shift, pairs.x_next * scale + shift
    return sz.Dataset.from_pairs(x, x_next, pairs.dt * clock)


@pytest.fixture(scope="module")
def swings():
    return sz.system("pendulum").sample(100, 0.1)


@pytest.fixture
def small():
    return sz.create("p_sympnet", 2, layers=6)


def test_default_fit_reaches_1e_20_on_henon_heiles_in_any_units():
    system, model = sz.system("henon_heiles_paper"), sz.create("p_sympnet", 4, layers=16, degree=4)
    data, test = system.sample(100, 0.01), system.sample(2000, 0.01, seed=1)
    mse = sz.evaluate(sz.fit(model, data).model, test).mse
    assert mse <= 1e-20

    scale, shift = np.array([1000, 1000, 0.01, 0.01]), np.array([700, -90, 0.002, 0.03])
    trained = sz.fit(model, in_units(data, scale, shift, clock=60)).model
    pairs = in_units(test, scale, shift, clock=60).pairs()
    relative = np.mean(((trained.with_limits(None)(pairs.x) - pairs.x_next) / scale) ** 2)
    assert relative <= min(1e-20, 100 * mse)


def test_a_seed_fixes_the_result_and_the_model_is_left_alone(small, swings):
    before = weights_hash(small)
    first, second = (sz.fit(small, swings, iterations=20) for _ in range(2))
    assert weights_hash(first.model) == weights_hash(second.model) != before == weights_hash(small)
    assert first.stopped == "iterations"


def test_the_best_validated_weights_are_returned(small, swings):
    held_out = sz.system("pendulum", gravity=0.7).sample(30, 0.1, seed=5)
    result = sz.fit(small, swings, validation=held_out, iterations=40)
    assert sz.evaluate(result.model, held_out).mse == pytest.approx(result.validation_mse)
    assert result.validation_mse < result.history[-1].validation_mse


def test_a_fit_takes_the_names_steps_and_limits_of_its_data(small, swings):
    model = sz.fit(small, swings, iterations=1).model
    assert (model.card.state_names, model.card.dt) == (("q", "p"), 0.1)
    assert model.card.limits.fixed_step
    assert sz.evaluate(model, swings).outside == 0
    assert sz.evaluate(model, in_units(swings, shift=10.0)).outside == 1
    uneven = sz.fit(small, sz.system("pendulum").sample(100, (0.05, 0.1)), iterations=1).model
    assert uneven.card.limits.dt == pytest.approx((0.05, 0.1), abs=0.002)


def test_the_penalty_does_not_hold_a_model_on_a_plateau():
    # Separable layers fit this non-separable energy beyond 6e-5 only by growing large.
    data = sz.system("double_pendulum").sample(400, 0.1, seed=100)
    result = sz.fit(sz.create("g_sympnet", 4, layers=24, width=4), data, iterations=250)
    assert result.validation_mse < 1e-6


def test_chunks_do_not_change_the_steps(small, swings, monkeypatch):
    whole = named_arrays(sz.fit(small, swings, iterations=5).model)
    monkeypatch.setattr(problem, "_CHUNK_NUMBERS", 1000)
    monkeypatch.setattr(levenberg_marquardt, "_KEPT_NUMBERS", 0)
    chunked = named_arrays(sz.fit(small, swings, iterations=5).model)
    assert_close(chunked["slopes"], whole["slopes"], atol=1e-8)


def test_frozen_weights_keep_their_bits(small, swings):
    trained = sz.fit(small, swings, freeze=["directions"], iterations=5).model
    np.testing.assert_array_equal(trained.directions[...], small.directions[...])
    assert sz.evaluate(trained, swings).mse < sz.evaluate(small, swings).mse / 10


@pytest.mark.parametrize(
    "which", [nnx.PathContains("directions"), [lambda path, _: path[0] != "slopes"]]
)
def test_nnx_filters_freeze_what_names_do(small, swings, which):
    by_name, by_filter = (sz.fit(small, swings, freeze=f, iterations=5) for f in ("dir*", which))
    assert weights_hash(by_filter.model) == weights_hash(by_name.model)


def test_a_float32_layer_trains_in_a_float64_model():
    class Affine(sz.models.Model):
        def __init__(self, config, *, draw):
            super().__init__(config, draw=draw)
            self.layer, self.gain = nnx.Linear(2, 2, rngs=nnx.Rngs(0)), draw.param(1.0)

        def step(self, z, h, drive):
            return z + h * self.gain[...] * self.layer(z)

    x = np.random.default_rng(0).normal(size=(50, 2))
    data = sz.Dataset.from_pairs(x, x @ [[0.9, 0.2], [-0.3, 0.8]], 0.1)
    model = Affine(sz.models.Config(dim=2), draw=Draw())
    for freeze in ([], ["gain"]):
        trained = sz.fit(model, data, freeze=freeze).model
        assert (trained.layer.kernel.dtype, trained.gain.dtype) == ("float32", "float64")
        assert sz.evaluate(trained, data).worst < 1e-6


def test_a_derivative_that_is_not_finite_is_named():
    def contact(x, t):
        return -jnp.sqrt(jnp.maximum(x[0], 0) ** 3)

    model = sz.create("phnn", 2, energy="quadratic", inputs=1, force=contact)
    with pytest.raises(sz.SympzooError, match="derivative is not"):
        sz.fit(model, sz.system("damped_oscillator").sample(50, 0.1))


@pytest.mark.parametrize("optimizer", [optax.adam(0.01), None], ids=["given", "chosen by size"])
def test_optax_trains_too(small, swings, optimizer, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_SECOND_ORDER_WEIGHTS", 10)
    result = sz.fit(small, swings, optimizer=optimizer, iterations=10)
    assert result.validation_mse < result.history[0].validation_mse / 100


def test_first_weights_that_overflow_are_scaled_down(small, swings):
    wild = randomized(small, size=30.0)
    assert sz.evaluate(wild.rescaled(swings.pairs()), swings).mse == np.inf
    assert sz.fit(wild, swings, freeze=["directions"], iterations=40).validation_mse < 1e-4


def test_a_run_that_diverges_says_so(small, swings):
    with pytest.warns(UserWarning, match="diverged"):
        result = sz.fit(small, swings, optimizer=optax.sgd(1e9))
    assert result.stopped == "diverged"
    assert np.isfinite(sz.evaluate(result.model, swings).mse)


def test_ctrl_c_keeps_the_best_model_so_far(small, swings, monkeypatch):
    expected, record = sz.fit(small, swings, iterations=9), search.Search._record

    def interrupt(self, *arguments):
        record(self, *arguments)
        if len(self.history) == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(search.Search, "_record", interrupt)
    result = sz.fit(small, swings)
    assert result.stopped == "interrupted"
    assert weights_hash(result.model) == weights_hash(expected.model)


def test_a_time_budget_ends_the_fit(small, swings):
    assert sz.fit(small, swings, max_seconds=0).stopped == "time"


@pytest.mark.parametrize("name", ["double_mass_spring", "henon_heiles", "double_pendulum", "fpu"])
def test_interleaved_columns_are_named_and_canonical_ones_pass(name):
    system = sz.system(name)
    model, pairs = sz.create("p_sympnet", system.dim), system.sample(200, 0.1).pairs()
    model.check_data(pairs)
    order = np.arange(system.dim).reshape(2, -1).T.ravel()
    with pytest.raises(sz.SympzooError, match="wrong order"):
        sz.fit(model, sz.Dataset.from_pairs(pairs.x[:, order], pairs.x_next[:, order], 0.1))


def test_a_fit_on_part_of_the_data_computes_that_part_alone():
    data = sz.system("pendulum").sample(2000)
    model = sz.create("p_sympnet", 2, layers=2, degree=3)
    problem = Problem.of(model, pairs_for(model, data), np.ones(2))
    assert problem.chunk == problem.subsample_size < len(data) / 3


def test_a_short_fit_of_much_data_is_scored_on_all_that_was_held_out():
    data = sz.system("pendulum").sample(4000)
    result = sz.fit(sz.create("p_sympnet", 2, layers=3, degree=4), data, iterations=4)
    assert result.history[-1].number == 4
    assert result.validation_mse == pytest.approx(sz.evaluate(result.model, result.held_out).mse)


@pytest.mark.parametrize("gradient", [0.0, 1.0])
def test_velocities_in_a_magnetic_field_are_named_and_its_momenta_pass(gradient):
    def field(x, t, u):
        turn = (1 + gradient * x[0]) * jnp.array([x[3], -x[2]])
        return jnp.append(x[2:], turn - x[:2])

    def with_momenta(x):
        return x + np.outer(x[:, 0] + gradient * x[:, 0] ** 2 / 2, [0, 0, 0, 1])

    regions = {"box": sz.Box(-0.5, 0.5)}
    data = sz.System(state_names=("x", "y", "vx", "vy"), field=field, regions=regions).sample(300)
    blank = sz.create("p_sympnet", 4, layers=2)
    with pytest.raises(sz.SympzooError, match="vx, vy seem to be velocities in a magnetic field"):
        sz.fit(blank, data)
    blank.check_data(dataclasses.replace(data, x=with_momenta(data.x)).pairs())


def test_velocities_of_unequal_masses_are_named():
    data = in_units(sz.system("double_mass_spring").sample(50), scale=np.array([1, 1, 1, 0.5]))
    with pytest.raises(sz.SympzooError, match="p1, p2 seem to be velocities"):
        sz.fit(sz.create("p_sympnet", 4), data)
    assert sz.fit(sz.create("p_sympnet", 4, layers=2), data, iterations=0, check=False).history


@pytest.mark.parametrize("name", ["double_pendulum", "henon_heiles"])
def test_a_single_true_orbit_is_not_taken_for_a_slip(name):
    system = sz.system(name)
    data = system.trajectories(system.sample_states(8), 0.1, steps=300)
    for run in data.runs():
        sz.create("p_sympnet", 4).check_data(data.only([run]).pairs())


@pytest.mark.parametrize(
    ("dim", "options", "message"),
    [
        (4, {}, "4 states, and the data has 2"),
        (2, {"freeze": ["direction"]}, "Did you mean directions"),
        (2, {"freeze": ["*"]}, "no weights left"),
        (2, {"freeze": nnx.BatchStat}, "No weight matches"),
        (2, {"freeze": [3]}, "names, patterns and NNX filters"),
        (2, {"validation": 1.5}, "share from 0"),
        (2, {"iterations": -1}, "zero or more"),
    ],
)
def test_bad_arguments_are_named(swings, dim, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.fit(sz.create("p_sympnet", dim), swings, **options)
