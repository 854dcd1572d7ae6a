"""What a model's step takes and gives, by name."""

from typing import NamedTuple

from sympzoo.models.pair import Drive


class Signature(NamedTuple):
    """The names and kinds of a step's arguments, and of what else the model gives.

    Attributes:
        inputs: Every entry of `u`: the recorded inputs, and then their past values.
        outputs: Those of y = h(x, u).
        past_inputs: How many earlier values of each recorded input the step takes.
        measured: The states that the training data held. The others are hidden.
        angles: The indices of the states in which the step is exactly 2π-periodic.
        uses_next_input: Whether an input changes linearly over a step, instead of being held.
    """

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    past_inputs: int
    measured: tuple[str, ...]
    parameters: tuple[str, ...]
    angles: tuple[int, ...]
    uses_time: bool
    uses_next_input: bool

    @property
    def recorded_inputs(self) -> tuple[str, ...]:
        """The inputs without their past values."""
        return self.inputs[: len(self.inputs) // (1 + self.past_inputs)]

    def taken_from(self, drive: Drive) -> Drive:
        """The parts of a recording's drive that the step takes."""
        given = {k: v for k, v in (drive.parameters or {}).items() if k in self.parameters}
        return Drive(
            drive.t if self.uses_time else None,
            drive.u if self.inputs else None,
            drive.u_next if self.uses_next_input else None,
            given or None,
        )
