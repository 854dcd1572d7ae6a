"""The tables and pictures that commands write, each whole or not at all."""

import contextlib
import csv
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sympzoo.export.atomic import require_free, staged
from sympzoo.models.errors import SympzooError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURE_FORMATS = (".png", ".svg", ".pdf")
_ROWS_AT_ONCE = 10_000


def require_outputs(output: Path | None, picture: Path | None, *, overwrite: bool) -> None:
    """Refuse paths that could not be written to, before the work that leads up to them."""
    if picture and picture.suffix.lower() not in _PICTURE_FORMATS:
        raise unknown("picture format", picture.suffix, _PICTURE_FORMATS)
    if output and picture and output.resolve() == picture.resolve():
        raise SympzooError(f"{output} cannot hold both the output and the picture.")
    for path in filter(None, (output, picture)):
        require_free(path, overwrite=overwrite)


def write_picture(figure: "Figure", path: Path, *, overwrite: bool) -> None:
    with staged(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=130)


def write_table(
    times: np.ndarray,
    states: Any,
    names: Sequence[str],
    path: Path | None,
    *,
    runs: np.ndarray | None = None,
    overwrite: bool,
) -> None:
    """States against time as CSV, on standard output if there is no path. NaN is an empty cell."""
    states, file = np.asarray(states), sys.stdout
    with contextlib.ExitStack() as stack:
        if path:
            draft = stack.enter_context(staged(path, overwrite=overwrite))
            file = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["t", *map(_as_text, names), *["run"] * (runs is not None)])
        for first in range(0, len(times), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            columns = np.ma.masked_invalid(states[rows]).T.tolist()
            columns += [] if runs is None else [runs[rows].tolist()]
            table.writerows(zip(map("{:.15g}".format, times[rows].tolist()), *columns, strict=True))


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
