"""The whole turns that an angle made in each step, where it was stored modulo 2π.

The advance of an angle is a smooth function of the state. So the steps are linked to their nearest
neighbours in a tree, and along each link the advance is taken to change by less than half a turn.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from sympzoo.data.turns import TURN, wrapped
from sympzoo.models.scaling import centre_and_spread

_MOST_IN_TREE = 3000
_TREND_ROUNDS = 4
_ROUGH_LINKS = 0.01  # The data is too thin if more of the links differ by a quarter turn.


def smooth_advances(x: np.ndarray, x_next: np.ndarray, angles: Sequence[int]) -> np.ndarray:
    """How far each of the angles moves in each step; NaN for one whose turns cannot be told.

    No data can show turns that all the steps share, so the median advance is within half a turn.
    """
    others = [np.delete(each, angles, axis=1) for each in (x, x_next)]
    centre, spread = centre_and_spread(others[0])
    start, end = ((each - centre) / spread for each in others)
    circles = np.hstack([np.cos(x[:, angles]), np.sin(x[:, angles])])
    points = np.hstack([start, end, circles / 2])
    features = np.hstack([start, end, start**2, circles])

    sample = np.random.default_rng(0).permutation(len(x))[:_MOST_IN_TREE]
    children, parents = (sample[each] for each in _spanning_tree(points[sample]))
    nearest = sample[KDTree(points[sample]).query(points)[1]]
    changes = features[children] - features[parents]

    def smooth(advance: np.ndarray) -> np.ndarray:
        # Without its trend, the advance changes far less from one step to its neighbour.
        trend = np.zeros(len(x))
        for _ in range(_TREND_ROUNDS):
            rest = advance - trend
            links = wrapped(rest[children] - rest[parents])
            trend += features @ np.linalg.lstsq(changes, links, rcond=1e-6)[0]
        rest = advance - trend
        links = wrapped(rest[children] - rest[parents])
        if np.mean(np.abs(links) > TURN / 4) > _ROUGH_LINKS:
            return np.full(len(x), np.nan)
        for child, parent, link in zip(children, parents, links, strict=True):
            rest[child] = rest[parent] + link
        lifted = trend + rest[nearest] + wrapped(rest - rest[nearest])
        return lifted - TURN * np.round(np.median(lifted) / TURN)

    return np.column_stack([smooth(x_next[:, i] - x[:, i]) for i in angles])


def _spanning_tree(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point but the first and its parent, parents first, by Prim's method.

    scipy's needs the graph to be given, and one of near neighbours falls apart into orbits.
    """
    distances, parents = np.full(len(points), np.inf), np.zeros(len(points), int)
    outside, order = np.ones(len(points), bool), [0]
    for _ in range(len(points) - 1):
        outside[order[-1]], distances[order[-1]] = False, np.inf
        squares = np.square(points - points[order[-1]]).sum(axis=1)
        closer = outside & (squares < distances)
        distances[closer], parents[closer] = squares[closer], order[-1]
        order.append(int(distances.argmin()))
    return np.array(order[1:], int), parents[order[1:]]
