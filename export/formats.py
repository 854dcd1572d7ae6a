"""The file formats, by suffix."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from sympzoo.export.c_source import c_engines, c_metadata, write_c
from sympzoo.export.fmi.archive import fmu_metadata, write_fmu
from sympzoo.export.fmi.checks import FmuProbes, fmu_checks
from sympzoo.export.fmi.host import fmu_engines
from sympzoo.export.interface import Engine, Step
from sympzoo.export.onnx_file import onnx_engines, onnx_metadata, write_onnx
from sympzoo.export.probes import Probes
from sympzoo.export.report import Check
from sympzoo.models.errors import SympzooError


class Format(NamedTuple):
    """How to write a file from the ONNX graph, read its metadata, and run it.

    Attributes:
        has_header: Whether `write` puts a `.h` beside it.
        further_checks: Of what this format alone does, within a tolerance.
    """

    write: Callable[..., None]
    metadata: Callable[[Path], Any]
    engines: Callable[[Path, Step], AbstractContextManager[dict[str, Engine]]]
    has_header: bool = False
    probes: type[Probes] = Probes
    further_checks: Callable[[Probes, Path, float], dict[str, Check]] | None = None


FORMATS = {
    ".onnx": Format(write_onnx, onnx_metadata, onnx_engines),
    ".c": Format(write_c, c_metadata, c_engines, has_header=True),
    ".fmu": Format(
        write_fmu, fmu_metadata, fmu_engines, probes=FmuProbes, further_checks=fmu_checks
    ),
}


def format_of(path: Path) -> Format:
    if path.suffix not in FORMATS:
        raise SympzooError(f"{path.name} must end in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix]
