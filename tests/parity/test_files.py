"""The check catches faults, nothing is lost or half-written, and names stay text."""

import ctypes
import json
import re
import shutil
import subprocess
import zipfile

import fmpy
import numpy as np
import onnx
import pytest
from support import random_model
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.export import files
from sympzoo.export.compiler import compile_c
from sympzoo.models.weights import assign

NAMES = ('θ "a" */ b??/', "<p> & 'é' \\ %s")


@pytest.fixture
def model():
    return random_model("p_sympnet", dim=2, layers=4).with_limits(sz.Limits(states=((-1, 1),)))


def with_one_weight_changed(model):
    copy, slopes = model.with_card(), np.array(model.slopes[...])
    slopes[2, 1] += 1e-8
    assign(copy.slopes, slopes)
    return copy


def failed(report):
    return {name for name, check in report.checks.items() if not check.passed}


@pytest.mark.parametrize("suffix", [".onnx", ".c", ".fmu"])
def test_one_wrong_weight_fails_the_check(model, tmp_path, suffix):
    path = tmp_path / f"step{suffix}"
    sz.export.to_file(with_one_weight_changed(model), path)
    assert "step" in failed(sz.export.check_parity(model, path))


def test_the_file_itself_is_checked_for_symplecticity(model, tmp_path):
    path = tmp_path / "step.c"
    sz.export.to_c(model, path, dt=0.1)
    path.write_text(re.sub(r"x_next\S*\[0]\S* = ", r"\g<0>1.000001 * ", path.read_text()))
    assert "symplectic" in failed(sz.export.check_parity(model, path))


def test_a_host_finds_the_names_and_limits_in_the_header(model, tmp_path):
    limits = sz.Limits(dt=(0.0, 0.25), states=(None, (-1.5, 1.0)))
    sz.export.to_c(model.with_card(limits=limits, state_names=NAMES), tmp_path / "step.c")
    assert "-1.5 to 1\n" in (tmp_path / "step.h").read_text()
    (tmp_path / "host.c").write_text(
        '#include "step.h"\ndouble longest(void) { return STEP_DT_MAX; }'
    )
    compile_c([tmp_path / "host.c"], tmp_path / "host.so", "-shared", "-fPIC", "-Wall", "-Werror")
    longest = ctypes.CDLL(tmp_path / "host.so").longest
    longest.restype = ctypes.c_double
    assert longest() == 0.25


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
@pytest.mark.parametrize("name", ["p_sympnet.pendulum.long", "hnn.pendulum"])
def test_a_cpp_compiler_can_build_the_source_too(name, tmp_path):
    model = sz.load(name)
    sz.export.to_c(model, tmp_path / "step.c", dt=model.card.dt)
    (tmp_path / "host.cpp").write_text(
        '#include <cstdio>\n#include "step.h"\nint main() { double x[] = {1, 0};'
        'step_advance(x, x); std::printf("%s %.17g", step_state_names[0], x[0]); }'
    )
    build = "c++ -Wall -Wextra -Werror host.cpp -x c++ step.c -o host"
    subprocess.run(build.split(), cwd=tmp_path, check=True)
    label, q = subprocess.check_output([tmp_path / "host"], text=True).split()
    assert (label, float(q)) == ("q", pytest.approx(float(model([1, 0])[0]), abs=1e-13))


def test_a_guard_that_is_too_wide_fails_the_check(model, tmp_path):
    wider = model.with_limits(sz.Limits(states=((-1, 1), (-1, 1.1))))
    sz.export.to_onnx(wider, tmp_path / "step.onnx", dt=0.1)
    assert "guard" in failed(sz.export.check_parity(model, tmp_path / "step.onnx"))


def test_an_export_that_differs_leaves_the_old_files(model, tmp_path, monkeypatch):
    sz.export.to_c(model, tmp_path / "step.c")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    build, wrong = files.build_graph, with_one_weight_changed(model)
    monkeypatch.setattr(files, "build_graph", lambda step: build(type(step)(wrong, step.options)))
    with pytest.raises(sz.export.ParityError, match="FAIL step"):
        sz.export.to_c(model, tmp_path / "step.c", dt=0.1, reference=True, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("existing", ["step.c", "step.h", "step.reference.json"])
def test_nothing_is_replaced_unasked(model, tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(sz.SympzooError, match="already exists"):
        sz.export.to_c(model, tmp_path / "step.c", reference=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("existing", ["step.h", "step.reference.json"])
def test_overwrite_spares_a_file_that_is_neither_ours_nor_named(model, tmp_path, existing):
    (tmp_path / existing).write_text('{"outputs": "mine"}')
    with pytest.raises(sz.SympzooError, match="not marked as sympzoo's"):
        sz.export.to_c(model, tmp_path / "step.c", reference=True, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == [existing]


def test_test_values_go_with_the_file_that_they_describe(model, tmp_path):
    values = tmp_path / "step.reference.json"
    sz.export.to_c(model, tmp_path / "step.c", reference=True)
    sz.export.to_onnx(model, tmp_path / "step.onnx", overwrite=True)
    assert json.loads(values.read_text())["file"] == "step.c"
    sz.export.to_c(model, tmp_path / "step.c", dt=0.1, overwrite=True)
    assert not values.exists()


@pytest.mark.parametrize("name", ["math.c", "Time.c"])
def test_no_header_hides_one_of_the_system(model, tmp_path, name):
    with pytest.raises(sz.SympzooError, match="would hide"):
        sz.export.to_c(model, tmp_path / name)


def test_a_missing_compiler_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "no-compiler"))
    with pytest.raises(sz.SympzooError, match="need a C compiler"):
        sz.export.to_c(model, tmp_path / "step.c")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".onnx", ".c", ".fmu"])
def test_a_foreign_file_is_refused(model, tmp_path, suffix):
    (tmp_path / f"step{suffix}").write_text("something else")
    with pytest.raises(sz.SympzooError, match="not an export of sympzoo"):
        sz.export.check_parity(model, tmp_path / f"step{suffix}")


def test_a_file_of_another_size_is_not_run(model, tmp_path):
    sz.export.to_c(model, tmp_path / "step.c")
    with pytest.raises(sz.SympzooError, match="has the arrays"):
        sz.export.check_parity(random_model("p_sympnet", dim=4), tmp_path / "step.c")


def test_names_stay_text(model, tmp_path):
    model, stem = model.with_card(state_names=NAMES, system="*/ x"), tmp_path / '2 "é" <m>'
    for suffix in (".onnx", ".c", ".fmu"):
        sz.export.to_file(model, stem.with_suffix(suffix))

    metadata = {p.key: p.value for p in onnx.load(stem.with_suffix(".onnx")).metadata_props}
    assert tuple(json.loads(metadata["state_names"])) == NAMES

    strict = "-Wall", "-Wextra", "-pedantic", "-Werror", "-include", str(tmp_path / "plain.h")
    (tmp_path / "plain.h").write_bytes(stem.with_suffix(".h").read_bytes())
    compile_c([stem.with_suffix(".c")], tmp_path / "a.so", "-shared", "-fPIC", *strict)
    symbol = re.search(r"\w+_state_names", (tmp_path / "plain.h").read_text())[0]
    in_c = (ctypes.c_char_p * 3).in_dll(ctypes.CDLL(tmp_path / "a.so"), symbol)
    assert list(in_c) == [*(name.encode() for name in NAMES), None]

    description = fmpy.read_model_description(stem.with_suffix(".fmu"))
    assert tuple(each.name for each in description.modelVariables) == NAMES
    assert "sources/fmu.c" in zipfile.ZipFile(stem.with_suffix(".fmu")).namelist()


def test_the_commands(model, tmp_path):
    def sympzoo(*arguments):
        return CliRunner().invoke(app, [str(each) for each in arguments])

    good, bad, path = tmp_path / "good", tmp_path / "bad", tmp_path / "step.onnx"
    sz.save(model, good)
    sz.save(with_one_weight_changed(model), bad)
    result = sympzoo("export", good, "-o", path, "--dt", 0.1, "--steps", 2, "--json")
    assert json.loads(result.stdout)["passed"]
    assert sympzoo("parity", good, "--file", path).exit_code == 0
    result = sympzoo("parity", bad, "--file", path)
    assert result.exit_code == 1
    assert "DIFFERS" in result.stdout
    assert "2 of 2 agree" in sympzoo("parity", good, bad).stdout
