import dataclasses
import json

import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from scipy.optimize import fixed_point
from scipy.special import ellipj, ellipk
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.models.running import guard
from sympzoo.systems.custom import CustomSystem

PENDULUM = "p^2/2 - cos(q)"


def swing(amplitude, t):
    """The pendulum's exact state, from Jacobi's elliptic functions."""
    k = np.sin(amplitude / 2)
    sn, cn, _, _ = ellipj(t, k**2)
    return np.stack([2 * np.arcsin(k * sn), 2 * k * cn], axis=-1)


def test_the_model_grows_until_the_whole_well_meets_the_tolerance():
    design = sz.design_integrator(PENDULUM, sz.Well(1.0), dt=0.1, tolerance=2e-8, steps=2000)
    assert design.met
    assert design.model.config.even
    assert design.model.config.mirrored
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
    truth = CustomSystem("p^2/2 + k*(q - 1)^4", sz.Well(2.0), parameters={"k": 2 / 81})
    states = truth.member().sample_states(4000)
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


def test_one_model_covers_a_range_of_a_parameter_and_of_steps():
    def pendulum(x, *, mass, g):
        return x[1] ** 2 / (2 * mass) - mass * g * jnp.cos(x[0])

    parameters = {"mass": 1.0, "g": (0.9, 0.8, 1.2)}
    options = {"state_names": "q,p", "parameters": parameters, "steps": 2000}
    design = sz.design_integrator(pendulum, sz.Well(0.5), dt=(0, 0.3), tolerance=1e-5, **options)
    assert design.met
    assert design.model.parameters == {"g": 0.9}
    t = np.linspace(0, 7, 50)
    for g, dt in (0.8, 0.3), (1.2, 0.3), (1.03, 0.001):
        amplitude, units = np.arccos(1 - 0.5 / g), [1, np.sqrt(g)]
        ends = design.model(swing(amplitude, t) * units, dt, parameters={"g": g})
        assert_close(ends, swing(amplitude, t + np.sqrt(g) * dt) * units, atol=1e-5)
    for beyond in {"parameters": {"g": 1.21}}, {"dt": 0.31}:
        with pytest.raises(sz.OutsideLimitsError):
            design.model([0.1, 0.0], **beyond)


@pytest.mark.parametrize(("dt", "t"), [(0.3, 40.2), (None, 0.0)])
def test_a_driven_step_lies_within_the_period_or_is_all_of_it(dt, t):
    driven, period = "p^2/2 - cos(q) - 0.3*q*cos(3*t)", 2 * np.pi / 3
    options = {"dt": dt, "period": period, "tolerance": 1e-4, "steps": 1000}
    design = sz.design_integrator(driven, sz.Well(0.4), **options)
    assert design.met
    assert design.model.signature.uses_time == bool(dt)
    assert np.isnan(design.energy_error)
    x, truth = swing(0.9, np.linspace(0, 7, 50)), sz.system("driven_pendulum", epsilon=0.3)
    ends = design.model(x, **{"t": t} if dt else {})
    assert_close(ends, truth.flow(x, dt or period, t=t), atol=1e-4)


def test_an_open_step_is_the_one_at_which_a_unit_of_time_takes_the_fewest_layers():
    quick = "p^2/2 + 400*(q^2/2 + q^4/4)"
    design = sz.design_integrator(quick, sz.Well(20.0), tolerance=1e-2, steps=1000)
    assert design.met
    met = [each for each in design.attempts if each.worst_error <= 5e-3]
    assert len(met) > 1
    assert design.model.card.dt == min(met, key=lambda each: each.layers / each.dt).dt


def test_classical_methods_are_timed_at_the_step_that_gives_the_designs_error():
    oscillator, dt = "p^2/2 + q^2/2", 0.2
    design = sz.design_integrator(oscillator, sz.Well(0.5), dt=dt, tolerance=1e-9, steps=1000)
    # This one runs ahead by as much as Verlet's method does at a tenth of the step.
    angle = dt * (1 + (dt / 10) ** 2 / 24)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    costs = dataclasses.replace(design, model=sz.from_matrix(turn, dt=dt)).costs()
    assert costs["design"].dt == dt
    assert 0.7 * dt / 10 < costs["Verlet"].dt < dt / 10  # Its orbit is also a little oval.
    assert costs["Verlet"].dt < costs["Yoshida 4"].dt < costs["Yoshida 6"].dt < costs["DOP853"].dt


def run_command(*arguments):
    oscillator = ["design", "(x^2 + v^2)/m", "--set", "m=4*sin(pi/6)", "--state", "x,v"]
    oscillator += ["--dt", "1", "--steps", "2000", "--no-cost"]
    return CliRunner().invoke(app, [*oscillator, *map(str, arguments)])


def test_the_command_exports_the_step(tmp_path):
    outputs = "-o", tmp_path / "a.onnx", "--plot", tmp_path / "a.svg"
    result = run_command("--depth", 1, "--tolerance", 1e-12, "--json", *outputs)
    assert "Energy error" in (tmp_path / "a.svg").read_text()
    assert json.loads(result.stdout)["met"]
    (x_next,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"x": [[1.0, 0.0]]})
    assert_close(x_next, [[np.cos(1), -np.sin(1)]], atol=1e-12)


def test_the_command_exports_a_parameter_from_a_sampled_region(tmp_path):
    script = tmp_path / "region.py"
    script.write_text("def draw(count, rng, m):\n    return m * rng.uniform(-1, 1, (count, 2))\n")
    ranges = "--set", "m=1.5:2.5", "--parameter", "m", "--sampler", f"{script}:draw"
    result = run_command(*ranges, "--tolerance", 1e-6, "--json", "-o", tmp_path / "a.onnx")
    assert json.loads(result.stdout)["parameters"] == {"m": "1.5 to 2.5"}
    inputs = {"x": [[1.0, 0.0]] * 2, "parameters": [[1.6], [2.6]]}
    (x_next,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, inputs)
    assert_close(x_next[0], [np.cos(2 / 1.6), -np.sin(2 / 1.6)], atol=1e-6)
    assert np.isnan(x_next[1]).all()


def test_the_command_designs_kepler_from_two_orbits(tmp_path):
    formula = "(px^2 + py^2)/2 - 1/sqrt(x^2 + y^2)", "--state", "x,y,px,py"
    orbits = "--orbit", "0.7,0,0,sqrt(1.3/0.7)", "--orbit", "0.4,0,0,2"
    options = "--dt", "0.2", "--tolerance", "1e-4", "--steps", "2000", "--no-cost"
    outputs = "-o", str(tmp_path / "a.onnx"), "--save", str(tmp_path / "model")
    assert CliRunner().invoke(app, ["design", *formula, *orbits, *options, *outputs]).exit_code == 0
    model = sz.load(tmp_path / "model")
    assert model.card.architecture == "radial_sympnet"
    x = np.array([[0.0, 0.55, np.sqrt(1.45 / 0.55), 0.0]])  # Between the two, and the other way.
    anomaly = fixed_point(
        lambda anomaly: 0.2 * np.arange(41) + 0.45 * np.sin(anomaly), np.zeros(41)
    )
    ellipse = np.stack([np.sqrt(1 - 0.45**2) * np.sin(anomaly), np.cos(anomaly) - 0.45], axis=1)
    assert_close(sz.simulate(model, x, steps=40)[:, 0, :2], ellipse, atol=1e-3)


def test_a_tolerance_out_of_reach_exports_nothing_and_names_what_was_reached(tmp_path):
    outputs = "-o", tmp_path / "a.onnx", "--save", tmp_path / "best"
    result = run_command("--low", -1, "--high", 1, "--tolerance", 1e-20, *outputs)
    reached = sz.load(tmp_path / "best").card.errors["one_step_worst"]
    assert f"reaches {reached:.2g}, not 1e-20" in str(result.exception)
    assert not (tmp_path / "a.onnx").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.onnx"], "either --depth"),
        (["-o", "a.onnx", "--depth", 1, "--orbit", "1,0"], "either --depth"),
        (["-o", "a.txt", "--depth", 1], "must end in"),
        (["-o", "a.onnx", "--depth", 1, "--parameter", "m"], "needs a range"),
        (["-o", "a.onnx", "--depth", 1, "--set", "m=1:2:3"], "LOW:HIGH"),
        (["-o", "a.onnx", "--sampler", "absent.py:draw"], "Cannot run absent.py"),
    ],
)
def test_the_command_checks_its_options_first(arguments, message):
    assert message in str(run_command("--tolerance", -1, *arguments).exception)


def test_states_are_drawn_on_the_faces_of_a_box_too():
    states = CustomSystem(PENDULUM, sz.Box([0, -1], [2, 1])).member().sample_states(200)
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
        ("p^2 + k*q^2", sz.Well(1.0), {}, "with `parameters=`"),
        ("p^2 + q^2*cos(t)", sz.Well(1.0), {}, "^H depends on the time t.*`period=`"),
        (lambda x, t: x @ x, sz.Well(1.0), {"state_names": "q,p"}, "^H depends on the time t"),
        ("p^2 + q^2 + q*cos(3*t)", sz.Well(1.0), {"period": 2.094}, "does not repeat"),
        (PENDULUM, sz.Well(1.0), {"period": 1.0}, "does not name the time"),
        (PENDULUM, sz.Well(1.0), {"dt": (0.5, 0.1)}, "shortest ≤ longest"),
        ("p^2 + k*q^2", sz.Well(1.0), {"parameters": {"k": (2, 1)}}, "low ≤ value ≤ high"),
        ("p^2 + k*q^2", sz.Well(1.0), {"parameters": {"k": (-1, 2)}}, "With k = -1: .*minimum"),
        ("p^2 + dt*q^2", sz.Well(1.0), {"parameters": {"dt": (1, 2)}}, "cannot be called dt"),
        (PENDULUM, sz.Orbits([0, 3]), {}, "escapes.*`angles=`"),
        (PENDULUM, sz.Orbits([0, 0]), {}, "at rest"),
        (PENDULUM, sz.Orbits([1, 2, 3]), {}, r"shape \(any, 2\)"),
        (PENDULUM, lambda count, rng: rng.random(count), {}, "sampler's result needs the shape"),
        (PENDULUM, lambda count: None, {}, r"function of \(count, rng\)"),
        (PENDULUM, lambda n, rng: np.random.default_rng(0).random((n, 2)), {}, "same states"),
        (PENDULUM, lambda n, rng: rng.random((n, 2)) * [1, 0], {}, "no width in p"),
        (PENDULUM, sz.Well(1.0), {"parameters": {"g": 1}}, "Unknown parameter 'g'"),
        (PENDULUM, sz.Well(1.0), {"parameters": {"q": 1}}, "both a state and a parameter"),
        ("p^2 + k*q^2", sz.Well(1.0), {"parameters": {"k": "big"}}, "k must be a number"),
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
