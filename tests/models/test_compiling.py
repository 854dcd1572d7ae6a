"""A small loop runs as a single kernel, which must change nothing but its speed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.compiling import compiled
from sympzoo.training.pairing import pairs_for
from sympzoo.training.problem import Problem

TABLE = np.linspace(-1, 1, 5)
WIDE = np.random.default_rng(0).normal(size=(300, 300)) / 300

OPERATIONS = {
    "lookup": lambda x: jnp.interp(x, TABLE, TABLE**2),
    "scatter": lambda x: x.at[jnp.argmax(x)].add(1.0),
    "sort": jnp.sort,
    "top_k": lambda x: jax.lax.top_k(x, 4)[0],
    "fft": lambda x: jnp.fft.fft(x).real / 4,
    "solve": lambda x: jnp.linalg.solve(jnp.eye(4) + jnp.outer(x, x), x),
    "convolve": lambda x: jnp.convolve(x, TABLE[:3], "same"),
    "cumsum": lambda x: jnp.cumsum(x) / 4,
    "cond": lambda x: jax.lax.cond(x[0] > 0, jnp.sin, jax.scipy.special.erf, x),
    "random": lambda x: x + jax.random.normal(jax.random.key((9 * x[0]).astype(int)), (4,)),
    "callback": lambda x: jax.pure_callback(np.cos, x, x),
    "wide_product": lambda x: ((WIDE * x[0]) @ (WIDE + x[1])).sum(0)[:4] / 300,
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_whatever_a_user_computes_gives_the_same_result(operation):
    def thrice(x):
        return jax.lax.scan(lambda x, _: (operation(x), x), x, length=3)[0]

    x = jnp.array([0.3, -0.2, 0.1, 0.4])
    assert_close(compiled()(thrice)(x, small=True), jax.jit(thrice)(x), atol=1e-14)


def test_a_loop_long_enough_for_threads_to_share_is_computed_whole():
    x = np.linspace(0, 1, 400_000)
    twice = compiled()(lambda x: jax.lax.scan(lambda x, _: (jnp.sin(x), None), x, length=2)[0])
    assert_close(twice(x, small=True), np.sin(np.sin(x)), atol=1e-15)


@pytest.mark.parametrize("architecture", sz.list_architectures())
def test_a_small_batch_takes_the_path_that_it_takes_under_the_users_jit(architecture):
    model, x = random_model(architecture), random_states(3, 4)

    def run(x):
        return sz.simulate(model, x, 0.01, steps=4, every=2)

    assert_close(run(x), jax.jit(run)(x), atol=1e-13)


@pytest.mark.parametrize("mode", [jax.disable_jit, jax.debug_nans])
def test_simulate_works_in_jaxs_debugging_modes(mode):
    model, x = random_model("p_sympnet", 2, layers=2), random_states(2)
    with mode(True):
        path = sz.simulate(model, x, 0.1, steps=1)
    assert_close(path[1], model(x, 0.1), atol=1e-14)


def test_a_jacobian_that_fused_products_once_spoiled_matches_a_finite_difference():
    model = sz.load("kdv_burgers")
    pairs = pairs_for(model, sz.system("kdv_burgers").sample(20, region="starts"))
    problem = Problem.of(model, pairs, np.ones(1))
    direction = np.random.default_rng(0).normal(size=problem.start.size)
    ahead, behind = (problem.terms(problem.start + step * direction) for step in (1e-6, -1e-6))
    ((_, jacobian),) = problem.jacobians(problem.start, np.ones(problem.errors))
    assert_close(jacobian @ direction, (ahead - behind).ravel() / 2e-6, atol=1e-6)
