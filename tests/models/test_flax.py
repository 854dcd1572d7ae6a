"""A model is a Flax NNX module like any other, and may hold the user's own."""

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from flax import nnx
from support import assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.weights import named_arrays
from sympzoo.registry import ARCHITECTURES


class Drag(nnx.Module):
    def __init__(self):
        self.linear = nnx.Linear(2, 1, rngs=nnx.Rngs(0))

    def __call__(self, x, t):
        return self.linear(x)


@pytest.mark.parametrize("architecture", sz.list_architectures())
def test_stock_orbax_saves_and_restores_the_state(architecture, tmp_path):
    model, other = random_model(architecture), random_model(architecture, seed=1)
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "state", nnx.state(model))
        checkpointer.wait_until_finished()
        nnx.update(other, checkpointer.restore(tmp_path / "state", nnx.state(other)))
    np.testing.assert_equal(named_arrays(other), named_arrays(model))


@pytest.mark.parametrize("architecture", sz.list_architectures())
def test_each_class_can_be_imported(architecture):
    model_class = ARCHITECTURES.resolve(architecture)
    assert getattr(sz.models, model_class.__name__) is model_class


def test_a_model_that_is_made_from_its_class_can_be_saved(tmp_path):
    model = sz.models.PSympNet(sz.models.PSympNet.Options(dim=2, layers=3), draw=sz.models.Draw())
    assert sz.load(sz.save(model, tmp_path / "m")).card.architecture == "p_sympnet"


def test_rngs_decide_the_first_weights():
    def weights(rngs):
        return named_arrays(sz.create("p_sympnet", 2, rngs=rngs))["directions"]

    stream = nnx.Rngs(3)
    first, second = weights(stream), weights(stream)
    assert np.array_equal(first, weights(nnx.Rngs(3)))
    assert not np.array_equal(first, second)


def test_a_module_as_a_term_is_trained_saved_and_the_users_own_left_alone(tmp_path):
    drag = Drag()
    before = np.array(drag.linear.kernel[...])
    model = sz.create("hnn", 2, energy=lambda x: x @ x / 2, force=drag)
    data = sz.system("forced_oscillator", amplitude=0.0).sample(60, dt=0.02)
    trained = sz.fit(model, data, iterations=10).model
    assert_close(trained.functions["force"].linear.kernel[...], [[0.0], [-0.3]], atol=1e-6)
    assert np.array_equal(drag.linear.kernel[...], before)
    loaded = sz.load(sz.save(trained, tmp_path / "m"), energy=lambda x: x @ x / 2, force=drag)
    np.testing.assert_equal(named_arrays(loaded), named_arrays(trained))


def test_a_function_that_is_given_again_is_read_again():
    model, push = sz.create("hnn", 2, energy=lambda x: x[1] ** 2 / 2), [0.0]

    def force(x, t):
        return push[0]

    for push[0] in (1.0, 2.0):
        assert_close(model.with_force(force)([0, 0], 1.0, t=0), [push[0] / 2, push[0]], atol=1e-14)


def test_a_known_and_a_learned_energy_add_up():
    def known(x):
        return jnp.sum(x**4)

    x, both = random_states(5, 2), random_model("hnn", 2, energy=[known, "network"])
    expected = random_model("hnn", 2).energy(x) + jax.vmap(known)(x)
    assert_close(both.energy(x), expected, atol=1e-14)
    assert both.symplectic


def test_the_jacobian_is_the_matrix_of_a_linear_step():
    matrix = sz.system("double_mass_spring").matrix(0.1)
    jacobian = sz.from_matrix(matrix, dt=0.1).jacobian(random_states(3, 4))
    assert_close(jacobian, np.broadcast_to(matrix, (3, 4, 4)), atol=1e-14)


def test_a_card_forgets_its_system_when_the_weights_change():
    model = sz.load("p_sympnet.pendulum.long")
    assert model.card.system == "pendulum"
    model.slopes[...] *= 1.1
    assert model.card.system is None


def test_a_composition_keeps_the_angles_that_its_parts_share():
    parts = [sz.create("fourier_sympnet", 4, angles=angles) for angles in ([0, 1], [1])]
    assert sz.compose(*parts).signature.angles == (1,)
