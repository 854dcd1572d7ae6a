"""Running an ONNX file in runtimes other than onnxruntime, to see whether they get it right."""

import contextlib
import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.export.interface import Arrays, Engine, Engines, Step
from sympzoo.models.errors import SympzooError, unknown


def _opencv(cv2: Any, path: Path, step: Step) -> Engine:
    net = cv2.dnn.readNetFromONNX(np.fromfile(path, np.uint8))

    def run(inputs: Arrays) -> list[np.ndarray]:
        for name, value in inputs.items():
            net.setInput(cv2.Mat(value, wrap_channels=False), name)
        return list(net.forward(list(step.outputs)))

    return run


def _openvino(openvino: Any, path: Path, step: Step) -> Engine:
    # Its default, on processors that have it, is bfloat16.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(path, "CPU", settings)

    def run(inputs: Arrays) -> list[np.ndarray]:
        outputs = model(inputs)
        return [outputs[name] for name in step.outputs]

    return run


_RUNTIMES = {
    "opencv": ("cv2", "opencv-python-headless", _opencv),
    "openvino": ("openvino", "openvino", _openvino),
}


@contextlib.contextmanager
def engines_in(runtime: str, path: Path, step: Step) -> Engines:
    if runtime not in _RUNTIMES:
        raise unknown("runtime", runtime, _RUNTIMES)
    if path.suffix != ".onnx":
        raise SympzooError(f"`runtime=` is for ONNX files, and {path.name} is none.")
    name, package, engine = _RUNTIMES[runtime]
    # Otherwise OpenVINO reports its own import to its makers, which the user did not ask for.
    os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError:
        raise SympzooError(f"This runtime is not installed: pip install {package}") from None
    yield {f"{runtime} {module.__version__.partition('-')[0]}": engine(module, path, step)}
