"""Telling from a regression whether data is canonical, and if not, why."""

import itertools
from collections.abc import Sequence

import numpy as np

from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread

_MAX_SAMPLES = 2000
_MAX_DIM_TO_SEARCH = 6
_CLEARLY_BETTER = 5.0


def require_canonical(pairs: Pair, names: Sequence[str]) -> None:
    """Raise an error if another order of the columns, or masses, would make the data canonical.

    A Hamiltonian field has Jacobians A for which ΩA is symmetric, Ω being the symplectic form.
    Damping, noise and nonlinearity also spoil that, so a defect alone proves nothing: it counts
    only if another form all but removes it.
    """
    dim = len(names)
    if dim == 2:
        return
    spread = centre_and_spread(pairs.x)[1]
    canonical = canonical_matrix(dim)
    # Equal uncoupled oscillators look canonical in any order until quadratic terms are fitted.
    for quadratic in (False, True):
        jacobians, doubt = _field_jacobians(pairs, quadratic=quadratic)
        if jacobians is None:
            return
        defect = _defect(canonical * np.outer(spread, spread), jacobians)
        if defect < 0.02 + doubt:
            continue
        for order in _other_orders(dim):
            form = canonical[np.ix_(*[np.argsort(order)] * 2)] * np.outer(spread, spread)
            if _CLEARLY_BETTER * _defect(form, jacobians) < defect:
                raise SympzooError(
                    "The columns seem to be in the wrong order. A SympNet's state is all the "
                    "positions, then their momenta; the data is canonical in the order "
                    f"{', '.join(names[i] for i in order)}."
                )
        if _CLEARLY_BETTER * _defect_with_best_masses(jacobians) < defect:
            raise SympzooError(
                f"The data is not canonical: {', '.join(names[dim // 2 :])} seem to be velocities "
                "of unequal or coupled masses, or momenta in unlike units. Multiply them by the "
                "mass matrix, or fit a phnn."
            )


def _field_jacobians(pairs: Pair, *, quadratic: bool) -> tuple[np.ndarray | None, float]:
    """Jacobians of a polynomial fitted to the field, and the relative error to expect of them."""
    pick = slice(None, None, -(-len(pairs.x) // _MAX_SAMPLES))
    centre, spread = centre_and_spread(pairs.x)
    z = ((pairs.x[pick] + pairs.x_next[pick]) / 2 - centre) / spread
    speed = (pairs.x_next[pick] - pairs.x[pick]) / pairs.dt[pick, None] / spread
    count, dim = z.shape
    i, j = np.triu_indices(dim if quadratic else 0)
    if count < 2 * (1 + dim + len(i)) or not speed.any():
        return None, 0.0
    features = np.hstack([np.ones((count, 1)), z, z[:, i] * z[:, j]])
    weights, _, _, singular = np.linalg.lstsq(features, speed)
    if singular[-1] < 1e-3 * singular[0]:
        return None, 0.0
    curvature = np.zeros((dim, dim, dim))
    curvature[i, j] = weights[1 + dim :]
    slopes = weights[1 : 1 + dim] + np.tensordot(z[:20], curvature + curvature.swapaxes(0, 1), 1)
    misfit = np.linalg.norm(features @ weights - speed) / np.linalg.norm(speed)
    return slopes.swapaxes(1, 2), float(misfit)


def _defect(form: np.ndarray, jacobians: np.ndarray) -> float:
    hessians = form @ jacobians
    return float(np.linalg.norm(hessians - hessians.swapaxes(1, 2)) / np.linalg.norm(hessians))


def _other_orders(dim: int) -> list[Sequence[int]]:
    interleaved = [*range(0, dim, 2), *range(1, dim, 2)]
    return [interleaved, *(itertools.permutations(range(dim)) if dim <= _MAX_DIM_TO_SEARCH else ())]


def _defect_with_best_masses(jacobians: np.ndarray) -> float:
    """The least defect over the forms [[0, M], [−Mᵀ, 0]], with M diagonal in a large system."""
    dim = jacobians.shape[-1]
    n = dim // 2
    cells = [(i, j) for i in range(n) for j in range(n) if i == j or dim <= _MAX_DIM_TO_SEARCH]
    forms = np.zeros((len(cells), dim, dim))
    for form, (i, j) in zip(forms, cells, strict=True):
        form[i, n + j], form[n + j, i] = 1.0, -1.0
    hessians = forms[:, None] @ jacobians[:3]
    defects = (hessians - hessians.swapaxes(2, 3)).reshape(len(cells), -1)
    masses = np.linalg.eigh(defects @ defects.T)[1][:, 0]
    return _defect(np.tensordot(masses, forms, 1), jacobians)
