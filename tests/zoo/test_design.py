import json

import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from scipy.special import ellipj, ellipk
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.models import guard
from sympzoo.systems.custom import hamiltonian_system

PENDULUM = "p^2/2 - cos(q)"


def swing(amplitude, t):
    """The pendulum's exact state, from Jacobi's elliptic functions."""
    k = np.sin(amplitude / 2)
    sn, cn, _, _ = ellipj(t, k**2)
    return np.stack([2 * np.arcsin(k * sn), 2 * k * cn], axis=-1)


def test_the_model_grows_until_the_whole_well_meets_the_tolerance():
    design = sz.design_integrator(PENDULUM, sz.Well(1.0), dt=0.1, tolerance=2e-8, steps=2000)
    assert design.met
    assert design.attempts[0].worst_error > 1e-8 >= design.attempts[-1].worst_error
    amplitude = np.linspace(0, np.pi / 2, 30)[:, None]
    t = np.linspace(0, 4 * ellipk(0.5), 100)
    path = sz.simulate(design.model, swing(amplitude, t), steps=1)
    assert np.abs(path[1] - swing(amplitude, t + 0.1)).max() < 2e-8
    assert design.model.card.errors["one_step_worst"] == design.worst_error


def test_a_quadratic_function_is_solved_exactly_wherever_its_minimum_is():
    design = sz.design_integrator(
        lambda x: (x[0] - 3) ** 2 / 2 + x[1] ** 2 / 2,
        sz.Well(1.0),
        dt=1.0,
        tolerance=1e-13,
        state_names=["x", "v"],
        steps=2000,
    )
    assert design.met
    assert design.model.card.state_names == ("x", "v")
    assert_close(design.model([4.0, 0.0]), [3 + np.cos(1), -np.sin(1)], atol=1e-13)


def test_a_well_may_be_flat_at_its_bottom():
    truth = hamiltonian_system("p^2/2 + k*(q - 1)^4", sz.Well(2.0), 0.1, parameters={"k": 2 / 81})
    states = truth.sample_states(4000)
    assert_close([states.min(0), states.max(0)], [[-2, -2], [4, 2]], atol=0.05)


def test_the_limits_leave_out_the_corners_where_the_step_is_far_off():
    morse = "p^2/2 + (1 - exp(-q))^2"
    design = sz.design_integrator(morse, sz.Well(0.6), dt=0.1, tolerance=1e-7, steps=2000)
    assert design.met
    x = guard.domain(design.model.card).sample(10_000, np.random.default_rng(2))
    assert np.abs(design.model(x) - design.system.flow(x, 0.1)).max() < 1e-5


def test_a_box_that_holds_no_orbit_is_a_shortfall():
    box = sz.Box([0.5, 0.5], [1.0, 1.0])
    design = sz.design_integrator(PENDULUM, box, dt=0.1, tolerance=1e-4, steps=2000)
    assert design.worst_error < 1e-4
    (shortfall,) = design.shortfalls
    assert "all 16 long runs left the box" in shortfall


def run_command(*arguments):
    oscillator = ["design", "(x^2 + v^2)/m", "--set", "m=4*sin(pi/6)", "--state", "x,v"]
    oscillator += ["--dt", "1", "--steps", "2000"]
    return CliRunner().invoke(app, [*oscillator, *map(str, arguments)])


def test_the_command_exports_the_step(tmp_path):
    outputs = "-o", tmp_path / "a.onnx", "--plot", tmp_path / "a.svg"
    result = run_command("--depth", 1, "--tolerance", 1e-12, "--json", *outputs)
    assert "Energy error" in (tmp_path / "a.svg").read_text()
    assert json.loads(result.stdout)["met"]
    (x_next,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"x": [[1.0, 0.0]]})
    assert_close(x_next, [[np.cos(1), -np.sin(1)]], atol=1e-12)


def test_a_tolerance_out_of_reach_exports_nothing_and_names_what_was_reached(tmp_path):
    outputs = "-o", tmp_path / "a.onnx", "--save", tmp_path / "best"
    result = run_command("--low", -1, "--high", 1, "--tolerance", 1e-20, *outputs)
    reached = sz.load(tmp_path / "best").card.errors["one_step_worst"]
    assert f"reaches {reached:.2g}, not 1e-20" in str(result.exception)
    assert not (tmp_path / "a.onnx").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["-o", "a.onnx"], "either --depth"), (["-o", "a.txt", "--depth", 1], "must end in")],
)
def test_the_command_checks_its_options_first(arguments, message):
    assert message in str(run_command("--tolerance", -1, *arguments).exception)


def test_states_are_drawn_on_the_faces_of_a_box_too():
    states = hamiltonian_system(PENDULUM, sz.Box([0, -1], [2, 1]), 0.1).sample_states(200)
    assert np.abs(states - [1, 0]).max() == 1
    assert 50 < np.sum(np.abs(states - [1, 0]).max(axis=1) == 1) <= 100


@pytest.mark.parametrize(
    ("hamiltonian", "region", "options", "message"),
    [
        (PENDULUM, sz.Well(1.0), {"tolerance": 0.0}, "tolerance must be positive"),
        (PENDULUM, sz.Well(-1.0), {}, "depth must be positive"),
        (PENDULUM, sz.Box(1, -1), {}, "low corner"),
        (PENDULUM, sz.Box(0, [1, 1, 1]), {}, "one or 2 numbers"),
        (PENDULUM, (0, 1), {}, "a Well or a Box"),
        (PENDULUM, sz.Box(-1, 1), {"dt": 100.0}, "Shorten the step"),
        (PENDULUM, sz.Box(-1, 1), {"state_names": ["q", "p", "r"]}, "got 3"),
        ("p^2 - q^2", sz.Well(1.0), {}, "minimum"),
        ("p^2 + log(q)", sz.Box(-1, 1), {}, "not finite"),
        ("p^2 + q^2", sz.Box(-1, 1), {"angles": ["q"]}, "not 2π-periodic"),
        ("p^2 + k*q^2", sz.Well(1.0), {}, "--set k=1"),
        ("p^2 + a*q^2*cos(t)", sz.Well(1.0), {}, "^H depends on the time t"),
        (PENDULUM, sz.Well(1.0), {"parameters": {"g": 1}}, "Unknown parameter 'g'"),
        (PENDULUM, sz.Well(1.0), {"parameters": {"q": 1}}, "both a state and a parameter"),
        ("p^2 + k*q^2", sz.Well(1.0), {"parameters": {"k": "big"}}, "k is not"),
        ("x^2 + px^2", sz.Box(-1, 1), {"state_names": "x,px,y,py"}, "momenta: x,y,px,py"),
        (lambda x: x[0] + x[3], sz.Box(-1, 1), {"state_names": "q,p"}, "out-of-bounds"),
        (lambda x: np.cos(x[0]), sz.Box(-1, 1), {"state_names": "q,p"}, "written with jax.numpy"),
        (lambda q, p: q, sz.Box(-1, 1), {"state_names": "q,p"}, "one array of 2 states"),
        (jnp.sum, sz.Box(-1, 1), {}, "needs state_names"),
        (jnp.sin, sz.Box(-1, 1), {"state_names": ["q", "p"]}, "one number"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(hamiltonian, region, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.design_integrator(hamiltonian, region, **{"dt": 0.1, "tolerance": 1e-6} | options)
