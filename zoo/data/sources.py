"""Opening what a recording comes as: text, a workbook, a MAT-file or a DataFrame."""

import csv
import dataclasses
import datetime
import io
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from sympzoo.data import table
from sympzoo.data.frames import Frame
from sympzoo.data.header import Header
from sympzoo.data.table import Source
from sympzoo.data.text import TextFile
from sympzoo.models.errors import SympzooError, unknown

# In order of trust: hardly any other text is valid UTF-8, and almost any is valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_source(
    source: Any,
    names: Sequence[str],
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Source:
    """A source whose header is likely to hold these names."""
    if decimal not in (None, ".", ","):
        raise SympzooError(f"The decimal mark is '.' or ',', got {decimal!r}.")
    if hasattr(source, "columns"):
        return Frame(source, "DataFrame", decimal)
    if not isinstance(source, str | os.PathLike):
        raise SympzooError(f"Expected a path or a DataFrame, got a {type(source).__name__}.")
    path = Path(source)
    try:
        if path.stat().st_size > table.MAX_BYTES:
            raise SympzooError(f"{path} is larger than the limit of {table.MAX_BYTES:,} bytes.")
        data = path.read_bytes()
    except OSError as error:
        raise SympzooError(f"Cannot read {path}: {error.strerror}.") from None
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            return _worksheet(data, path, sheet, names, decimal)
        case ".mat":
            return Frame(_variables(data, path, names), str(path), decimal)
    return TextFile(_as_utf8(data, path, encoding), names, f"{path}, line", decimal)


def _as_utf8(data: bytes, path: Path, encoding: str | None) -> bytes:
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode()
        except (LookupError, UnicodeError) as error:
            raise SympzooError(f"Cannot read {path} with `encoding=`: {error}.") from None
    if data.isascii() and b"\0" not in data[:16]:  # Most large files are, and need no decoding.
        return data
    # With no threshold, signs such as − and ∞ do not make valid text seem garbled.
    valid = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf)
    text = min(valid, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if text is None or "\0" in str(text)[:16]:
        raise SympzooError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Name "
            "its encoding with `encoding=`, or save it as CSV or .xlsx."
        )
    return str(text).encode()


def _worksheet(
    data: bytes, path: Path, sheet: str | None, names: Sequence[str], decimal: str | None
) -> TextFile:
    """A sheet as text, since it has titles, units and empty rows just as text does."""
    try:
        import openpyxl
    except ImportError:
        raise SympzooError(f'To read {path}, run: pip install "sympzoo[excel]"') from None
    text = io.StringIO()
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {each.title: each for each in book.worksheets}
        title = next(iter(sheets)) if sheet is None else sheet
        if title in sheets:
            sheets[title].reset_dimensions()  # Some programs write them wrongly.
            rows = [list(map(_cell, row)) for row in sheets[title].values]
    except Exception as error:  # A damaged file can fail anywhere in the zip and XML readers.
        raise SympzooError(f"{path} is not a workbook that can be read: {error}") from None
    if title not in sheets:
        raise unknown("sheet", title, sheets)
    # A row ends at its last filled cell, and text needs them all of one length.
    padded = zip(*itertools.zip_longest(*rows, fillvalue=""), strict=True)
    csv.writer(text, delimiter="\t").writerows(padded)
    place, hint = f"{path} [{title}], row", f" The choices for `sheet=` are {', '.join(sheets)}."
    try:
        opened = TextFile(text.getvalue().encode(), names, place, decimal, has_points=True)
    except SympzooError as error:
        raise SympzooError(f"{error}{hint}") from None
    opened.header = dataclasses.replace(opened.header, hint=hint * (len(sheets) > 1))
    return opened


def _cell(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    return "" if value is None else " ".join(str(value).split())


def _variables(data: bytes, path: Path, names: Sequence[str]) -> Any:
    """A DataFrame of the vectors that are as long as the named ones, or else of the longest."""
    import pandas as pd
    from scipy.io import loadmat

    try:
        arrays = dict(_arrays(loadmat(io.BytesIO(data), simplify_cells=True)))
    except NotImplementedError:
        raise SympzooError(f"{path} is a MAT-file of version 7.3. Save it with -v7.") from None
    except Exception as error:  # scipy raises many kinds for a damaged file.
        raise SympzooError(f"{path} is not a MAT-file that can be read: {error}") from None
    if not arrays:
        raise SympzooError(f"{path} holds no vector or matrix of real numbers.")
    header, lengths = Header(list(arrays), str(path), []), list(map(len, arrays.values()))
    named = [lengths[i] for name in names if not name.isdecimal() for i in header.matches(name)]
    arrays = {name: a for name, a in arrays.items() if len(a) == max(named or lengths)}
    columns = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            columns[name] = array
        else:
            stem = "column" if len(arrays) == 1 else name
            columns |= {f"{stem}_{i + 1}": column for i, column in enumerate(array.T)}
    frame = pd.DataFrame(columns)
    return frame.set_axis(frame.index + 1)


def _arrays(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """The vectors and matrices in a struct and in those within it, with time down their rows."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and 0 < value.ndim < 3:
            tall = value.T if value.shape[0] < value.shape[-1] else value
            yield prefix + name, tall.astype(np.float64)
