"""Fitting maps: far from the identity, of open size, and with angles stored modulo 2π."""

import numpy as np
import pytest
from support import assert_close, random_states

import sympzoo as sz
from sympzoo.training.growth import grow
from sympzoo.training.pairing import matched

TURN = 2 * np.pi


def two_sextupoles(state):
    """A ring in x, px, y, py with thin sextupoles, seen where its beam is tilted."""
    x, px, y, py = state.T
    px = px + 3 * x
    for tunes in (0.13, 0.22), (0.18, 0.16):
        h = (x + 1j * (px + x * x - y * y)) * np.exp(-1j * TURN * tunes[0])
        v = (y + 1j * (py - 2 * x * y)) * np.exp(-1j * TURN * tunes[1])
        x, px, y, py = h.real, h.imag, v.real, v.imag
    return np.column_stack([x, px - 3 * x, y, py])


def beam(count, seed):
    x = 0.2 * random_states(count, 4, seed=seed)
    x[:, 1] -= 3 * x[:, 0]
    return sz.Dataset.from_pairs(x, two_sextupoles(x), 1.0, state_names=["x", "px", "y", "py"])


def test_a_one_turn_map_grows_until_it_fits_and_is_exported_in_its_own_order(tmp_path):
    blank = sz.create("p_sympnet", 4, interleaved=True, layers=3, degree=3, grow=["layers"])
    model = sz.fit(blank, beam(200, seed=0), iterations=150).model
    assert model.config.linear_part and model.config.layers > 3 and not model.config.grow
    assert sz.evaluate(model, beam(100, seed=1)).rms < 1e-8
    assert "symplectic" in sz.export.to_onnx(model, tmp_path / "turn.onnx").checks


def test_undeclared_interleaved_data_is_told_the_option():
    with pytest.raises(sz.SympzooError, match="interleaved=True"):
        sz.fit(sz.create("p_sympnet", 4), beam(200, seed=0))


def test_noise_does_not_make_a_model_grow():
    x = random_states(600, 2)
    x_next = x[:, ::-1] * [1, -1] + 1e-3 * random_states(600, 2, seed=1)
    blank = sz.create("p_sympnet", 2, layers=2, degree=3, grow=["layers"])
    assert sz.fit(blank, sz.Dataset.from_pairs(x, x_next, 1.0)).model.config.layers == 2


@pytest.mark.parametrize(
    ("errors", "patience", "tried"),
    [([9, 3, 0.5, 0.1], 1, 3), ([9, 8, 3], 1, 2), ([9, 8, 3, 4, 3, 2], 2, 5), ([9, 3], 1, 2)],
)
def test_growth_ends_at_the_goal_or_without_gain_or_without_a_larger_size(errors, patience, tried):
    def larger(sizes):
        return len(sizes) if len(sizes) < len(errors) else None

    sizes = grow(0, lambda size: (size, errors[size]), larger, goal=1, patience=patience)
    assert len(sizes) == tried


def stored(data):
    return sz.Dataset(t=data.t, dt=data.dt, x=np.column_stack([data.x[:, 0] % TURN, data.x[:, 1]]))


def lost_turns(found, true):
    """By how many turns each step's advance is off."""
    advances = [(each.pairs().x_next - each.pairs().x)[:, 0] for each in (found, true)]
    turns = (advances[0] - advances[1]) / TURN
    assert_close(turns, np.round(turns), atol=1e-12)
    return set(np.round(turns).tolist())


@pytest.mark.parametrize("as_read", [False, True])
@pytest.mark.parametrize("orbits", [False, True])
def test_the_turns_of_an_angle_are_found_again(orbits, as_read):
    system, starts = sz.system("standard_map"), np.column_stack([np.ones(15), range(-7, 8)])
    true = system.trajectories(starts, steps=40) if orbits else system.sample(300)
    data = stored(true).unwrapped([0]) if as_read else stored(true)
    assert len(lost_turns(data, true)) >= 3
    assert lost_turns(matched(sz.create("fourier_sympnet", 2), data), true) == {0}


def test_turns_are_found_for_two_angles_and_agree_between_datasets():
    x = random_states(1500, 4) * [TURN, TURN, 1, 1]
    advance = np.pi + x[:, 2:] @ [[15, 4], [4, -12]] + 0.3 * np.sin(x[:, :2])
    data = sz.Dataset.from_pairs(x, np.hstack([(x[:, :2] + advance) % TURN, x[:, 2:]]), 1.0)
    data = sz.Dataset(t=data.t, dt=data.dt, x=np.hstack([data.x[:, :2] % TURN, data.x[:, 2:]]))
    model, runs, order = sz.create("fourier_sympnet", 4), data.runs(), np.argsort(advance[:, 0])
    slow = matched(model, data.only([runs[i] for i in order[:1200]]))
    fast = matched(model, data.only([runs[i] for i in order[1200:]]), like=slow)
    pairs = slow.followed_by(fast).pairs()
    assert np.ptp((pairs.x_next - pairs.x)[:, :2] - advance[order], axis=0).max() < 1e-12


def test_an_angle_that_kept_its_turns_is_left_alone():
    starts = [[1.0, -20.0], [1.0, 0.5], [1.0, 20.0]]
    true = sz.system("standard_map").trajectories(starts, steps=30)
    assert_close(matched(sz.create("fourier_sympnet", 2), true).x, true.x)


def test_steps_too_far_apart_to_count_the_turns_are_refused():
    x = random_states(60, 2) * [TURN, 2000]
    data = stored(sz.Dataset.from_pairs(x, sz.system("standard_map").flow(x, 1), 1.0))
    with pytest.raises(sz.SympzooError, match="too far apart to tell by how many turns"):
        sz.fit(sz.create("fourier_sympnet", 2), data)


def test_the_standard_map_is_fitted_from_angles_modulo_a_turn():
    system = sz.system("standard_map", kick=2.0)
    assert_close(system.flow([np.pi / 2, 1.0], 1), [np.pi / 2 + 3, 3])
    blank = sz.create("fourier_sympnet", 2, layers=2, harmonics=1, degree=2)
    model = sz.fit(blank, stored(system.sample(200))).model
    assert sz.evaluate(model, system.sample(100, seed=1)).worst < 1e-9
    assert sz.evaluate(model, stored(system.sample(5, seed=2))).worst < 1e-9


def test_field_lines_turn_by_the_rotational_transform_and_keep_the_flux():
    psi = np.array([0.0, 0.5, 0.75, 1.0])
    end = sz.system("field_lines", perturbation=0).flow(np.column_stack([0 * psi, psi]), TURN)
    assert_close(end.T, [TURN * np.array([1, 2 / 3, 1 / 2, 1 / 3]), psi], atol=1e-13)
    steps = 1e-5 * np.vstack([np.eye(2), -np.eye(2)])
    ends = sz.system("field_lines").flow(np.array([0.3, 0.6]) + steps, TURN)
    assert np.linalg.det((ends[:2] - ends[2:]) / 2e-5) == pytest.approx(1, abs=1e-8)
