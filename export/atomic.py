"""Writing a file or a folder whole, or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sympzoo.models.errors import SympzooError


def require_free(path: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """The path, provided that it can be written without losing anything unasked."""
    path = Path(path)
    if isinstance(overwrite, str):  # "no" would count as true.
        raise SympzooError(f"`overwrite=` takes True or False, got {overwrite!r}.")
    if os.path.lexists(path) and not overwrite:
        raise SympzooError(f"{path} already exists. Replace it with `overwrite=True`.")
    if not path.parent.is_dir():
        raise SympzooError(f"There is no folder {path.parent} to write {path.name} in.")
    return path


def require_ours(
    path: Path, is_ours: Callable[[Path], bool], advice: str, *, overwrite: bool
) -> Path:
    """`require_free` for a file that the user did not name, which may replace only our own."""
    if os.path.lexists(path) and not (path.is_file() and is_ours(path)):
        raise SympzooError(
            f"{path} already exists and is not marked as sympzoo's, so it will not be replaced. "
            f"Move it, or {advice}."
        )
    return require_free(path, overwrite=overwrite)


@contextlib.contextmanager
def staged(path: str | os.PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a hidden path to write, which takes the place of `path` if the block succeeds.

    It replaces a file in one step. It does not replace a folder.
    """
    path = require_free(path, overwrite=overwrite)
    if path.is_dir():
        raise SympzooError(f"{path} is a folder.")
    with tempfile.TemporaryDirectory(prefix=".sympzoo-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        # Without this, a power cut after the rename could leave the name on an empty file.
        for each in (draft, *draft.rglob("*")):
            if each.is_file():
                with each.open("r+b") as file:
                    os.fsync(file.fileno())
        draft.replace(require_free(path, overwrite=overwrite))
