"""Showing a fit as it runs."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from sympzoo.training.search import Search


@contextlib.contextmanager
def progress_line(show: bool | None) -> Iterator[Callable[[Search], None]]:
    """A live line on standard error. By default it shows in terminals and notebooks alone."""
    console = Console(stderr=True)
    if show is None:
        show = console.is_terminal or console.is_jupyter
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not show, refresh_per_second=4) as progress:
        task = progress.add_task("compiling")

        def update(search: Search) -> None:
            last = search.history[-1]
            progress.update(
                task,
                description=f"iteration {last.number}  training MSE {last.training_mse:.2e}  "
                f"best validation MSE {search.score.mse:.2e}",
            )

        yield update
