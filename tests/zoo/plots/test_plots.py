import io

import numpy as np
import pytest
from scipy.linalg import expm
from support import assert_close, random_model

import sympzoo as sz
from sympzoo.models.canonical import canonical_matrix
from sympzoo.plots import overviews

DT, SLOW = 0.1, 0.5**0.5
MODEL = sz.from_matrix(expm(DT * canonical_matrix(4) * np.array([1, SLOW, 1, SLOW])), DT)
T = DT * np.arange(400)
PATH = np.stack([np.cos(T), np.sin(SLOW * T), -np.sin(T), np.cos(SLOW * T)], axis=1)


def curves(figure):
    return [line.get_xydata() for line in figure.axes[0].lines]


def test_a_section_holds_the_states_at_the_true_crossings():
    times = 1.5 * np.pi + 2 * np.pi * np.arange(6)
    (points,) = curves(sz.plots.poincare_section(MODEL, PATH))
    expected = np.transpose([np.sin(SLOW * times), np.cos(SLOW * times)])
    assert_close(points, expected, atol=1e-5)


def test_angles_wrap():
    rotor = sz.create("fourier_sympnet", 4, angles=[0])
    path = np.stack([T + 1, T, 0 * T, -T], axis=1)
    (points,) = curves(sz.plots.poincare_section(rotor, path))
    assert_close(points[:, 0], 2 * np.pi * np.arange(1, 7) - 1, atol=1e-5)
    angle = curves(sz.plots.phase_portrait(rotor, path))[0][:, 0]
    assert np.nanmax(np.abs(angle)) <= np.pi
    assert np.nanmax(np.abs(np.diff(angle))) == pytest.approx(DT)
    turn_by_turn = curves(sz.plots.phase_portrait(rotor, path[::70]))[0]
    assert np.isfinite(turn_by_turn).all()


def test_planes_are_chosen_by_name_and_names_stay_text():
    model = MODEL.with_card(state_names=("$\\bad$", "_b", "c", "d"))
    figure = sz.plots.phase_portrait(model, PATH, plane=("d", "$\\bad$"))
    np.testing.assert_array_equal(curves(figure)[0], PATH[:, [3, 0]])
    figure.savefig(io.BytesIO())


def test_the_energy_error_is_the_change_of_the_learned_energy():
    growing = PATH * np.sqrt(1 + T)[:, None]
    (curve,) = curves(sz.plots.energy_error(MODEL, growing))
    assert_close(curve, np.transpose([T, T * (1 + SLOW) / 2])[1:], rtol=1e-9)


def test_the_level_sets_of_an_oscillator_are_circles():
    levels = sz.plots.energy_landscape(MODEL).axes[0].collections[1]
    for level, lines in list(zip(levels.levels, levels.allsegs, strict=True))[1:5]:
        assert_close(np.sum(lines[0] ** 2, axis=1) / 2, level, atol=1e-3)


def test_the_budget_balances():
    model, u = random_model("phnn", dim=2, inputs=1), (-1.0) ** (np.arange(200)[:, None] // 3) + 1
    path = sz.simulate(model, [0.5, 0.0], 0.01, steps=200, u=u)
    _, dissipated, stored, balance = curves(sz.plots.energy_budget(model, path, 0.01, u=u))
    assert dissipated[-1, 1] > 0
    assert_close(stored, balance, atol=1e-3 * np.abs(stored[:, 1]).max())


def test_the_training_curve_is_the_history():
    data = sz.system("skew_oscillator").sample(20, (0.1, 0.2))
    result = sz.fit(sz.create("p_sympnet", 2, layers=3, degree=2), data, iterations=3)
    validation = curves(sz.plots.training_curve(result))[1]
    assert validation.tolist() == [[row.seconds, row.validation_mse] for row in result.history]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: sz.plots.phase_portrait(MODEL, PATH[:, :3]), "shape"),
        (lambda: sz.plots.phase_portrait(MODEL, PATH, plane=("q1", "v")), "Unknown state"),
        (lambda: sz.plots.phase_portrait(MODEL, PATH, plane=("q1", 0)), "two different"),
        (lambda: sz.plots.energy_error(MODEL, PATH, energy=lambda x: x[0]), "vectorize"),
        (lambda: sz.plots.energy_budget(MODEL, PATH), "no energy budget"),
        (lambda: sz.plots.energy_landscape(sz.create("volnet", 3)), "no energy"),
    ],
)
def test_bad_requests_are_refused(draw, message):
    with pytest.raises(sz.SympzooError, match=message):
        draw()


def test_a_long_run_shows_its_first_swings_and_the_peaks_of_its_error():
    t = DT * np.arange(20_000)
    path = np.stack([np.cos(t), 0 * t, -np.sin(t), 0 * t], axis=1) * (1 + 1e-3 * np.sin(t))[:, None]
    series, _, error, section = overviews.of_run(MODEL, path, DT).axes
    assert series.lines[0].get_xdata()[-1] == pytest.approx(12 * 2 * np.pi, abs=2 * np.pi)
    assert_close(error.lines[0].get_ydata()[:-1], 1e-3, rtol=0.01)
    assert "Poincaré section" in section.get_title()


def test_states_far_apart_are_not_joined():
    for every, style in ((1, "-"), (7, "None")):
        assert sz.plots.phase_portrait(MODEL, PATH[::every]).axes[0].lines[0].get_ls() == style


def test_the_budget_of_the_heat_equation_is_its_loss_of_potential():
    model, system = sz.load("heat"), sz.system("heat")
    path = sz.simulate(model, np.sin(np.pi * system.grid.x), steps=20)
    _, dissipated, stored, _ = curves(sz.plots.energy_budget(model, path))
    # The mode decays at the rate π², and V is quadratic in it.
    left = 1 + stored[:, 1] / float(model.potential(path[0]) - model.potential(0 * path[0]))
    assert_close(left, np.exp(-2 * np.pi**2 * stored[:, 0]), rtol=1e-3)
    assert_close(dissipated[:, 1], -stored[:, 1], rtol=1e-3)


def test_a_panel_says_why_it_could_not_be_drawn():
    figure = overviews.of_model(sz.from_matrix([[-2, 0], [0, -0.5]], 1.0))
    assert "has not converged" in figure.axes[1].texts[0].get_text()


def test_a_state_in_a_far_larger_unit_is_magnified_and_labelled_so():
    figure = sz.plots.time_series(MODEL, PATH * [1, 1, 4000, 1000])
    lines = figure.axes[0].lines
    assert [line.get_label() for line in lines] == ["q1 × 1,000", "q2 × 1,000", "p1", "p2"]
    assert_close(lines[0].get_ydata(), 1000 * PATH[:, 0], atol=1e-12)


def test_forecasts_of_separate_steps_are_drawn_as_points():
    pairs = sz.Dataset.from_pairs(PATH[:-1], PATH[1:], DT)
    for ax in sz.plots.forecasts(sz.forecast(MODEL, pairs, warmup=1)).axes:
        assert all(line.get_marker() != "None" for line in ax.lines)
