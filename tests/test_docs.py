"""Runs the Python in the README and the manual, page by page."""

import inspect
import re
from pathlib import Path

import pytest
from support import ROOT

import sympzoo as sz

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    from sympzoo.registry import ARCHITECTURES, SYSTEMS

    monkeypatch.chdir(tmp_path)
    for registry in (ARCHITECTURES, SYSTEMS):
        monkeypatch.setattr(registry, "entries", dict(registry.entries))
    exec("\n".join(blocks(page)), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^python3 .*pytest.*$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command.group() in (ROOT / ".ci" / "run").read_text().splitlines()


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text("utf-8")
    listed = set(re.findall(r"^::: .*\.(\w+)$", page, re.MULTILINE))
    for package in sz, sz.export, sz.plots:
        names = {name for name in package.__all__ if not inspect.ismodule(getattr(package, name))}
        assert names - listed == set()


@pytest.mark.parametrize("package", [sz, sz.export, sz.models, sz.plots], ids=lambda p: p.__name__)
def test_no_module_can_take_the_place_of_a_public_function(package):
    """Importing a module makes it an attribute of its package, over any function of its name."""
    folder = Path(package.__file__).parent
    functions = re.findall(r"from \.\w\S* import (\w+)", (folder / "__init__.pyi").read_text())
    assert {path.stem for path in folder.iterdir()} & set(functions) == set()
