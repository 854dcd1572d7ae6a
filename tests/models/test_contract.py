"""What every architecture in the registry promises."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.weights import named_arrays

DT = 0.013


@pytest.fixture(scope="module", params=sz.list_architectures())
def model(request):
    return random_model(request.param, dim=4)


def test_a_batch_is_its_states_one_by_one(model):
    x, dt = random_states(2, 3, 4), np.array([DT, DT / 2, DT / 3])
    together = model(x, dt, t=0.0)
    assert together.shape == x.shape
    assert_close(together[1, 2], model(x[1, 2], dt[2], t=0.0), atol=1e-13)


def test_simulate_repeats_the_step(model):
    x = random_states(4)
    path = sz.simulate(model, x, DT, steps=3)
    for step in range(3):
        x = model(x, DT, t=step * DT)
    assert_close(path[-1], x, atol=1e-13)


def test_save_then_load_gives_the_same_bits(model, tmp_path):
    loaded = sz.load(sz.save(model, tmp_path / "saved"))
    assert loaded.config == model.config
    np.testing.assert_equal(named_arrays(loaded), named_arrays(model))
    x = random_states(4)
    np.testing.assert_array_equal(loaded(x, DT, t=0.0), model(x, DT, t=0.0))


def test_the_gradient_in_the_weights_matches_a_finite_difference(model):
    graph, weights, rest = nnx.split(model, nnx.Param, ...)
    rng = np.random.default_rng(0)
    direction = jax.tree.map(lambda w: rng.normal(size=w.shape), weights)

    @jax.jit
    @jax.value_and_grad
    def loss(size):
        moved = jax.tree.map(lambda w, d: w + size * d, weights, direction)
        return jnp.sum(nnx.merge(graph, moved, rest)(random_states(4), DT, t=0.0) ** 2)

    difference = float(loss(1e-6)[0] - loss(-1e-6)[0]) / 2e-6
    assert float(loss(0.0)[1]) == pytest.approx(difference, rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("architecture", sz.list_architectures())
def test_float32_stays_float32(architecture):
    model = sz.create(architecture, dim=4, dtype="float32")
    result = jax.eval_shape(lambda x: model(x, DT, t=0.0), np.zeros(4, np.float32))
    assert result.dtype == np.float32
