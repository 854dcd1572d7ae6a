"""The tables and pictures that commands write, each whole or not at all."""

import contextlib
import csv
import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from sympzoo.catalogue import CARD_FILE, locate
from sympzoo.export.atomic import require_free, require_ours, staged
from sympzoo.models.errors import SympzooError, unknown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PICTURE_FORMATS = (".png", ".svg", ".pdf")
_PNG_MARK = {"Software": "sympzoo"}
_ROWS_AT_ONCE = 10_000


def require_outputs(
    output: Path | None,
    picture: Path | None,
    *,
    reads: Iterable[Path | None] = (),
    overwrite: bool,
) -> None:
    """Refuse paths that could not be written to, before the work that leads up to them.

    Args:
        reads: The command's own input, which not even `overwrite` replaces.
    """
    if picture and picture.suffix.lower() not in _PICTURE_FORMATS:
        raise unknown("picture format", picture.suffix, _PICTURE_FORMATS)
    if picture and picture.is_dir():
        raise SympzooError(f"{picture} is a folder.")
    require_apart(output, picture)
    paths = [path for path in (output, picture) if path]
    for path, source in itertools.product(paths, filter(None, reads)):
        if path.exists() and source.exists() and path.samefile(source):
            raise SympzooError(f"{path} is an input of this command, so it will not be replaced.")
    for path in paths:
        require_free(path, overwrite=overwrite)


def require_apart(*outputs: Path | None) -> None:
    for first, second in itertools.combinations(filter(None, outputs), 2):
        if first.resolve() == second.resolve():
            raise SympzooError(f"{first} is named for two outputs. Give each its own name.")


def files_of_model(name: str) -> list[Path]:
    folder = locate(name)
    return [folder / CARD_FILE, *folder.glob("weights-*/**/*")]


def picture_beside(output: Path, *, overwrite: bool) -> Path:
    """The name for a picture that the user did not name."""
    advice = "name the picture with --plot"
    return require_ours(Path(f"{output}.png"), _is_our_png, advice, overwrite=overwrite)


def write_picture(figure: "Figure", path: Path, *, overwrite: bool) -> None:
    mark = _PNG_MARK if path.suffix.lower() == ".png" else None
    with staged(path, overwrite=overwrite) as draft:
        figure.savefig(draft, dpi=130, metadata=mark)


def _is_our_png(path: Path) -> bool:
    with contextlib.suppress(OSError), PIL.Image.open(path) as image:
        return _PNG_MARK.items() <= image.info.items()
    return False


def write_table(
    times: np.ndarray,
    states: Any,
    names: Sequence[str],
    path: Path | None,
    *,
    runs: np.ndarray | None = None,
    overwrite: bool,
) -> None:
    """States against time as CSV."""
    columns = [times, *np.asarray(states).T, *[runs] * (runs is not None)]
    names = ["t", *names, *["run"] * (runs is not None)]
    write_columns(names, columns, path, overwrite=overwrite, first_as="{:.15g}".format)


def write_columns(
    names: Sequence[str],
    columns: Sequence[Any],
    path: Path | None,
    *,
    overwrite: bool,
    first_as: Callable[[Any], Any] = lambda value: value,
) -> None:
    """A CSV table, on standard output if there is no path. NaN is an empty cell."""
    file = sys.stdout
    with contextlib.ExitStack() as stack:
        if path:
            draft = stack.enter_context(staged(path, overwrite=overwrite))
            file = stack.enter_context(draft.open("w", encoding="utf-8", newline=""))
        table = csv.writer(file, lineterminator="\n")
        table.writerow(map(_as_text, names))
        for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
            parts = (np.ma.masked_invalid(each[first : first + _ROWS_AT_ONCE]) for each in columns)
            leading, *others = (part.tolist() for part in parts)
            table.writerows(zip(map(first_as, leading), *others, strict=True))


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts with one of these as a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
