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

from sympzoo.export.c_blocks import SIZES, Block
from sympzoo.export.c_functions import function_constants
from sympzoo.export.c_operators import CTranslation
from sympzoo.export.c_single import SingleState
from sympzoo.export.c_statements import C_TYPES
from sympzoo.export.c_writer import Array, Writer
from sympzoo.export.compiler import compile_c
from sympzoo.export.interface import Arrays, Engines, Step
from sympzoo.export.views import View

FEWEST_FOR_BLOCKS = 8
"""A smaller batch is advanced one state at a time."""

_C_METADATA = re.compile(r"^/\* sympzoo (\w+) (.*) \*/$", re.MULTILINE)
_WORK_BYTES = re.compile(r"^#define \w+_WORK_BYTES (\d+)$", re.MULTILINE)


def write_c(step: Step, graph: onnx.ModelProto, path: Path, *, blocks: bool = True) -> None:
    """Write the source, and its header beside it. Without `blocks` it compiles much sooner."""
    dtype, writer = step.options.dtype, Writer(identifier(path))
    inputs = [
        View.whole("(&dt)", (), dtype) if name == "dt" else View.whole(name, (1, *shape), dtype)
        for name, shape in step.inputs.items()
    ]
    outputs = [View.whole(name, (1, *shape), dtype) for name, shape in step.outputs.items()]
    translation = CTranslation(writer)
    translation.assign_all(outputs, translation.run(graph.graph, inputs), unsafe=inputs)
    writer.whole |= set(step.outputs)
    arrays = {v.name: Array(v.dtype, v.places.size) for v in (*inputs, *outputs) if v.shape}
    context = {
        "step": step,
        "writer": writer,
        "single": SingleState(writer),
        "block": Block(writer, arrays, SIZES if blocks else ()),
        "fewest_for_blocks": FEWEST_FOR_BLOCKS,
        "prefix": writer.prefix,
        "variables": _variables(step),
        "real": C_TYPES[dtype],
        "arrays": arrays,
        **function_constants(dtype),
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
        advance(ctypes.c_size_t(count), *arguments, *(each.ctypes for each in work))
        return outputs

    work = [np.empty(int(size) // 8) for size in _WORK_BYTES.findall(path.read_text())]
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


def _variables(step: Step) -> list[tuple[str, str, str]]:
    """The place, name and limits of each state, input and parameter."""
    card, names = step.card, step.options.parameters
    inputs = (card.limits and card.limits.inputs) or (None,) * len(card.input_names)
    x, u = (
        [f"{each[0]:.6g} to {each[1]:.6g}" if each else "" for each in b]
        for b in (card.box, inputs)
    )
    ranges = [
        f"{p.describe()}; the model's is {p.value:.8g}"
        for p in map(card.parameters.__getitem__, names)
    ]
    arrays = ("parameters", names, ranges), ("x", card.state_names, x), ("u", card.input_names, u)
    return [
        (f"{array}[{i}]", name, limits)
        for array, *columns in arrays
        for i, (name, limits) in enumerate(zip(*columns, strict=True))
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
