"""The options of the commands that read recordings."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sympzoo as sz
from sympzoo.cli.options import option

if TYPE_CHECKING:
    from sympzoo.data.schedule import Schedule

_help = functools.partial(option, panel="Reading the files")

Command = Callable[..., None]
Files = Annotated[list[Path], typer.Argument(help="Recordings, as text, .xlsx or .mat.")]
PastInputs = Annotated[int, _help("Give the model this many earlier inputs too.")]


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """How to read any table of times and inputs. Each is the option of `read_csv` by that name."""

    time: Annotated[str, _help("The column of times or timestamps.")] = "t"
    inputs: Annotated[str | None, _help("The columns of the inputs.")] = None
    columns: Annotated[str | None, _help("Names for the columns: t,q,p or t=1,q=3.")] = None
    decimal: Annotated[str | None, _help("The decimal mark, where it is in doubt.")] = None
    encoding: Annotated[str | None, _help("That of the text, such as cp1251.")] = None
    sheet: Annotated[str | None, _help("A workbook's sheet, if not the first.")] = None

    def schedule(self, file: Path, inputs: Sequence[str]) -> "Schedule":
        """The inputs in a file, which have these names unless the user gave others."""
        from sympzoo.data.schedule import read_schedule

        options: dict[str, Any] = vars(self) | {"inputs": self.inputs or inputs}
        schedule = read_schedule(file, **options)
        _print_notes(schedule.notes)
        return schedule


@dataclasses.dataclass(frozen=True)
class RecordingOptions(TableOptions):
    """How to read a recording."""

    state: Annotated[str | None, _help("The states in order, such as theta,omega.")] = None
    observed: Annotated[str | None, _help("The measured states, if not all were.")] = None
    outputs: Annotated[str | None, _help("Measured columns that are no states.")] = None
    parameters: Annotated[str | None, _help("The columns of physical constants.")] = None
    trajectory: Annotated[str | None, _help("The column that tells runs apart.")] = None
    angles: Annotated[str | None, _help("The states that wrap around after one turn.")] = None
    degrees: Annotated[str | None, _help("The columns to turn from degrees to radians.")] = None
    dt: Annotated[float | None, _help("The step, for a file with no times.")] = None
    missing: Annotated[bool, _help("Take NaN, NA and over-range as missing.", "--missing")] = False

    def read(self, files: list[Path], **defaults: Any) -> "sz.Dataset":
        """The recordings, with these values for the options that the user did not give."""
        given = {name: value for name, value in vars(self).items() if value not in (None, "")}
        with warnings.catch_warnings(action="ignore", category=sz.ReadingWarning):
            data = sz.read_csv(files, **defaults | given)
        _print_notes(data.notes)
        return data

    def read_for(
        self, model: "sz.Model", files: list[Path], *, any_names: bool = False
    ) -> "sz.Dataset":
        """The recordings, whose columns default to those that the model was trained on.

        With `any_names`, the states of a model that has no hidden ones are the file's own.
        """
        signature = model.signature
        others = {"inputs": signature.recorded_inputs, "outputs": signature.outputs}
        is_whole = signature.measured == signature.states and not signature.outputs
        if self.state or (any_names and is_whole):
            return self.read(files, **others)
        names = {"state": signature.states, "observed": signature.measured}
        return self.read(files, **others, **names)

    def angle_indices(self, data: "sz.Dataset") -> list[int]:
        """Which of the states that were read are angles."""
        from sympzoo.data.header import Header

        header = Header(data.state_names or (), "", [])
        states = header.listed(self.state) or header.cells
        return [states.index(name) for name in header.listed(self.angles)]


def with_reading_options(command: Command) -> Command:
    """The command with an option for each field of its argument `reading`."""
    parameters = list(inspect.signature(command).parameters.values())
    at = [each.name for each in parameters].index("reading")
    options = parameters[at].annotation
    fields = inspect.signature(options).parameters

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        reading = options(**{name: arguments.pop(name) for name in fields})
        command(reading=reading, **arguments)

    parameters[at : at + 1] = fields.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered


def _print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
