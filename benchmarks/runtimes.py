"""The error of one step of our ONNX files in other runtimes, which needs OpenCV and OpenVINO.

    python benchmarks/runtimes.py --old-python PYTHON_WITH_AN_OLD_ONNXRUNTIME

It fails if a runtime does worse than docs/reference/exports.md says.
"""

import argparse
import itertools
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import jax

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

CHECK = Path(__file__).parent.parent / "examples" / "hosts" / "onnx_check.py"
# Polynomials, tanh, and an implicit step with sines.
MODELS = "p_sympnet.henon_heiles.long", "g_sympnet.henon_heiles", "hnn.pendulum"
GRID = "pde_phnn.allen_cahn"
SINGLE_PRECISION = 1e-5


def holds(name, dtype, runtime, report):
    """In float64, only OpenCV keeps all the digits, and only of polynomials."""
    exact = dtype == "float32" or (runtime == "opencv" and name == MODELS[0])
    error = report.checks["step"].error
    # OpenVINO computes in float32, in which a solve for float64 may not converge, and says so.
    gives_nan = runtime == "openvino" and name == MODELS[2] and error == math.inf
    return report.passed if exact else error < SINGLE_PRECISION or gives_nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old-python", required=True)
    python, failures = parser.parse_args().old_python, 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, dtype in itertools.product(MODELS, ("float64", "float32")):
            model, path = sz.load(name), Path(scratch, f"{name}-{dtype}.onnx")
            sz.export.to_onnx(model, path, dt=model.card.dt, dtype=dtype, reference=True)
            for runtime in ("opencv", "openvino"):
                report = sz.export.check_parity(model, path, runtime=runtime)
                step = report.checks["step"]
                print(
                    f"{path.name} differs from JAX by {step.error:.0e} on {step.detail}", flush=True
                )
                failures += not holds(name, dtype, runtime, report)
        sz.export.to_onnx(sz.load(GRID), Path(scratch, "grid.onnx"), reference=True)
        failures += subprocess.call([python, CHECK, *sorted(Path(scratch).glob("*.onnx"))])
    sys.exit("A runtime did worse than the manual says." if failures else 0)


if __name__ == "__main__":
    main()
