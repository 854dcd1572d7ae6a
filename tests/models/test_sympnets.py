import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.sympnets.shear import SympNet
from sympzoo.models.weights import assign, named_arrays
from sympzoo.registry import ARCHITECTURES

SYMPNETS = [a for a in sz.list_architectures() if issubclass(ARCHITECTURES.resolve(a), SympNet)]
VARIANTS = [(name, 4, {}) for name in SYMPNETS] + [
    ("p_sympnet", 6, {"bounded": True, "symmetric": True}),
    ("p_sympnet", 2, {"rest": [0.3, 0.1]}),
    ("gr_sympnet", 6, {"diagonal": True, "activation": "sigmoid"}),
    ("gr_sympnet", 2, {"activation": "sin"}),
    ("la_sympnet", 6, {"layers": 3, "sublayers": 1, "symmetric": True}),
    ("fourier_sympnet", 4, {"angles": [1]}),
    ("radial_sympnet", 6, {"symmetric": True}),
    ("chain_sympnet", 10, {"ends": "fixed", "neighbours": 2, "on_site": True}),
]
seeds = st.integers(0, 2**32 - 1)
jacobian = jax.jit(jax.jacfwd(lambda x, model: model(x, 0.1)))


@pytest.mark.parametrize(("name", "dim", "options"), VARIANTS, ids=str)
@given(seed=seeds)
def test_symplectic_and_invertible_for_all_weights(name, dim, options, seed):
    model, x = random_model(name, dim, seed, **options), random_states(dim, seed=seed)
    matrix, form = np.asarray(jacobian(x, model)), canonical_matrix(dim)
    assert np.abs(matrix - np.eye(dim)).max() > 1e-5
    assert_close(matrix.T @ form @ matrix, form, atol=1e-12)
    assert_close(model.inverse(model(x, 0.1), 0.1), x, atol=1e-12)


@pytest.mark.parametrize(("name", "dim", "options"), VARIANTS[: len(SYMPNETS) + 1], ids=str)
def test_each_shear_is_the_flow_of_its_own_hamiltonian(name, dim, options):
    size = {} if name == "splitting_sympnet" else {"layers": 4}
    model, start = random_model(name, dim, **options | size), random_states(dim)
    gradient = jax.jit(jax.grad(lambda z, shear: shear.hamiltonian(z)))
    z = start
    for shear, share in model.shears():
        z = solve_ivp(
            lambda _, z, shear=shear: canonical_matrix(dim) @ np.asarray(gradient(z, shear)),
            (0, 0.5 * share),
            z,
            rtol=1e-12,
            atol=1e-13,
        ).y[:, -1]
    assert_close(model(start, 0.5), z, atol=1e-12)


def test_h_sympnet_is_a_chain_of_henon_maps():
    model, x = random_model("h_sympnet", layers=8), random_states(4)
    weights, (q, p) = named_arrays(model), np.split(x, 2)
    for w, b, a in zip(weights["kernels"], weights["biases"], weights["amplitudes"], strict=True):
        q, p = -p + 0.3 * (a / np.cosh(w @ q + b) ** 2) @ w, q
    assert_close(model(x, 0.3), np.concatenate([q, p]), atol=1e-14)


@pytest.mark.parametrize("order", [2, 4, 6])
def test_a_splitting_has_its_order(order):
    model = sz.create("splitting_sympnet", dim=2, order=order)
    assign(model.quadratics, 1.0)
    assign(model.amplitudes, 0.0)
    errors = [
        np.linalg.norm(model([1, 0], h) - np.array([np.cos(h), -np.sin(h)])) for h in (0.2, 0.1)
    ]
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order + 1, abs=0.1)


@pytest.mark.parametrize("name", ["p_sympnet", "g_sympnet", "volnet"])
def test_the_symmetric_form_is_undone_by_a_negative_step(name):
    model, x = random_model(name, symmetric=True), random_states(4)
    assert_close(model(model(x, 0.2), -0.2), x, atol=1e-13)


@given(seed=seeds)
def test_volnet_preserves_volume_in_three_dimensions(seed):
    model, x = random_model("volnet", 3, seed), random_states(3, seed=seed)
    assert np.linalg.det(jacobian(x, model)) == pytest.approx(1, abs=1e-12)
    assert_close(model.inverse(model(x, 0.1), 0.1), x, atol=1e-12)


@pytest.mark.parametrize("name", ["p_sympnet", "fourier_sympnet"])
def test_rescaling_keeps_a_model_symplectic_and_periodic(name):
    x = random_states(50, 4) * [3.0, 0.2, 0.1, 2.0] + 1
    model = random_model(name).rescaled(sz.Dataset.from_pairs(x, 1.001 * x, 0.1).pairs())
    matrix, form = np.asarray(jacobian(x[0], model)), canonical_matrix(4)
    assert_close(matrix.T @ form @ matrix, form, atol=1e-10)
    for turn in 2 * np.pi * np.eye(4)[list(model.angles)]:
        assert_close(model(x + turn, 0.1), model(x, 0.1) + turn, atol=1e-11)


def test_a_known_rest_state_stays_fixed():
    model = random_model("p_sympnet", 2, rest=[3.0, -1.0])
    np.testing.assert_array_equal(model([3.0, -1.0], 0.4), [3.0, -1.0])


def test_a_composition_is_one_model_after_the_other(tmp_path):
    first = random_model("p_sympnet").with_limits(sz.Limits(dt=(0.0, 0.2)))
    second = randomized(sz.create("g_sympnet", 4)).with_limits(sz.Limits(dt=(0.05, 0.5)))
    model, x = sz.load(sz.save(sz.compose(first, second), tmp_path / "both")), random_states(4)
    assert_close(model(x, 0.1), second(first(x, 0.1), 0.1), atol=1e-15)
    assert_close(model.inverse(model(x, 0.1), 0.1), x, atol=1e-14)
    assert model.symplectic
    assert model.card.limits.dt == (0.05, 0.2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("p_symnet", {}, "Did you mean p_sympnet"),
        ("p_sympnet", {"layer": 3}, "Unknown option 'layer'. Did you mean layers"),
        ("p_sympnet", {"layers": 0}, ">= 1.*layers"),
        ("p_sympnet", {"dim": 3}, "must be even, got 3"),
        ("p_sympnet", {"dim": 10**7}, "<= 2048.*dim"),
        ("p_sympnet", {"rest": [0]}, "rest needs 4"),
        ("p_sympnet", {"dtype": "float16"}, "Unknown dtype"),
        ("h_sympnet", {"layers": 6}, "multiple of 4"),
        ("g_sympnet", {"layers": 8000, "width": 4000}, "more than 20,000,000 weights"),
        ("fourier_sympnet", {"angles": [2]}, "positions from 0 to 1"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(sz.SympzooError, match=message):
        sz.create(name, **{"dim": 4} | options)


def test_float64_is_never_narrowed_silently():
    model = sz.create("p_sympnet", 2)
    with jax.enable_x64(False):
        for use in (lambda: sz.create("p_sympnet", 2), lambda: model([0, 0], 0.1)):
            with pytest.raises(sz.SympzooError, match="jax_enable_x64"):
                use()


def test_a_long_la_sympnet_takes_the_same_step_from_packed_matrices(monkeypatch):
    model, x = random_model("la_sympnet"), random_states(4)
    expected = model(x, 0.3)
    monkeypatch.setattr("sympzoo.models.sympnets.linear_activation._MOST_UNPACKED_AT_ONCE", 1)
    jax.clear_caches()
    assert_close(model(x, 0.3), expected, atol=1e-14)
    assert np.abs(expected - x).max() > 0.01
