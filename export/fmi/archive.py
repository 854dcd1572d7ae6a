"""Writing an FMU: its description, its sources, and the libraries that are built from them."""

import hashlib
import json
import shutil
import tempfile
import uuid
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx

from sympzoo.export.c_source import identifier, render, write_c
from sympzoo.export.compiler import compile_c
from sympzoo.export.fmi import description
from sympzoo.export.fmi.field import Field, Readout
from sympzoo.export.fmi.host import hosted
from sympzoo.export.fmi.platforms import ZIG_TARGETS, import_fmpy, library_path, this_platform
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step
from sympzoo.models.errors import SympzooError

METADATA_FILE = "resources/sympzoo.json"


def write_fmu(
    step: Step, graph: onnx.ModelProto, path: Path, platforms: Sequence[str] = ()
) -> None:
    """Write an FMU with its sources, and a library for this machine and for each platform."""
    options = step.options
    if options != Options(dt=options.dt, parameters=options.parameters, guard=options.guard):
        raise SympzooError(
            "An FMU takes single forward steps in float64, and has no further outputs."
        )
    prefix, metadata = identifier(path), json.dumps(step.metadata())
    with tempfile.TemporaryDirectory() as scratch:
        root, sources = Path(scratch), Path(scratch, "sources")
        for folder in (sources, (root / METADATA_FILE).parent):
            folder.mkdir()
        (root / METADATA_FILE).write_text(metadata)
        write_c(step, graph, sources / f"{prefix}_model.c", blocks=False)
        field = _write_field(step, sources / f"{prefix}_field.c")
        if readout := Readout(step) if step.model.output_count else None:
            write_c(readout, build_graph(readout), sources / f"{prefix}_readout.c", blocks=False)
        context = description.describe(step, field) | {
            "readout": readout,
            "prefix": prefix,
            "guid": uuid.UUID(bytes=hashlib.sha256(metadata.encode()).digest()[:16]),
        }
        render("fmu.c", sources / "fmu.c", context)
        _build_libraries(root, prefix, platforms)
        render("modelDescription.xml", root / "modelDescription.xml", context)
        context["experiment"] = _run_that_succeeds(root, step)
        render("modelDescription.xml", root / "modelDescription.xml", context)
        Path(shutil.make_archive(str(path), "zip", root)).rename(path)


def fmu_metadata(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(METADATA_FILE))


def _write_field(step: Step, path: Path) -> Field | None:
    if not (field := Field.of(step)):
        return None
    try:
        write_c(field, build_graph(field), path, blocks=False)
    except (SympzooError, TypeError) as error:  # JAX's, for a function with no forward derivative
        warnings.warn(f"The FMU is for co-simulation alone: {error}", stacklevel=5)
        return None
    return field


def _run_that_succeeds(root: Path, step: Step) -> dict[str, float]:
    """The default experiment, cut short if it would leave the model's limits."""
    run = description.default_experiment(step)
    if "stepSize" not in run:
        return run
    with hosted(root, step) as host:
        taken = host.default_run(run["startTime"], run["stepSize"], description.DEFAULT_STEPS + 1)
    # The last step that it takes may end outside, where Model Exchange cannot follow.
    return description.default_experiment(step, max(1, taken - 1))


def _build_libraries(root: Path, prefix: str, platforms: Sequence[str]) -> None:
    fmpy, native = import_fmpy(), this_platform()
    headers = Path(fmpy.__file__).with_name("c-code")
    flags = "-shared", "-fPIC", "-fvisibility=hidden", "-DFMI2_OVERRIDE_FUNCTION_PREFIX"
    targets = {native: None} | {name: ZIG_TARGETS[name] for name in platforms}
    for name, target in targets.items():
        library = root / library_path(name, prefix)
        library.parent.mkdir(parents=True)
        sources = sorted(root.glob("sources/*.c"))
        with tempfile.TemporaryDirectory() as scratch:  # A linker may leave more than the library.
            built = Path(scratch, library.name)
            compile_c(sources, built, *flags, f"-I{headers}", target=target)
            shutil.move(built, library)
    if fmpy.platform not in targets:  # On ARM, FMPy looks only under the name that is x86's.
        shutil.copytree(root / "binaries" / native, root / "binaries" / fmpy.platform)
