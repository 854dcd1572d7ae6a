"""The file formats, by suffix."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from sympzoo.export.c_source import c_engines, c_metadata, write_c
from sympzoo.export.fmu import fmu_engines, fmu_metadata, write_fmu
from sympzoo.export.interface import Engine, Step
from sympzoo.export.onnx_file import onnx_engines, onnx_metadata, write_onnx
from sympzoo.models.errors import SympzooError


class Format(NamedTuple):
    """How to write a file from the ONNX graph, read its metadata, and run it.

    Attributes:
        has_header: Whether `write` puts a `.h` beside it.
        holds_inputs: Whether its `u_next` is always `u`.
    """

    write: Callable[[Step, onnx.ModelProto, Path], None]
    metadata: Callable[[Path], Any]
    engines: Callable[[Path, Step], AbstractContextManager[dict[str, Engine]]]
    has_header: bool = False
    holds_inputs: bool = False


FORMATS = {
    ".onnx": Format(write_onnx, onnx_metadata, onnx_engines),
    ".c": Format(write_c, c_metadata, c_engines, has_header=True),
    ".fmu": Format(write_fmu, fmu_metadata, fmu_engines, holds_inputs=True),
}


def format_of(path: Path) -> Format:
    if path.suffix not in FORMATS:
        raise SympzooError(f"{path.name} must end in one of {', '.join(FORMATS)}.")
    return FORMATS[path.suffix]
