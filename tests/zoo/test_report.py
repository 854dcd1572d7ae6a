"""The report says when a model is not to be trusted, and only then."""

import dataclasses

import numpy as np
import pytest
from scipy.linalg import expm
from support import assert_close

import sympzoo as sz


def swings(starts, t, damping=0.3):
    flows = expm(t[:, None, None] * np.array([[0, 1], [-1, -damping]]))
    return sz.Dataset.from_trajectories(t, np.einsum("tij,rj->rti", flows, starts))


def oscillator():
    return sz.create("phnn", dim=2, energy="quadratic", rest=[0, 0])


@pytest.mark.parametrize("dt", [0.5, 2.5, 7.0])
def test_terms_are_given_only_where_the_step_determines_them(dt):
    data = swings(np.random.default_rng(0).normal(size=(30, 2)), dt * np.arange(3))
    report = sz.report(sz.fit(oscillator(), data))
    if dt < 1:
        assert_close(report.figures["damping"]["p1"], 0.3, atol=1e-3)
        assert not report.notes
    else:
        assert "damping" not in report.figures | report.terms
        assert "terms are not determined" in str(report)


def test_a_model_that_runs_away_is_called_unstable_though_its_forecasts_are_good():
    """It learns a slow growth, and is then judged on a long swing that keeps its size."""
    growing = swings(np.random.default_rng(0).normal(size=(30, 2)), np.arange(3) / 5, -0.004)
    result = sz.fit(sz.create("neural_ode", 2, width=1, integrator="rk4"), growing, iterations=30)
    steady = swings([[0.1, 0.0]], np.arange(8000) / 5, damping=0.0)
    start = steady.only([slice(0, 99)])
    report = sz.report(dataclasses.replace(result, data=steady, held_out=start))
    assert report.figures["forecast_rmse"]["x1"] < 0.003
    assert report.figures["whole_run_rmse"]["x1"] > 0.3
    assert "The model is unstable, and the data is not" in str(report)


def test_a_swing_that_dies_away_is_not_called_poor_and_its_notes_are_shown():
    data = swings([[1.0, 0.0]], np.arange(1500) / 5)
    noise = np.random.default_rng(0).normal(0, 1e-3, data.x.shape)
    data = dataclasses.replace(data, x=data.x + noise, notes=("The last line was cut.",))
    model = sz.create("phnn", 2, energy="quadratic", integrator="rk4")
    assert sz.report(sz.fit(model, data)).notes == ["The last line was cut."]


def test_runs_of_very_different_lengths_are_forecast_alike():
    model = sz.from_matrix(expm(0.1 * np.array([[0, 1], [-1, 0]])), 0.1)
    short = swings(np.random.default_rng(0).normal(size=(100, 2)), np.arange(3) / 10, damping=0.0)
    data = short.followed_by(swings([[1.0, 0.0]], np.arange(2000) / 10, damping=0.0))
    ahead = sz.forecast(model, data, warmup=1)
    assert ahead.steps == 1999
    assert_close(np.delete(ahead.x - data.x, ahead.starts, axis=0), 0, atol=1e-10)
