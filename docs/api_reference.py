"""Rewrites api.md from the docstrings: python docs/api_reference.py"""

import inspect
import re
from pathlib import Path

import sympzoo as sz

MODEL_METHODS = "__call__", "inverse", "card", "with_limits", "with_card"


def section(name: str, thing: object, level: int = 2) -> str:
    call = ""
    if inspect.isroutine(thing):
        parameters = inspect.signature(thing).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        call = re.sub(r"<function .*? at 0x\w+>", "...", str(inspect.Signature(bare)))
    summary, _, details = (inspect.getdoc(thing) or "").partition("\n\n")
    text = f"{'#' * level} `{name}{call}`\n\n{summary}\n\n"
    text += f"```text\n{details}\n```\n\n" if details else ""
    if inspect.isclass(thing):
        public = [k for k, v in vars(thing).items() if k[0] != "_" and _documented_method(v)]
        for member in MODEL_METHODS if thing is sz.Model else public:
            text += section(f"{name}.{member}", getattr(thing, member), 3)
    return text


def _documented_method(member: object) -> bool:
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)


def reference() -> str:
    text = "# API reference\n\nGenerated from the docstrings by `docs/api_reference.py`.\n\n"
    for prefix, package in ("sz", sz), ("sz.export", sz.export), ("sz.plots", sz.plots):
        for name in sorted(package.__all__, key=str.lower):
            if not inspect.ismodule(thing := getattr(package, name)):
                text += section(f"{prefix}.{name}", thing)
    return text.rstrip() + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")
