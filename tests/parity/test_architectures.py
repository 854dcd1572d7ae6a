"""Every architecture, in every format, against the model as a user calls it."""

import onnx
import onnxruntime
import pytest
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.export.formats import FORMATS
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step
from sympzoo.export.parity import compare
from sympzoo.export.probes import Probes

DT = 0.1 / 3  # No float32 holds it.


def assert_parity_in_every_format(model, folder, batch):
    step = Step(model, Options(dt=DT))
    graph, probes = build_graph(step), Probes(step)
    onnx.checker.check_model(graph, full_check=True)
    for suffix, file_format in FORMATS.items():
        file_format.write(step, graph, folder / f"step{suffix}")
        report = compare(probes, folder / f"step{suffix}")
        assert report.passed, str(report)
        assert ("symplectic" in report.checks) == model.symplectic
    session = onnxruntime.InferenceSession(folder / "step.onnx")
    x = random_states(batch, model.dim)
    expected = model(x, DT)
    for count in (1, batch):
        (found,) = session.run(["x_next"], {"x": x[:count]})
        assert_close(found, expected[:count], atol=1e-12)


@pytest.mark.parametrize("name", [n for n in sz.list_architectures() if not n.startswith("pde")])
def test_short_states(name, tmp_path):
    assert_parity_in_every_format(random_model(name), tmp_path, batch=1000)


def test_a_mass_matrix_and_angles(tmp_path):
    model = random_model("phnn", mass="network", angles=[0, 1], width=4)
    assert_parity_in_every_format(model, tmp_path, batch=3)


@pytest.mark.parametrize("name", [n for n in sz.list_architectures() if n.startswith("pde")])
def test_grids(name, tmp_path):
    model = randomized(sz.create(name, dim=72), size=0.05)
    assert_parity_in_every_format(model, tmp_path, batch=3)


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_thousand_steps_of_a_regular_orbit(batch, tmp_path):
    model = sz.load("p_sympnet.pendulum")
    sz.export.to_onnx(model, tmp_path / "step.onnx", dt=0.2)
    session = onnxruntime.InferenceSession(tmp_path / "step.onnx")
    x = start = random_states(batch, 2)
    for _ in range(1000):
        (x,) = session.run(None, {"x": x})
    expected = sz.simulate(model, start, 0.2, steps=1000, every=1000)[-1]
    assert_close(x, expected, atol=1e-9)
