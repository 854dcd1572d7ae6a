import numpy as np
import pytest
from support import assert_close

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


def test_each_part_of_a_split_holds_its_own_rows_alone():
    data = sz.Dataset.from_trajectories(EVEN[:1001], circle(EVEN[:1001]))
    for part in data.split(0.2, stretches=10):
        assert len(part.t) == len(part) + len(part.runs())
        assert part.run_numbers[-1] == len(part.runs())
        np.testing.assert_array_equal(part.x, circle(part.t))


@pytest.mark.parametrize("lifetime", [1.5, 5])
@pytest.mark.parametrize("seed", range(5))
def test_a_swing_that_dies_away_is_shared_between_the_parts(lifetime, seed):
    x = 3 + np.exp(-EVEN / lifetime)[:, None] * circle(4 * EVEN)
    training, held_out = sz.Dataset.from_trajectories(EVEN, x).split(0.15, seed, stretches=13)
    assert len(held_out) == pytest.approx(300, rel=0.05)
    assert 0.45 < held_out.x.std() / training.x.std() < 2.2


def unwrapped(angle):
    data = sz.Dataset.from_trajectories(np.arange(len(angle)), np.reshape(angle, (-1, 1)))
    return data.unwrapped([0]).x[:, 0]


@pytest.mark.parametrize(
    "angle", [[0, 4, 8], [0, 6, 12, 18], [0, 2.9, 6.1, 9, 11], 0.1 * np.arange(50) ** 2]
)
def test_a_fast_angle_that_does_not_wrap_is_left_alone(angle):
    np.testing.assert_array_equal(unwrapped(angle), angle)


@pytest.mark.parametrize("wrap", [np.mod, np.fmod])
def test_a_wrapped_rotation_is_restored(wrap):
    angle = np.linspace(-20, 20, 201)
    assert_close(unwrapped(wrap(angle, 2 * np.pi)), angle, atol=1e-12)


def test_a_single_input_may_be_one_dimensional():
    t, x, u = EVEN[:3], circle(EVEN[:3]), [4.0, 5.0, 6.0]
    assert sz.Dataset.from_trajectories(t, x, u).u.T.tolist() == [u]
    assert sz.Dataset.from_trajectories(t, [x, x], np.array([u, u])).u.T.tolist() == [u + u]
    assert sz.Dataset.from_pairs(x, x, 0.1, u=u).pairs().drive.u.T.tolist() == [u]


def test_parameters_stay_with_their_rows():
    k = np.arange(1.0, 11.0)
    x = k[:, None, None] * np.ones((10, 4, 2))
    runs = sz.Dataset.from_trajectories(EVEN[:4], x, parameters={"k": k, "m": 2})
    pairs = sz.Dataset.from_pairs(x[:, 0], x[:, 1], 0.1, parameters={"m": 2, "k": k})
    for data in (*runs.split(0.3), runs.only([slice(5, 7)]), runs.followed_by(pairs)):
        np.testing.assert_array_equal(data.parameters["k"], data.x[:, 0])
        np.testing.assert_array_equal(data.pairs().drive.parameters["k"], data.pairs().x[:, 0])
        assert data.parameters["m"].tolist() == [2] * len(data.t)
    with pytest.raises(sz.SympzooError, match=r"k needs the shape \(10\), got \(3,\)"):
        sz.Dataset.from_trajectories(EVEN[:4], x, parameters={"k": k[:3]})
    with pytest.raises(sz.SympzooError, match="the other has"):
        runs.followed_by(sz.Dataset.from_pairs(x[:, 0], x[:, 1], 0.1))


@pytest.mark.parametrize("step", [0.1, 1 / 60, 0.0125])
@pytest.mark.parametrize("start", [0, 1.7e9])
def test_times_that_differ_by_arithmetic_alone_have_one_step(step, start):
    t = start + step * np.arange(2000)
    assert set(sz.Dataset.from_trajectories(t, circle(t)).dt) == {step, 0}
    uneven = sz.Dataset.from_trajectories(start + UNEVEN, circle(t))
    np.testing.assert_array_equal(uneven.dt[:-1], np.diff(start + UNEVEN))
