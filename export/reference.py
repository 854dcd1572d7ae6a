"""The test values that go beside an export, as JSON."""

import json
from pathlib import Path

from sympzoo.export.interface import Arrays

SUFFIX = ".reference.json"


def write_reference(inputs: Arrays, outputs: Arrays, export: Path) -> None:
    sides = {"inputs": inputs, "outputs": outputs}
    lists = {side: {name: a.tolist() for name, a in each.items()} for side, each in sides.items()}
    export.with_suffix(SUFFIX).write_text(json.dumps({"file": export.name} | lists) + "\n")


def is_reference(path: Path) -> bool:
    return _described_file(path) is not None


def reference_of(export: Path) -> Path | None:
    """The values that were written for this file, and not for another format of the same name."""
    path = export.with_suffix(SUFFIX)
    described = _described_file(path)
    return path if described == export.name or (described == "" and export.exists()) else None


def _described_file(path: Path) -> str | None:
    """The export that the values are of: empty if they do not say, and None if not ours."""
    try:
        content = json.loads(path.read_bytes())
        return content.get("file", "") if "x_next" in content["outputs"] else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
