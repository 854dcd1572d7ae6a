"""Known physics with unknown constants, seen through outputs that are no states."""

import functools

import numpy as np
import pytest
from scipy import signal
from scipy.linalg import toeplitz
from support import assert_close

import sympzoo as sz
from sympzoo.training.scoring.residuals import share_from_inputs

MASS, STIFFNESS, VISCOUS, DT = 2.0, 50.0, 1.5, 0.02
A, B = np.array([[0, 1 / MASS], [-STIFFNESS, -VISCOUS / MASS]]), np.array([[0.0], [1.0]])
C, D = A[1:] / MASS, B[1:] / MASS  # An accelerometer.


def recording(seed, noise=0.0, rows=600):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=rows // 10).repeat(10)
    _, y, _ = signal.dlsim(signal.cont2discrete((A, B, C, D), DT), u, x0=[0.02, 0.1])
    y = y[:, 0] + noise * rng.normal(size=rows)
    return sz.Dataset.from_trajectories(DT * np.arange(rows), None, u, y=y, output_names=["a"])


@functools.cache
def fitted():
    model = sz.create(
        "phnn",
        2,
        inputs=1,
        energy="p^2/(2*mass) + k*q^2/2 + level",
        damping="b",
        input_matrix=[[0], [1]],
        output="(u - k*q - b*p/mass) / mass",
        parameters={"mass": 1.5, "k": (40, 1, 200), "b": 1.0, "level": 1.0},
        integrator="rk4",
    )
    return sz.fit(model, recording(0, noise=0.01))


def test_constants_come_out_in_the_users_units_from_an_accelerometer_alone(tmp_path):
    model = sz.load(sz.save(fitted().model, tmp_path / "box"))
    found = [model.parameters[name] for name in ("mass", "k", "b")]
    assert_close(found, [MASS, STIFFNESS, VISCOUS], rtol=0.01)
    assert (model.signature.outputs, model.signature.measured) == (("a",), ())
    ahead = sz.forecast(fitted().model, recording(1))
    assert ahead.rmse.shape == (1,)
    assert ahead.figures["forecast_rmse"]["a"] == ahead.rmse[0] < 0.05


def test_a_learned_output_forecasts_fresh_data():
    model = sz.create("phnn", 2, inputs=1, outputs=1, energy="quadratic", integrator="rk4")
    model = sz.fit(model, recording(0), iterations=40).model
    assert sz.forecast(model, recording(1)).rmse[0] < 1e-3


def test_a_file_may_hold_outputs_and_no_state(tmp_path):
    (file := tmp_path / "run.csv").write_text("t,u,y,other\n0,1,5,9\n1,2,,9\n2,3,7,9\n")
    data = sz.read_csv(file, inputs="u", outputs="y")
    assert (data.dim, data.output_names) == (0, ("y",))
    assert_close(data.y[:, 0], [5, np.nan, 7], equal_nan=True)
    both = sz.read_csv(file, state="other,p", observed="other", inputs="u", outputs="y")
    assert_close(both.measured[0], [9, 5])
    with pytest.raises(sz.SympzooError, match="has 0 outputs, and the data has 1"):
        sz.fit(sz.create("phnn", 2, inputs=1), data)


def test_a_constant_that_the_data_cannot_determine_gets_no_figure():
    errors, report = fitted().standard_errors, sz.report(fitted())
    assert errors["level"] == np.inf
    assert list(report.figures["parameters"]) == ["mass", "k", "b"]
    assert any("does not determine level" in note for note in report.notes)
    assert_close(errors[f"damping on {fitted().model.card.state_names[1]}"], errors["b"], rtol=1e-6)
    assert report.figures["residual_from_inputs"] == {"a": 0.0}


@pytest.mark.parametrize("memory", [0.0, 0.9])
def test_standard_errors_are_those_of_least_squares_under_the_true_noise(memory):
    """ẋ = a u + b, so each step's error is linear in the constants."""
    rng, count = np.random.default_rng(0), 4000
    columns = np.column_stack([np.sin(np.arange(count) / 50) + 0.5, np.ones(count)])
    noise = 0.01 * signal.lfilter([1], [1, -memory], rng.normal(size=count))
    x = rng.normal(size=(count, 1))
    x_next = x + (columns @ [2.0, 0.5] + noise)[:, None]
    data = sz.Dataset.from_pairs(x, x_next, 1.0, u=columns[:, 0])
    terms = {"structure": [[0]], "energy": "x^2", "damping": None, "force": "a*u + b"}
    model = sz.create("phnn", 1, inputs=1, **terms, parameters={"a": 1.0, "b": 1.0})
    result = sz.fit(model, data, validation=0, window=1, keep_outliers=True)

    inverse = np.linalg.pinv(columns)
    covariance = inverse @ toeplitz(memory ** np.arange(count)) @ inverse.T * 1e-4 / (1 - memory**2)
    expected = np.sqrt(covariance.diagonal())
    assert_close([result.standard_errors[name] for name in "ab"], expected, rtol=0.15)
    assert_close(result.correlations["a", "b"], covariance[0, 1] / expected.prod(), atol=0.03)


def test_a_residual_that_follows_the_input_is_told_from_coloured_noise():
    rng = np.random.default_rng(0)
    u, noise = (signal.lfilter([1], [1, -0.95], rng.normal(size=2000)) for _ in range(2))
    assert share_from_inputs(noise, u[:, None]) == 0
    assert_close(share_from_inputs(noise + np.roll(u, 3), u[:, None]), 0.5, atol=0.05)
