"""Gross outliers are set aside and named, and true rows are not."""

import dataclasses

import numpy as np
import pytest
from support import assert_close

import sympzoo as sz

pytestmark = pytest.mark.filterwarnings("error:Gross outliers")


def spoiled(data, errors):
    x = data.x.copy()
    x[list(errors), 0] += list(errors.values())
    return dataclasses.replace(data, x=x)


def fitted(data, **options):
    return sz.fit(sz.create("p_sympnet", 2, layers=8), data, iterations=100, **options)


@pytest.fixture(scope="module")
def swing():
    return sz.system("pendulum").trajectories([[1.0, 0.0]], 0.1, steps=400)


@pytest.mark.parametrize(
    "errors",
    [
        {200: 0.5},
        {0: 0.5},
        {400: 1e-3},
        {37: 1e6},
        {50: 0.3, 51: 0.3},
        {10: 2, 90: 0.1, 170: -0.01, 333: 1e-4},
    ],
    ids=str,
)
def test_rows_of_an_exact_run_are_set_aside(swing, errors):
    with pytest.warns(UserWarning, match=rf"rows? {min(errors)} \(t = {min(errors) / 10:g}\)"):
        result = fitted(spoiled(swing, errors))
    assert result.outliers.tolist() == list(errors)
    assert_close(sz.simulate(result.model, swing.x[1], steps=100), swing.x[1:102], atol=1e-5)
    assert sz.evaluate(result.model, spoiled(swing, dict.fromkeys(range(401), 3.0))).outside == 1


@pytest.mark.parametrize("errors", [{20: 0.5}, {21: 0.01}, {21: -999}], ids=str)
def test_a_wrong_pair_is_set_aside(errors):
    data = sz.system("pendulum").sample(200, 0.1)
    with pytest.warns(UserWarning, match="pair 10,"):
        result = fitted(spoiled(data, errors))
    assert sz.evaluate(result.model, data).rms < 1e-6


@pytest.mark.parametrize("measured", [[1, 1], [1, np.nan]], ids=["whole state", "position"])
def test_spikes_in_noisy_runs_are_set_aside(measured):
    t, rng = np.arange(300) / 10, np.random.default_rng(0)
    z = np.exp((1j - 0.05) * t)
    x = np.column_stack([z.real, -z.imag]) * measured + rng.normal(0, 0.002, (300, 2))
    data = spoiled(sz.Dataset.from_trajectories(t, x, missing=True), {100: 0.1, 250: -1.0})
    with pytest.warns(UserWarning, match=r"rows 100 \(t = 10\), 250 "):
        result = sz.fit(sz.create("phnn", 2, energy="quadratic", integrator="rk4"), data)
    assert result.window > 1
    assert result.outliers.tolist() == [100, 250]
    assert result.validation_mse < 2 * 0.002**2


def test_outliers_can_be_kept(swing):
    result = fitted(spoiled(swing, {200: 0.5}), keep_outliers=True)
    assert not len(result.outliers)
    assert sz.evaluate(result.model, swing).rms > 1e-5


@pytest.mark.parametrize("seed", range(4))
def test_true_states_far_from_the_others_are_kept(seed):
    starts = 0.4 * np.random.default_rng(seed).standard_t(4, (200, 2))
    assert not len(fitted(sz.system("pendulum").trajectories(starts, 0.2, steps=1)).outliers)


def test_a_short_fit_of_many_pairs_finds_its_outliers_too():
    x, x_next, *_ = sz.system("pendulum").sample(6000).pairs()
    x_next[[5, 4000]] += 0.3
    model = sz.create("p_sympnet", 2, layers=6, degree=4)
    with pytest.warns(UserWarning, match="pairs 5, 4000,"):
        sz.fit(model, sz.Dataset.from_pairs(x, x_next, 0.1), iterations=10)
