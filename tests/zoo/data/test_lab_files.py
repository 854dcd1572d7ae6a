"""Files in the forms that real instruments and programs write, with their right values."""

import json
import re

import numpy as np
import pytest
from support import SHARED_DATA, assert_close, needs_shared_data

import sympzoo as sz
from sympzoo.cli.options import with_flags

pytestmark = pytest.mark.filterwarnings("ignore::sympzoo.ReadingWarning")

FOLDER = SHARED_DATA.parent / "lab_files"
needs_lab_files = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="the lab files are not beside the checkout"
)
CASES = json.loads((FOLDER / "cases.json").read_text("utf-8")) if FOLDER.is_dir() else []

# For a file that cannot be read as it is: what the refusal says, and the options that it asks for.
REFUSED = {
    "scope_start_increment.csv": ("X counts samples.*Increment.*--dt", {"dt": 0.05}),
    "labview_no_x_column.lvm": ("X_Value is empty throughout.*--dt", {"dt": 0.05}),
    "labview_default_time.lvm": ("'X_Value', 'angle', 'rate'.*--time", {"time": "X_Value"}),
}


@needs_lab_files
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_lab_file_gives_its_right_values(case):
    path, options, right = FOLDER / case["file"], case["read_csv"], case.get("right")
    if path.name in REFUSED:
        message, remedy = REFUSED[path.name]
        with pytest.raises(sz.SympzooError) as refusal:
            sz.read_csv(path, **options)
        assert re.search(message, with_flags(str(refusal.value)))
        options = options | remedy
    data = sz.read_csv(path, **options)
    assert len(data.runs()) == 1
    if isinstance(right, dict):
        start = right["times"][0] if "dt" in options else 0  # A step says nothing of the start.
        assert len(data.t) == right["rows"]
        assert_close(start + data.t[:4], right["times"], atol=1e-9)
        assert_close(data.x[:3], np.array(right["first_rows"], float), equal_nan=True)
        assert list(data.state_names) == right.get("state_names", list(data.state_names))
        assert "dt" not in right or set(data.dt) == {right["dt"], 0}


@needs_lab_files
def test_the_swing_before_a_long_rest_is_held_out_too():
    data = sz.read_csv(FOLDER / "long_rest_after_swing.csv")
    for seed in range(10):
        assert data.split(0.15, seed, stretches=13)[1].x.std() > 0.4 * data.x.std()


@needs_shared_data
def test_stamps_that_jitter_give_the_step_of_the_emps_benchmark():
    train, test = (sz.read_csv(SHARED_DATA / "emps" / name) for name in ("train.csv", "test.csv"))
    assert set(train.dt) == set(test.dt) == {0.001, 0}
    written = np.diff(
        np.loadtxt(SHARED_DATA / "emps" / "test.csv", delimiter=",", skiprows=1)[:, 0]
    )
    assert np.abs(written - 0.001).max() < train.dt_tolerance < 2e-7
