"""The options of the models on a periodic grid."""

import math
from typing import Annotated, Literal

import msgspec

from sympzoo.models.config import Dim
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowConfig
from sympzoo.models.integrators.schemes import SchemeName
from sympzoo.models.integrators.steps import StepName

HiddenWidth = Annotated[int, msgspec.Meta(ge=0, le=256)]
Reach = Annotated[int, msgspec.Meta(ge=1, le=4)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e300)]
Stencil = Annotated[tuple[float, ...], msgspec.Meta(max_length=9)]
Orders = Annotated[tuple[Annotated[int, msgspec.Meta(ge=0, le=3)], ...], msgspec.Meta(min_length=1)]


class GridConfig(FlowConfig, frozen=True, kw_only=True):
    """Options of every model on a grid, whose `dim` is the number of points.

    Attributes:
        scheme: "step" trains through the step itself, which suits stiff data. The others need no
            solve, and are quicker where the data resolves every mode in time.
        force: F: what a learned one depends on, or a function F(u, x, t) of the whole grid.
        force_modes: How many harmonics of x a learned force has.
        force_period: Its period in time, if it has one.
        force_points: Its period in space, in points. The default is the whole grid.
        spacing: Of the points x that a function F is given.
    """

    inputs: Literal[0] = 0
    outputs: Literal[0] = 0
    scheme: Literal[SchemeName, "step"] = "step"  # type: ignore[assignment]
    integrator: Literal[StepName, "stiff2", "stiff4", "stiff6"] = "stiff6"  # type: ignore[assignment]
    force: tuple[Literal["u", "x", "t"], ...] | Literal["given"] | None = None
    force_width: HiddenWidth = 8
    force_modes: Annotated[int, msgspec.Meta(ge=1, le=64)] = 4
    force_period: Positive | None = None
    force_points: Dim | None = None
    spacing: Positive = 1.0

    def __post_init__(self) -> None:
        if self.force_sees("x") and self.dim % (self.force_points or self.dim):
            raise SympzooError(
                f"The force repeats every {self.force_points} points, so it does not fit a grid "
                f"of {self.dim}."
            )

    def force_sees(self, variable: str) -> bool:
        """Whether there is a learned force that depends on "u", "x" or "t"."""
        return isinstance(self.force, tuple) and variable in self.force


class PdeConfig(GridConfig, frozen=True, kw_only=True):
    """Options of `pde_phnn`. A given operator is its stencil, such as [1, −2, 1].

    Attributes:
        inertia: A. None is the identity.
        structure: S. None leaves out H too.
        damping: R. None leaves out V too. A "conserving" one is learned, and keeps the mass.
        reach: How many points a learned stencil reaches to each side.
        energy_of: The differences that H's density sees: 0 is u, 1 is uₓ, 2 is uₓₓ.
        potential_of: The same for V.
        degree: Of the polynomial in each density.
        width: How many units each density has besides.
        rest: A constant field where ∇V = 0.
    """

    inertia: Literal["learned"] | Stencil | None = None
    structure: Literal["learned"] | Stencil | None = "learned"
    damping: Literal["learned", "conserving"] | Stencil | None = "learned"
    reach: Reach = 1
    energy_of: Orders = (0, 1)
    potential_of: Orders = (0, 1)
    degree: Annotated[int, msgspec.Meta(ge=2, le=8)] = 4
    width: HiddenWidth = 4
    rest: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not math.isfinite(self.rest or 0.0):
            raise SympzooError(f"rest must be finite, got {self.rest}.")


class BaselineConfig(GridConfig, frozen=True, kw_only=True):
    """Options of `pde_baseline`, whose convolution reaches `reach` points to each side."""

    reach: Reach = 2
