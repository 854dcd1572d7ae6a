import numpy as np
import pytest

import sympzoo as sz
from sympzoo.data.signals import filled, noise_level, rows_per_radian

RNG = np.random.default_rng(0)
EVEN, UNEVEN = np.arange(2000) / 20, np.cumsum(RNG.uniform(0.03, 0.07, 2000))


def circle(t):
    return np.column_stack([np.sin(t), np.cos(t)])


def test_nan_is_an_error_unless_missing_values_are_asked_for():
    x = circle(EVEN[:4])
    x[1, 0] = np.nan
    with pytest.raises(sz.SympzooError, match=r"x\[1, 0\] is nan"):
        sz.Dataset.from_trajectories(EVEN[:4], x)
    pairs = sz.Dataset.from_trajectories(EVEN[:4], x, missing=True).pairs()
    np.testing.assert_array_equal(pairs.x, x[2:3])


def test_a_split_holds_out_whole_stretches_and_shares_no_step():
    data = sz.Dataset.from_trajectories(EVEN[:1001], circle(EVEN[:1001]))
    training, held_out = data.split(0.2, stretches=10)
    assert sorted([*training.pairs().drive.t, *held_out.pairs().drive.t]) == list(EVEN[:1000])
    assert [run.stop - run.start - 1 for run in held_out.runs()] in ([100, 100], [200])


@pytest.mark.parametrize("t", [EVEN, UNEVEN], ids=["even", "uneven"])
def test_the_noise_of_each_state_is_measured_and_exact_motion_has_none(t):
    x = circle(t) + RNG.normal(size=(len(t), 2)) * [0.01, 0]
    noise = noise_level(sz.Dataset.from_trajectories(t, x))
    assert noise.tolist() == [pytest.approx(0.01, rel=0.2), 0]


def test_corners_are_not_noise():
    assert not noise_level(sz.Dataset.from_trajectories(EVEN, np.abs(circle(2 * EVEN)))).any()


def test_the_pace_is_about_one_radian():
    assert 20 <= rows_per_radian(sz.Dataset.from_trajectories(EVEN, circle(EVEN))) <= 24


@pytest.mark.parametrize("hidden", [0, 1])
def test_a_hidden_state_is_guessed_as_the_canonical_partner(hidden):
    x = circle(UNEVEN)
    x[:, hidden] = x[500:503] = np.nan
    guess = filled(sz.Dataset.from_trajectories(UNEVEN, x, missing=True), 20)
    assert_close(guess.x, circle(UNEVEN), atol=0.02)


def test_past_inputs_do_not_reach_into_another_run():
    u = np.arange(6.0).reshape(2, 3, 1)
    data = sz.Dataset.from_trajectories([0, 1, 2], u, u, input_names=["u"]).with_past_inputs(2)
    assert data.input_names == ("u", "u_lag1", "u_lag2")
    assert data.u.T.tolist() == [[0, 1, 2, 3, 4, 5], [0, 0, 1, 3, 3, 4], [0, 0, 0, 3, 3, 3]]
