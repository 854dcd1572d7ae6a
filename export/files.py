"""Exporting a model: each file is checked against JAX before it gets its name."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sympzoo.export.atomic import require_free, require_ours, staged
from sympzoo.export.fmi.platforms import checked_platforms
from sympzoo.export.formats import format_of
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step
from sympzoo.export.parity import compare
from sympzoo.export.reference import SUFFIX, is_reference, reference_of, write_reference
from sympzoo.export.report import ParityError, ParityReport
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model

# A header of such a name would hide the system's from every program that is built beside it.
_SYSTEM_HEADERS = """
    alloca assert complex ctype endian errno fcntl features fenv float inttypes iso646 limits locale
    malloc math memory pthread sched setjmp signal stdalign stdarg stdatomic stdbit stdbool
    stdckdint stddef stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar unistd
    wchar wctype windows
"""


def to_file(
    model: Model,
    path: str | os.PathLike[str],
    *,
    dt: float | None = None,
    parameters: Sequence[str] = (),
    steps: int = 1,
    whole_path: bool = False,
    inverse: bool = False,
    energy: bool = False,
    jacobian: bool = False,
    survived: bool = False,
    guard: bool = True,
    dtype: Any = None,
    platforms: Sequence[str] = (),
    reference: bool = False,
    overwrite: bool = False,
) -> ParityReport:
    """Write the model's step as ONNX, C or an FMU, by the suffix, and return its parity report.

    Args:
        dt: Fix the step, which is faster. Otherwise it is an input, unless the model has only one.
        parameters: Add the input `parameters`, with a column for each of these. The rest are fixed.
        steps: Take this many steps in each call.
        whole_path: Add the output `path`, the state after each of them.
        inverse: Export the exact inverse of the step.
        energy: Add the output `energy`, of `x_next`.
        jacobian: Add the output `jacobian`, and `input_jacobian` if the model has inputs.
        survived: Add the output `survived`, the count of steps that each state took.
        guard: Give NaN outside the model's limits.
        dtype: "float64" or "float32". The default is the model's.
        platforms: Give an FMU libraries for these too, such as "win64". This needs ziglang.
        reference: Write inputs and JAX's outputs to `<name>.reference.json`, to test a host with.
        overwrite: Replace the file, and the header and test values that were exported with it.

    Raises:
        ParityError: If the file would differ from the model. Nothing is then written.
    """
    path = Path(path)
    targets = require_destination(path, overwrite=overwrite, reference=reference)
    for_fmu = {"platforms": checked_platforms(platforms, path)} if platforms else {}
    choices = {"dt": dt, "steps": steps, "whole_path": whole_path, "inverse": inverse}
    others = {"energy": energy, "guard": guard, "dtype": dtype or model.dtype}
    others |= {"jacobian": jacobian, "survived": survived, "parameters": parameters}
    step = Step(model, Options.parse(choices | others))
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as renames:
        draft = Path(scratch, path.name)
        format_of(path).write(step, build_graph(step), draft, **for_fmu)
        probes = format_of(path).probes(step)
        report = compare(probes, draft)._replace(path=path)
        if not report.passed:
            raise ParityError(f"Nothing was written, since {report}")
        if reference:
            write_reference(probes.as_taken(probes.inputs), probes.outputs, draft)
        for target in targets:  # They are renamed in reverse, the file itself last.
            place = renames.enter_context(staged(target, overwrite=overwrite))
            shutil.copyfile(draft.with_name(target.name), place)
        if not reference and (outdated := reference_of(path)):
            outdated.unlink()
    return report


def to_onnx(model: Model, path: str | os.PathLike[str], **options: Any) -> ParityReport:
    """Write an ONNX graph with a free batch size. The options are those of `to_file`."""
    return to_file(model, _ending_in(".onnx", path), **options)


def to_c(model: Model, path: str | os.PathLike[str], **options: Any) -> ParityReport:
    """Write a C99 source, and its header beside it. The options are those of `to_file`."""
    return to_file(model, _ending_in(".c", path), **options)


def to_fmu(model: Model, path: str | os.PathLike[str], **options: Any) -> ParityReport:
    """Write an FMU of FMI 2.0. The options are those of `to_file`."""
    return to_file(model, _ending_in(".fmu", path), **options)


def require_destination(path: Path, *, overwrite: bool, reference: bool = False) -> list[Path]:
    """The files that an export would write, provided that it may."""
    if isinstance(reference, str):
        raise SympzooError(f"`reference=` takes True or False, got {reference!r}.")
    targets = [require_free(path, overwrite=overwrite)]
    advice = "give the export another name"
    if format_of(path).has_header:
        if path.stem.lower() in _SYSTEM_HEADERS.split():
            raise SympzooError(f"{path.stem}.h would hide the header of C's library, so {advice}.")
        targets.append(
            require_ours(path.with_suffix(".h"), _is_header, advice, overwrite=overwrite)
        )
    if reference:
        values = path.with_suffix(SUFFIX)
        targets.append(require_ours(values, is_reference, advice, overwrite=overwrite))
    elif outdated := reference_of(path):
        require_free(outdated, overwrite=overwrite)
    return targets


def _is_header(path: Path) -> bool:
    return b"_SYMPZOO_H" in path.read_bytes()


def _ending_in(suffix: str, path: str | os.PathLike[str]) -> Path:
    if Path(path).suffix != suffix:
        raise SympzooError(f"{os.fspath(path)} must end in {suffix}.")
    return Path(path)
