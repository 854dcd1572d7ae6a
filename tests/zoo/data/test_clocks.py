"""Written times against the true clock of a motion that is known."""

import numpy as np
import pandas as pd
import pytest
from support import assert_close

import sympzoo as sz

pytestmark = pytest.mark.filterwarnings("ignore::sympzoo.ReadingWarning")


def recorded(written, true, noise=0.0, **columns):
    q = np.cos(3 * true) + noise * np.random.default_rng(0).normal(size=len(true))
    return pd.DataFrame({"t": written, "q": q, **columns})


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("rate", "form"),
    [(60, ".3f"), (30, ".5g"), (60, ".2f"), (80, ".2f"), (240, ".2f"), (30000 / 1001, ".3f")],
)
def test_rounded_times_give_the_true_step_within_the_tolerance(rate, form, noise):
    true = np.arange(1800) / rate
    data = sz.read_csv(recorded([float(format(t, form)) for t in true], true, noise))
    assert len(data.t) == 1800 and set(data.dt) == {data.dt[0], 0}
    assert (
        abs(data.dt[0] - 1 / rate) <= data.dt_tolerance < (1e-4 if form != ".2f" else 3e-3) / rate
    )
    assert rate % 1 or data.dt[0] == 1 / rate
    assert len(data.notes) == (form == ".2f")


def test_frames_lost_from_a_rounded_clock_are_missing_rows():
    true = np.delete(np.arange(600), [50, 200, 201, 377]) / 60
    data = sz.read_csv(recorded(true.round(2), true))
    assert np.flatnonzero(np.isnan(data.x)).tolist() == [50, 200, 201, 377]
    assert_close(data.t, np.arange(600) / 60, atol=1e-12)


def test_frames_lost_at_even_intervals_are_not_taken_for_rounding():
    true = np.delete(np.arange(600), np.s_[10::25]) / 100
    data = sz.read_csv(recorded(true, true))
    assert (data.dt[0], np.isnan(data.x).sum()) == (0.01, 24)


TICKS = np.arange(2000) / 100
LATENESS = {
    "jitter": np.random.default_rng(1).uniform(0, 0.006, 2000),
    "whole seconds": np.floor(TICKS + 0.3) - TICKS,
    "a clock of 64 Hz": np.floor(64 * TICKS) / 64 - TICKS,
    "bursts": np.tile(0.00999 * np.arange(5)[::-1], 400),
    "float32": TICKS.astype(np.float32) - TICKS,
}


@pytest.mark.parametrize("kind", LATENESS)
def test_stamps_that_jitter_about_a_regular_clock_are_replaced_by_it(kind):
    data = sz.read_csv(recorded(TICKS + LATENESS[kind], TICKS, 1e-3))
    assert (len(data), set(data.dt)) == (1999, {0.01, 0})
    assert len(data.notes) == (kind != "float32")


@pytest.mark.parametrize("kind", ["jitter", "bursts"])
def test_uneven_times_that_are_true_are_kept(kind):
    true = TICKS + LATENESS[kind]
    assert_close(sz.read_csv(recorded(true, true)).t, true, atol=1e-13)


def test_the_rows_at_an_event_become_one():
    true = np.sort(np.append(TICKS[:100], [0.2, 0.455, 0.455]))
    u = np.arange(103) // 48
    data = sz.read_csv(recorded(true, true, u=u), inputs="u")
    np.testing.assert_array_equal(data.t, np.unique(true))
    assert data.u[45:47, 0].tolist() == [0, 1]
    assert "(2) were dropped" in data.notes[0]


def test_interleaved_runs_are_not_taken_for_a_coarse_clock():
    frame = recorded(TICKS.repeat(2), TICKS.repeat(2) + np.tile([0, 1], 2000))
    with pytest.raises(sz.SympzooError, match=r"time must increase.*`trajectory=`"):
        sz.read_csv(frame)


def test_a_logger_that_polls_and_writes_on_change_gives_back_every_tick():
    q = np.round(np.exp(-TICKS / 8) * np.cos(3 * TICKS) / 0.02) * 0.02
    frame = pd.DataFrame({"t": TICKS, "q": q, "u": TICKS > 7})[np.diff(q, prepend=9) != 0]
    data = sz.read_csv(frame, inputs="u")
    np.testing.assert_array_equal(data.x[:, 0], q[: frame.index[-1] + 1])
    assert set(data.dt) == {0.01, 0} and "only on a change" in data.notes[0]


def test_a_logger_that_stamps_each_count_is_not_cut_where_the_swing_turns():
    falling = np.arccos(np.linspace(0.999, -0.999, 400))
    true = np.concatenate([falling + np.pi * half for half in range(6)]) / 3
    assert len(sz.read_csv(recorded(true.round(6), true)).runs()) == 1


def test_every_cut_and_dropped_row_is_reported():
    true = np.r_[TICKS[:50], 3, TICKS[500:550]]
    frame = recorded(true, true, u=np.where(np.arange(101) == 20, np.nan, 1))
    with pytest.warns(sz.ReadingWarning) as warned:
        data = sz.read_csv(frame, inputs="u", missing=True)
    assert [str(each.message) for each in warned] == list(data.notes)
    assert [note.split(":")[0] for note in data.notes] == [
        f"DataFrame, row {i}" for i in (50, 50, 20)
    ]
    assert [run.stop - run.start for run in data.runs()] == [20, 29, 50]


@pytest.mark.parametrize("form", ["%Y-%m-%d ", "%d/%m/%Y ", "%m/%d/%Y ", ""])
def test_timestamped_files_share_one_clock(tmp_path, form):
    true = [70 + TICKS[:20], TICKS[:20]]
    for name, t in zip("ab", true, strict=True):
        stamps = pd.Timestamp("2024-03-01 23:59") + pd.to_timedelta(t.round(2), "s").round("ms")
        recorded(stamps.strftime(form + "%H:%M:%S.%f"), t).to_csv(tmp_path / name, index=False)
    data = sz.read_csv([tmp_path / "a", tmp_path / "b"])
    assert_close(data.t, np.concatenate(true), atol=1e-9)


def test_files_from_one_clock_get_the_step_of_the_longest():
    true = np.arange(3000) * 0.0123457
    long, short = (recorded(true[:rows].round(3), true[:rows]) for rows in (3000, 40))
    both = sz.read_csv([short, long])
    assert set(both.dt) == set(sz.read_csv(long).dt)
    assert both.dt_tolerance == sz.read_csv(long).dt_tolerance
