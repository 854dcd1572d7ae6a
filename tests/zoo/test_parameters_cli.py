"""--parameter on the commands that run or export a model."""

import json

import fmpy
import numpy as np
import pytest
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app

SHORT = "--parameter", "length=3/10", "--parameter", "gravity=9.81"
SYSTEM = sz.system("pendulum", length=0.3, gravity=9.81)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_simulate_and_forecast_take_values(tmp_path):
    path = tmp_path / "run.csv"
    run("simulate", "pendulum", *SHORT, "--dt", 0.02, "--steps", 30, "-o", path)
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    assert_close(table[-1, 1:], SYSTEM.flow(table[0, 1:], 0.6), atol=1e-6)
    figures = json.loads(run("forecast", "pendulum", path, *SHORT, "--json"))
    assert figures["forecast_rmse"]["q"] < 1e-9


def test_export_takes_a_value_and_a_tunable_name(tmp_path):
    path = tmp_path / "swing.fmu"
    run("export", "pendulum", *SHORT, "--parameter", "length", "-o", path)
    assert fmpy.read_model_description(path).modelVariables[2].start == "0.3"
    assert "agrees" in run("parity", "pendulum", *SHORT, "--file", path)
    start = {"q": 1.0, "p": 0.0, "length": 0.5}
    end = fmpy.simulate_fmu(path, stop_time=2.0, output_interval=0.5, start_values=start)[-1]
    expected = sz.system("pendulum", length=0.5, gravity=9.81).flow([1.0, 0.0], 2.0)
    assert_close(list(end)[1:], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["length"], "NAME=VALUE"),
        (["length=1,mass=2"], "Repeat it"),
        (["length=1", "length=2"], "two values"),
        (["length=long"], "--parameter length takes"),
        (["lenght=1"], "length"),
        (["length=-1"], "above 0"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(sz.SympzooError, match=message):
        run("simulate", "pendulum", *(f"--parameter={each}" for each in settings))
