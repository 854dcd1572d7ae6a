"""The platforms for which an FMU can hold a library, by the standard's names for their folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sympzoo.export.compiler import require_zig
from sympzoo.models.errors import SympzooError, unknown

ZIG_TARGETS = {
    "win64": "x86_64-windows-gnu",
    "darwin64": "x86_64-macos.11.0",
    "aarch64-darwin": "aarch64-macos.11.0",
    "linux64": "x86_64-linux-gnu.2.17",
    "aarch64-linux": "aarch64-linux-gnu.2.17",
}


def import_fmpy() -> Any:
    try:
        import fmpy
    except ModuleNotFoundError:
        raise SympzooError("FMUs need FMPy: pip install fmpy") from None
    return fmpy


def checked_platforms(names: str | Sequence[str], path: Path) -> tuple[str, ...]:
    if path.suffix != ".fmu":
        raise SympzooError(f"Only an FMU holds libraries for platforms, and {path.name} is none.")
    names = (names,) if isinstance(names, str) else tuple(names)
    for name in names:
        if name not in ZIG_TARGETS:
            raise unknown("platform", str(name), ZIG_TARGETS)
        require_zig()
    return names


def this_platform() -> str:
    """The old names, such as linux64, are for x86 alone. Other processors are named in full."""
    fmpy = import_fmpy()
    return fmpy.platform if fmpy.architecture.startswith("x86") else fmpy.platform_tuple


def library_path(platform: str, identifier: str) -> str:
    """Where in an FMU the library for a platform lies."""
    suffix = ".dylib" if "darwin" in platform else ".dll" if "win" in platform else ".so"
    return f"binaries/{platform}/{identifier}{suffix}"
