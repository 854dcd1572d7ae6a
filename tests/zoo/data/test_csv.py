import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED_DATA, assert_close, needs_shared_data

import sympzoo as sz
from sympzoo.data import table

X = np.array([[0.5, -1.25], [0.75, 1500.5], [1.0, 2e-3], [-0.125, 0.0]])
ROWS = "0,0.5,-1.25\n0.25,0.75,1500.5\n0.5,1,2e-3\n0.75,-0.125,0\n"
CLEAN = "t,q,p\n" + ROWS


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "run.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return sz.read_csv(path, **{"state": ["q", "p"]} | options)

    return read


def stamped(*times):
    rows = (row.split(",", 1)[1] for row in ROWS.splitlines())
    return "t,q,p\n" + "".join(f"{t},{row}\n" for t, row in zip(times, rows, strict=True))


def of_times(times):
    return "t,q,p\n" + "".join(f"{t},{i},{-i}\n" for i, t in enumerate(times))


SAVED_FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows units": ("t,q,p\ns,°,1/s\n" + ROWS).encode("cp1252"),
    "title": "Run 4 of q and p against t\nOperator:,Ada\n\n" + CLEAN,
    "comments": "# t, q, p\n" + CLEAN.replace("0.5,1,", "# bumped the table\n0.5,1,"),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "header case": " T , Q (rad),P [kg m/s] \n" + ROWS,
    "quoted": CLEAN.replace("1500.5", '"1,500.5"').replace("q", '"q"'),
    "other columns": "".join(f"{row},note\n" for row in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("0.5,1,", "t,q,p\n0.5,1,"),
    "timestamps": stamped(*(f"2024-03-01T10:00:00{s}Z" for s in ("", ".25", ".5", ".75"))),
    "midnight": stamped(
        *("31.01.2024 23:59:59.5", "31.01.2024 23:59:59.75"),
        *("01.02.2024 00:00:00", "01.02.2024 00:00:00.25"),
    ),
    "clock": stamped("9:59:59.5", "9:59:59.75", "10:00:00", "10:00:00.25"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_each_saved_form_gives_the_clean_result(read, form):
    data = read(SAVED_FORMS[form])
    np.testing.assert_array_equal(data.x, X)
    np.testing.assert_array_equal(data.dt, [0.25, 0.25, 0.25, 0])
    assert data.state_names == ("q", "p")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2e-3", "NaN"), "line 4: p is 'NaN'.*missing=True"),
        (CLEAN.replace("2e-3", "inf"), "line 4: p is 'inf', not a number"),
        (CLEAN.replace("2e-3", "1e999"), "line 4: p is too large"),
        (CLEAN.replace("0.25,", "#REF!,"), "line 3: t is '#REF!'"),
        (CLEAN.replace("0.5,1,", "0.25,1,"), "line 4: time must increase"),
        (CLEAN.replace(",2e-3", ""), "line 4: 2 cells, but the header has 3"),
        (CLEAN.replace("1500.5", "1500,5"), "line 3: 4 cells"),
        (CLEAN.replace("q,p", "q,pp"), "line 1: Unknown column 'p'. Did you mean pp"),
        (CLEAN.replace("q,p", "Q (m),Q (mm)"), "'q' does not pick a column of its own"),
        ("t;q;p\n1;1,250;3\n2;2,500;4\n", "line 2: the mark in '1,250' may set off"),
        (stamped(*(f"0{day}/02/2024 10:00" for day in range(1, 5))), "line 3: .* day or the month"),
        (ROWS, "no header that names t or q or p"),
        ("t,q,p\n", "no rows of numbers"),
        ("t,q,p\n0,1,2\n", "no run of two rows"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(sz.SympzooError, match=message):
        read(text)


def test_the_user_settles_a_doubtful_decimal_mark(read):
    text = "t;q;p\n1;1,250;3\n2;2,500;4\n"
    assert read(text, decimal=",").x[:, 0].tolist() == [1.25, 2.5]
    assert read(text, decimal=".").x[:, 0].tolist() == [1250, 2500]


@pytest.mark.parametrize("form", ["{:.3f}", "{:.5g}"])
def test_steps_equal_within_rounding_are_one_step(read, form):
    data = read(of_times(map(form.format, np.arange(900) / 30)))
    assert set(data.dt) == {data.dt[0], 0}
    assert data.dt[0] == pytest.approx(1 / 30, rel=1e-6)
    assert 1 / 30 - 0.033 < data.dt_tolerance <= 0.001


def test_steps_that_differ_by_more_than_rounding_are_kept(read):
    times = np.cumsum(np.random.default_rng(0).uniform(0.098, 0.102, 50)).round(5)
    assert_close(read(of_times(times)).dt[:-1], np.diff(times), rtol=1e-12)


def test_a_short_gap_is_missing_rows_and_a_long_one_ends_the_run(read):
    data = read(of_times([0, 0.1, 0.2, 0.4, 0.5, 0.6, 9.0, 9.1]))
    assert data.runs() == [slice(0, 7), slice(7, 9)]
    np.testing.assert_array_equal(data.x[:, 0], [0, 1, 2, np.nan, 3, 4, 5, 6, 7])
    assert data.pairs().x[:, 0].tolist() == [0, 1, 3, 4, 6]


def test_missing_values_are_nan_and_a_missing_input_cuts_the_run(read):
    text = "t,q,p,u\n0,1,,1\n1,NA,2,1\n2,3,3,\n3,4,4,2\n4,5,5,2\n"
    data = read(text, inputs="u", missing=True)
    np.testing.assert_array_equal(data.x, [[1, np.nan], [np.nan, 2], [4, 4], [5, 5]])
    assert data.dt.tolist() == [1, 0, 1, 0]


def test_runs_come_from_a_column_and_from_several_files(read, tmp_path):
    data = read("run,t,q,p\na,0,1,1\nb,0,7,7\na,1,2,2\nb,1,8,8\n", trajectory="run", state=None)
    assert data.pairs().x_next.tolist() == [[2, 2], [8, 8]]
    assert len(sz.read_csv([tmp_path / "run.csv"] * 2, trajectory="run").runs()) == 4


def test_a_hidden_state_needs_no_column(read):
    assert read(CLEAN, state="q,speed", observed="q").hidden.tolist() == [False, True]


@pytest.mark.parametrize("phase", [0, np.pi])
def test_a_wrapped_swing_about_pi_is_unwrapped_alike_from_either_side(phase):
    t = np.arange(100) / 10
    angle = np.pi + np.cos(t + phase)
    frame = pd.DataFrame({"t": t, "q": (angle + np.pi) % (2 * np.pi) - np.pi})
    assert_close(sz.read_csv(frame, angles="q").x[:, 0], angle, rtol=1e-14)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=4, freq="250ms", name="t"),
        pd.timedelta_range(0, periods=4, freq="250ms", name="t"),
    ],
)
def test_a_dataframe_may_have_its_times_as_the_index(index):
    data = sz.read_csv(pd.DataFrame(X, columns=["q", "p"], index=index))
    np.testing.assert_array_equal(data.x, X)
    assert data.t.tolist() == [0, 0.25, 0.5, 0.75]


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 4)
    with pytest.raises(sz.SympzooError, match="5 lines, and the limit is 4"):
        read(CLEAN)


PIECES = st.sampled_from([*'\n\r\t\0,;." #:-/eqtp019', "nan", "1e308", "9" * 400, "T", "0 days"])


@settings(max_examples=400)
@given(
    form=st.sampled_from(sorted(SAVED_FORMS)),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 6), PIECES.map(str.encode) | st.binary(max_size=3)
        ),
        max_size=4,
    ),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_file_gives_sound_data_or_a_clear_error(read, form, edits):
    text = SAVED_FORMS[form] if isinstance(SAVED_FORMS[form], bytes) else SAVED_FORMS[form].encode()
    for share, length, piece in edits:
        at = int(share * len(text))
        text = text[:at] + piece + text[at + length :]
    try:
        data = read(text)
    except sz.SympzooError as error:
        assert "run" in str(error) or "ime" in str(error)  # The file's name, or its times.
    else:
        assert len(data) > 0 and data.dt.min() == 0 and not np.isinf(data.x).any()


@needs_shared_data
def test_the_motion_tracked_files_have_one_step_each():
    swing = sz.read_csv(SHARED_DATA / "schmidt_lipson" / "pendulum.csv")
    spring = sz.read_csv(SHARED_DATA / "schmidt_lipson" / "linear_oscillator.csv")
    assert swing.pairs().dt == pytest.approx(1 / 6)
    assert np.isfinite(swing.x[:, 0]).sum() == 556
    assert np.ptp(spring.pairs().dt) == 0


def test_the_states_may_be_named_by_a_frames_own_columns():
    frame = pd.DataFrame({"t": [0.0, 1.0], "a": [1.0, 2.0], "b": [3.0, 4.0]})
    assert sz.read_csv(frame, state=frame.columns[1:]).state_names == ("a", "b")
