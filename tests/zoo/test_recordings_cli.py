"""The commands that follow a user's recording, against the exact motion of a driven spring."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lsim
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.models.cards.card import with_past_names
from sympzoo.models.cards.migration import migrated

NAME = "phnn.damped_oscillator"
T = 2.0 + 0.1 * np.arange(60)
U = 0.8 * np.sign(np.sin(1.3 * T))
SPRING = [[0, 1], [-1, -0.3]], [[0], [1]], np.eye(2), np.zeros((2, 1))
X = lsim(SPRING, U, T - T[0], X0=[1.0, 0.0], interp=False)[2]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def recording(tmp_path):
    table = pd.DataFrame({"Time [s]": T.round(1), "U": U, "q": X[:, 0], "p": X[:, 1]})
    table.to_csv(tmp_path / "run.csv", sep=";", decimal=",", index=False)
    return tmp_path / "run.csv"


def test_simulate_follows_the_inputs_of_a_file(recording, tmp_path):
    outputs = "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.svg"
    run("simulate", NAME, "--x0", "1,0", "--drive", recording, *outputs)
    assert_close(pd.read_csv(outputs[1]), np.column_stack([T, X]), atol=1e-6)
    assert "Energy budget" in outputs[3].read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (NAME, ["--t0", 0.1], "leave out"),
        (NAME, ["--steps", 60], "inputs for 59 steps"),
        (NAME, ["--plot", "a.txt"], "picture format"),
        ("pendulum", [], "takes no inputs"),
    ],
)
def test_a_drive_that_does_not_suit_is_refused(recording, name, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        run("simulate", name, "--x0", "1,0", "--drive", recording, *options)


def followed(tmp_path, times, values, *options):
    pd.DataFrame({"t": times, "volts": values}).to_csv(tmp_path / "u.csv", index=False)
    options = "--x0", "1,0", "--drive", tmp_path / "u.csv", "--inputs", "volts", *options
    return np.loadtxt(run("simulate", NAME, *options).stdout.splitlines()[1:], delimiter=",")


def test_a_drive_may_jitter_or_list_its_changes_alone(tmp_path):
    jitter = np.append(0, np.random.default_rng(0).normal(0, 0.002, 59))
    changes = np.diff(U, prepend=9, append=9)[:-1] != 0
    changes[-1] = True
    for times, values in ((T + jitter, U), (T[changes], U[changes])):
        table = followed(tmp_path, times, values, "--dt", 0.1, "--every", 2)
        assert_close(table, np.column_stack([T, X])[::2], atol=1e-6)


@pytest.mark.parametrize(
    ("times", "values", "message"),
    [
        ([0, 1, 2], [0, np.nan, 0], "line 3: volts has no value"),
        ([0, 2, 1], [0, 0, 0], "line 4: time must increase"),
        ([0], [0], "when the inputs end"),
        ([0, 1e12], [0, 0], "more than 100,000,000 steps"),
    ],
)
def test_a_bad_drive_is_refused(tmp_path, times, values, message):
    with pytest.raises(sz.SympzooError, match=message):
        followed(tmp_path, times, values)


def test_states_in_another_order_than_the_models_are_refused(recording, tmp_path):
    with pytest.raises(sz.SympzooError, match="has p, q, and the model has them in the order q, p"):
        run("forecast", NAME, recording, "--state", "p,q")
    with pytest.raises(sz.SympzooError, match="positions must come before their momenta"):
        run("fit", "phnn", recording, "--state", "p,q", "--inputs", "u", "-o", tmp_path / "new")


def test_a_forecast_in_other_units_names_the_limit_that_it_passes():
    data = sz.Dataset.from_trajectories(T, 20 * X, U[:, None])
    far, outside = sz.forecast(sz.load(NAME), data, warmup=1).notes[-2:]
    assert "far from the data" in far
    assert "q = 20 is outside" in outside


def test_forecast_scores_a_recording_and_finds_its_hidden_state(recording, tmp_path):
    outputs = "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.svg"
    result = run("forecast", NAME, recording, "--observed", "q", "--warmup", 10, "--json", *outputs)
    figures = json.loads(result.stdout)
    assert figures["forecast_steps"] == 50
    assert figures["forecast_rmse"]["q"] < 1e-4
    assert figures["data_deviation"] == {"q": pytest.approx(X[:, 0].std())}
    table = pd.read_csv(outputs[1])
    assert table["p"][:10].isna().all()
    assert_close(table["p"][10:], X[10:, 1], atol=1e-4)
    assert "Forecasts of q" in outputs[3].read_text()


def test_a_model_of_past_inputs_gets_them_from_the_one_column(recording, tmp_path):
    late = sz.create("phnn", 2, inputs=2, input_matrix=[[0, 0], [0, 1]], damping=0.3, width=1)
    sz.save(late.with_card(input_names=("u", "u_lag1"), past_inputs=1), tmp_path / "late")
    printed = run("simulate", tmp_path / "late", "--x0", "1,0", "--drive", recording).stdout
    u = np.column_stack([U, np.append(U[0], U[:-1])])
    expected = sz.simulate(late, [1, 0], 0.1, steps=59, u=u)
    lagged = sz.read_csv(recording, inputs="u").with_past_inputs(1)
    model = sz.load(tmp_path / "late")
    assert sz.evaluate(model, sz.read_csv(recording, inputs="u")) == sz.evaluate(model, lagged)
    assert_close(np.loadtxt(printed.splitlines()[1:], delimiter=",")[:, 1:], expected, atol=1e-12)


@pytest.mark.parametrize(("names", "count"), [((), 0), (("a", "b"), 0), (("a", "b"), 3)])
def test_a_card_of_format_1_tells_its_past_inputs_by_their_names(names, count):
    card = {"format_version": 1, "input_names": with_past_names(names, count)}
    assert migrated(card)["past_inputs"] == count


def test_with_no_first_state_one_is_drawn_from_the_system():
    first = np.array(run("simulate", "pendulum", "--steps", 0).stdout.split()[1].split(","), float)
    assert sz.system("pendulum").energy(first[1:]) <= -np.cos(2.0)


def test_a_bare_table_is_read_by_its_options_and_its_loss_is_reported(tmp_path):
    np.savetxt(tmp_path / "bare.txt", np.column_stack([U, np.degrees(X)]), footer="1", comments="")
    options = "--columns", "u,q,p", "--dt", 0.1, "--degrees", "q,p", "--warmup", 1, "--json"
    result = run("forecast", NAME, tmp_path / "bare.txt", *options)
    assert json.loads(result.stdout)["forecast_rmse"]["q"] < 1e-4
    assert "bare.txt: the last line, '1', is cut short" in result.stderr


def test_a_column_of_a_parameter_and_an_angle_by_number_reach_a_new_model(tmp_path, monkeypatch):
    def stop(model, data, **options):
        raise sz.SympzooError(
            model.parameters, model.angles, data.parameters["k"][[0, -1]].tolist()
        )

    monkeypatch.setattr(sz, "fit", stop)
    np.savetxt(tmp_path / "bare.txt", np.column_stack([T, X, 2 + (T > 3)]))
    options = "--columns", "t=1,k=4", "--state", "2,3", "--angles", 2, "--parameters", "k"
    with pytest.raises(sz.SympzooError) as stopped:
        run("fit", "phnn", tmp_path / "bare.txt", *options, "-o", tmp_path / "new")
    assert stopped.value.args == ({"k": 3.0}, (0,), [2, 3])
