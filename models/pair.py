"""What one step sees: its drive and, in training, both of its ends."""

from typing import Any, NamedTuple


class Drive(NamedTuple):
    """What acts on a step from outside, in the user's units. None where there is no such thing.

    Attributes:
        t: The time at the start of the step.
        u: The inputs, held over the step.
        u_next: The inputs at the end of the step, for a model that takes them as smooth.
    """

    t: Any = None
    u: Any = None
    u_next: Any = None


class Pair(NamedTuple):
    """One observed step, or many along a leading axis, in the user's units.

    `dxdt` is the measured derivative at `x`, where the data has one.
    """

    x: Any
    x_next: Any
    dt: Any
    drive: Drive = Drive()
    dxdt: Any = None
