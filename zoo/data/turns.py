"""Angles that wrap around."""

from collections.abc import Sequence

import numpy as np

TURN = 2 * np.pi
WIDEST = 1.025  # In turns. Noise takes a wrapped angle a little past its ends.


def wrapped(angle: np.ndarray) -> np.ndarray:
    """The angle, moved by whole turns to lie between −π and π."""
    return (angle + np.pi) % TURN - np.pi


def seem_to_wrap(x: np.ndarray, is_step: np.ndarray, turn: float = TURN) -> np.ndarray:
    """For each column, whether it spans one turn and jumps across it."""
    jump = np.fmax.reduce(np.abs(np.diff(x, axis=0))[is_step[:-1]], initial=0.0)
    span = np.fmax.reduce(x) - np.fmin.reduce(x)
    return (jump > 0.85 * turn) & (span < WIDEST * turn)


def unwrapped(angle: np.ndarray, runs: Sequence[slice]) -> np.ndarray:
    """An angle without its wraps, and with each run's mean from −π/2 to 3π/2."""
    known = [rows for run in runs if len(rows := run.start + np.flatnonzero(~np.isnan(angle[run])))]
    angle = angle.copy()
    if known and _jumps_are_wraps(angle, known):
        for rows in known:
            smooth = np.unwrap(angle[rows])
            angle[rows] = smooth - TURN * np.floor(smooth.mean() / TURN + 0.25)
    return angle


def _jumps_are_wraps(angle: np.ndarray, runs: Sequence[np.ndarray]) -> bool:
    """Whether the steps of more than π are wraps, and not fast motion."""
    low, high = np.nanquantile(angle, [0.01, 0.99], method="nearest")  # Without stray readings.
    if high - low < WIDEST * TURN:
        return True
    # C's fmod leaves an angle two turns of room. Its wraps are few, and each is nearly a turn.
    steps = np.abs(np.concatenate([np.diff(angle[rows]) for rows in runs]))
    jumps = steps[steps > np.pi]
    return 2 * len(jumps) < len(steps) and bool((np.abs(jumps - TURN) < TURN / 4).all())
