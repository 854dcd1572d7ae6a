import json

import jax
import numpy as np
import pytest
from flax import nnx
from support import ROOT, assert_close, random_model

import sympzoo as sz
from sympzoo.models.cards.parameters import Parameter, Similarity
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard

LIMITS = sz.Limits(dt=(0.0, 0.2), states=((-1.0, 1.0), (-1.0, 1.0)))


@pytest.fixture(scope="module")
def model():
    return random_model("p_sympnet", 2, layers=4).with_limits(LIMITS)


def test_a_call_refuses_a_state_and_a_time_outside_the_limits(model):
    with pytest.raises(sz.OutsideLimitsError, match=r"p1 = 1.5 .*-1 to 1.*with_limits\(None\)"):
        model([[0, 0], [0, 1.5]], 0.1)
    with pytest.raises(sz.OutsideLimitsError, match=r"t = 50 .*0 to 10"):
        sz.load("neural_ode.forced_oscillator")([0.5, 0.0], t=50.0)


def test_the_inverse_is_refused_where_it_ends_outside(model):
    free, inner, outer = model.with_limits(None), [0.99, 0.0], [1.01, 0.0]
    assert_close(model.inverse(free(inner, 0.1), 0.1), inner, atol=1e-14)
    with pytest.raises(sz.OutsideLimitsError, match=r"q1 = 1\.01"):
        model.inverse(free(outer, 0.1), 0.1)


def test_under_a_trace_a_step_outside_is_nan_and_so_is_its_derivative(model):
    x, dt = np.array([[0.5, 0.0], [1.5, 0.0], [0.5, 0.0]]), np.array([0.1, 0.1, 0.3])
    result, slopes = jax.jvp(model, (x, dt), (np.ones_like(x), np.ones_like(dt)))
    assert np.isnan(result).all(1).tolist() == np.isnan(slopes).all(1).tolist() == [0, 1, 1]
    assert_close(result[0], model(x[0], 0.1), atol=1e-15)


def test_what_is_known_under_a_trace_still_raises(model):
    with pytest.raises(sz.OutsideLimitsError, match=r"dt = 0\.3"):
        jax.jit(lambda x: model(x, 0.3))(np.zeros(2))


def test_the_limits_follow_parameters_that_change_the_units(model):
    model = model.with_card(
        parameters={"size": Parameter(value=1.0, low=0.1, high=10.0)},
        similarity=Similarity(states=({"size": 1}, {"size": -1}), time={"size": 2}),
    )
    x, sizes = np.array([1.5, 0.0]), np.array([2.0, 1.0, 20.0])
    traced = jax.jit(lambda size: model(x, 0.7, parameters={"size": size}))(sizes)
    assert np.isnan(traced).all(1).tolist() == [False, True, True]
    assert_close(traced[0], model.with_parameters(size=2.0)(x, 0.7), atol=1e-14)
    with pytest.raises(sz.OutsideLimitsError, match=r"p1 = 0.6 .*-0.5 to 0.5"):
        model([0.0, 0.6], 0.1, parameters={"size": 2.0})


def test_limits_do_not_outlive_their_weights(model, tmp_path):
    changed = nnx.clone(model)
    changed.slopes[...] += 0.01
    reloaded = sz.load(sz.save(changed, tmp_path / "model"))
    for each in (changed, reloaded, changed.with_card(dt=0.1), sz.compose(changed, model)):
        with pytest.raises(sz.OutsideLimitsError, match="fit_limits"):
            sz.simulate(each, [0, 0], 0.1, steps=1)
    with pytest.raises(sz.OutsideLimitsError, match=r"fit_limits.*guard=False"):
        sz.export.to_c(changed, tmp_path / "step.c")
    assert not changed.with_limits(LIMITS).card.limits.outdated


def test_another_dtype_or_term_leaves_the_limits_current():
    model = sz.load("phnn.forced_oscillator", dtype="float32")
    for each in (model, model.with_force(None), model.with_damping(0.1)):
        assert not each.card.limits.outdated


def test_limits_saved_with_flat_cuts_admit_the_same_states():
    folder = ROOT / "tests" / "fixtures" / "format-1" / "with_cuts"
    card, states = sz.load(folder).card, json.loads((folder / "limits.json").read_text())
    assert guard.inside(card, np.array(states["inside"]), None, Drive()).all()
    assert not guard.inside(card, np.array(states["outside"]), None, Drive()).any()
