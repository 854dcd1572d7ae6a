"""Linear symplectic maps in closed form, as products of transvections I + a Jwwᵀ.

A transvection is a quadratic P-SympNet layer. Write S = I + JF. For any u with uᵀFu ≠ 0, the
transvection with w = Fu and a = 1 / uᵀFu moves u as S does, and dividing it out leaves the Schur
complement of F. So this is Gaussian elimination on F, and complete pivoting keeps it stable.
Matrices are passed as their change S − I, which keeps its precision however short the step is.
"""

from typing import NamedTuple

import numpy as np

from sympzoo.models.canonical import apply_j

_EPSILON = np.finfo(np.float64).eps
_LEAST_PIVOT = 0.1


class Transvections(NamedTuple):
    """The maps z → z + strengths[i] · (wᵀz) · Jw with w = directions[i], first applied first."""

    directions: np.ndarray
    strengths: np.ndarray


def factor(change: np.ndarray, *, symmetric: bool = False) -> Transvections:
    """The transvections, with unit directions, whose product is the symplectic I + change.

    For 2n states there are at most 2n of them if the step is short, and never more than 4n.

    Args:
        symmetric: The product is instead half of each, then half of each in reverse order.
    """
    form, columns, pivots = -apply_j(change.T).T, [], []
    rounding = 4 * _EPSILON * (1 + np.abs(form).max())
    for _ in range(len(form)):
        size = np.abs(form).max()
        if size <= rounding:
            break
        u = _pivot(form)
        if abs(u @ form @ u) < _LEAST_PIVOT * size:
            # F is nearly skew. A small one is then only rounding error. A large one is near an
            # involution such as −I, which one more transvection turns into an ordinary matrix.
            if size < 1 / len(form):
                break
            w = form[:, np.abs(form).max(axis=0).argmax()].copy()
            columns.append(w)
            pivots.append(size)
            form = form - np.outer(w, w - apply_j(w) @ form) / size
            u = _pivot(form)
        columns.append(form @ u)
        pivots.append(u @ columns[-1])
        form = form - np.outer(columns[-1], u @ form / pivots[-1])

    directions, strengths = np.reshape(columns, (-1, len(form))), 1 / np.array(pivots)
    if symmetric:
        # Half of each factor moves past all those on its right, which it conjugates.
        for i, w in enumerate(directions):
            directions[i + 1 :] -= strengths[i] / 2 * np.outer(directions[i + 1 :] @ apply_j(w), w)
    else:
        directions, strengths = directions[::-1], strengths[::-1]
    lengths = np.linalg.norm(directions, axis=1)
    return Transvections(directions / lengths[:, None], strengths * lengths**2)


def pushes_for(offset: np.ndarray, layers: Transvections, *, symmetric: bool) -> np.ndarray:
    """The multiple of Jw that each layer must add, for the product to take zero to `offset`."""
    order = list(range(len(layers.strengths)))
    effects = np.zeros(layers.directions.T.shape)
    for i in order + order[::-1] if symmetric else order:
        amounts = layers.strengths[i] * layers.directions[i] @ effects
        amounts[i] += 1.0
        effects += np.outer(apply_j(layers.directions[i]), amounts / 2 if symmetric else amounts)
    return np.linalg.lstsq(effects, offset)[0]


def symplectic_defect(change: np.ndarray) -> np.ndarray:
    """SᵀJS − J, for S = I + change."""
    turned = apply_j(change.T).T
    return turned - turned.T + change.T @ turned


def made_symplectic(change: np.ndarray) -> np.ndarray | None:
    """The change of a symplectic matrix close by, from Newton's method; None if none is close."""
    for _ in range(12):
        defect = symplectic_defect(change)
        if np.abs(defect).max() <= 4 * _EPSILON * (1 + np.linalg.norm(change, axis=0).max()) ** 2:
            return change
        if np.linalg.norm(defect, 2) > 1:
            break
        correction = apply_j(defect.T).T / 2
        change = change + correction + change @ correction
    return None


def _pivot(form: np.ndarray) -> np.ndarray:
    """A unit vector u for which |uᵀFu| is at least the largest entry of F's symmetric part."""
    even = form + form.T
    plane = np.unique(np.unravel_index(np.abs(even).argmax(), even.shape))
    values, vectors = np.linalg.eigh(even[np.ix_(plane, plane)])
    u = np.zeros(len(form))
    u[plane] = vectors[:, np.abs(values).argmax()]
    return u
