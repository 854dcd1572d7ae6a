import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from support import SHARED_DATA, assert_close, needs_shared_data

import sympzoo as sz
from sympzoo.data import table

pytestmark = pytest.mark.filterwarnings("ignore::sympzoo.ReadingWarning")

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
    "no header": ROWS,
    "no header, under a title": "Run 4\n" + ROWS.replace(",", ";").replace(".", ","),
    "numpy header with commas": "# t,q,p\n" + ROWS.replace(",", " "),
    "settings above": "Time,10:00\nChannels,2\n--- end ---\n" + CLEAN,
    "prefixed names": "Set 1:Time(s),Set 1:Q(m),Set 1:P(m/s)\n" + ROWS,
    "true minus sign": CLEAN.replace("-1", "−1").replace("-0", "−0"),
    "footer": CLEAN + "\nMean,0.53,374.8\nEnd of data\n",
    "last line cut short": CLEAN + "1,-0.",
    "last row twice": CLEAN + "0.75,-0.125,0\n",
    "beside a longer run": "t,q,p,t2\n" + ROWS.replace("\n", ",5\n") + ",,,5\n,,,5\n",
    "times of day past midnight": stamped("23:59:59.5", "23:59:59.75", "0:00:00", "0:00:00.25"),
    "timestamps": stamped(*(f"2024-03-01T10:00:00{s}Z" for s in ("", ".25", ".5", ".75"))),
    "midnight": stamped(
        *("31.01.2024 23:59:59.5", "31.01.2024 23:59:59.75"),
        *("01.02.2024 00:00:00", "01.02.2024 00:00:00.25"),
    ),
    "year first": stamped(
        *("2024/03/01 23:59:59.5", "2024/03/01 23:59:59.75"),
        *("2024/03/02 00:00:00", "2024/03/02 00:00:00.25"),
    ),
    "no header, and a last delimiter": ROWS.replace("\n", ",\n"),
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
        (CLEAN.replace("2e-3", "inf"), "line 4: p is infinite.*out of range.*missing=True"),
        (CLEAN.replace("2e-3", "1e200"), "line 4: p is too large"),
        (CLEAN.replace("0.25,", "#REF!,"), "line 3: t is '#REF!'"),
        (CLEAN.replace("0.5,1,", "0.25,1,"), "line 4: time must increase"),
        (CLEAN.replace(",2e-3", ""), "line 4: 2 cells, but the header has 3"),
        (CLEAN.replace("1500.5", "1500,5"), "line 3: 4 cells"),
        (CLEAN.replace("q,p", "q,pp"), "line 1: there is no column 'p'.*'t', 'q', 'pp'"),
        (CLEAN.replace("q,p", "Q (m),Q (mm)"), "'q' does not pick a column of its own"),
        ("t;q;p\n1;1,250;3\n2;2,500;4\n", "line 2: the mark in '1,250' may set off"),
        (stamped(*(f"0{day}/02/2024 10:00" for day in range(1, 5))), "line 3: .* day or the month"),
        (ROWS.replace("\n", ",7\n"), "4 columns and no header.*`columns=`"),
        (CLEAN.replace("t,", "clock,"), "no column 't'.*'clock', 'q', 'p'.*`time=`.*`dt=`"),
        (CLEAN.replace("2e-3", "+9.9E+37"), r"line 4: p is 9.9E\+37.*missing=True"),
        ('t,q,p\n1,"1,250",3\n2,"2,500",4\n', "line 2: the mark in '1,250' may set off"),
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


def test_a_wild_time_in_a_short_file_fills_no_gap(read):
    assert len(read(of_times([0, 1, 2, 3, 1e12, 2e12, 3e12 + 1])).t) <= 7


def test_a_hidden_state_needs_no_column(read):
    assert read(CLEAN, state="q,speed", observed="q").hidden.tolist() == [False, True]


@pytest.mark.parametrize("phase", [0, np.pi])
def test_a_wrapped_swing_about_pi_is_unwrapped_alike_from_either_side(phase):
    t = np.arange(100) / 10
    angle = np.pi + np.cos(t + phase)
    frame = pd.DataFrame({"t": t, "q": (angle + np.pi) % (2 * np.pi) - np.pi})
    assert_close(sz.read_csv(frame, angles="q").x[:, 0], angle, rtol=1e-14)


def test_angles_in_degrees_become_radians_or_are_refused():
    angle = np.linspace(-9, 12, 100)
    frame = pd.DataFrame({"t": np.arange(100), "q": np.degrees(angle) % 360, "p": 180.0})
    data = sz.read_csv(frame, angles="q", degrees="q,p")
    assert_close(data.x, np.column_stack([angle, np.full(100, np.pi)]), atol=1e-13)
    for each in (frame, frame[:3].rename(columns={"q": "q (deg)"})):
        with pytest.raises(sz.SympzooError, match=r"q seems to be in degrees.*`degrees=`"):
            sz.read_csv(each, state="q,p", angles="q")


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        (ROWS, {"state": None}, ("column_2", "column_3")),
        ("t,q,p,remark\n" + ROWS.replace("\n", ",fine\n"), {"state": None}, ("q", "p")),
        (ROWS, {"time": 1, "state": [2, 3]}, ("column_2", "column_3")),
        (ROWS, {"columns": "t,a,b", "state": None}, ("a", "b")),
        (ROWS.replace("\n", ",7\n"), {"columns": "t=1,q=2,p=3"}, ("q", "p")),
        ("A,B,C\n" + ROWS, {"columns": {"t": "A", "q": 2, "p": "C"}}, ("q", "p")),
        ("A,B,C\ns,m,m/s\n" + ROWS, {"time": "1", "state": "2,3"}, ("B", "C")),
        ('t,"Angle, 1 (rad)",p\n' + ROWS, {"state": "Angle, 1 (rad),p"}, ("Angle, 1 (rad)", "p")),
        ("# t q p (by hand) in May\n" + ROWS.replace(",", " "), {"state": None}, ("q", "p")),
        (("t,Posição,Ângulo\n" + ROWS).encode("cp1252"), {"state": None}, ("Posição", "Ângulo")),
        (
            ("t,угол,p\n" + ROWS).encode("cp1251"),
            {"state": None, "encoding": "cp1251"},
            ("угол", "p"),
        ),
        (stamped("", "", "", ""), {"dt": 0.25}, ("q", "p")),
        (stamped(0, 1, 2, 3), {"dt": 0.25}, ("q", "p")),
        ("q,p\n" + "".join(f"{q},{p}\n" for q, p in X), {"dt": 0.25, "state": None}, ("q", "p")),
        ("".join(f"{q} {p}\n" for q, p in X), {"dt": 0.25}, ("q", "p")),
    ],
)
def test_columns_are_picked_and_named_and_a_step_may_be_given(read, text, options, names):
    data = read(text, **options)
    assert (data.x.tolist(), data.t.tolist()) == (X.tolist(), [0, 0.25, 0.5, 0.75])
    assert data.state_names == names


def test_an_empty_line_under_a_given_step_is_reported(read):
    assert "stand for no time" in read("q,p\n1,2\n3,4\n\n5,6\n", dt=0.1).notes[0]
    assert not read("q,p\n1,2\n3,4\n5,6\n\n", dt=0.1).notes


def test_a_count_of_samples_is_not_taken_for_times_nor_times_for_a_count(read):
    with pytest.raises(sz.SympzooError, match=r"n counts samples.*'Sample rate'.*`dt=`"):
        read("Sample rate,4\n" + stamped(0, 1, 2, 3).replace("t,", "n,"), time="n")
    with pytest.raises(sz.SympzooError, match="Leave `dt=` out"):
        read(CLEAN, dt=0.1)


def test_three_decimals_with_an_exponent_are_no_thousands(read):
    assert read("t\tq\tp\n5.000E-02\t1.250E+00\t1\n1.000E-01\t2\t1\n").x[0, 0] == 1.25


@pytest.mark.parametrize("mark", ["9.9E+37", "-9.91e37", "∞", "-Inf", "OVLD"])
def test_an_over_range_mark_is_a_missing_value_and_is_reported(read, mark):
    with pytest.warns(sz.ReadingWarning, match="line 4: p is .* out of range"):
        data = read(CLEAN.replace("2e-3", mark), missing=True)
    assert_close(data.x, np.where(X == 2e-3, np.nan, X), equal_nan=True)


@pytest.mark.parametrize(("cut", "rows"), [(1, 12), (2, 11), (6, 11), (7, 11), (8, 11), (10, 11)])
def test_a_last_line_cut_anywhere_is_dropped_and_reported(read, cut, rows):
    data = read(("t,q,p\n" + "".join(f"{t},0.5,-1.125\n" for t in range(12)))[:-cut])
    assert data.x.tolist() == [[0.5, -1.125]] * rows
    assert sum("cut short" in note for note in data.notes) == 12 - rows


def test_a_parameter_may_be_given_once_for_each_run(read):
    text = "run,t,q,p,k\na,0,1,1,4\nb,0,7,7,9\na,1,2,2,\nb,1,8,8,9\n"
    data = read(text, trajectory="run", parameters=["k"], state=None)
    assert (data.state_names, data.parameters["k"].tolist()) == (("q", "p"), [4, 4, 9, 9])
    with pytest.raises(sz.SympzooError, match="line 2: a run's first row must give"):
        read(text.replace(",4", ","), trajectory="run", parameters="k")


def test_a_workbook_is_read_past_its_title_and_units(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Only a remark"])
    sheet = book.create_sheet("Run 2")
    start = pd.Timestamp("2024-03-01 23:59:59.5").to_pydatetime()
    rows = [[None, start + i * pd.Timedelta("250ms"), *x] for i, x in enumerate(X.tolist())]
    for row in (["Swing, by Ada"], [], [None, "Time", "q", "p"], [None, None, "m"], *rows):
        sheet.append(row)
    book.save(tmp_path / "run.xlsx")
    data = sz.read_csv(tmp_path / "run.xlsx", sheet="Run 2")
    assert (data.x.tolist(), data.t.tolist()) == (X.tolist(), [0, 0.25, 0.5, 0.75])
    with pytest.raises(sz.SympzooError, match=r"no rows of numbers.*`sheet=`.*Run 2"):
        sz.read_csv(tmp_path / "run.xlsx")


@pytest.mark.parametrize(
    "variables",
    [
        lambda t: {"t": t, "q": X[:, :1], "p": X[:, 1], "rate": 4.0, "filter": np.ones(9)},
        lambda t: {"log": {"time": t, "x": X.T, "remark": "text"}},
        lambda t: {"data": np.column_stack([t, X])},
    ],
    ids=["vectors", "struct", "matrix"],
)
def test_a_mat_file_is_read(tmp_path, variables):
    savemat(tmp_path / "run.mat", variables(np.arange(4) / 4))
    data = sz.read_csv(tmp_path / "run.mat")
    assert (data.x.tolist(), data.t.tolist()) == (X.tolist(), [0, 0.25, 0.5, 0.75])


@pytest.mark.parametrize("name", ["run.mat", "run.xlsx"])
def test_a_damaged_binary_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(sz.SympzooError, match=name):
        sz.read_csv(tmp_path / name)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
def test_a_comment_among_many_rows_changes_nothing(read, form):
    """Rows go through pandas' parser, unless a rarer kind of comment sends them line by line."""
    x = np.random.default_rng(0).normal(size=(500, 2))
    text = pd.DataFrame(x, columns=["q", "p"]).rename_axis("t").to_csv(**form)
    delimiter = form.get("sep", ",")
    for comment in ("", "# bumped", "// bumped"):
        commented = text.replace("\n100", f"\n{comment}\n100")
        assert_close(read(commented).x, x, rtol=1e-12)
        with pytest.raises(sz.SympzooError, match="line 403: time must increase"):
            read(commented.replace("\n400", "\n4"))
    with pytest.raises(sz.SympzooError, match="line 402: 2 cells"):
        read(text.replace("\n400", f"\n399{delimiter}1\n400"))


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
    with pytest.raises(sz.SympzooError, match="more than the limit of 4 lines"):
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


@pytest.mark.parametrize("option", ["time", "inputs", "outputs", "parameters", "trajectory"])
def test_a_misspelt_column_is_named_whatever_its_role(read, option):
    with pytest.raises(sz.SympzooError, match=f"no column 'z'.*`{option}=`"):
        read(CLEAN, **{option: "z"})
