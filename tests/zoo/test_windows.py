"""Fits on windows, forecasts and the report, against the closed form of a damped oscillator."""

import json

import numpy as np
import optax
import pytest
from scipy.linalg import expm
from support import assert_close, random_model
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.training.recordings.segments import Segments
from sympzoo.training.recordings.shooting import WINDOWS
from sympzoo.training.solvers.problem import Problem

DAMPING, T = 0.1, np.arange(100) / 10


def swings(count, *, damping=DAMPING, t=T, seed=0):
    flows = expm(t[:, None, None] * np.array([[0, 1], [-1, -damping]]))
    return np.einsum("tij,rj->rti", flows, np.random.default_rng(seed).normal(size=(count, 2)))


def recorded(x, *, noise=0.0, t=T):
    x = x + noise * np.random.default_rng(1).normal(size=x.shape)
    return sz.Dataset.from_trajectories(t, x, missing=True)


def oscillator(**options):
    return sz.create("phnn", dim=2, energy="quadratic", rest=[0, 0], integrator="rk4", **options)


def without_momentum(x):
    return x * [1, np.nan]


@pytest.fixture(scope="module")
def from_positions():
    x = without_momentum(swings(10))
    x[:, 40:43] = np.nan
    return sz.fit(oscillator(), recorded(x, noise=0.003))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [("float32", {}), ("float64", {"optimizer": optax.adam(1e-2), "iterations": 6})],
)
def test_windows_also_fit_in_float32_and_by_optax(dtype, options):
    model = sz.create("phnn", 2, energy="quadratic", integrator="rk4", dtype=dtype)
    result = sz.fit(model, recorded(swings(8), noise=0.003), window=20, **options)
    assert result.window > 10
    assert result.history[-1].number <= options.get("iterations", 1000)
    assert result.validation_mse < 2 * 0.003**2


def test_the_jacobian_of_windows_is_the_derivative_of_their_errors():
    model = random_model("p_sympnet", dim=2, layers=2, degree=3)
    x = np.array(sz.simulate(model, [0.3, 0.4], 0.2, steps=19))
    data = sz.Dataset.from_trajectories(0.2 * np.arange(20), without_momentum(x), missing=True)
    segments = (
        Segments.of(model, data, x, [slice(0, 12), slice(12, 20)])
        .cut(6)
        .with_noise(np.array([1e-7]))
    )
    problem = Problem.of(model, segments.samples(...), np.ones(1), objective=WINDOWS)
    direction = np.random.default_rng(0).normal(size=problem.start.shape)
    ahead, behind = (problem.terms(problem.start + step * direction) for step in (1e-6, -1e-6))
    ((_, jacobian),) = problem.jacobians(problem.start, np.ones(problem.errors))
    assert np.abs(jacobian @ direction).max() > 1e-6
    assert_close(jacobian @ direction, (ahead - behind).ravel() / 2e-6, atol=1e-8)


def test_noisy_data_is_fitted_on_windows_and_better_than_by_single_steps():
    data, fresh = recorded(swings(10), noise=0.1), recorded(swings(5, seed=1))
    windows, steps = sz.fit(oscillator(), data), sz.fit(oscillator(), data, window=1)
    assert (windows.window, steps.window) == (99, 1)
    assert windows.validation_mse == pytest.approx(0.1**2, rel=0.35)
    good, poor = (sz.forecast(each.model, fresh, warmup=1).rmse.max() for each in (windows, steps))
    assert good < 0.01 and good < poor / 3


def test_exact_data_stays_on_single_steps_even_where_it_is_rough():
    u = np.random.default_rng(0).uniform(-1, 1, (201, 1))
    data = sz.system("damped_oscillator").trajectories([1.0, 0.0], 0.1, steps=200, u=u)
    result = sz.fit(sz.create("phnn", dim=2, energy="quadratic", inputs=1), data, iterations=12)
    assert result.window == 1 and result.validation_mse < 1e-12


def test_windows_can_be_asked_for_on_uneven_steps():
    t = np.cumsum(np.random.default_rng(0).uniform(0.05, 0.15, 100))
    result = sz.fit(oscillator(), recorded(swings(10, t=t), t=t), window=99, iterations=30)
    assert result.window == 99
    assert result.model.dissipation([0, 0])[1, 1] == pytest.approx(DAMPING, rel=1e-4)


def test_positions_alone_give_forecasts_of_fresh_runs(from_positions):
    truth = swings(5, seed=1)
    ahead = sz.forecast(from_positions.model, recorded(without_momentum(truth)), warmup=10)
    assert ahead.starts.tolist() == [9, 109, 209, 309, 409]
    assert np.isnan(ahead.rmse[1]) and ahead.rmse[0] < 0.002
    assert_close(ahead.x.reshape(truth.shape)[:, 10:, 0], truth[:, 10:, 0], atol=0.01)


def test_a_forecast_sees_nothing_after_its_warm_up(from_positions):
    x = without_momentum(swings(5, seed=1))
    changed = x + (np.arange(100) >= 10)[:, None]
    one, other = (sz.forecast(from_positions.model, recorded(v), warmup=10) for v in (x, changed))
    assert_close(one.x, other.x, atol=1e-6, equal_nan=True)
    assert other.rmse[0] == pytest.approx(1, abs=0.01)


def test_an_estimated_state_starts_a_simulation(from_positions):
    model, truth = from_positions.model, swings(1)[0]
    state = sz.estimate_state(model, recorded(without_momentum(truth[:20]), t=T[:20]))
    assert_close(sz.simulate(model, state, steps=80)[:, 0], truth[19:, 0], atol=0.005)


def test_the_report_gives_the_damping_once_a_mass_sets_the_scale_of_the_momentum(from_positions):
    (note,) = (unscaled := sz.report(from_positions)).notes
    assert "does not determine damping on p1" in note and "damping" not in unscaled.figures
    report = sz.report(sz.fit(oscillator(mass=[[1]], momenta=True), from_positions.data))
    assert report.figures["damping"] == {"p1": pytest.approx(DAMPING, rel=0.05)}
    assert report.figures["missing_values"] == 30 and report.notes == []
    titles = [ax.get_title() for ax in sz.plots.fit_report(report).axes]
    assert titles[2:] == ["Training", "Learned energy of the data", "Damping"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (recorded(without_momentum(swings(2))), {"window": 1}, "Hidden states cannot be found"),
        (recorded(swings(2)), {"window": 2.5}, "window must be a whole number"),
        (sz.Dataset.from_pairs(*swings(2), 0.1), {"window": 5}, "separate pairs"),
        (recorded(swings(2) * np.nan), {}, "no measured value"),
    ],
)
def test_windows_that_cannot_be_fitted_are_refused(data, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.fit(oscillator(), data, **options)


@pytest.mark.parametrize("damping", [0.0, 0.02])
def test_the_command_saves_a_model_and_says_if_the_data_loses_energy(tmp_path, damping):
    t = np.arange(600) / 30 * 3
    rows = np.column_stack([t / 3, swings(1, damping=damping, t=t)[0]])
    np.savetxt(tmp_path / "swing.csv", rows, ["%.3f", "%.12f", "%.12f"], header="t angle rate")
    arguments = ["p_sympnet", tmp_path / "swing.csv", "-o", tmp_path / "swing", "--json"]
    arguments += ["--set", "degree=2", "--set", "layers=4"]
    run = CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False)
    notes = " ".join(json.loads(run.stdout)["notes"])
    assert ("loses energy" in notes and "Fit a phnn" in notes) == (damping > 0)
    assert (tmp_path / "swing.png").read_bytes().startswith(b"\x89PNG")
    model = sz.load(tmp_path / "swing")
    assert model.card.state_names == ("angle", "rate") and model.card.limits.fixed_step
    model([0.0, 0.0], 1 / 30)
    with pytest.raises(sz.OutsideLimitsError):
        model([0.0, 0.0], 0.035)


def test_a_periodic_model_is_scored_alike_on_wrapped_angles():
    model = random_model("fourier_sympnet", dim=2, angles=[0])
    x = np.column_stack([T, np.ones(100)])
    plain, wrapped = (sz.evaluate(model, recorded(v)).mse for v in (x, x % (2 * np.pi)))
    assert wrapped == pytest.approx(plain, rel=1e-9)
