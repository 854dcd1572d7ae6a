"""Checking that an exported file computes what its model does."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sympzoo.export.formats import format_of
from sympzoo.export.graph import SHORT_STATE
from sympzoo.export.interface import JACOBIANS, Arrays, Engine, Options, Step
from sympzoo.export.probes import Probes, rows
from sympzoo.export.report import Check, ParityReport, largest_error
from sympzoo.export.runtimes import engines_in
from sympzoo.models.errors import OutsideLimitsError, SympzooError
from sympzoo.models.model import Model

LONG_RUN, LONG_RUN_ON_GRID = 1000, 20
_ORBITS = 4

Run = Callable[[Arrays], Arrays]


class _Precision(NamedTuple):
    step: float
    long_run: float
    symplectic: float
    difference: float
    """The spacing of the finite differences that measure symplecticity."""


_PRECISIONS = {
    "float64": _Precision(step=1e-12, long_run=1e-9, symplectic=1e-8, difference=1e-4),
    "float32": _Precision(step=1e-4, long_run=1e-1, symplectic=1e-2, difference=1e-2),
}


def check_parity(
    model: Model, path: str | os.PathLike[str], *, runtime: str | None = None
) -> ParityReport:
    """Compare an exported ONNX, C or FMU file with the model, under the options it records.

    A C file or an FMU is native code, which this runs.

    Args:
        runtime: Run an ONNX file in "opencv" or "openvino", instead of onnxruntime.
    """
    path = Path(path)
    file_format = format_of(path)
    if not path.is_file():
        raise SympzooError(f"There is no file {path}.")
    try:
        metadata = file_format.metadata(path)
        options, shapes = Options.parse(metadata["options"]), metadata["shapes"]
    except Exception as error:  # Each format's reader has its own kinds.
        raise SympzooError(f"{path} is damaged, or not an export of sympzoo: {error}") from None
    try:
        step = Step(model, options)
    except OutsideLimitsError:
        raise SympzooError(
            f"{path} is another model's: this takes no step of {options.dt}."
        ) from None
    if shapes != step.shapes:  # Native code would run past the ends of its arrays.
        raise SympzooError(f"{path} has the arrays {shapes}, but the model has {step.shapes}.")
    return compare(file_format.probes(step), path, runtime)


def compare(probes: Probes, path: Path, runtime: str | None = None) -> ParityReport:
    step, precision = probes.step, _PRECISIONS[probes.step.options.dtype]
    host = functools.partial(engines_in, runtime) if runtime else format_of(path).engines
    try:
        with host(path, step) as engines, np.errstate(all="ignore"):
            checks = checks_of(probes, engines)
            if further := format_of(path).further_checks:
                checks |= further(probes, path, precision.long_run * probes.coarseness)
    except SympzooError:
        raise
    except Exception as error:  # Each runtime has its own kinds.
        raise SympzooError(f"{path.name} does not run as this model's step: {error}") from error
    return ParityReport(path, step.options.dtype, checks)


@np.errstate(all="ignore")
def checks_of(probes: Probes, engines: dict[str, Engine]) -> dict[str, Check]:
    """What holds for every export. The first engine runs them all, and the others one call."""
    step, precision = probes.step, _PRECISIONS[probes.step.options.dtype]
    runs = {label: _in_float64(engine, step) for label, engine in engines.items()}
    run = next(iter(runs.values()))
    checks = {
        "step": _one_call(probes, runs, precision),
        "long_run": _long_run(probes, run, precision),
    }
    if step.model.symplectic and (check := _symplecticity(probes, run, precision)):
        checks["symplectic"] = check
    if step.options.guard and (step.card.limits or step.options.parameters):
        checks["guard"] = _guard(probes, run)
    return checks


def _in_float64(engine: Engine, step: Step) -> Run:
    def run(inputs: Arrays) -> Arrays:
        outputs = engine(
            {name: np.array(each, step.options.dtype) for name, each in inputs.items()}
        )
        return dict(zip(step.outputs, (each.astype(np.float64) for each in outputs), strict=True))

    return run


def _error(probes: Probes, name: str, found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape:
        return np.inf
    difference = probes.step.difference(name, found, expected)
    return largest_error(difference, expected, _unit(probes, name))


def _unit(probes: Probes, name: str) -> np.ndarray:
    """The size by which an output's errors are measured."""
    sizes = np.abs(probes.outputs[name]) + 1e-300
    if name in JACOBIANS.values():  # Each column is a change of the state.
        unit = probes.unit.reshape(-1, *[1] * (sizes.ndim - 2))
        return unit * (sizes / unit).max((0, 1))
    return probes.unit if name in ("x_next", "path") else sizes.max()


def _one_call(probes: Probes, runs: dict[str, Run], precision: _Precision) -> Check:
    errors = []
    for run in runs.values():
        for batch in (slice(None), slice(1)):
            for name, found in run(rows(probes.inputs, batch)).items():
                errors.append(_error(probes, name, found, probes.outputs[name][batch]))
    tolerance = precision.step if probes.step.options.steps == 1 else precision.long_run
    return Check(max(errors), tolerance, f"{len(probes.inputs['x'])} states, in {'; '.join(runs)}")


def _long_run(probes: Probes, run: Run, precision: _Precision) -> Check:
    steps = probes.step.options.steps
    length = LONG_RUN if probes.step.model.dim <= SHORT_STATE else LONG_RUN_ON_GRID
    orbits = probes.orbits(-(-length // steps))
    longest = np.argsort(np.isnan(orbits[..., 0]).sum(0), kind="stable")[:_ORBITS]
    inputs, error = rows(probes.inputs, longest), 0.0
    for expected in orbits[:, longest]:
        inputs = probes.advanced(inputs, run(inputs)["x_next"])
        error = max(error, _error(probes, "x_next", inputs["x"], expected))
    tolerance = precision.long_run * probes.coarseness
    return Check(error, tolerance, f"{len(orbits) * steps:,} steps of regular orbits")


def _symplecticity(probes: Probes, run: Run, precision: _Precision) -> Check | None:
    """ω(Mv, Mw) = ω(v, w), with M by differences of fourth order through the file itself.

    There is no such check if the limits are too thin to hold the differences.
    """
    chosen = np.argsort(probes.growth)[:_ORBITS]
    dim, x = probes.step.model.dim, probes.inputs["x"][chosen]
    vectors = probes.reach * np.random.default_rng(1).uniform(-1, 1, (2, *x.shape))
    h = precision.difference / np.maximum(probes.growth[chosen], 1)[:, None]
    points = x + np.array([1, -1, 2, -2])[:, None, None, None] * h * vectors
    inputs = rows(probes.inputs, np.tile(chosen, 8)) | {"x": points.reshape(-1, dim)}
    if np.isnan(probes.expected(inputs)["x_next"]).reshape(points.shape).any((0, 1, 3)).all():
        return None
    ends = run(inputs)["x_next"].reshape(points.shape)
    near, far = probes.step.difference("x_next", ends[::2], ends[1::2])
    mapped = (8 * near - far) / (12 * h)
    in_order = (each[..., probes.step.model.canonical_order] for each in (vectors, mapped))
    before, after = (v * np.roll(w, dim // 2, -1) for v, w in in_order)
    change = ((after - before) * np.repeat([1, -1], dim // 2)).sum(-1)
    # A difference that reaches past a limit is NaN, and tells nothing.
    defects = np.abs(change) / (np.abs(before) + np.abs(after)).sum(-1)
    error = float(np.nanmax(defects)) if np.isfinite(defects).any() else np.inf
    tolerance = precision.symplectic * probes.coarseness
    return Check(error, tolerance, "change of the symplectic form, by differences")


def _guard(probes: Probes, run: Run) -> Check:
    refused = missed = 0
    for inputs in probes.outside():
        outside = np.isnan(probes.expected(inputs)["x_next"]).all(1)
        refused += outside.sum()
        missed += (outside & np.isfinite(run(inputs)["x_next"]).any(1)).sum()
    return Check(float(missed), 0, f"let through, of {refused} steps outside the limits")
