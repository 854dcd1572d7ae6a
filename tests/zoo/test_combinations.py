"""Features used together, on seeded random choices."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, random_model, random_states

import sympzoo as sz

FORCES = [
    lambda x, t: -0.2 * x[1],
    lambda x, t: jnp.sin(t),
    lambda x, t: 0.3,
    lambda x, t: x[0] * jnp.cos(t),
]
DAMPINGS = [None, 0.1, lambda x: 0.2, lambda x: 0.1 + x[0] ** 2]
ENERGIES = ["quadratic", lambda x: x[1] ** 2 / 2, "p^2/2 + q^4"]
terms = st.fixed_dictionaries(
    {
        "force": st.sampled_from(FORCES),
        "damping": st.sampled_from(DAMPINGS),
        "energy": st.sampled_from(ENERGIES),
        "integrator": st.sampled_from(["rk4", "gauss4"]),
    }
)


@settings(max_examples=8)
@given(terms, st.sampled_from([(), (0,), (1,), (5,), (2, 0)]))
def test_terms_that_ignore_arguments_run_on_any_batch(terms, batch):
    model = random_model("phnn", 2, **terms)
    x = random_states(*batch, 2)
    path = sz.simulate(model, x, 0.05, steps=3, t0=1.0)
    for step in range(3):
        x = model(x, 0.05, t=1.0 + 0.05 * step)
    assert path.shape == (4, *batch, 2)
    assert_close(path[-1], x, atol=1e-13)


@pytest.mark.parametrize(
    ("suffix", "force"), list(zip(itertools.cycle([".onnx", ".c", ".fmu"]), FORCES))
)
def test_such_terms_export_in_each_format(tmp_path, suffix, force):
    model = random_model("phnn", 2, energy=ENERGIES[1], force=force, integrator="rk4")
    assert sz.export.to_file(model, tmp_path / f"step{suffix}", dt=0.05).passed


@settings(max_examples=3)
@given(st.floats(2, 9), st.floats(0.1, 10))
def test_frozen_damping_stays_as_it_was_in_the_users_units(stiffness, size):
    truth = sz.system("damped_oscillator", stiffness=stiffness)
    x, u = size * random_states(60, 2), random_states(60, 1, seed=1)
    data = sz.Dataset.from_pairs(x, truth.flow(x, 0.05, u=u), 0.05, u=u)
    tuned = sz.fit(sz.load("phnn.damped_oscillator"), data, freeze=["damping"], iterations=3).model
    assert_close(tuned.dissipation([0, 0]), [[0, 0], [0, 0.3]], atol=1e-9)


@settings(max_examples=3)
@given(st.sampled_from(["first", "second"]), st.floats(0.1, 10))
def test_a_frozen_part_of_a_composition_takes_the_same_step(part, size):
    model = sz.compose(*(random_model("p_sympnet", 2, seed, layers=2, degree=2) for seed in (0, 1)))
    x = size * random_states(40, 2) + 1
    data = sz.Dataset.from_pairs(x, sz.system("pendulum").flow(x, 0.1), 0.1)
    tuned = sz.fit(model, data, freeze=[part], iterations=3).model
    assert np.array_equal(getattr(tuned, part)(x, 0.1), getattr(model, part)(x, 0.1))
    assert sz.evaluate(tuned, data).mse < sz.evaluate(model, data).mse


@settings(max_examples=3)
@given(st.sampled_from([30, 60, 90]), st.sampled_from([3, 4]))
def test_a_model_of_a_rounded_clock_takes_the_true_step(tmp_path_factory, rate, decimals):
    run = sz.system("skew_oscillator").trajectories([[0.5, 0.0]], 1 / rate, steps=300)
    file = tmp_path_factory.mktemp("clock") / "run.csv"
    table = np.column_stack([run.t.round(decimals), run.x])
    np.savetxt(file, table, delimiter=",", header="t,q,p", comments="")
    data = sz.read_csv(file)
    model = sz.fit(sz.create("p_sympnet", 2, layers=2, degree=2), data).model
    assert_close(sz.simulate(model, run.x[0], 1 / rate, steps=300), run.x, atol=1e-3)


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    ("term", "message"),
    [({"damping": lambda x: -jnp.eye(2)}, "eigenvalue"), ({"mass": lambda q: -1.0}, "eigenvalue")],
)
def test_a_given_matrix_is_checked_whatever_else_is(term, message, check):
    with pytest.raises(sz.SympzooError, match=message):
        sz.fit(sz.create("phnn", 2, **term), sz.system("pendulum").sample(20), check=check)
