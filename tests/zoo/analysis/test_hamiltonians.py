import jax
import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp
from scipy.linalg import logm
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.weights import assign

J = canonical_matrix(4)
STATES = sympy.symbols("q1 q2 p1 p2")


def gradient_of(expression, states=STATES):
    slopes = sympy.lambdify([states], [expression.diff(state) for state in states])
    return lambda x: np.array(slopes(x))


def flow_error(model, gradient, x, dt):
    """How far the exact flow of a Hamiltonian ends from the model's step, as a share of it."""
    end = solve_ivp(lambda _, x: J @ gradient(x), (0, dt), x, "DOP853", rtol=1e-13, atol=1e-20).y
    return np.abs((end[:, -1] - model(x, dt)) / (end[:, -1] - x)).max()


def in_odd_units(model):
    assign(model.scaling.scale, [2.0, 0.01, 3.0, 600.0])
    assign(model.scaling.shift, [0.5, 0.002, 1000.0, 0.0])
    assign(model.scaling.rate, 40.0)
    return model, np.array([0.9, -0.001, 1001.0, 100.0])


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_linear_model_gives_the_matrix_logarithm(symmetric):
    model = random_model("p_sympnet", layers=6, degree=2, rest=[0] * 4, symmetric=symmetric)
    expression, sizes = sz.recover_hamiltonian(model, order=21, dt=1.0, full_output=True)
    assert len(sizes) == (11 if symmetric else 22)
    hessian = sympy.hessian(expression, STATES)
    expected = J.T @ logm(np.asarray(model(np.eye(4), 1.0)).T)
    assert_close(np.array(hessian, float), expected, atol=1e-14)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_the_error_of_a_formula_has_the_next_order(order):
    model, x = random_model("p_sympnet", layers=5, degree=3), random_states(4)
    long, short = (
        flow_error(model, gradient_of(sz.recover_hamiltonian(model, order, dt=dt)), x, dt)
        for dt in (0.2, 0.1)
    )
    assert np.log2(long / short) == pytest.approx(order + 1, abs=0.15)


def test_a_formula_is_in_the_users_units_and_names():
    model, x = in_odd_units(random_model("p_sympnet", layers=5, degree=3))
    names = ("a", "E", "lambda", "two words")
    expression = sz.recover_hamiltonian(model.with_card(state_names=names, dt=0.002), order=4)
    assert flow_error(model, gradient_of(expression, [*map(sympy.Symbol, names)]), x, 0.002) < 1e-8


def test_small_monomials_can_be_dropped_and_term_sizes_are_reported():
    model = sz.from_matrix(sz.system("double_mass_spring").matrix(0.02), 0.02)
    expression, sizes = sz.recover_hamiltonian(model, 10, drop_below=1e-9, full_output=True)
    q1, q2, p1, p2 = STATES
    truth = {p1**2: 0.5, p2**2: 0.5, q1**2: 0.6, q1 * q2: -0.4, q2**2: 0.6}
    assert {m: float(c) for m, c in expression.as_coefficients_dict().items()} == pytest.approx(
        truth, abs=1e-13
    )
    assert len(sizes) == 11
    assert sizes[0] == 1
    assert 0 < sizes[-1] < 1e-15


def test_one_layer_is_its_own_hamiltonian():
    model = sz.from_matrix([[1, 0.5], [0, 1]], 0.5)
    assert sz.recover_hamiltonian(model).as_coefficients_dict() == {STATES[2] ** 2: 0.5}


@pytest.mark.parametrize(
    ("recover", "order"),
    [(sz.recover_hamiltonian, order) for order in (0, 3, 12)] + [(sz.modified_hamiltonian, 5)],
)
def test_a_diverging_series_is_refused(recover, order):
    # One step of Verlet's method beyond its limit of stability has no real logarithm.
    model = sz.from_matrix([[1 - 2.1**2, 2.1], [-2.1, 1]], 2.1)
    with pytest.raises(sz.SympzooError, match="has not converged"):
        recover(model, order)


def test_a_slow_series_needs_a_high_order():
    model = sz.from_matrix([[1 - 1.5**2, 1.5], [-1.5, 1]], 1.5)
    with pytest.raises(sz.SympzooError, match="has not converged"):
        sz.recover_hamiltonian(model, 3)
    hessian = sympy.hessian(sz.recover_hamiltonian(model, 30), STATES[::2])
    assert float(hessian.det()) ** 0.5 == pytest.approx(2 * np.arcsin(0.75) / 1.5, rel=1e-3)


@pytest.mark.parametrize(
    ("architecture", "options", "arguments", "message"),
    [
        ("g_sympnet", {}, {"dt": 0.1}, "modified_hamiltonian"),
        ("p_sympnet", {"bounded": True}, {"dt": 0.1}, "modified_hamiltonian"),
        ("volnet", {}, {"dt": 0.1}, "Only a SympNet"),
        ("p_sympnet", {}, {}, "pass dt"),
        ("p_sympnet", {}, {"dt": 0.0}, "not zero"),
        ("p_sympnet", {}, {"dt": 0.1, "order": 31}, "from 0 to 30"),
        ("p_sympnet", {"degree": 8}, {"dt": 0.1}, "allows order 3"),
        ("p_sympnet", {"degree": 12}, {"dt": 0.1, "order": 9}, "past the limit"),
    ],
)
def test_bad_requests_are_refused(architecture, options, arguments, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.recover_hamiltonian(sz.create(architecture, dim=4, **options), **arguments)


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("p_sympnet", {"bounded": True}),
        ("r_sympnet", {"symmetric": True}),
        ("la_sympnet", {"layers": 2, "sublayers": 2}),
    ],
)
def test_the_flow_of_the_modified_hamiltonian_is_the_step(architecture, options):
    model, x = in_odd_units(random_model(architecture, **{"layers": 4} | options))
    gradient = jax.jit(jax.grad(sz.modified_hamiltonian(model, order=9, dt=0.002)))
    assert flow_error(model, gradient, x, 0.002) < 1e-8


def test_the_function_agrees_with_the_formula_on_a_batch():
    model, x = random_model("p_sympnet", layers=4, degree=3), random_states(2, 3, 4)
    formula = sympy.lambdify(STATES, sz.recover_hamiltonian(model, 7, dt=0.05))
    difference = sz.modified_hamiltonian(model, 7, dt=0.05)(x) - formula(*np.moveaxis(x, -1, 0))
    assert difference.shape == (2, 3)
    assert np.ptp(difference) < 1e-12
