"""The linear part, the order of the states and enlarging: what holds for all weights."""

import jax
import numpy as np
import pytest
from scipy.linalg import expm
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.cards.parameters import Condition
from sympzoo.models.sympnets.linear_part import best_affine_step
from sympzoo.models.weights import assign, weight_count

SWAP = [0, 2, 1, 3]  # Between the orders q1, q2, p1, p2 and q1, p1, q2, p2.


def symplectic_matrix(seed, size=0.5):
    hessian = size * np.random.default_rng(seed).normal(size=(4, 4))
    return expm(canonical_matrix(4) @ (hessian + hessian.T))


def rotation(*tunes):
    return expm(canonical_matrix(4) @ np.diag(2 * np.pi * np.tile(tunes, 2)))


@pytest.mark.parametrize("tunes", [(0.21, 0.34), (0.5, 0.5), (0.5, 0.0), (0.25, 0.75)], ids=str)
def test_the_linear_part_is_the_best_affine_step(tunes):
    twiss = symplectic_matrix(1)
    matrix = twiss @ rotation(*tunes) @ np.linalg.inv(twiss)
    x = random_states(200, 4) @ twiss.T + 3
    pairs = sz.Dataset.from_pairs(x, x @ matrix.T - 1, 1.0).pairs()
    model = sz.create("r_sympnet", 4, layers=1).shaped_for(pairs).rescaled(pairs)
    assign(model.amplitudes, 0.0)
    assert_close(model(x, 1.0), pairs.x_next, atol=1e-10)


def test_a_matched_beam_is_round_to_the_layers():
    normal = np.vstack([np.eye(4), -np.eye(4)]) * [1, 3, 1, 3]
    z = normal @ symplectic_matrix(2).T
    seen = z @ best_affine_step(z, 0 * z, keeps_zero=False).rounding.T
    assert_close(np.linalg.eigvalsh(seen.T @ seen / 2), [1, 1, 9, 9], rtol=1e-3)


def test_only_one_long_step_gets_a_linear_part():
    x = random_states(50, 4)

    def has_one(tune, dt=1.0, **options):
        pairs = sz.Dataset.from_pairs(x, x @ rotation(tune, 0.01).T, dt).pairs()
        return sz.create("p_sympnet", 4, **options).shaped_for(pairs).far_from_identity

    assert has_one(0.2) and has_one(0.2, layers=8) and has_one(0.05, linear_part=True)
    assert not has_one(0.1)
    assert not has_one(0.2, np.linspace(1, 2, 50))
    assert not has_one(0.2, linear_part=False)
    assert not has_one(0.2, symmetric=True)
    with pytest.raises(sz.SympzooError, match="belongs to one step"):
        has_one(0.2, np.linspace(1, 2, 50), linear_part=True)


def test_any_linear_part_is_symplectic_and_inverted_and_saved(tmp_path):
    model = random_model("p_sympnet", layers=4, linear_part=True, interleaved=True)
    for seed, array in enumerate(["directions", "strengths", "offset"]):
        variable = getattr(model.linear_part, array)
        assign(variable, random_states(*variable.shape, seed=seed))
    model, x = sz.load(sz.save(model, tmp_path / "map")), random_states(4)
    matrix, form = np.asarray(model.jacobian(x, 0.1)), canonical_matrix(4)[SWAP][:, SWAP]
    assert np.abs(model(x, 0.0) - x).max() > 0.1
    assert_close(matrix.T @ form @ matrix, form, atol=1e-13)
    assert_close(model.inverse(model(x, 0.1), 0.1), x, atol=1e-13)
    with pytest.raises(sz.SympzooError, match="linear_part=False"):
        sz.modified_hamiltonian(model, dt=0.1)


@pytest.mark.parametrize(
    ("name", "options", "swapped"),
    [
        ("p_sympnet", {"mirrored": True}, {}),
        ("g_sympnet", {}, {}),
        ("fourier_sympnet", {"angles": [1]}, {"angles": [2]}),
    ],
)
def test_an_interleaved_model_is_the_same_model_in_another_order(name, options, swapped):
    x = random_states(20, 4) * [3.0, 0.2, 0.1, 2.0] + [1, 1, 0.01, 0.1]

    def fitted_to(x, **options):
        pairs = sz.Dataset.from_pairs(x, 1.01 * x, 0.1).pairs()
        return random_model(name, layers=4, **options).rescaled(pairs)

    plain = fitted_to(x, **options)
    interleaved = fitted_to(x[:, SWAP], **options | swapped, interleaved=True)
    assert interleaved.card.state_names == ("q1", "p1", "q2", "p2")
    assert_close(interleaved(x[:, SWAP], 0.1)[:, SWAP], plain(x, 0.1), atol=1e-13)


def test_an_interleaved_model_has_the_same_hamiltonian():
    plain, interleaved = (
        random_model("p_sympnet", layers=3, degree=3, interleaved=each) for each in (False, True)
    )
    assert sz.recover_hamiltonian(interleaved, 2, dt=0.01) == sz.recover_hamiltonian(
        plain, 2, dt=0.01
    )
    x = random_states(4)
    found = sz.modified_hamiltonian(interleaved, 2, dt=0.01)(x[SWAP])
    assert_close(found, sz.modified_hamiltonian(plain, 2, dt=0.01)(x), atol=1e-14)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("p_sympnet", {"layers": 6, "degree": 3}),
        ("p_sympnet", {"layers": 6, "even": True, "mirrored": True, "rest": [0] * 4}),
        ("fourier_sympnet", {"layers": 7}),
    ],
)
def test_a_larger_model_takes_the_same_step(name, options):
    series = {"dt": Condition(degree=2, interval=(0.0, 0.5))}
    model = randomized(sz.create(name, 4, grow=["layers", "degree"], **options).with_series(series))
    larger, x = model.enlarged(2.0, seed=1), random_states(4)
    assert weight_count(larger) > 2 * weight_count(model)
    assert_close(larger(x, 0.3), model(x, 0.3), atol=1e-14)
    rebuilt = sz.create(name, **larger.card.settings).with_series(series)
    assert list(map(np.shape, jax.tree.leaves(rebuilt))) == list(
        map(np.shape, jax.tree.leaves(larger))
    )


def test_only_the_sizes_that_were_left_open_grow():
    def sizes(**options):
        larger = sz.create("p_sympnet", 2, **options).enlarged(2.0, seed=0)
        return larger and (larger.config.layers, larger.config.degree)

    assert sizes() == (48, 8)
    assert sizes(degree=4) == (48, 4)
    assert sizes(layers=8, grow=["layers"]) == (16, 6)
    assert sizes(layers=8) is sizes(grow=[]) is sizes(degree=2) is None
    with pytest.raises(sz.SympzooError, match="Unknown size 'width'"):
        sizes(grow=["width"])
