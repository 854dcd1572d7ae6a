"""A step as C99: writing it from its ONNX graph, and running it as a host would."""

import contextlib
import ctypes
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import onnx

from sympzoo.export.c_operators import assign_all, write_graph
from sympzoo.export.c_writer import C_TYPES, View, Writer
from sympzoo.export.compiler import compile_c
from sympzoo.export.interface import Arrays, Engines, Step
from sympzoo.models.card import Card
from sympzoo.models.errors import SympzooError
from sympzoo.models.record import Interval

MAX_STACK_BYTES = 4 * 2**20

_C_METADATA = re.compile(r"^/\* sympzoo (\w+) (.*) \*/$", re.MULTILINE)


def write_c(step: Step, graph: onnx.ModelProto, path: Path) -> None:
    """Write the source, and its header beside it."""
    dtype, writer = step.options.dtype, Writer(identifier(path))
    inputs = [
        View.whole("(&dt)", (), dtype) if name == "dt" else View.whole(name, (1, *shape), dtype)
        for name, shape in step.inputs.items()
    ]
    outputs = [View.whole(name, (1, *shape), dtype) for name, shape in step.outputs.items()]
    assign_all(writer, outputs, write_graph(writer, graph.graph, inputs), unsafe=inputs)
    if writer.stack_bytes() > MAX_STACK_BYTES:
        raise SympzooError(
            f"The C function would need {writer.stack_bytes() >> 20} MB of stack, and the limit is "
            f"{MAX_STACK_BYTES >> 20} MB. Export fewer steps, a smaller grid, or ONNX."
        )
    context = {
        "step": step,
        "writer": writer,
        "prefix": identifier(path),
        "variables": _variables(step.card),
        "real": C_TYPES[dtype],
        "sizes": {view.name: view.places.size for view in (*inputs, *outputs)},
    }
    for suffix in (".c", ".h"):
        render(f"step{suffix}", path.with_suffix(suffix), context)


def c_metadata(path: Path) -> Any:
    return json.loads(_c_comment(path)[1])


@contextlib.contextmanager
def c_engines(path: Path, step: Step) -> Engines:
    def run(inputs: Arrays) -> list[np.ndarray]:
        count, dtype = len(inputs["x"]), step.options.dtype
        outputs = [np.empty((count, *shape), dtype) for shape in step.outputs.values()]
        arguments = [
            np.ctypeslib.as_ctypes(each) if each.ndim == 0 else np.ascontiguousarray(each).ctypes
            for each in (*(inputs[name] for name in step.inputs), *outputs)
        ]
        advance(ctypes.c_size_t(count), *arguments)
        return outputs

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        library = Path(scratch, "step.so")
        compile_c([path], library, "-shared", "-fPIC")
        advance = ctypes.CDLL(str(library))[f"{_c_comment(path)[0]}_advance_batch"]
        yield {"C": run}


def identifier(path: Path) -> str:
    """The file's name, as the start of every name in C."""
    name = re.sub(r"[^A-Za-z0-9]", "_", path.stem)
    return name if name[0].isalpha() else f"model{name}"


def render(template: str, path: Path, context: dict[str, Any]) -> None:
    path.write_text(_TEMPLATES.get_template(f"{template}.jinja").render(context), encoding="utf-8")


def _variables(card: Card) -> list[tuple[str, str, Interval | None]]:
    """The place, name and limits of each state and input."""
    limits = (card.limits and card.limits.inputs) or (None,) * len(card.input_names)
    return [
        (f"{array}[{i}]", name, interval)
        for array, *columns in (("x", card.state_names, card.box), ("u", card.input_names, limits))
        for i, (name, interval) in enumerate(zip(*columns, strict=True))
    ]


def _c_comment(path: Path) -> tuple[str, str]:
    if not (match := _C_METADATA.search(path.read_text())):
        raise ValueError("it lacks sympzoo's comment")
    return match[1], match[2]


def _c_string(text: str) -> str:
    """A literal of the text in UTF-8, with all that could mean something to C in octal."""
    escaped = re.sub(rb"[^A-Za-z0-9_ ]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _commented_json(value: Any) -> str:
    """JSON that can neither end a C comment nor form a trigraph."""
    return re.sub(r"[*?]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=jinja2.select_autoescape(["xml.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(c_string=_c_string, commented_json=_commented_json)
