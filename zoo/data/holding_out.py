"""Which steps to hold out of a fit, so that they are like the rest."""

import numpy as np

_DRAWS = 50
_UNFAIR = 4  # How many times more or less motion than its due the held-out part may have.


def steps_to_hold_out(x: np.ndarray, share: float, stretches: int, seed: int) -> np.ndarray:
    """A mask of the steps that start at the states `x`, which marks whole stretches.

    It is the first random draw that holds a fair share of the motion. A draw from a swing that
    dies away could otherwise hold nothing but rest, or take the whole swing from the training.
    """
    rng, motion, draws = np.random.default_rng(seed), _motion(x), []
    for count in np.unique(np.minimum([stretches, 3 * stretches, 9 * stretches], len(x))):
        stretch = np.arange(len(x)) * count // len(x)
        amounts, size = np.bincount(stretch, motion), max(1, round(share * count))
        for _ in range(_DRAWS):
            chosen, others = np.split(rng.permutation(count), [size])
            draws.append((stretch, chosen))
            held, kept = amounts[chosen].sum() * len(others), amounts[others].sum() * size
            if max(held, kept) <= _UNFAIR * min(held, kept):
                return np.isin(stretch, chosen)
    return np.isin(*draws[0])


def _motion(x: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the usual state, with every state weighted alike."""
    measured = x[:, ~np.isnan(x).all(0)]
    squares = np.nan_to_num((measured - np.nanmedian(measured, axis=0)) ** 2)
    totals = squares.sum(0)
    return squares[:, totals > 0] @ (1 / totals[totals > 0])
