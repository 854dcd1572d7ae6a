"""Choosing a structure, the linear start of hidden states, and linearizing."""

import dataclasses
import functools
import json

import numpy as np
import pytest
from scipy import signal
from support import assert_close, random_model
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.identification import identify as search
from sympzoo.identification.ladders import Change, Ladder, ladders
from sympzoo.identification.structure import Structure
from sympzoo.identification.trials import Trial
from sympzoo.models.weights import assign
from sympzoo.training.recordings.subspace import LinearModel
from sympzoo.training.scoring.cross_validation import optimism

DT, RATES, RATIOS = 0.05, np.array([2.0, 5.0, 9.0]), np.array([0.03, 0.02, 0.04])
POLES = RATES * (-RATIOS + 1j * np.sqrt(1 - RATIOS**2))


def modes(seed, count=3, noise=0.0, rows=1500, delay=0):
    """The sum of some modes' displacements."""
    rng = np.random.default_rng(seed)
    u, y = rng.normal(size=rows + delay), 0.0
    for rate, ratio in zip(RATES[:count], RATIOS, strict=False):
        above, below, _ = signal.cont2discrete(([rate**2], [1, 2 * ratio * rate, rate**2]), DT)
        y += signal.lfilter(above[0], below, u)[:rows]
    y += noise * rng.normal(size=rows)
    return sz.Dataset.from_trajectories(DT * np.arange(rows), None, u[delay:], y=y)


def upper_poles(poles):
    return sorted(poles[poles.imag > 0], key=abs)


def test_the_linear_model_of_exact_data_is_exact():
    linear = LinearModel.of(modes(0), 6)
    assert_close(upper_poles(np.linalg.eigvals(linear.a) / DT), POLES, atol=1e-7)
    assert_close(linear.along(fresh := modes(1)).seen, fresh.y, atol=1e-6)


@pytest.mark.parametrize("order", [1, 2, 3, 7])
def test_the_linear_model_is_stable_even_if_the_data_grows(order):
    t = DT * np.arange(400)
    data = sz.Dataset.from_trajectories(t, None, y=np.exp(0.1 * t) * np.sin(3 * t))
    assert np.linalg.eigvals(LinearModel.of(data, order).a).real.max() < 0


def test_polishing_finds_the_poles_whose_free_runs_fit():
    exact = LinearModel.of(data := modes(0, 1), 2)
    wrong = dataclasses.replace(exact, a=np.where(exact.a < 0, 1.2 * exact.a, exact.a))
    assert_close(upper_poles(np.linalg.eigvals(wrong.polished(data).a) / DT), POLES[:1], atol=1e-5)


def test_the_estimated_error_on_unseen_stretches_is_that_of_fits_without_them():
    """A step that is linear in its weights, for which the estimate is exact."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=(48, 1)), axis=0)
    x_next = x + 0.1 * x**2 + 0.01 * rng.normal(size=x.shape)
    model = sz.create("neural_ode", 1, width=1, scheme="euler")
    assign(model.network.outer, 0.0)
    unit = ["network.inner", "network.bias", "network.outer"]
    options = {"validation": 0, "penalty": 0, "keep_outliers": True, "freeze": unit}
    result = sz.fit(model, sz.Dataset.from_pairs(x, x_next, 1.0), **options)

    def errors(fitted, scored):
        line = np.polyfit(x[fitted, 0], x_next[fitted, 0], 1)
        return np.polyval(line, x[scored, 0]) - x_next[scored, 0]

    rows = np.arange(48)
    unseen = [errors(np.delete(rows, each), each) for each in np.split(rows, 16)]
    expected = np.linalg.norm(unseen) / np.linalg.norm(errors(rows, rows))
    assert expected > 1.2
    assert optimism(result.solutions[-1], 0.0) == pytest.approx(expected, rel=1e-6)


def test_six_states_behind_one_measured_one_find_the_true_poles_and_fit_again():
    def as_a_state(data):
        x = np.pad(data.y, ((0, 0), (0, 5)), constant_values=np.nan)
        return dataclasses.replace(data, x=x, y=None)

    blank = sz.create("phnn", 6, inputs=1, energy="quadratic", damping="constant", integrator="rk4")
    model = sz.fit(blank, as_a_state(modes(0, noise=0.01))).model
    assert_close(upper_poles(sz.linearize(model, model.scaling.shift[...]).poles), POLES, atol=0.01)
    again = sz.fit(model, as_a_state(modes(0, noise=0.01)), iterations=2).model
    assert sz.forecast(again, as_a_state(modes(1))).rmse[0] < 0.01


def first_structures(data):
    return [ladder.first for ladder in ladders(data, [], lambda: None)]


def test_the_ladders_start_from_the_order_and_the_delay_that_the_data_shows():
    assert [each.dim for each in first_structures(modes(0, noise=0.01))] == [6, 2, 6]
    assert [each.past_inputs for each in first_structures(modes(0, 1, 0.01))] == [0, 0, 0]
    late = modes(0, 1, 0.02, delay=7)
    assert {(each.dim, each.past_inputs) for each in first_structures(late)} == {(2, 8)}


def test_a_system_with_no_resonance_is_tried_as_storages():
    u = np.random.default_rng(0).normal(size=100).repeat(15)
    y = signal.lfilter([0, 0.01], np.poly([0.9, 0.95]), u)
    data = sz.Dataset.from_trajectories(DT * np.arange(1500), None, u, y=y)
    assert "local" in [each.options.get("energy") for each in first_structures(data)]
    assert "local" not in [each.options.get("energy") for each in first_structures(modes(0))]


def test_a_sensor_that_saturates_is_modelled_so():
    data = modes(0, 1, 0.01)
    clipped = dataclasses.replace(data, y=data.y.clip(max=0.5))
    assert first_structures(data)[0].options["output"] == "x1"
    assert first_structures(clipped)[0].options["output"] == "min(x1, 0.5)"


@pytest.mark.parametrize(("mass", "expected"), [(1.0, "constant"), (3.0, None)])
def test_velocities_are_told_from_momenta(mass, expected):
    data = sz.system("pendulum", mass=mass).trajectories([[1.0, 0.0]], 0.1, steps=200)
    assert first_structures(data)[0].options.get("mass") == expected


def climbed(monkeypatch, changes, error_of, seconds=100.0, architectures=("phnn",)):
    """The search alone, with a made-up error and size for each structure and seed."""

    def tried(structure, change, data, *, seed, **_):
        return Trial(structure, change, seed, *error_of(structure, seed), seconds=1.0)

    monkeypatch.setattr(search, "tried", tried)
    climb = search._Climb(modes(0, rows=3000), seconds, 0, print)
    firsts = [Structure(architecture, 2, {}) for architecture in architectures]
    climb.settle([climb.up(Ladder(first, changes, len(changes))) for first in firsts])
    return climb


def test_the_simpler_of_two_equals_wins(monkeypatch):
    found = {None: (0.100, 10), "large": (0.095, 200), "small": (0.102, 2)}
    changes = [Change({"size": "large"}), Change({"size": "small"})]
    climb = climbed(monkeypatch, changes, lambda each, _: found[each.options.get("size")])
    assert climb.best.structure.options == {"size": "small"}


def test_states_are_added_while_they_pay_and_a_costly_change_waits_for_a_sign(monkeypatch):
    changes = [Change({}, more_states=1), Change({"cheap": 1}, if_it_helps=Change({"costly": 1}))]
    climb = climbed(monkeypatch, changes, lambda each, _: (0.5 / min(each.dim, 4), 10))
    assert (climb.best.structure.dim, climb.best.structure.options) == (4, {})
    assert not any("costly" in trial.structure.options for trial in climb.trials)


def test_a_term_that_helped_for_the_wrong_reason_is_taken_out_again(monkeypatch):
    def error_of(structure, _):
        options = structure.options
        return 0.01 if "right" in options else 0.5 if options else 1.0, 10 * len(options)

    climb = climbed(monkeypatch, [Change({"wrong": 1}), Change({"right": 1})], error_of)
    assert climb.best.structure.options == {"right": 1}


def test_seeds_are_tried_until_two_agree(monkeypatch):
    errors = {0: 0.5, 1000: 0.2, 2000: 0.9, 3000: 0.21}
    climb = climbed(monkeypatch, [], lambda _, seed: (errors[seed], 10))
    assert (len(climb.trials), climb.best.seed) == (4, 1000)


@pytest.mark.parametrize(("luckiest", "winner"), [(0.09, "phnn"), (0.05, "neural_ode")])
def test_a_structure_whose_seeds_scatter_wins_only_by_a_clear_margin(monkeypatch, luckiest, winner):
    def error_of(structure, seed):
        scattered = {0: 0.11, 3000: luckiest}.get(seed, 0.3 + seed / 1e4)
        return 0.1 if structure.architecture == "phnn" else scattered, 10

    climb = climbed(monkeypatch, [], error_of, architectures=("phnn", "neural_ode"))
    assert climb.best.structure.architecture == winner


def test_a_mass_keeps_no_spring_that_gains_little(monkeypatch):
    def error_of(structure, _):
        options = structure.options
        return (0.06 if "free" in options else 0.05) / (1 + ("better" in options)), 10

    climb = climbed(monkeypatch, [Change({"free": 1}, leeway=1.5), Change({"better": 1})], error_of)
    assert climb.best.structure.options == {"free": 1, "better": 1}


def test_no_fit_starts_that_the_budget_cannot_hold(monkeypatch):
    climb = climbed(monkeypatch, [Change({"size": 1})], lambda *_: (0.5, 10), seconds=0.5)
    assert (len(climb.trials), climb.out_of_time) == (1, True)


def test_the_command_finds_a_mode_and_prints_calls_that_make_the_fit_again(tmp_path):
    data, file = modes(0, 1, noise=0.01), tmp_path / "run.csv"
    table = np.column_stack([data.t, data.u, data.y])
    np.savetxt(file, table, delimiter=",", header="t,force,x1", comments="")
    command = f"identify {file} --inputs force --outputs x1 -o {tmp_path}/model --json".split()
    figures = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert (figures["options"]["architecture"], figures["options"]["dim"]) == ("phnn", 2)
    model = sz.load(tmp_path / "model")
    assert sz.forecast(model, modes(1, 1)).rmse[0] < 0.01  # The noise of its training data.
    names = {"sz": sz, "data": sz.read_csv(file, inputs="force", outputs="x1")}
    exec(figures["calls"], names)
    step = functools.partial(sz.Model.__call__, x=[0.1, 0.0], u=[0.5])
    assert_close(step(names["result"].model), step(model), atol=1e-12)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((100, 2)), {}, "must be a Dataset"),
        (modes(0, rows=20), {}, "too few"),
        (dataclasses.replace(modes(0), y=np.ones((1500, 1))), {}, "never changes"),
        (modes(0), {"angles": ["theta"]}, "theta"),
        (modes(0), {"max_seconds": -1}, "max_seconds"),
    ],
)
def test_a_bad_request_is_refused_before_any_fit(data, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.identify(data, **options)


def test_linearize_gives_the_matrices_of_the_equations():
    terms = {"mass": "2", "energy": "3*q^2/2 + q^4", "damping": "0.4", "output": "q^2 + 5*u"}
    model = sz.create("phnn", 2, inputs=1, input_matrix=[[0], [1]], **terms)
    a, b, c, d = found = sz.linearize(model, [0.5, 0.0], 1.0)
    assert_close(a, [[0, 1], [-3, -0.2]], atol=1e-13)
    assert_close(np.vstack([b, d]), [[0], [0.5], [0], [0], [5]], atol=1e-13)
    assert_close(c, [[1, 0], [0, 1], [1, 0]], atol=1e-13)
    assert_close(found.poles, -0.1 + np.sqrt(2.99) * np.array([-1j, 1j]), atol=1e-13)


def test_linearize_takes_a_sympnet_and_keeps_to_the_limits():
    model = sz.load("pendulum").with_parameters(length=0.3, gravity=9.81)
    assert_close(
        sz.linearize(model, [0, 0]).poles.imag, np.sqrt(32.7) * np.array([-1, 1]), atol=1e-6
    )
    for name in ("pendulum", "damped_oscillator"):
        with pytest.raises(sz.OutsideLimitsError):
            sz.linearize(sz.load(name), [50.0, 0.0])
    with pytest.raises(sz.SympzooError, match="no default step"):
        sz.linearize(random_model("p_sympnet"), np.zeros(4))
