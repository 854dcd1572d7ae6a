"""A step as a CasADi function: its values and its derivatives, against JAX's."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import Function, assert_close, random_model

import sympzoo as sz

casadi = pytest.importorskip("casadi")


@pytest.mark.parametrize("options", [{"integrator": "rk4"}, {"substeps": 2}], ids=str)
def test_first_and_second_derivatives_are_exact(options):
    model = random_model("phnn", dim=2, inputs=1, width=4, **options)
    step = sz.export.to_casadi(model, dt=0.1)
    assert (step.name_in(), step.name_out()) == (["x", "u"], ["x_next"])

    def in_jax(v):
        return model(v[:2], 0.1, u=v[2:])

    v = casadi.MX.sym("v", 3)
    end = step(v[:2], v[2])
    found = casadi.Function("f", [v], [end, casadi.jacobian(end, v), casadi.hessian(end[1], v)[0]])
    point = np.array([0.3, -0.2, 0.4])
    value, jacobian, hessian = found(point)
    assert_close(value.full()[:, 0], in_jax(point), atol=1e-13)
    assert_close(jacobian.full(), jax.jacfwd(in_jax)(point), atol=1e-12)
    assert_close(hessian.full(), jax.jacfwd(jax.jacfwd(in_jax))(point)[1], atol=1e-11)


def test_the_guard_gives_nan_and_the_step_may_be_an_input():
    model = random_model("g_sympnet", dim=2).with_limits(sz.Limits(dt=(0, 0.2), states=((-1, 1),)))
    step = sz.export.to_casadi(model)
    assert_close(step([0.5, 0], 0.1).full()[:, 0], model([0.5, 0], 0.1), atol=1e-13)
    assert np.isnan([step([1.5, 0], 0.1).full(), step([0.5, 0], 0.3).full()]).all()


def test_a_loop_that_is_no_fixed_point_iteration_is_refused():
    def halved(z):
        return jax.lax.while_loop(lambda y: jnp.abs(y).sum() > 0.1, lambda y: y / 2, z)

    with pytest.raises(sz.export.ParityError, match="no `while_loop`"):
        sz.export.to_casadi(Function(halved, 2), dt=0.1)
