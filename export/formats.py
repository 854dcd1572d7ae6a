"""The file formats, by suffix."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from sympzoo.export import engines
from sympzoo.export.c_source import write_c
from sympzoo.export.fmu import write_fmu
from sympzoo.export.interface import Step
from sympzoo.models.errors import SympzooError


class Format(NamedTuple):
    """How to write a file from the ONNX graph, read its metadata, and run it.

    Attributes:
        companions: The suffixes of the other files that `write` puts beside it.
        holds_inputs: Whether its `u_next` is always `u`.
    """

    write: Callable[[Step, onnx.ModelProto, Path], None]
    metadata: Callable[[Path], Any]
    engines: Callable[[Path, Step], AbstractContextManager[dict[str, engines.Engine]]]
    companions: tuple[str, ...] = ()
    holds_inputs: bool = False


def _write_onnx(step: Step, graph: onnx.ModelProto, path: Path) -> None:
    onnx.save(graph, path)


FORMATS = {
    ".onnx": Format(_write_onnx, engines.onnx_metadata, engines.onnx_engines),
    ".c": Format(write_c, engines.c_metadata, engines.c_engines, companions=(".h",)),
    ".fmu": Format(write_fmu, engines.fmu_metadata, engines.fmu_engines, holds_inputs=True),
}


def format_of(path: Path) -> Format:
    if path.suffix not in FORMATS:
        raise SympzooError(f"{path.name} must end in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix]
