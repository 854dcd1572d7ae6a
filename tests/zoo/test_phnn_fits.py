"""What a fitted pseudo-Hamiltonian network must get right: each term, not only the forecast."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support import assert_close, randomized

import sympzoo as sz

FORCED = sz.system("forced_oscillator")
FREE = sz.system("forced_oscillator", amplitude=0.0)


def damping_of(model):
    return np.diag(model.dissipation(np.zeros(model.dim)))


def oscillator_path(start, force, until, dt):
    def field(t, x):
        return [x[1], -x[0] - 0.3 * x[1] + force(t)]

    times = np.linspace(0, until, round(until / dt) + 1)
    return solve_ivp(field, (0, until), start, "DOP853", times, rtol=1e-12, atol=1e-13).y.T


@pytest.fixture(scope="module")
def forced_model():
    data = FORCED.trajectories(FORCED.sample_states(30, region="ring"), 0.01, steps=1000)
    return sz.fit(sz.create("phnn", dim=2, force="time", rest=[0, 0]), data, iterations=60).model


def test_the_forced_oscillator_is_learned_with_its_damping(forced_model):
    assert damping_of(forced_model)[1] == pytest.approx(0.3, abs=1e-6)
    starts = FORCED.sample_states(10, seed=1, region="ring")
    truth = [oscillator_path(start, lambda t: np.sin(3 * t), 10, 0.01) for start in starts]
    paths = sz.simulate(forced_model, starts, steps=1000)
    assert np.mean((paths - np.stack(truth, axis=1)) ** 2) < 1e-10


@pytest.mark.parametrize("amplitude", [0.0, 0.5])
def test_the_force_can_be_removed_or_replaced(forced_model, amplitude):
    force = (lambda x, t: amplitude * jnp.sin(jnp.pi * t / 2)) if amplitude else None
    path = sz.simulate(forced_model.with_force(force), [3.0, -2.0], steps=5000)
    truth = oscillator_path([3.0, -2.0], lambda t: amplitude * np.sin(np.pi * t / 2), 50, 0.01)
    assert np.mean((path - truth) ** 2) < 1e-8


def test_a_period_is_found_from_derivatives_even_if_an_overtone_is_louder():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(300, 2)), rng.uniform(100, 120, 300)
    force = 0.3 * np.sin(2.1 * t) + np.cos(4.2 * t) + 0.7
    dxdt = np.stack([x[:, 1], -x[:, 0] - 0.3 * x[:, 1] + force], axis=1)
    # The ends of the steps are only Euler's, so the accuracy below must come from the derivatives.
    data = sz.Dataset.from_pairs(x, x + 0.01 * dxdt, 0.01, t=t, dxdt=dxdt)
    model = sz.create("phnn", dim=2, energy="quadratic", force="periodic")
    model = sz.fit(model, data, iterations=25).model
    assert model.force_period() == pytest.approx(2 * np.pi / 2.1, rel=1e-9)
    assert_close(model.vector_field(x, t), dxdt, atol=1e-8)
    # With no rest state named, the constant 0.7 belongs to the energy.
    assert abs(model.force(x, t + 0.005)[:, 1].mean()) < 0.01


@pytest.mark.parametrize("damping", ["diagonal", "constant"])
def test_damping_goes_to_r_and_not_to_a_force_of_the_state(damping):
    model = sz.create("phnn", dim=2, damping=damping, force="state", width=4, force_width=4)
    data = FREE.sample(300, 0.05)
    model = sz.fit(model, data, iterations=30).model
    assert damping_of(model)[1] == pytest.approx(0.3, abs=1e-4)
    assert np.abs(model.force(data.x)).max() < 1e-3


def test_settling_the_split_leaves_the_field_as_it_was():
    model = sz.create("phnn", dim=2, force="local", force_width=2)
    model.learned_force.slope[...] = jnp.array([-0.2])
    model.learned_force.constant[...] = jnp.array([0.4])
    pairs = FREE.sample(200).pairs()
    settled = model.settled(pairs)
    assert_close(settled.vector_field(pairs.x), model.vector_field(pairs.x), atol=1e-13)
    assert damping_of(settled)[1] == pytest.approx(damping_of(model)[1] + 0.2, abs=0.01)
    assert abs(settled.force(pairs.x).mean()) < 1e-12


def test_the_leak_is_put_on_the_right_tank_with_each_friction():
    system = sz.system("tanks")
    data = system.trajectories(system.sample_states(12), steps=50)
    terms = {"damping_on": [0, 1, 2, 3, 4], "force": "local", "force_on": [5, 6, 7, 8]}
    model = sz.create("phnn", dim=9, structure=system.structure, width=2, force_width=16, **terms)
    model = sz.fit(model, data, iterations=25).model
    assert_close(damping_of(model)[:5], [0.03, 0.03, 0.09, 0.03, 0.03], rtol=0.01)
    leaks = np.std(model.force(data.x), axis=0)[5:]
    assert leaks[3] > 50 * leaks[:3].max()


def test_units_do_not_change_the_damping_or_the_input_matrix():
    data = sz.system("damped_oscillator").sample(200, 0.01)
    # Millimetres about 5 m, and milliseconds: q = 1000 q₀ + 5000, p = p₀ / 1000, u = 20 u₀.
    data = dataclasses.replace(
        data, x=data.x * [1e3, 1e-3] + [5e3, 0], dt=1e3 * data.dt, t=1e3 * data.t, u=20 * data.u
    )
    model = sz.create("phnn", dim=2, inputs=1, energy="quadratic")
    model = sz.fit(model, data, iterations=10).model
    assert damping_of(model)[1] == pytest.approx(0.3e-6, rel=1e-6)
    assert_close(model.input_matrix()[:, 0], [0, 1e-6 / 20], atol=1e-10, rtol=1e-6)


def test_a_network_of_tanks_follows_its_equations():
    system = sz.system("tanks", pipes=[(1, 2), (3, 2)], friction=[0.1, 0.2], leaks={1: 4.0})

    def field(t, x):
        (a, b), (one, two, three) = x[:2] / 0.02, 9.81 * x[2:]
        leak = 4 * np.clip(x[2], -0.3, 0.3)
        return [two - one - 0.1 * a, two - three - 0.2 * b, a - leak, -a - b, b]

    start = np.array([0.5, -0.8, 0.1, 0.9, -0.4])
    truth = solve_ivp(field, (0, 0.2), start, "DOP853", rtol=1e-13, atol=1e-14).y[:, -1]
    assert_close(system.flow(start, 0.2), truth, atol=1e-9)


@pytest.mark.parametrize("bad", [{"pipes": [(1, 1)]}, {"friction": [1, 2]}, {"leaks": {5: 1.0}}])
def test_a_bad_network_of_tanks_is_refused(bad):
    with pytest.raises(sz.SympzooError):
        sz.system("tanks", **bad)


def test_centring_a_force_does_not_tilt_the_energy_along_the_conserved_volume():
    tanks = sz.system("tanks")
    options = {"structure": tanks.structure, "damping_on": [0, 1, 2, 3, 4], "force_on": [8]}
    model, pairs = sz.create("phnn", 9, force="state", **options), tanks.sample(20).pairs()
    model = randomized(model).rescaled(pairs)
    settled = model.settled(pairs)
    assert_close(settled.energy(pairs.x), model.energy(pairs.x), atol=1e-9)
