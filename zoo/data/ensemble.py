"""Many states from a file, one in each row and with no times."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.data import cells
from sympzoo.data.header import likely_names
from sympzoo.data.sources import open_source


class Ensemble(NamedTuple):
    """States, (rows, dim), each with its own value of some parameters."""

    x: np.ndarray
    parameters: dict[str, np.ndarray]
    notes: tuple[str, ...]


def read_ensemble(
    source: Any,
    state: Sequence[str],
    parameters: Sequence[str] = (),
    *,
    columns: Any = None,
    **opening: str | None,
) -> Ensemble:
    """The named columns of a file. `columns`, and those in `opening`, are as for `read_csv`."""
    names = [*state, *parameters]
    opened = open_source(source, likely_names([names], columns), **opening)
    header, notes = opened.header.renamed(columns).for_names(names)
    table = opened.read(header.positions(dict.fromkeys(names, "columns")), (), missing=True)
    table = table.without_empty_rows()
    values = np.column_stack([cells.numbers(table, name, missing=True) for name in names])
    for row, column in np.argwhere(np.isnan(values))[:1]:
        raise table.error(row, f"{names[column]} has no value.")
    given = dict(zip(parameters, values.T[len(state) :], strict=True))
    return Ensemble(values[:, : len(state)], given, (*notes, *table.notes))
