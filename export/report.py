"""The outcome of comparing an exported file with its model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from sympzoo.models.errors import SympzooError


class Check(NamedTuple):
    """A measured error, relative to the size of the state, and how large it may be."""

    error: float
    tolerance: float
    detail: str

    @property
    def passed(self) -> bool:
        return self.error <= self.tolerance


def largest_error(difference: np.ndarray, expected: np.ndarray, unit: np.ndarray) -> float:
    """Relative to each value or its unit. A NaN is infinitely wrong, unless it was expected."""
    errors = np.abs(difference) / np.maximum(unit, np.abs(expected))
    return float(np.where(np.isnan(errors), np.inf, errors)[~np.isnan(expected)].max(initial=0))


class ParityReport(NamedTuple):
    """The checks of a file: `step`, `long_run` and, where they apply, `symplectic` and `guard`.

    An FMU has `clock` too and, if it offers Model Exchange, `field`.

    Attributes:
        dtype: The file's. It is always compared with the model in float64.
    """

    path: Path
    dtype: str
    checks: dict[str, Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks.values())

    def __str__(self) -> str:
        verdict = "agrees with" if self.passed else "DIFFERS from"
        lines = [f"{self.path} ({self.dtype}) {verdict} the model in JAX (float64)"]
        for name, check in self.checks.items():
            figures = f"{check.error:<8.2g} limit {check.tolerance:<6.0g}"
            lines.append(
                f"  {'ok' if check.passed else 'FAIL':<5}{name:<11}{figures} {check.detail}"
            )
        return "\n".join(lines)


class ParityError(SympzooError):
    """An export that differed from its model, and so was not written."""
