"""Parameters in a fit: given by the data, held or estimated."""

import numpy as np
import pytest
from support import assert_close

import sympzoo as sz


def spring(x, *, stiffness):
    return (x[1] ** 2 + stiffness * x[0] ** 2) / 2


def drag(x, t, *, damping):
    return -damping * x[1]


def grey_box(**parameters):
    options = {"energy": spring, "force": drag, "scheme": "symmetric6"}
    return sz.create("hnn", 2, parameters={"stiffness": 1, "damping": 0.1} | parameters, **options)


@pytest.fixture(scope="module")
def ringing():
    return sz.system("forced_oscillator", stiffness=4.0, amplitude=0.0).sample(40, dt=0.02)


@pytest.fixture(scope="module")
def springs():
    rng = np.random.default_rng(0)
    x, k = rng.uniform(-1, 1, (200, 2)), rng.uniform(1, 2, 200)
    return sz.Dataset.from_pairs(x, swung(x, k), 0.1, parameters={"k": k})


def swung(x, k):
    w, (q, p) = np.sqrt(k), np.transpose(x)
    cos, sin = np.cos(0.1 * w), np.sin(0.1 * w)
    return np.stack([cos * q + sin * p / w, cos * p - sin * q * w], axis=-1)


def test_a_column_of_the_data_makes_a_family(springs):
    blank = sz.create("p_sympnet", 2, layers=4, degree=2, parameters={"k": 1.5})
    model = sz.fit(blank, springs, iterations=30).model
    x = np.array([0.3, -0.4])
    assert_close(model.with_parameters(k=1.234)(x), swung(x, 1.234), atol=1e-7)
    with pytest.raises(sz.OutsideLimitsError, match=r"k = 2\.5"):
        model.with_parameters(k=2.5)


def test_a_new_model_estimates_what_the_data_lacks(ringing, tmp_path):
    model = sz.fit(grey_box(), ringing, iterations=20).model
    assert model.parameters == pytest.approx({"stiffness": 4.0, "damping": 0.3}, rel=1e-9)
    loaded = sz.load(sz.save(model, tmp_path / "m"), energy=spring, force=drag)
    assert_close(sz.simulate(loaded, ringing.x[0], steps=1)[1], ringing.x[1], atol=1e-8)


def test_an_estimate_stays_in_its_range_and_a_frozen_term_keeps_its_own(ringing):
    model = sz.fit(grey_box(stiffness=(1, 3)), ringing, freeze=["force"], iterations=20).model
    assert model.parameters == pytest.approx({"stiffness": 3.0, "damping": 0.1}, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "estimate", "message"),
    [
        ({}, [], "varies k, which is not a parameter"),
        ({"parameters": {"k": 1, "c": 1}}, [], "no values of c"),
        ({"parameters": {"k": 1}}, ["k"], "gives k, so there is nothing to estimate"),
        ({"parameters": {"k": 1}}, ["kk"], "Unknown parameter"),
    ],
)
def test_a_parameter_that_does_not_suit_the_data_is_named(springs, options, estimate, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.fit(sz.create("p_sympnet", 2, **options), springs, estimate=estimate)
