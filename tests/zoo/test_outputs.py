"""No command loses a file, even with --overwrite."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure
from support import random_model
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.cli.outputs import picture_beside, write_picture


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sz.save(random_model("phnn", 2, inputs=1), "model")
    Path("a.csv").write_text(
        "t,q1,p1,u1\n" + "".join(f"{t},{t % 3},{t % 5},0\n" for t in range(30))
    )
    Path("link.csv").symlink_to("a.csv")
    Figure().savefig("new.png")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forecast model a.csv -o a.csv", "an input of this command"),
        ("forecast model link.csv -o model/../a.csv", "an input of this command"),
        ("simulate model --x0 1,0 --drive a.csv -o a.csv", "an input of this command"),
        ("simulate model --x0 1,0 --u 0 -o model/card.json", "an input of this command"),
        ("fit phnn a.csv --state q1,p1 -o new", "not marked as sympzoo's"),
        ("fit phnn a.csv --state q1,p1 -o other --snapshots other", "two outputs"),
        ("design p^2+q^2 --dt 1 --tolerance 1 --depth 1 -o a.c --save a.c", "two outputs"),
    ],
)
def test_a_command_that_would_lose_a_file_is_refused(folder, command, message):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    with pytest.raises(sz.SympzooError, match=message):
        CliRunner().invoke(app, [*command.split(), "--overwrite"], catch_exceptions=False)
    assert contents() == before


def test_our_own_picture_is_replaced_on_request(tmp_path):
    write_picture(Figure(), tmp_path / "model.png", overwrite=False)
    assert picture_beside(tmp_path / "model", overwrite=True) == tmp_path / "model.png"
    with pytest.raises(sz.SympzooError, match="overwrite=True"):
        picture_beside(tmp_path / "model", overwrite=False)
