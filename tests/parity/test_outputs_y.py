"""A model's outputs y = h(x, u) in its exports. Each export checks its own parity too."""

import numpy as np
import onnxruntime
import pytest
from support import assert_close

import sympzoo as sz


@pytest.fixture(scope="module")
def model():
    terms = {"energy": "(p^2 + q^2)/2", "input_matrix": "1", "output": "q*p + 3*u, sin(q)"}
    return sz.create("hnn", 2, inputs=1, integrator="rk4", **terms)


def test_a_graph_gives_the_outputs_at_the_start_of_the_step_and_their_slopes(model, tmp_path):
    sz.export.to_onnx(model, tmp_path / "step.onnx", dt=0.1, jacobian=True)
    given = {"x": np.array([[0.5, 2.0]]), "u": np.array([[0.25]])}
    names = ["y", "y_jacobian", "y_input_jacobian"]
    y, C, D = onnxruntime.InferenceSession(tmp_path / "step.onnx").run(names, given)
    assert_close(y[0], [1.75, np.sin(0.5)], atol=1e-15)
    assert_close(C[0], [[2, 0.5], [np.cos(0.5), 0]], atol=1e-15)
    assert_close(D[0], [[3], [0]], atol=1e-15)


def test_an_fmu_gives_them_at_every_moment(model, tmp_path):
    fmpy = pytest.importorskip("fmpy")
    sz.export.to_fmu(model, path := tmp_path / "box.fmu", dt=0.1)
    start = {"q1": 0.5, "p1": 0.2, "u1": 0.25}
    for kind in ("CoSimulation", "ModelExchange"):
        run = fmpy.simulate_fmu(
            path, stop_time=1, output_interval=0.1, start_values=start, fmi_type=kind
        )
        assert np.ptp(run["q1"]) > 0.01
        assert_close(run["y1"], run["q1"] * run["p1"] + 0.75, atol=1e-14)
