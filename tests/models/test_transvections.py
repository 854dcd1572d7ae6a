import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, expm
from support import assert_close, random_states

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.sympnets import transvections


def random_flow(rng, dim, time):
    noise = rng.normal(size=(dim, dim))
    return expm(time * canonical_matrix(dim) @ (noise + noise.T) / np.sqrt(2 * dim))


def involution(rng, dim):
    basis = random_flow(rng, dim, 0.7)
    return basis * np.tile(rng.choice([-1, 1], dim // 2), 2) @ np.linalg.inv(basis)


def shear(rng, dim):
    noise = rng.normal(size=(dim // 2, dim // 2))
    return np.eye(dim) + np.kron([[0, 1], [0, 0]], noise + noise.T)


def point_transformation(rng, dim):
    positions = expm(rng.normal(size=(dim // 2, dim // 2)) / dim**0.5)
    return block_diag(positions, np.linalg.inv(positions).T)


AWKWARD = {
    "minus the identity": lambda rng, dim: -np.eye(dim),
    "a quarter turn": lambda rng, dim: canonical_matrix(dim),
    "turns": lambda rng, d: expm(canonical_matrix(d) * np.tile(rng.uniform(0, 7, d // 2), 2)),
    "an involution": involution,
    "nearly one": lambda rng, d: involution(rng, d) @ random_flow(rng, d, 0.1 ** rng.integers(14)),
    "a shear": shear,
    "minus a shear": lambda rng, dim: -shear(rng, dim),
    "a point transformation": point_transformation,
    "a long step": lambda rng, dim: random_flow(rng, dim, 1.5),
}
SEEDS, DIMS = st.integers(0, 10**6), st.sampled_from([2, 4, 6, 20])


def factored(matrix, symmetric=False):
    """How many factors there are, and the error of their product."""
    dim = len(matrix)
    layers = list(
        zip(*transvections.factor(matrix - np.eye(dim), symmetric=symmetric), strict=True)
    )
    sequence = [(w, a / 2) for w, a in layers + layers[::-1]] if symmetric else layers
    product = np.eye(dim)
    for w, a in sequence:
        product = (np.eye(dim) + a * canonical_matrix(dim) @ np.outer(w, w)) @ product
    return len(layers), np.abs(product - matrix).max() / np.abs(matrix).max()


@pytest.mark.parametrize("kind", AWKWARD)
@given(SEEDS, DIMS, st.booleans())
def test_any_symplectic_matrix_takes_at_most_4n_factors(kind, seed, dim, symmetric):
    count, error = factored(AWKWARD[kind](np.random.default_rng(seed), dim), symmetric)
    assert count <= 2 * dim
    assert error < 1e-12


@given(SEEDS, DIMS, st.sampled_from([1e-9, 1e-3, 0.1, 0.5]), st.booleans())
def test_a_short_step_takes_2n_factors(seed, dim, time, symmetric):
    count, error = factored(random_flow(np.random.default_rng(seed), dim, time), symmetric)
    assert count <= dim
    assert error < 1e-14


@pytest.mark.parametrize("rank", [0, 1, 3])
def test_a_step_of_low_rank_takes_that_many_factors(rank):
    w = np.random.default_rng(0).normal(size=(10, rank))
    count, error = factored(expm(0.1 * canonical_matrix(10) @ w @ w.T))
    assert count == rank
    assert error < 1e-14


def guesses(data, **options):
    pairs = data.pairs()
    model = sz.create("p_sympnet", dim=data.dim, **options).rescaled(pairs)
    return list(model.first_guesses(pairs, seed=0))


@pytest.mark.parametrize("name", ["dense_linear", "wave_paper"])
@pytest.mark.parametrize("at_rest", [False, True])
def test_the_first_guess_solves_a_linear_system(name, at_rest):
    system = sz.system(name)
    rest = np.zeros(system.dim) if at_rest else None
    (model,) = guesses(system.sample(300, 0.1), layers=system.dim, degree=2, rest=rest)
    x = random_states(200, system.dim) * (1e-9 if at_rest else 1.0)
    truth = x @ system.matrix(0.1).T
    assert np.linalg.norm(model(x, 0.1) - truth) < 1e-14 * np.linalg.norm(truth)


@pytest.mark.parametrize("options", [{}, {"symmetric": True}, {"layers": 7, "degree": 3}])
@pytest.mark.parametrize("stiffness", [0.0, 1.0])
def test_the_first_guess_finds_an_affine_step_in_any_units(options, stiffness):
    units = np.array([1e3, 1e-2, 5e-3, 5e2])
    matrix = expm(0.3 * canonical_matrix(4) @ np.diag([stiffness, stiffness, 1, 2]))

    def step(x):
        return (x / units @ matrix.T + [0.1, -0.2, 0.3, 0.4]) * units

    x, fresh = (random_states(2, 30, 4) + 2) * units
    data = sz.Dataset.from_pairs(x, step(x), 50.0)
    (model,) = guesses(data, **{"layers": 4, "degree": 2} | options)
    assert_close(model(fresh, 50.0), step(fresh), rtol=1e-13)


def test_the_first_guess_averages_out_noise():
    system, x = sz.system("double_mass_spring"), random_states(2000, 4)
    noisy = system.flow(x, 0.5) + 0.01 * np.random.default_rng(1).normal(size=x.shape)
    (model,) = guesses(sz.Dataset.from_pairs(x, noisy, 0.5), layers=4, degree=2)
    regression_error = 0.01 * np.sqrt(5 / 2000)
    assert np.std(model(x, 0.5) - system.flow(x, 0.5)) < 1.5 * regression_error


def test_there_is_no_guess_without_one_step_enough_layers_and_a_symplectic_fit():
    system, x = sz.system("double_mass_spring"), random_states(50, 4)
    assert not guesses(system.sample(50, (0.1, 0.2)))
    assert not guesses(system.sample(50, 0.1), layers=3)
    assert not guesses(sz.Dataset.from_pairs(x, 3 * x, 0.1))
