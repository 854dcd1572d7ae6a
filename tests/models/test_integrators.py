"""Orders, solves and derivatives of the schemes and steps, on a driven and damped pendulum."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support import assert_close

import sympzoo as sz
from sympzoo.models import Drive, Pair
from sympzoo.models.integrators.solve import fixed_point

X, T, U = np.array([0.9, -0.4]), 0.7, np.array([0.6])
STEPS = np.array([0.2, 0.1])


def pendulum(**options):
    """Every term is given, so any error is the integrator's."""
    return sz.create(
        "phnn",
        dim=2,
        mass=[[1.0]],
        energy=lambda x: x[1] ** 2 / 2 - jnp.cos(x[0]),
        damping=0.3,
        force=lambda x, t: jnp.sin(3 * t),
        inputs=1,
        input_matrix=[[0.0], [2.0]],
        **options,
    )


def exact(dt, rise=0.0):
    def field(s, x):
        return [x[1], -np.sin(x[0]) - 0.3 * x[1] + np.sin(3 * (T + s)) + 2 * (U[0] + rise * s)]

    return solve_ivp(field, (0, dt), X, "DOP853", rtol=1e-13, atol=1e-15, max_step=0.02).y[:, -1]


ENDS = np.array([exact(dt) for dt in STEPS])


def order_of(errors):
    """One step's error falls by 2^(order + 1) when the step is halved."""
    long, short = np.linalg.norm(errors, axis=1)
    return np.log2(long / short) - 1


@pytest.mark.parametrize(
    ("scheme", "order"),
    [("euler", 1), ("midpoint", 2), ("rk4", 4), ("symmetric4", 4), ("symmetric6", 6)],
)
def test_a_training_scheme_has_its_order(scheme, order):
    model = pendulum(scheme=scheme)
    residuals = jax.vmap(lambda end, dt: model.residual(Pair(X, end, dt, Drive(T, U))))
    assert order_of(jax.jit(residuals)(ENDS, STEPS)) == pytest.approx(order, abs=0.3)


@pytest.mark.parametrize(
    ("integrator", "order"),
    [("midpoint", 2), ("discrete_gradient", 2), ("rk4", 4), ("gauss4", 4), ("gauss6", 6)],
)
def test_a_step_has_its_order(integrator, order):
    errors = pendulum(integrator=integrator)(X, STEPS, t=T, u=U) - ENDS
    assert order_of(errors) == pytest.approx(order, abs=0.3)


def test_splitting_keeps_order_four_with_damping_a_force_and_an_input():
    model = sz.create("phnn", dim=2, energy="separable", width=2, inputs=1)
    model = model.with_force(lambda x, t: jnp.sin(3 * t))

    def field(t, x):
        return model.vector_field(x, t, U)

    ends = [
        solve_ivp(field, (T, T + dt), X, "DOP853", rtol=1e-13, atol=1e-15).y[:, -1] for dt in STEPS
    ]
    errors = model.with_integrator("splitting")(X, STEPS, t=T, u=U) - np.array(ends)
    assert order_of(errors) == pytest.approx(4, abs=0.3)


def test_substeps_follow_the_time_and_an_input_that_changes_linearly():
    model = pendulum(smooth_inputs=True, integrator="rk4", substeps=32)
    stepped = model(X, 0.2, t=T, u=U, u_next=U + 5 * 0.2)
    assert_close(stepped, exact(0.2, rise=5.0), atol=1e-10)


def test_a_solve_that_diverges_is_an_error_or_nan_when_traced():
    model = pendulum()
    with pytest.raises(sz.SympzooError, match="did not converge"):
        model(X, np.array([0.1, 30.0]), t=T, u=U)
    traced = jax.jit(lambda dt: model(X, dt, t=T, u=U))(np.array([0.1, 30.0]))
    np.testing.assert_array_equal(np.isnan(traced), [[False, False], [True, True]])


@pytest.mark.parametrize("differentiate", [jax.jacfwd, jax.jacrev])
def test_a_fixed_point_has_the_derivative_of_the_exact_solution(differentiate):
    matrix = np.array([[0.1, 0.6], [-0.3, 0.2]])
    solve = differentiate(lambda b: fixed_point(lambda y: matrix @ y + b, jnp.zeros(2)))
    assert_close(jax.jit(solve)(X), np.linalg.inv(np.eye(2) - matrix), atol=1e-14)


def test_a_fixed_point_converges_in_float32():
    root = fixed_point(jnp.cos, jnp.zeros(1, "float32"))
    assert root.dtype == np.float32
    assert_close(root, 0.7390851, atol=1e-6)
