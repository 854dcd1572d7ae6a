"""A step as an ONNX file: writing it, and running it as a host would."""

import contextlib
import json
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort
from onnx.reference import ReferenceEvaluator

from sympzoo.export.interface import Engines, Step


def write_onnx(step: Step, graph: onnx.ModelProto, path: Path) -> None:
    onnx.save(graph, path)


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
