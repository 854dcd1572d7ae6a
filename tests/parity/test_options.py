"""What each option of an export computes, in onnxruntime, against `simulate` and the model."""

import json

import jax
import numpy as np
import onnxruntime
import pytest
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.cards.shapes import Ellipsoid
from sympzoo.models.weights import assign

LIMITS = sz.Limits(
    dt=(0.05, 0.2),
    states=((-1.0, 1.0), None),
    shapes=(Ellipsoid(centre=(0.0, 0.0), axes=((0.5, 0.0), (0.0, 0.5))),),
)


@pytest.fixture
def model():
    return sz.create("p_sympnet", dim=2, layers=4).with_limits(LIMITS)


@pytest.fixture
def exported(tmp_path):
    def export(model, **options):
        sz.export.to_onnx(model, tmp_path / "step.onnx", overwrite=True, **options)
        return onnxruntime.InferenceSession(tmp_path / "step.onnx")

    return export


def run(session, **inputs):
    return session.run(None, {name: np.asarray(value) for name, value in inputs.items()})


def test_the_step_is_an_input_only_if_it_can_vary(model, exported):
    def inputs(session):
        return {each.name: each.shape for each in session.get_inputs()}

    assert inputs(exported(model)) == {"x": ["batch", 2], "dt": []}
    fixed = exported(model.with_limits(sz.Limits(dt=(0.1, 0.1))))
    assert inputs(fixed) == {"x": ["batch", 2]}
    assert [(each.name, each.shape) for each in fixed.get_outputs()] == [("x_next", ["batch", 2])]
    assert json.loads(fixed.get_modelmeta().custom_metadata_map["dt"]) == 0.1


def test_the_guard_gives_nan_for_each_limit_and_only_for_those_states(model, exported):
    x = [[0.99, 0.0], [1.01, 0.0], [0.0, 1.99], [0.0, -2.01], [np.nan, 0.0]]
    guarded = exported(model)
    assert np.isnan(run(guarded, x=x, dt=0.1)[0]).tolist() == [
        [bool(b)] * 2 for b in (0, 1, 0, 1, 1)
    ]
    for dt in (0.049, 0.201):
        assert np.isnan(run(guarded, x=x, dt=dt)[0]).all()
    free = run(exported(model, guard=False), x=x[:4], dt=0.3)[0]
    assert_close(free, model.with_limits(None)(x[:4], 0.3), atol=1e-12)


@pytest.mark.parametrize("steps", [3, 50])
def test_many_steps(model, exported, steps):
    x = random_states(5, 2)
    last, path = run(exported(model, steps=steps, whole_path=True), x=x, dt=0.1)
    expected = sz.simulate(model, x, 0.1, steps=steps)
    assert_close(path, expected[1:].swapaxes(0, 1), atol=1e-12)
    assert_close(last, expected[-1], atol=1e-12)


def test_the_inverse_undoes_the_step(model, exported):
    x = random_states(5, 2)
    assert_close(run(exported(model, inverse=True, dt=0.1), x=model(x, 0.1))[0], x, atol=1e-12)


def test_float32_reports_its_loss(tmp_path):
    for model in (random_model("p_sympnet"), random_model("hnn")):
        for suffix in (".onnx", ".c"):
            path = tmp_path / f"step{suffix}"
            report = sz.export.to_file(model, path, dt=0.1, dtype="float32", overwrite=True)
            assert 1e-9 < report.checks["step"].error < 1e-5
    assert "double" not in path.read_text()


@pytest.mark.parametrize("smooth", [False, True])
def test_time_inputs_and_energy_over_many_steps(exported, tmp_path, smooth):
    model = random_model("phnn", dim=2, inputs=1, force="time", smooth_inputs=smooth)
    x, u = random_states(3, 2), random_states(3, 13, 1, seed=1)
    options = {"dt": 0.1, "steps": 12, "energy": True}
    drive = {"t": np.full(3, 0.7), "u": u[:, :-1]} | ({"u_next": u[:, 1:]} if smooth else {})
    last, energy = run(exported(model, **options), x=x, **drive)
    expected = sz.simulate(model, x, 0.1, steps=12, t0=0.7, u=u.swapaxes(0, 1))[-1]
    assert_close(last, expected, atol=1e-12)
    assert_close(energy, model.energy(expected), atol=1e-12)
    assert sz.export.to_c(model, tmp_path / "step.c", whole_path=True, **options).passed


def test_a_solve_that_does_not_converge_is_nan(exported):
    model = sz.create("hnn", dim=2, energy=lambda x: x[0] ** 4 + x[1] ** 2)
    found = run(exported(model), x=[[0.1, 0.0], [30.0, 0.0]], dt=0.2)[0]
    assert_close(found[0], model([0.1, 0.0], 0.2), atol=1e-12)
    assert np.isnan(found[1]).all()


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("p_sympnet", {"layers": 4}, 12),
        ("hnn", {"width": 4}, 1),
        ("phnn", {"inputs": 1, "width": 4, "smooth_inputs": True}, 2),
    ],
)
def test_jacobians_equal_those_of_jax(name, options, steps, exported, tmp_path):
    model = random_model(name, dim=2, **options).with_limits(sz.Limits(states=((-9.0, 9.0),)))
    # At the origin a solve may stop at once, before the derivative of its iterations is right.
    given = {"x": np.array([[0.3, -0.2], [0.0, 0.0], [10.0, 0.0]])}
    if model.input_count:
        given |= {"u": random_states(3, steps, 1), "u_next": random_states(3, steps, 1, seed=1)}

    def last_state(x, *inputs):
        for i in range(steps):
            x = model(x, 0.1, **{k: u[i] for k, u in zip(list(given)[1:], inputs, strict=True)})
        return x

    expected = jax.vmap(jax.jacrev(last_state, range(len(given))))(*given.values())
    found = run(exported(model, dt=0.1, steps=steps, jacobian=True), **given)[1:]
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(ours[:2], theirs[:2], atol=1e-11)
        assert np.isnan(ours[2]).all()
    report = sz.export.to_c(model, tmp_path / "step.c", dt=0.1, steps=steps, jacobian=True)
    assert report.checks["step"].error < 1e-11


@pytest.mark.parametrize("steps", [4, 40])
def test_each_state_counts_its_own_steps(exported, steps):
    drift = sz.create("hnn", dim=2, energy=lambda x: x[1] ** 2 / 2)
    model = drift.with_limits(sz.Limits(states=((-1.0, 1.0), None)))
    x = [[0.0, 0.0], [0.75, 1.0], [0.02, -0.5], [1.5, 0.0]]
    last, survived = run(exported(model, dt=0.1, steps=steps, survived=True), x=x)
    assert survived.tolist() == [steps, 3, min(steps, 21), 0]
    assert np.isfinite(last).all(1).tolist() == (survived == steps).tolist()


def test_a_rotating_pendulum_keeps_its_energy_in_float32(exported):
    session = exported(sz.load("fourier_sympnet.pendulum"), dt=0.1, steps=100, dtype="float32")
    x = np.float32([[0.0, 2.2]])
    for _ in range(1000):
        (x,) = run(session, x=x)
    assert abs(x[0, 0]) <= np.pi
    assert_close(x[0, 1] ** 2 / 2 - np.cos(x[0, 0]), 2.2**2 / 2 - 1, atol=5e-3)


def test_float32_refuses_a_time_or_a_state_that_it_cannot_hold(exported):
    model = random_model("phnn", dim=2, force="time", width=4).with_card(dt=0.1)
    session = exported(model, dt=0.1, dtype="float32")
    (found,) = run(session, x=np.zeros((3, 2), "f"), t=np.float32([100, 1.7e9, -1.7e9]))
    assert np.isnan(found).all(1).tolist() == [False, True, True]
    with pytest.raises(sz.SympzooError, match="float32 holds the time only to"):
        exported(model.with_limits(sz.Limits(time=(1.7e9, 1.7e9 + 10))), dtype="float32")
    assign(model.scaling.shift, [0.0, 101325.0])
    with pytest.raises(sz.SympzooError, match=r"holds p1 only to 0\.0078"):
        exported(model, dtype="float32")


def test_reference_values_are_the_models(model, tmp_path):
    sz.export.to_onnx(model, tmp_path / "step.onnx", reference=True)
    reference = json.loads((tmp_path / "step.reference.json").read_text())
    assert_close(reference["outputs"]["x_next"], model(**reference["inputs"]), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.onnx", {"dt": 0.3}, "dt = 0.3 is outside"),
        ("a.onnx", {"dt": np.nan}, "dt must be finite"),
        ("a.onnx", {"dt": "0.1"}, "`dt=` takes no text"),
        ("a.onnx", {"guard": "false"}, "`guard=` takes no text"),
        ("a.onnx", {"steps": True}, "steps"),
        ("a.onnx", {"steps": 0}, "steps"),
        ("a.onnx", {"steps": 2.5}, "steps"),
        ("a.onnx", {"steps": 10**9}, "steps"),
        ("a.onnx", {"dtype": "float16"}, "dtype"),
        ("a.onnx", {"energy": True}, "no energy"),
        ("a.pt", {}, "must end in one of"),
        ("missing/a.onnx", {}, "no folder"),
        ("a.fmu", {"steps": 2}, "single forward steps"),
    ],
)
def test_bad_options_are_refused(model, tmp_path, name, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.export.to_file(model, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())
