"""High differences, which show what in a signal is not smooth."""

import numpy as np


def divided_differences(t: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The highest difference of each stencil, scaled so that white noise keeps its deviation.

    Args:
        t: Increasing times, (stencils, rows).
        x: The values there, (stencils, rows, columns).
    """
    t = (t - t[:, :1]) / (t[:, -1:] - t[:, :1])
    weights = 1 / np.prod(t[:, :, None] - t[:, None] + np.eye(t.shape[1]), axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return np.einsum("sr,srd->sd", weights, x)
