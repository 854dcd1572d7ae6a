"""Running an exported file of each format as a host would, with no JAX."""

import contextlib
import ctypes
import json
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx.reference import ReferenceEvaluator

from sympzoo.export.c_source import compile_c
from sympzoo.export.fmu import METADATA_FILE, import_fmpy
from sympzoo.export.interface import Step
from sympzoo.export.probes import Arrays

Engine = Callable[[Arrays], list[np.ndarray]]
"""Takes a batch of inputs in the file's dtype, and returns the outputs in order."""

Engines = Iterator[dict[str, Engine]]

_C_METADATA = re.compile(r"^/\* sympzoo (\w+) (.*) \*/$", re.MULTILINE)


def onnx_metadata(path: Path) -> Any:
    properties = onnx.load(path, load_external_data=False).metadata_props
    return {p.key: json.loads(p.value) for p in properties if p.key in ("options", "shapes")}


def onnx_session(model: bytes, *, optimised: bool = True) -> ort.InferenceSession:
    """A session on one thread, which suits graphs this small."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimised:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@contextlib.contextmanager
def onnx_engines(path: Path, step: Step) -> Engines:
    model = path.read_bytes()
    onnx.checker.check_model(model)
    runtimes = {
        "onnxruntime": onnx_session(model),
        "onnxruntime, unoptimised": onnx_session(model, optimised=False),
        "onnx's reference": ReferenceEvaluator(model),
    }
    names = list(step.outputs)
    yield {label: lambda inputs, r=r: r.run(names, inputs) for label, r in runtimes.items()}  # type: ignore[misc]


def _c_comment(path: Path) -> tuple[str, str]:
    if not (match := _C_METADATA.search(path.read_text())):
        raise ValueError("it lacks sympzoo's comment")
    return match[1], match[2]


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


def fmu_metadata(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(METADATA_FILE))


@contextlib.contextmanager
def fmu_engines(path: Path, step: Step) -> Engines:
    fmpy = import_fmpy()
    description = fmpy.read_model_description(path, validate_model_structure=True)
    references = {each.name: each.valueReference for each in description.modelVariables}
    states = [references[name] for name in step.card.state_names]
    held = [references[name] for name in step.card.input_names]

    def run(inputs: Arrays) -> list[np.ndarray]:
        x_next = np.full_like(inputs["x"], np.nan)
        for i, x in enumerate(inputs["x"]):
            t = inputs["t"][i] if "t" in inputs else 0.0
            unit.reset()
            unit.setupExperiment(startTime=t)
            unit.setReal(states + held, [*x, *(inputs["u"][i] if held else ())])
            unit.enterInitializationMode()
            unit.exitInitializationMode()
            with contextlib.suppress(fmpy.fmi1.FMICallException):
                unit.doStep(t, float(inputs.get("dt", step.options.dt)))  # type: ignore[arg-type]
                x_next[i] = unit.getReal(states)
        return [x_next]

    with tempfile.TemporaryDirectory() as scratch:
        folder = fmpy.extract(path, scratch)
        unit = fmpy.instantiate_fmu(folder, description, logger=lambda *_: None)
        try:
            yield {"FMPy": run}
        finally:
            unit.freeInstance()
