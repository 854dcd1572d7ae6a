import jax
import numpy as np
import pytest
from scipy.linalg import expm
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.cards.shapes import Ellipsoid
from sympzoo.models.running import rollout
from sympzoo.models.weights import assign


@pytest.fixture(scope="module")
def drift():
    """The flow of H = p, so that q grows by dt at each step."""
    model = sz.create("p_sympnet", 2, layers=1, degree=3)
    assign(model.directions, [0.0, 1.0])
    assign(model.slopes, [1.0, 0.0, 0.0])
    limits = sz.Limits(dt=(0.25, 0.5), states=((-1.0, 1.1), None))
    return model.with_card(dt=0.25, limits=limits, state_names=("height", "push"))


def test_every_keeps_each_kth_state(drift):
    path = sz.simulate(drift, [[0, 0], [1, 7]], steps=12, every=4, extrapolate=True)
    np.testing.assert_array_equal(path[..., 0], [[0, 1], [1, 2], [2, 3], [3, 4]])


def test_leaving_the_limits_names_the_step_the_value_and_the_limit(drift):
    with pytest.raises(
        sz.OutsideLimitsError, match=r"x0\[1\].* After 3 steps, height = 1.25 .*1.1"
    ):
        sz.simulate(drift, [[-1, 0], [0.5, 0]], steps=20)


def test_the_ellipsoid_is_a_limit_too(drift):
    circle = Ellipsoid(centre=(0.0, 0.0), axes=((1.0, 0.0), (0.0, 1.0)))
    with pytest.raises(
        sz.OutsideLimitsError, match=r"After 3 steps.* height = 0.75, push = 0.8 .*too far from"
    ):
        sz.simulate(drift.with_limits(sz.Limits(shapes=(circle,))), [0, 0.8], steps=9)


def test_a_step_outside_the_limits_is_refused(drift):
    for use in (lambda: drift([0, 0], 0.6), lambda: sz.simulate(drift, [0, 0], 0.6, steps=1)):
        with pytest.raises(sz.OutsideLimitsError, match=r"dt = 0.6 .*0.25 to 0.5"):
            use()
    assert drift.with_limits(None)([0, 0], 0.6)[0] == 0.6


def test_under_jit_a_run_that_leaves_the_limits_is_nan(drift):
    path = jax.jit(lambda x: sz.simulate(drift, x, steps=4))(np.array([[0.0, 0], [1, 0]]))
    assert path[-1, 0, 0] == 1
    assert np.isnan(path[:, 1]).all()


@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
def test_the_derivatives_of_such_a_run_are_nan_too(drift, derivative):
    slope = derivative(lambda x: sz.simulate(drift, x, steps=4)[-1, 0])
    assert slope(np.array([0.0, 0.0]))[0] == 1
    assert np.isnan(slope(np.array([1.0, 0.0]))[0])


def test_overflow_is_an_error(drift):
    with pytest.raises(sz.SympzooError, match="After 1 steps, the step has no finite result"):
        sz.simulate(drift, [0, 0], 1e308, steps=5, extrapolate=True)


def test_a_run_in_legs_is_the_same_run(monkeypatch):
    model = random_model("phnn", 2, force="time", inputs=1, integrator="rk4")
    options = {"steps": 14, "every": 2, "t0": 0.3, "u": random_states(14, 1)}
    whole = sz.simulate(model, [0.1, 0.2], 0.1, **options)
    monkeypatch.setattr(rollout, "STEPS_IN_A_LEG", 5)
    assert_close(sz.simulate(model, [0.1, 0.2], 0.1, **options), whole, atol=1e-15)


def test_a_run_that_has_failed_is_not_carried_on(drift):
    with pytest.raises(sz.OutsideLimitsError, match="After 5 steps"):
        sz.simulate(drift, [0, 0], steps=10**14, every=10**6)


def test_a_new_state_or_step_compiles_nothing(drift, caplog):
    sz.simulate(drift, [0.0, 0.0], 0.25, steps=2)
    with jax.log_compiles():
        sz.simulate(drift, (-1, 3), np.float32(0.5), steps=2)
        assert not caplog.records
        sz.simulate(drift, np.zeros((7, 2)), steps=2)
        assert caplog.records


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x0": [0, 0, 0]}, r"last axis of length 2, got \(3,\)"),
        ({"x0": [0, np.nan]}, "NaN"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": 5, "every": 2}, "not a multiple"),
        ({"steps": 10**12}, "Keep fewer"),
        ({"u": [1.0]}, "takes no u"),
        ({"dt": [0.25, 0.3, 0.4]}, "batch"),
    ],
)
def test_bad_arguments_are_named(drift, arguments, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.simulate(drift, **{"x0": [[0, 0], [0, 1]], "steps": 2} | arguments)


def test_a_force_may_ignore_the_time():
    model = sz.load("forced_oscillator").with_force(lambda x, t: -0.2 * x[1])
    exact = expm(10 * np.array([[0, 1], [-1, -0.5]])) @ [0.1, 0]
    assert_close(sz.simulate(model, [0.1, 0], 0.1, steps=100)[-1], exact, atol=1e-4)


def test_an_empty_batch_has_an_empty_path(drift):
    assert sz.simulate(drift, np.zeros((0, 2)), steps=3).shape == (4, 0, 2)


def test_held_inputs_are_not_copied_for_every_step():
    model = random_model("phnn", 2, inputs=1, integrator="rk4")
    held = sz.simulate(model, [0.1, 0.2], 0.1, steps=5, u=[0.5])
    assert_close(held, sz.simulate(model, [0.1, 0.2], 0.1, steps=5, u=np.full((5, 1), 0.5)))
    narrow = model.with_limits(sz.Limits(inputs=((0.0, 0.1),)))
    with pytest.raises(sz.OutsideLimitsError, match="After 0 steps"):
        sz.simulate(narrow, [0.1, 0.2], 0.1, steps=10**14, every=10**14, u=[0.5])


@pytest.mark.parametrize(
    "options",
    [{"force": "time", "inputs": 1}, {"inputs": 1, "smooth_inputs": True}, None],
    ids=["time and inputs", "smooth inputs", "sympnet"],
)
def test_a_backward_run_retraces_the_forward_one(options):
    model = random_model("phnn" if options else "p_sympnet", 2, **options or {"layers": 4})
    u = random_states(10 + model.uses_next_input, 1) if options else None
    forth = sz.simulate(model, [0.1, 0.2], 0.1, steps=10, t0=0.3, u=u)
    back = sz.simulate(
        model, forth[-1], 0.1, steps=10, t0=1.3, u=options and u[::-1], backward=True
    )
    assert np.abs(forth[-1] - forth[0]).max() > 0.01
    assert_close(back[::-1], forth, atol=1e-13)


def test_a_backward_run_stops_before_a_state_outside_the_limits(drift):
    assert sz.simulate(drift, [1.25, 0], steps=9, backward=True)[-1, 0] == -1
    with pytest.raises(sz.OutsideLimitsError, match=r"After 9 steps, height = -1.25"):
        sz.simulate(drift, [1.25, 0], steps=10, backward=True)


@pytest.mark.parametrize("x64", [True, False])
def test_a_rotating_angle_keeps_its_precision_in_float32(x64):
    start, options = np.array([2000 * np.pi + 0.1, 2.3]), {"steps": 100_000, "every": 1000}
    exact = np.asarray(sz.simulate(sz.load("fourier_sympnet.pendulum"), start, **options))
    with jax.enable_x64(x64):
        path = sz.simulate(sz.load("fourier_sympnet.pendulum", dtype="float32"), start, **options)
    energy, expected = (x[:, 1] ** 2 / 2 - np.cos(x[:, 0]) for x in (np.asarray(path), exact))
    assert path[-1, 0] - path[0, 0] > 10_000
    assert_close(path[0], start, atol=1e-7)
    assert_close(energy, expected, atol=options["steps"] * np.finfo("float32").eps)


def test_a_time_that_float32_blurs_is_refused():
    model = sz.create("phnn", 2, force="periodic", dtype="float32")
    data = sz.Dataset.from_trajectories(1.7e9 + np.arange(9) / 8, random_states(9, 2))
    for use in (
        lambda: sz.simulate(model, [0, 0], 0.1, steps=3, t0=1.7e9),
        lambda: sz.simulate(model, [0, 0], 0.1, steps=10**6),
        lambda: model([0, 0], 0.1, t=1.7e9),
        lambda: sz.fit(model, data),
    ):
        with pytest.raises(sz.SympzooError, match="float32 holds the time only to"):
            use()
    run = jax.jit(lambda t0: sz.simulate(model, [0, 0], 0.1, steps=3, t0=t0))
    assert np.isfinite(run(0.0)).all() and np.isnan(run(1.7e9)).all()
