"""The PDE systems, their checkpoints, and fitting on a grid."""

import numpy as np
import pytest
from support import assert_close

import sympzoo as sz
from sympzoo.recipes.pde import RECIPES, relative_error
from sympzoo.systems.profiles import kdv_soliton


def test_heat_damps_a_wave_at_its_discrete_rate():
    heat = sz.system("heat")
    wave = np.sin(10 * np.pi * heat.grid.x)
    rate = (2 / 0.02 * np.sin(10 * np.pi * 0.02 / 2)) ** 2
    assert_close(heat.flow(wave, 1e-3), np.exp(-rate * 1e-3) * wave, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "height", "sharpness", "speed"), [("kdv", 2, 1, 4), ("bbm", 3, 0.5**1.5, 2)]
)
def test_a_soliton_travels_at_its_speed_on_a_fine_grid(name, height, sharpness, speed):
    system = sz.system(name, points=2000)
    s = sharpness * system.grid.offset(0.0)
    slope = -2 * sharpness * height * np.tanh(s) / np.cosh(s) ** 2
    assert_close(system.vector_field(height / np.cosh(s) ** 2), -speed * slope, atol=5e-3)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("allen_cahn", lambda u, ux, uxx, k: 0.001 * uxx + u - u**3),
        (
            "cahn_hilliard",
            lambda u, ux, uxx, k: 6 * u * ux**2 + (3 * u**2 - 1 + 0.001 * k**2) * uxx,
        ),
        ("perona_malik", lambda u, ux, uxx, k: uxx * (1 - ux**2) / (1 + ux**2) ** 2),
    ],
)
def test_a_fine_grid_approaches_the_equation(name, exact):
    system = sz.system(name, points=1000)
    k = 2 * np.pi / system.grid.length
    u, ux = np.sin(k * system.grid.x), k * np.cos(k * system.grid.x)
    expected = exact(u, ux, -(k**2) * u, k)
    assert_close(system.vector_field(u), expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.system)
def test_a_checkpoint_follows_a_fresh_run_and_stays_bounded(recipe):
    truth = recipe.truth
    start = truth.sample_states(1, seed=7, region="starts")[0]
    path = sz.simulate(sz.load(recipe.system), start, steps=10 * truth.steps)
    assert relative_error(path[truth.steps], truth.flow(start, truth.span)) < 1e-3
    assert np.abs(path).max() < 1.5 * max(1, np.abs(start).max())


def test_two_solitons_pass_through_each_other_on_a_longer_domain():
    kdv = sz.system("kdv", length=80, points=400)
    start = kdv_soliton(kdv.grid, 1.5, 20) + kdv_soliton(kdv.grid, 0.75, 26)
    end = np.asarray(sz.simulate(sz.load("kdv").with_points(400), start, steps=800, every=800)[-1])
    assert relative_error(end, kdv.flow(start, 2.0)) < 1e-3
    tall, short = end.argmax(), end[: end.argmax() - 15].argmax()
    assert tall > short > 130
    assert_close(end[[tall, short]], [4.5, 1.125], rtol=0.06)


def test_kdv_burgers_without_damping_and_force_is_kdv():
    kdv, plain = sz.system("kdv"), sz.load("kdv_burgers").with_force(None).with_damping(None)
    start = kdv.sample_states(1, seed=7, region="starts")[0]
    end = sz.simulate(plain, start, steps=kdv.steps)[-1]
    assert relative_error(end, kdv.flow(start, kdv.span)) < 1e-2


def test_fit_learns_the_inertia_in_any_units():
    pairs = sz.system("bbm", length=20, points=40).sample(10, region="starts").pairs()
    data = sz.Dataset.from_pairs(300 + pairs.x / 1000, 300 + pairs.x_next / 1000, 60 * pairs.dt)
    options = {"damping": None, "width": 0, "energy_of": [0], "scheme": "symmetric4"}
    model = sz.create("pde_phnn", 40, inertia="learned", **options)
    model = sz.fit(model, data, iterations=40).model
    assert_close(model.stencils().inertia, [-4, 9, -4], rtol=1e-3)


def test_a_first_guess_finds_that_cahn_hilliard_damps_by_a_second_difference():
    pairs = sz.system("cahn_hilliard").sample(6).pairs()
    guesses = (
        sz.create("pde_phnn", 100, structure=None, width=0).rescaled(pairs).first_guesses(pairs, 0)
    )
    assert any(np.allclose(each.stencils().damping, [-1, 2, -1], atol=0.01) for each in guesses)


def test_the_space_time_plot_shows_the_error_over_x_and_t():
    path = np.arange(6.0).reshape(2, 3)
    image = sz.plots.space_time(path, 0.5, spacing=2.0, truth=path + 1).axes[2].images[0]
    assert (image.get_array() == -1).all()
    assert image.get_extent() == [-1, 5, -0.25, 0.75]
    with pytest.raises(sz.SympzooError, match=r"shape \(any, any\)"):
        sz.plots.space_time(path[None])
