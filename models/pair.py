"""What one step sees: its drive and, in training, both of its ends."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np


class Drive(NamedTuple):
    """What acts on a step from outside, in the user's units. None where there is no such thing.

    Attributes:
        t: The time at the start of the step.
        u: The inputs, held over the step.
        u_next: The inputs at the end of the step, for a model that takes them as smooth.
        parameters: Values, by name, in place of the model's own for some of its parameters.
    """

    t: Any = None
    u: Any = None
    u_next: Any = None
    parameters: Mapping[str, Any] | None = None


class Pair(NamedTuple):
    """One observed step, or many along a leading axis, in the user's units.

    `dxdt` is the measured derivative at `x`, where the data has one.
    """

    x: Any
    x_next: Any
    dt: Any
    drive: Drive = Drive()
    dxdt: Any = None

    def rows(self, which: Any) -> "Pair":
        """Some of many steps."""
        return jax.tree.map(lambda column: column[which], self)

    def at_most(self, count: int, seed: int = 0) -> "Pair":
        """A random sample of many steps."""
        return self.rows(self.random_rows(count, seed))

    def random_rows(self, count: int, seed: int = 0) -> np.ndarray:
        """Which steps `at_most` takes."""
        return np.random.default_rng(seed).permutation(len(self.x))[:count]

    def astype(self, dtype: np.dtype) -> "Pair":
        return jax.tree.map(lambda column: column.astype(dtype), self)
