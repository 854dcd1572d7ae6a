import numpy as np
import pytest
from support import assert_close

import sympzoo as sz
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.running import guard
from sympzoo.training.limits.builder import limited_to_region
from sympzoo.training.limits.enclosing import box_domain, enclose

PENDULUM = sz.system("pendulum")


def admitted(model, x):
    return guard.inside(model.card, np.asarray(x, float), None, Drive())


@pytest.fixture(scope="module")
def one_orbit():
    data = PENDULUM.trajectories([2.0, 0.0], 0.1, steps=200)
    return sz.fit(sz.create("p_sympnet", 2, layers=12), data, iterations=100)


def test_the_empty_middle_of_one_orbit_is_refused_and_the_orbit_never_is(one_orbit):
    model, middle = one_orbit.model, [0.5, 0.0]
    assert np.abs(model.with_limits(None)(middle) - PENDULUM.flow(middle, 0.1)).max() > 1e-4
    with pytest.raises(sz.OutsideLimitsError, match="too far from its data"):
        model(middle)
    assert np.isfinite(sz.simulate(model, [2.0, 0.0], steps=300_000, every=1000)).all()


def test_admitted_states_meet_the_aim_and_the_stated_error(one_orbit):
    model = one_orbit.model
    x = np.random.default_rng(0).uniform(-3, 3, (2_000_000, 2))
    x = x[admitted(model, x)][:2000]
    errors = np.abs(model(x) - PENDULUM.flow(x, 0.1)).max(0)
    assert len(x) > 20
    assert errors.max() < max(100 * one_orbit.validation_mse**0.5, 1e-6 * 4)
    assert (errors < model.card.limits.error.worst).all()
    assert max(model.card.limits.error.worst) < 100 * errors.max()


@pytest.mark.parametrize("name", ["step.onnx", "step.c", "step.fmu"])
def test_a_thin_ring_travels_into_every_format(one_orbit, name, tmp_path):
    sz.export.to_file(one_orbit.model, tmp_path / name)
    report = sz.export.check_parity(one_orbit.model, tmp_path / name)
    assert report.passed and "guard" in report.checks


def test_limits_are_set_anew_without_a_change_of_weights(one_orbit):
    data, held_out = one_orbit.data, one_orbit.held_out
    again = sz.fit_limits(one_orbit.model.with_limits(None), data, validation=held_out)
    assert (again(data.x) == one_orbit.model(data.x)).all()
    assert not admitted(again, [0.5, 0.0])


def test_fresh_pairs_are_admitted_and_wild_corners_are_not():
    system = sz.system("double_pendulum")
    result = sz.fit(sz.create("p_sympnet", 4), system.sample(500, 0.1), iterations=200)
    assert sz.evaluate(result.model, system.sample(2000, 0.1, seed=1)).outside < 0.01
    x = guard.domain(result.model.card).sample(2000, np.random.default_rng(1))
    errors = np.abs(result.model(x) - system.flow(x, 0.1)).max(1)
    assert np.quantile(errors, 0.999) < 100 * result.validation_mse**0.5


def test_two_islands_are_enclosed_without_the_sea_between_them():
    def excess(x):
        return np.hypot(np.abs(x[:, 0]) - 2, x[:, 1]) ** 4

    x = np.random.default_rng(0).uniform(-3, 3, (20_000, 2))
    inside = enclose(x[excess(x) < 0.5], (), excess)[0].contains(x)
    assert inside[excess(x) < 0.5].all() and excess(x[inside]).max() < 2


@pytest.mark.parametrize(
    ("angles", "expected"),
    [
        ([-1, 0, 1], (-1.1, 1.1)),
        ([3, 3.2, 3 - 2 * np.pi], (2.99, 3.21)),
        (np.arange(0, 9, 0.3), None),
    ],
)
def test_an_angle_is_unbounded_only_if_the_data_goes_round(angles, expected):
    (interval,) = box_domain(np.array(angles, float)[:, None], (0,)).box.intervals
    assert interval == pytest.approx(expected)


def oscillator(dt):
    data = sz.system("damped_oscillator").sample(100, dt)
    return sz.fit(sz.create("phnn", 2, inputs=1, energy="quadratic"), data, iterations=10).model


def test_a_field_takes_a_shorter_step_only_if_its_data_determines_it():
    x, u, fine = [0.5, 0.5], [0.2], oscillator(0.1)
    assert_close(fine(x, 0.03, u=u), sz.system("damped_oscillator").flow(x, 0.03, u=u), atol=1e-7)
    assert fine.card.limits.only_step == 0.1
    for model, dt in ((fine, 0.11), (oscillator(1.5), 0.75)):
        with pytest.raises(sz.OutsideLimitsError, match="dt = "):
            model(x, dt, u=u)


def test_the_valid_states_of_a_family_depend_on_its_parameters():
    """The true flow here is the model's own step, with an error that is steep beyond |x| = k."""
    model = sz.create("p_sympnet", 2, layers=2, parameters={"k": (1.0, 2.0)})

    def flow(starts):
        radii = np.linalg.norm(starts.x, axis=1) / starts.drive.parameters["k"]
        return np.asarray(model(starts.x, 0.1)) + 1e-9 * radii[:, None] ** 12

    rng = np.random.default_rng(0)
    k, x = rng.uniform(1, 2, 2000), rng.normal(size=(2000, 4))
    x = k[:, None] * x[:, :2] / np.linalg.norm(x, axis=1, keepdims=True)
    pairs = Pair(x, x, np.full(2000, 0.1), Drive(parameters={"k": k}))
    pairs = pairs._replace(x_next=flow(pairs))
    family = limited_to_region(model, pairs, flow, steps=(0.1, 0.1), states=x, parameters={"k": k})
    assert admitted(family.with_parameters(k=1.9), [1.6, 0.0])
    with pytest.raises(sz.OutsideLimitsError, match="too far"):
        family([1.6, 0.0], parameters={"k": 1.1})
