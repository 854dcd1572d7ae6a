"""Showing a fit as it runs."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


@contextlib.contextmanager
def progress_line(show: bool | None) -> Iterator[Callable[[str], None]]:
    """A live line on standard error. By default it shows in terminals and notebooks alone."""
    console = Console(stderr=True)
    if show is None:
        show = console.is_terminal or console.is_jupyter
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not show, refresh_per_second=4) as progress:
        task = progress.add_task("compiling")
        yield lambda words: progress.update(task, description=escape(words))
