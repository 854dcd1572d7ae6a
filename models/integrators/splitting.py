"""The weights of symmetric splittings of H = T(p) + V(q)."""

from typing import Literal

import numpy as np

SplittingOrder = Literal[2, 4, 6]

# H. Yoshida, "Construction of higher order symplectic integrators" (1990); order 6 is solution A.
_OUTER_VERLET_STEPS = {
    2: [],
    4: [1 / (2 - 2 ** (1 / 3))],
    6: [0.784513610477560, 0.235573213359357, -1.17767998417887],
}


def drifts_and_kicks(order: SplittingOrder, substeps: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The shares of a step that the flows of T and of V take in turn, T's first and last."""
    outer = _OUTER_VERLET_STEPS[order]
    kicks = np.tile([*outer, 1.0 - 2 * sum(outer), *outer[::-1]], substeps) / substeps
    return np.convolve(kicks, [0.5, 0.5]), kicks


def shares_in_turn(order: SplittingOrder, substeps: int = 1) -> np.ndarray:
    """The same as one sequence: a drift, a kick, a drift, and so on."""
    drifts, kicks = drifts_and_kicks(order, substeps)
    return np.insert(drifts, np.arange(1, len(drifts)), kicks)
