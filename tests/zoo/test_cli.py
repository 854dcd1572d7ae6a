import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def in_new_process(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["info", "pendulum"]])
def test_looking_around_imports_no_jax(arguments):
    done = in_new_process(
        "import sys; from sympzoo.cli import app;"
        f"app({arguments}, standalone_mode=False); assert 'jax' not in sys.modules"
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout


def test_an_error_is_one_line_with_no_traceback():
    done = in_new_process(
        "import sys; from sympzoo.cli import main; sys.argv[1:] = ['info', 'pendulm']; main()"
    )
    assert done.returncode == 1
    assert done.stderr.startswith("Error: Unknown model 'pendulm'. Did you mean pendulum")
    assert done.stderr.count("\n") == 1


def test_list_and_info_show_the_cards():
    listed = json.loads(run("list", "*.pendulum", "--json").stdout)
    card = json.loads(run("info", "pendulum", "--json").stdout)
    assert listed["p_sympnet.pendulum"] == card["errors"] == sz.load("pendulum").card.errors
    assert "0 to 1" in run("info", "pendulum").stdout


def test_a_word_that_is_a_name_and_a_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sz.save(sz.create("g_sympnet", 2), "pendulum")
    with pytest.raises(sz.SympzooError, match="both a pretrained model and a folder"):
        sz.load("pendulum")
    assert sz.load("./pendulum").card.architecture == "g_sympnet"


def test_simulate_writes_the_true_path_with_names_as_text(tmp_path):
    model = sz.load("pendulum").with_card(state_names=("=1+1", 'ω, "fast"'))
    folder, output = sz.save(model, tmp_path / "named"), tmp_path / "path.csv"
    arguments = "simulate", folder, "--x0", "1,0", "--dt", 0.1, "--steps", 20, "--every", 10
    run(*arguments, "-o", output)
    header, *rows = csv.reader(output.read_text("utf-8").splitlines())
    assert header == ["t", "'=1+1", 'ω, "fast"']
    expected = [2.0, *sz.system("pendulum").flow([1, 0], 2.0)]
    assert_close(np.array(rows[2], float), expected, atol=1e-7)
    with pytest.raises(sz.SympzooError, match="already exists"):
        run(*arguments, "-o", output)


def test_train_rebuilds_resumes_and_verify_notices_a_false_figure(tmp_path):
    name = "p_sympnet.dense_linear"
    run("train", name, "--into", tmp_path)
    assert "already built" in run("train", name, "--into", tmp_path).stdout
    assert run("verify", name, "--root", tmp_path).exit_code == 0

    path = tmp_path / "dense_linear" / "p_sympnet" / "card.json"
    card = json.loads(path.read_text())
    card["errors"]["one_step_rms"] = 1e-9
    path.write_text(json.dumps(card))
    failed = run("verify", name, "--root", tmp_path, "--quick")
    assert failed.exit_code == 1
    assert "the card says 1e-09" in failed.stdout
