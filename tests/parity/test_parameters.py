"""Parameters in an export: folded away unless they are asked for, and guarded as inputs."""

import ctypes

import numpy as np
import onnx
import onnxruntime
import pytest
from support import assert_close, random_model, random_states
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.export.compiler import compile_c
from sympzoo.export.graph import build_graph, count_nodes
from sympzoo.export.interface import Options, Step
from sympzoo.models.cards.parameters import Parameter, Similarity


@pytest.fixture(scope="module")
def family():
    options = {
        "parameters": {"k": (0.0, 1.0), "c": (2.0, 4.0)},
        "series": {"dt": 2, "k": 2, "c": 1},
    }
    return random_model("p_sympnet", dim=2, layers=10, degree=3, **options)


@pytest.fixture(scope="module")
def pendulum():
    """Of one fixed step, in units of √(length / gravity)."""
    positive = Parameter(value=1.0, low=0.0, nonzero=True)
    momentum, time = {"mass": 1, "length": 1.5, "gravity": 0.5}, {"length": 0.5, "gravity": -0.5}
    return sz.load("p_sympnet.pendulum.long").with_card(
        parameters=dict.fromkeys(("mass", "length", "gravity"), positive),
        similarity=Similarity(states=({}, momentum), time=time),
    )


def test_fixed_parameters_and_a_fixed_step_leave_a_plain_network(family):
    plain = random_model("p_sympnet", dim=2, layers=10, degree=3)
    ours, theirs = (build_graph(Step(each, Options(dt=0.1))).graph for each in (family, plain))
    assert [each.name for each in ours.input] == ["x"]
    assert count_nodes(ours) == count_nodes(theirs)


def test_each_state_has_its_own_parameters_within_their_ranges(family, tmp_path):
    x, values = random_states(9, 2) / 4, np.linspace([2.0, 0.0], [4.0, 1.0], 9)
    expected = np.array(family(x, 0.01, parameters={"c": values[:, 0], "k": values[:, 1]}))
    values[[2, 3, 4], [0, 1, 1]], expected[2:5] = (4.001, -0.001, np.nan), np.nan

    sz.export.to_onnx(family, tmp_path / "step.onnx", parameters=["c", "k"])
    session = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    (found,) = session.run(None, {"x": x, "dt": np.array(0.01), "parameters": values})
    assert_close(found, expected, atol=1e-13, equal_nan=True)

    sz.export.to_c(family, tmp_path / "step.c", parameters=["c", "k"])
    assert 'parameters[0]  "c"  2 to 4' in (tmp_path / "step.h").read_text()
    compile_c([tmp_path / "step.c"], tmp_path / "step.so", "-shared", "-fPIC")
    advance = ctypes.CDLL(tmp_path / "step.so").step_advance_batch
    assert (
        advance(ctypes.c_size_t(9), x.ctypes, ctypes.c_double(0.01), values.ctypes, x.ctypes) == 3
    )
    assert_close(x, expected, atol=1e-13, equal_nan=True)


def test_a_step_is_tested_anew_if_a_parameter_changes_the_unit_of_time(pendulum, tmp_path):
    assert list(Step(pendulum, Options(parameters=("mass",))).inputs) == ["x", "parameters"]
    sz.export.to_onnx(pendulum, tmp_path / "step.onnx", parameters=["length"])
    session = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    inputs = {"x": np.full((3, 2), 0.5), "parameters": np.array([[4.0], [1.0], [-4.0]])}
    (found,) = session.run(None, inputs | {"dt": np.array(2.0)})
    # Four times the length doubles the period, and gives the same swing eight times the momentum.
    assert_close(found[0], sz.system("pendulum").flow([0.5, 0.5 / 8], 1.0) * [1, 8], atol=1e-6)
    assert np.isnan(found[1:]).all()


def test_the_command_sets_some_parameters_and_leaves_others_to_the_host(family, tmp_path):
    sz.save(family, folder := str(tmp_path / "model"))
    path, setting = str(tmp_path / "step.onnx"), ["--parameter", "c=2.5"]
    export = ["export", folder, "-o", path, "--dt", "0.01", *setting, "--parameter", "k"]
    assert CliRunner().invoke(app, export).exit_code == 0
    assert [each.name for each in onnx.load(path).graph.input] == ["x", "parameters"]
    assert CliRunner().invoke(app, ["parity", folder, "--file", path, *setting]).exit_code == 0
    assert CliRunner().invoke(app, ["parity", folder, "--file", path]).exit_code == 1


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (["kk"], "Unknown parameter 'kk'"),
        (["k", "k"], "named twice"),
        ("k", "a list of the names"),
        ({"k": 0.5}, "with_parameters"),
    ],
)
def test_bad_parameters_are_refused(family, tmp_path, parameters, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.export.to_onnx(family, tmp_path / "step.onnx", parameters=parameters)
