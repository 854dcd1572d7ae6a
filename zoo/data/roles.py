"""Which column of a recording is the time, which are states, and so on."""

import dataclasses
from typing import Any, NamedTuple

from sympzoo.data.header import Header, likely_names
from sympzoo.models.errors import SympzooError, unknown


class Roles(NamedTuple):
    """The names that pick the columns of one source.

    Attributes:
        time: None if the source has no such column, as it may when the step is given.
    """

    time: str | None
    state: list[str]
    measured: list[str]
    outputs: list[str]
    inputs: list[str]
    parameters: list[str]
    trajectory: list[str]
    angles: list[str]
    degrees: list[str]

    @property
    def values(self) -> list[str]:
        return [*self.measured, *self.outputs, *self.inputs, *self.parameters]

    @property
    def options(self) -> dict[str, str]:
        """For each name that needs a column, the option that gave it."""
        by_option = {
            "time": [] if self.time is None else [self.time],
            "state": self.measured,
            "outputs": self.outputs,
            "inputs": self.inputs,
            "parameters": self.parameters,
            "trajectory": self.trajectory,
        }
        options: dict[str, str] = {}
        for option, names in by_option.items():
            for name in names:
                if options.setdefault(name, option) != option:
                    raise SympzooError(f"{name!r} is in both `{options[name]}=` and `{option}=`.")
        return options


@dataclasses.dataclass(frozen=True)
class Request:
    """The options of `read_csv` that name columns, as the user gave them."""

    time: Any
    state: Any
    observed: Any
    outputs: Any
    inputs: Any
    parameters: Any
    trajectory: Any
    angles: Any
    degrees: Any
    columns: Any
    has_step: bool

    @property
    def likely_names(self) -> list[str]:
        """Those by which the header can be found."""
        given = self.time, self.state, self.outputs, self.inputs, self.parameters, self.trajectory
        return likely_names(given, self.columns)

    def matched(self, header: Header) -> tuple[Roles, Header, list[str]]:
        """The roles; the header, with the names that the user gave its columns; and any notes."""
        header = header.renamed(self.columns)
        state, inputs, parameters, angles, degrees = map(
            header.listed, (self.state, self.inputs, self.parameters, self.angles, self.degrees)
        )
        time: str | None = str(self.time)
        if self.has_step and time == "t" and not header.matches("t"):
            time = None
        measured = state if self.observed is None else header.listed(self.observed)
        trajectory = [] if self.trajectory is None else [str(self.trajectory)]
        outputs = header.listed(self.outputs)
        roles = Roles(
            time, state, measured, outputs, inputs, parameters, trajectory, angles, degrees
        )
        takes_the_rest = self.state is None and not outputs
        header, notes = header.for_names(list(roles.options), more=takes_the_rest)
        if takes_the_rest:
            taken = header.positions(roles._replace(measured=[]).options).values()
            free = [i for i in header.offered if i not in taken]
            state = [header.cells[i] for i in free if i not in header.worded]
            if words := [header.cells[i] for i in free if i in header.worded]:
                notes.append(f"{header.where}: {', '.join(words)} holds words, and is left out.")
            roles = roles._replace(state=state, measured=measured or state)
        columns = state + outputs + inputs + parameters
        for names, known in ((measured + angles, state), (degrees, columns)):
            for stranger in (name for name in names if name not in known):
                raise unknown("state", stranger, known)
        if not roles.measured and not outputs:
            raise header.error("no state is read.", "Name at least one with `state=`.")
        return roles, header, notes
