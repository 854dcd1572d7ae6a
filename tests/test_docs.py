"""Runs the Python in the README and the manual, page by page."""

import re
import runpy

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    from sympzoo.registry import ARCHITECTURES, SYSTEMS

    monkeypatch.chdir(tmp_path)
    for registry in (ARCHITECTURES, SYSTEMS):
        monkeypatch.setattr(registry, "entries", dict(registry.entries))
    exec("\n".join(blocks(page)), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^python3 .*pytest.*$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command.group() in (ROOT / ".ci" / "run").read_text().splitlines()


def test_the_api_reference_is_current():
    reference = runpy.run_path(ROOT / "docs" / "api_reference.py")["reference"]()
    assert (ROOT / "docs" / "api.md").read_text("utf-8") == reference
