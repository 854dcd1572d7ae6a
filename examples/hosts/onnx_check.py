"""Tests this machine's onnxruntime against the values that were exported with a file.

sympzoo export p_sympnet.pendulum --reference -o pendulum.onnx
python onnx_check.py pendulum.onnx
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

for path in map(Path, sys.argv[1:]):
    reference = json.loads(path.with_suffix(".reference.json").read_text())
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    dtype = np.float32 if session.get_inputs()[0].type == "tensor(float)" else np.float64
    inputs = {name: np.array(values, dtype) for name, values in reference["inputs"].items()}
    (found,), expected = session.run(["x_next"], inputs), reference["outputs"]["x_next"]
    error = np.abs(found - expected).max() / np.abs(expected).max()
    print(f"{path.name} differs from JAX by {error:.0e} in onnxruntime {onnxruntime.__version__}")
    if not error < (1e-4 if dtype == np.float32 else 1e-12):
        sys.exit("That is more than rounding.")
