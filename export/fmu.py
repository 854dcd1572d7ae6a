"""A step as an FMI 2.0 co-simulation unit, around its C source: writing it, and running it."""

import contextlib
import hashlib
import json
import shutil
import tempfile
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sympzoo.export.c_source import identifier, render, write_c
from sympzoo.export.compiler import compile_c
from sympzoo.export.interface import Arrays, Engines, Options, Step
from sympzoo.export.probes import ranges
from sympzoo.models.errors import SympzooError
from sympzoo.models.limits import Limits

METADATA_FILE = "resources/sympzoo.json"


def import_fmpy() -> Any:
    try:
        import fmpy
    except ModuleNotFoundError:
        raise SympzooError("FMUs need FMPy: pip install fmpy") from None
    return fmpy


def write_fmu(step: Step, graph: onnx.ModelProto, path: Path) -> None:
    """Write an FMU with its sources, and a library for this platform."""
    fmpy, prefix = import_fmpy(), identifier(path)
    if step.options != Options(dt=step.options.dt, guard=step.options.guard):
        raise SympzooError(
            "An FMU takes single forward steps in float64: its options are dt and guard."
        )
    metadata = json.dumps(step.metadata())
    centres = {name: each.centre.tolist() for name, each in ranges(step).items()}
    limits = step.card.limits or Limits()
    context = {
        "step": step,
        "prefix": prefix,
        "guid": uuid.UUID(bytes=hashlib.sha256(metadata.encode()).digest()[:16]),
        "names": _variable_names(step),
        "starts": centres["x"] + centres.get("u", []),
        "start_time": max(limits.time[0], min(0.0, limits.time[1])) if limits.time else 0.0,
        "usual_step": step.options.dt or step.card.dt,
        **_step_lengths(step, limits),
    }
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        sources, binaries = root / "sources", root / "binaries" / fmpy.platform
        for folder in (sources, binaries, (root / METADATA_FILE).parent):
            folder.mkdir(parents=True)
        (root / METADATA_FILE).write_text(metadata)
        render("modelDescription.xml", root / "modelDescription.xml", context)
        render("fmu.c", sources / "fmu.c", context)
        write_c(step, graph, sources / f"{prefix}_model.c")
        headers = Path(fmpy.__file__).with_name("c-code")
        flags = "-shared", "-fPIC", f"-I{headers}"
        compile_c([sources / "fmu.c"], binaries / (prefix + fmpy.sharedLibraryExtension), *flags)
        Path(shutil.make_archive(str(path), "zip", root)).rename(path)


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


def _variable_names(step: Step) -> list[str]:
    names = [*step.card.state_names, *step.card.input_names]
    if len(set(names)) < len(names) or not all(name and name.isprintable() for name in names):
        raise SympzooError(f"An FMU's states and inputs need different, printable names: {names}.")
    return names


def _step_lengths(step: Step, limits: Limits) -> dict[str, float | None]:
    """The steps into which the FMU may divide a communication step."""
    if (dt := step.options.dt) is None:
        shortest, longest = limits.dt or (0.0, step.card.dt)
        if not step.options.guard:
            shortest = 0.0
        return {"shortest": shortest, "longest": longest, "tolerance": limits.dt_tolerance}
    if dt <= 0:
        raise SympzooError(f"An FMU steps forward in time, so dt cannot be {dt}.")
    # A host finds its step as the difference of two times, which rounds.
    return {"shortest": dt, "longest": dt, "tolerance": max(limits.dt_tolerance, 1e-7 * dt)}
