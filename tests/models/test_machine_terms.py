"""Friction, inputs on chosen states, G(x), and terms that are written as formulas."""

import numpy as np
import pytest
from support import assert_close, random_model, random_states

import sympzoo as sz

AXIS = {"mass": "m", "damping": "b", "friction": "c", "energy": None}
AXIS |= {"input_matrix": "35", "inputs": 1, "parameters": {"m": 2.0, "b": 3.0, "c": 4.0}}


def test_friction_only_takes_energy_out_and_inputs_reach_only_their_states():
    options = {"friction": "coulomb", "input_matrix": "network", "input_on": [3], "width": 4}
    model, x, u = random_model("hnn", inputs=1, **options), random_states(20, 4), np.array([0.7])
    budget, G = model.energy_budget(x, u=u), np.asarray(model.input_matrix(x))
    assert budget.dissipated.min() > 0
    assert_close(budget.rate, budget.supplied - budget.dissipated, atol=1e-14)
    assert not G[:, :3].any()
    assert np.ptp(G[:, 3]) > 0.01
    assert_close(model.vector_field(x, u=u) - model.vector_field(x, u=0 * u), G @ u, atol=1e-14)


def test_a_sliding_mass_stops_where_mechanics_says():
    model = sz.create("hnn", 2, energy="p^2/(2*m)", friction=4.0, parameters={"m": 2.0})
    line = sz.Dataset.from_pairs([[0.0, 2.0], [1.0, -2.0]], [[0.001, 2.0], [0.999, -2.0]], 1e-3)
    path = sz.simulate(model.rescaled(line.pairs()), [0.0, 2.0], 1e-3, steps=700)
    assert_close(path[-1], [0.25, 0.0], atol=1e-5)  # p² / (2 m c)


def test_formulas_give_the_field_that_they_say_and_load_with_no_code(tmp_path):
    options = AXIS | {"energy": "k*(1 - cos(theta))", "force": "-0.5*abs(omega)*omega"}
    options["parameters"] = AXIS["parameters"] | {"k": 5.0}
    model = sz.create("phnn", 2, state_names=["theta", "omega"], **options)
    loaded = sz.load(sz.save(model.with_card(state_names=("a", "b")), tmp_path / "axis"))
    acceleration = (35 * 0.2 - 5 * np.sin(0.3) - 3 * 9 - 4 - 0.5 * 81) / 2
    assert_close(loaded.vector_field([0.3, 9.0], u=[0.2]), [9.0, acceleration], atol=1e-12)
    assert not loaded.uses_time
    assert loaded.card.formulas["energy"].text == "k*(1 - cos(theta))"
    assert_close(loaded.with_parameters(b=7.0).dissipation([0, 0]), [[0, 0], [0, 7]])


def test_a_matrix_of_formulas_a_sum_and_a_force_that_reads_the_input():
    mass = [["2 + cos(q2)", "m"], ["m", 1]]
    options = {"mass": mass, "force": "u^2, sin(t)", "inputs": 1, "parameters": {"m": 0.5}}
    model = sz.create("hnn", 4, energy=["q1^2", "quadratic"], **options)
    x = np.array([0.1, 0.2, 0.0, 0.0])
    assert_close(model.mass(x), [[2 + np.cos(0.2), 0.5], [0.5, 1]], atol=1e-15)
    assert_close(model.force(x, 0.4, [3.0]), [0, 0, 9, np.sin(0.4)], atol=1e-15)
    assert_close(model.energy(x), 0.01 + (0.01 + 0.04) / 2, atol=1e-15)
    assert not np.any(model.input_matrix())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"energy": "p^2/(2*mass)"}, "uses 'mass', which is neither a state"),
        ({"energy": "p^2 + t"}, "energy cannot depend on t"),
        ({"energy": "p^2", "parameters": {"p": 1}}, "p names a state"),
        ({"energy": "__import__('os')"}, "cannot hold"),
        ({"energy": "netwrok"}, "netwrok"),
        ({"energy": "q, p"}, r"must give the shape \(\)"),
        ({"energy": None}, "needs a mass"),
        ({"mass": "1 + v^2"}, "mass cannot depend on v"),
        ({"damping": "[[1, 0], [0]]"}, "rows of a matrix"),
        ({"friction": -1}, "friction cannot be -1"),
        ({"input_on": [1]}, "need inputs"),
    ],
)
def test_a_bad_term_names_its_fault(options, words):
    with pytest.raises(sz.SympzooError, match=words):
        sz.create("phnn", 2, **options).vector_field(np.ones(2))
