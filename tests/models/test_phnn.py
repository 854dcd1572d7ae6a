"""What a pseudo-Hamiltonian network guarantees for all weights, and what users can do with it."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.models import Drive, Pair
from sympzoo.models.canonical import canonical_matrix

seeds = st.integers(0, 2**16)
SMALL = {"width": 4, "force_width": 4}
FORMS = {
    "networks": {"structure": "network", "damping": "network", "force": "state"},
    "constants": {"structure": "constant", "damping": "constant", "force": "both"},
    "separable": {"energy": "separable", "force": "periodic", "angles": [0]},
    "local": {"energy": "local", "structure": "constant", "force": "time"},
    "polynomial": {"energy": "polynomial", "force": "local", "damping_on": [3]},
}


def in_odd_units(model):
    """The model as `fit` would scale it for states of very different sizes."""
    x = random_states(9, model.dim) * [2, 30, 0.5, 4]
    drive = Drive(np.arange(8.0), 3 * random_states(8, model.input_count))
    return model.rescaled(Pair(x[:-1], x[1:], np.full(8, 2.0), drive))


@functools.cache
def model_of(form):
    return in_odd_units(sz.create("phnn", dim=4, inputs=1, **SMALL | FORMS[form]))


@jax.jit
def readings(model, x, t, u):
    gradient = jax.grad(model.energy)(x)
    terms = model.structure(x), model.dissipation(x), model.force(x, t), model.input_matrix()
    return gradient, *terms, model.vector_field(x, t, u), model.energy_budget(x, t, u)


@pytest.mark.parametrize("form", FORMS)
@given(seeds)
def test_the_terms_keep_their_properties_and_add_up_to_the_field(form, seed):
    model, x, u = randomized(model_of(form), seed), random_states(4, seed=seed), np.array([0.7])
    gradient, S, R, F, G, field, budget = jax.device_get(readings(model, x, 0.3, u))
    assert_close(S, -S.T, atol=1e-15)
    assert_close(R, R.T, atol=1e-15)
    assert np.linalg.eigvalsh(R).min() >= -1e-14
    assert_close(field, (S - R) @ gradient + F + G @ u, atol=1e-12)
    assert budget.rate == pytest.approx(gradient @ field, abs=1e-12)
    assert budget.dissipated == pytest.approx(gradient @ R @ gradient, abs=1e-12)
    assert budget.rate == pytest.approx(budget.supplied - budget.dissipated, abs=1e-12)


@given(seeds)
def test_with_no_force_the_discrete_gradient_step_never_raises_the_energy(seed):
    model = random_model("phnn_full", seed=seed, force=None, energy="convex", width=4)
    model = model.with_integrator("discrete_gradient")
    x = random_states(6, 4, seed=seed) * np.logspace(0, -5, 6)[:, None]
    energy = model.energy(sz.simulate(model, x, 0.05, steps=30))
    assert np.diff(energy, axis=0).max() <= 1e-14


@given(seeds)
def test_one_discrete_gradient_step_never_raises_an_energy_that_is_not_convex(seed):
    # Its orbits may run off to infinity, so it gets one step from each of many states.
    model = random_model("phnn_full", seed=seed, force=None, width=4)
    x = random_states(50, 4, seed=seed)
    after = model.with_integrator("discrete_gradient")(x, 0.05)
    assert (model.energy(after) - model.energy(x)).max() <= 1e-14


@given(seeds)
def test_the_discrete_gradient_step_conserves_the_energy_of_a_conservative_model(seed):
    model = random_model("hnn", seed=seed, integrator="discrete_gradient", energy="convex", width=4)
    energy = model.energy(sz.simulate(model, 4 * random_states(4, seed=seed), 0.3, steps=30))
    assert np.ptp(energy) < 1e-13


@jax.jit
def jacobian_and_return(model, x):
    return jax.jacfwd(lambda x: model(x, 0.3))(x), model.inverse(model(x, 0.3), 0.3)


@pytest.mark.parametrize(
    "options", [{}, {"integrator": "midpoint"}, {"integrator": "splitting", "energy": "separable"}]
)
@given(seeds)
def test_the_conservative_step_is_symplectic_and_invertible(options, seed):
    model = in_odd_units(random_model("hnn", seed=seed, width=4, **options))
    x, form = random_states(4, seed=seed), canonical_matrix(4)
    jacobian, back = jax.device_get(jacobian_and_return(model, x))
    assert model.symplectic
    assert_close(jacobian.T @ form @ jacobian, form, atol=1e-12)
    assert_close(back, x, atol=1e-12)


def test_only_a_conservative_canonical_model_claims_to_be_symplectic():
    driven = sz.create("phnn", dim=2, force="time")
    assert driven.with_force(None).with_damping(None).symplectic
    others = [sz.create("hnn", dim=2, **o) for o in ({"inputs": 1}, {"structure": "network"})]
    others += [driven.with_force(None), driven.with_damping(None)]
    assert not any(model.symplectic for model in others)


@given(seeds)
def test_a_convex_energy_has_its_one_minimum_at_rest(seed):
    rest = np.array([0.2, -0.1, 0.0, 0.3])
    model = randomized(sz.create("phnn", dim=4, energy="convex", rest=rest), seed, size=2.0)
    a, b = 10 * random_states(2, 50, 4, seed=seed)
    assert (model.energy((a + b) / 2) < (model.energy(a) + model.energy(b)) / 2).all()
    assert (model.energy(rest + 1e-4 * a) > 0).all()
    assert_close(model.vector_field(rest), 0, atol=1e-12)


def test_a_model_of_angles_and_velocities_is_periodic_and_keeps_its_rest():
    rest = [np.pi, 1.0, 0, 0]
    model = random_model(
        "phnn", mass="network", angles=[0, 1], rest=rest, damping="network", **SMALL
    )
    model, x = in_odd_units(model), random_states(4)
    fields = model.vector_field(np.stack([x, x + 2 * np.pi * np.array([1, -2, 0, 0]), rest]))
    assert_close(fields[0], fields[1], atol=1e-12)
    assert_close(fields[0, :2], x[2:], atol=1e-12)
    assert_close(fields[2], 0, atol=1e-12)


def test_velocities_with_a_given_mass_follow_the_double_pendulum():
    def mass(q):
        coupling = jnp.cos(q[0] - q[1])
        return jnp.array([[2, coupling], [coupling, 1]])

    def momenta(x):
        return jnp.concatenate([x[:2], mass(x[:2]) @ x[2:]])

    system, x = sz.system("double_pendulum"), np.array([0.9, -0.4, 0.3, 0.8])
    model = sz.create("hnn", dim=4, mass=mass, energy=lambda x: system.hamiltonian(momenta(x)))
    stepped = in_odd_units(model)(x, 0.01)
    assert_close(momenta(stepped), system.flow(momenta(x), 0.01), atol=1e-10)


def test_a_new_force_or_damping_changes_that_term_alone():
    model = randomized(model_of("constants")).with_limits(sz.Limits(time=(0.0, 1.0)))
    x, u = random_states(4), np.array([0.5])
    free = model.with_force(None)
    unforced = free.vector_field(x, u=u)
    assert_close(unforced, model.vector_field(x, 0.3, u) - model.force(x, 0.3), atol=1e-12)
    assert free.card.limits.time is None

    pushed = model.with_force(lambda x, t: t * x[0], on=[2])
    assert_close(pushed.vector_field(x, 9.0, u), unforced + 9 * x[0] * np.eye(4)[2], atol=1e-12)
    hosted = model.with_force("input", on=[2])
    assert hosted.card.input_names == ("u1", "force_x3")
    assert_close(hosted.vector_field(x, u=[0.5, 7]), unforced + 7 * np.eye(4)[2], atol=1e-12)
    damped = free.with_damping(0.4, on=[1])
    assert_close(damped.dissipation(x), np.diag([0, 0.4, 0, 0]), atol=1e-12)


def test_a_saved_model_asks_for_its_function_again(tmp_path):
    def force(x, t):
        return jnp.sin(t)

    model = random_model("phnn", dim=2, force="state", **SMALL).with_force(force)
    folder = sz.save(model, tmp_path / "model")
    with pytest.raises(sz.SympzooError, match="force="):
        sz.load(folder)
    x = random_states(2)
    expected = model.vector_field(x, 1.0)
    np.testing.assert_array_equal(sz.load(folder, force=force).vector_field(x, 1.0), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 3}, "even length"),
        ({"damping_on": [2]}, "from 0 to 1"),
        ({"force_on": [1, 1]}, "different states"),
        ({"structure": [[0, 1], [1, 0]]}, "skew"),
        ({"structure": [[0, 1], [-1]]}, "2 rows of 2"),
        ({"damping": [[0, 0], [0, -1]]}, "eigenvalue -1"),
        ({"damping": -0.1}, "cannot be -0.1"),
        ({"mass": [[0.0]]}, "eigenvalue 0"),
        ({"input_matrix": [[0], [1]]}, "2 rows of 0"),
        ({"rest": [0]}, "2 finite numbers"),
        ({"integrator": "splitting"}, "separable"),
        ({"energy": "convex", "angles": [0]}, "convex"),
        ({"energy": lambda x: x}, r"shape \(\)"),
        ({"energy": lambda x: np.cos(x[0])}, "jax.numpy"),
        ({"force": lambda x, t: jnp.ones(3)}, "gave 3 numbers"),
        ({"force": lambda t: t}, r"function of \(x, t\)"),
    ],
)
def test_bad_terms_are_refused_by_name(options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.create("phnn", **{"dim": 2} | options)(np.zeros(2), 0.1, t=0.0)


def test_a_given_structure_that_is_not_skew_is_refused_by_fit():
    model = sz.create("phnn", dim=2, structure=lambda x: jnp.outer(x, x))
    with pytest.raises(sz.SympzooError, match="skew"):
        sz.fit(model, sz.Dataset.from_pairs(*random_states(2, 20, 2), 0.1))


@given(seeds)
def test_a_local_energy_is_a_sum_over_the_states_and_has_no_slope_at_rest(seed):
    rest = np.array([0.3, -0.2, 0.1])
    blank = sz.create("phnn", 3, structure="constant", energy="local", width=2, rest=rest)
    model = randomized(blank, seed)
    here, there = (np.asarray(jax.hessian(model.energy)(x)) for x in (rest, rest + 1))
    assert np.abs(np.diag(here - there)).min() > 0
    assert_close(there, np.diag(np.diag(there)), atol=1e-14)
    assert_close(jax.grad(model.energy)(rest), 0 * rest, atol=1e-14)
