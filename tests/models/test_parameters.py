"""Named parameters: as a series in the weights, as units, and as arguments of a function."""

import jax
import numpy as np
import pytest
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.cards.parameters import Condition
from sympzoo.models.pair import Drive
from sympzoo.models.weights import named_arrays, weight_count

SYMPNETS = [name for name in sz.list_architectures() if name.endswith("sympnet")]
FAMILY = {"parameters": {"k": (0.0, 1.0)}, "series": {"dt": 2, "k": 2, "t": 1}, "drive_period": 2.0}


def family(architecture, **options):
    return randomized(sz.create(architecture, 4, **FAMILY, **options), size=0.15)


@pytest.mark.parametrize("architecture", SYMPNETS)
def test_every_member_of_a_family_is_symplectic_and_invertible(architecture):
    model, x, j = family(architecture), random_states(3, 4), canonical_matrix(4)
    drive = {"t": np.array([0.0, 0.7, 5.0]), "parameters": {"k": np.array([0.1, 0.5, 1.0])}}
    end = model(x, 0.2, **drive)
    assert np.abs(end - model(x, 0.2, t=drive["t"], parameters={"k": 0.0})).max(1).min() > 1e-4
    assert_close(model.inverse(end, 0.2, **drive), x, atol=1e-13)
    jacobian = model.jacobian(x, 0.2, **drive)
    assert_close(jacobian.mT @ j @ jacobian, np.broadcast_to(j, (3, 4, 4)), atol=1e-13)


def test_a_weight_is_a_chebyshev_series_in_its_parameter():
    model = random_model("p_sympnet", 2, layers=2, parameters={"k": 0.3}, series={"k": 3})
    weights = named_arrays(model)
    series = np.concatenate([[weights["slopes"]], weights["weight_series.slopes"]])
    member = model.at()
    assert_close(member.slopes[...], np.polynomial.chebyshev.chebval(-0.4, series), atol=1e-15)
    assert weight_count(member) == weight_count(sz.create("p_sympnet", 2, layers=2))


def test_a_drive_repeats_after_its_period_and_not_before():
    model, x = family("p_sympnet"), random_states(4)
    start, half, whole = model(x, 0.2, t=0.3 + np.array([0.0, 1.0, 2.0]))
    assert_close(whole, start, atol=1e-14)
    assert np.abs(half - start).max() > 1e-3


def test_a_symmetric_family_is_undone_by_the_step_back_in_time():
    model, x = family("p_sympnet", symmetric=True), random_states(4)
    assert_close(model(model(x, 0.2, t=1.0), -0.2, t=1.2), x, atol=1e-14)


def test_fixing_some_conditions_leaves_the_step_as_it_was_there():
    model, x = family("p_sympnet").with_parameters(k=0.8), random_states(4)
    fixed = model.with_series({"t": model.card.series["t"]}, dt=0.2)
    assert weight_count(fixed) < weight_count(model)
    assert_close(fixed(x, 0.2, t=0.4), model(x, 0.2, t=0.4), atol=1e-14)


def test_even_and_mirrored_layers_have_their_symmetries_and_can_be_freed_of_them():
    options = {"layers": 6, "even": True, "mirrored": True, "rest": [0] * 4}
    model = randomized(
        sz.create("p_sympnet", 4, **options).with_series({"dt": Condition(degree=2)})
    )
    x, reverse = random_states(4), np.array([1, 1, -1, -1])
    end = model(x, 0.3)
    assert np.abs(end - x).max() > 0.01
    assert_close(model(-x, 0.3), -end, atol=1e-15)
    assert_close(reverse * model(reverse * end, 0.3), x, atol=1e-14)
    assert_close(model.without_symmetries()(x, 0.3), end, atol=1e-14)


def test_a_function_receives_the_parameters_that_it_names():
    def energy(x, *, mass):
        return x[1] ** 2 / (2 * mass)

    def push(x, t, *, force, mass):
        return force

    model = sz.create("hnn", 2, energy=energy, force=push, parameters={"mass": 2.0, "force": 3.0})
    assert_close(model([0, 0], 1.0, t=0), [0.75, 3], atol=1e-14)
    assert_close(model.with_parameters(force=1)([0, 0], 1.0, t=0), [0.25, 1], atol=1e-14)
    slope = jax.grad(lambda m: model.advance(np.zeros(2), 1.0, Drive(0.0, parameters=m))[0])
    assert_close(slope({"mass": 2.0})["mass"], -3 / 8, atol=1e-14)


def test_a_family_is_saved_whole(tmp_path):
    model, x = family("fourier_sympnet").with_parameters(k=0.25), random_states(4)
    loaded = sz.load(sz.save(model, tmp_path / "family"))
    assert loaded.card.parameters == model.card.parameters
    np.testing.assert_array_equal(loaded(x, 0.2, t=1.0), model(x, 0.2, t=1.0))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m: m.with_parameters(kk=1), "Unknown parameter 'kk'. Did you mean k"),
        (lambda m: m.with_parameters(k=1.5), r"k = 1.5 is outside the model's limits \(0 to 1\)"),
        (lambda m: m.with_parameters(k=[0.1, 0.2]), "k must be one number"),
        (lambda m: m.with_parameters(k=np.nan), "k holds NaN"),
        (lambda m: jax.grad(lambda k: m.with_parameters(k=k))(0.5), "takes plain numbers"),
        (lambda m: m(np.zeros((3, 4)), 0.1, t=0, parameters={"k": [0, 1]}), "do not match"),
        (lambda m: m(np.zeros(4), 0.1, t=0, parameters=[0.5]), "must be a dictionary"),
        (lambda m: sz.create("p_sympnet", 2, parameters={"k": (2, 1)}), "low ≤ value ≤ high"),
        (lambda m: sz.create("p_sympnet", 2, parameters={"dt": 1}), "needs a name"),
        (lambda m: sz.create("p_sympnet", 2, series={"k": 2}), "Unknown condition"),
        (lambda m: sz.create("phnn", 2, drive_period=1.0), "takes no drive_period"),
    ],
)
def test_a_bad_parameter_is_named(use, message):
    with pytest.raises(sz.SympzooError, match=message):
        use(family("p_sympnet", layers=2))
