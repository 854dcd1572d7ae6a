"""Telling from regressions whether data is canonical, and if not, why.

A Hamiltonian field has Jacobians A for which ΩA is symmetric, Ω being the symplectic form.
Damping, noise and nonlinearity also spoil that, so a defect alone proves nothing: it counts only if
another form all but removes it. Along a single orbit the Jacobians are ill determined, so a
polynomial Hamiltonian must also fit the data clearly better with that form.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sympzoo.models.canonical import apply_j, canonical_matrix
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import centre_and_spread

_MAX_SAMPLES = 2000
_MAX_DIM_TO_SEARCH = 6
_MAX_MONOMIALS = 500
_LESS_DEFECT, _LESS_MISFIT = 5.0, 1.3
_MORE_TURNING = 25.0
WAY_PAST = "If the data is right, pass `check=False`."


def require_canonical(pairs: Pair, names: Sequence[str]) -> None:
    """Raise an error if another order, masses or a magnetic field would explain the data."""
    if len(names) == 2:
        return
    centre, spread = centre_and_spread(pairs.x)
    x, x_next, dt, *_ = pairs.rows(slice(None, None, math.ceil(len(pairs.x) / _MAX_SAMPLES)))
    z, speed = ((x + x_next) / 2 - centre) / spread, (x_next - x) / dt[:, None] / spread
    canonical = canonical_matrix(len(names)) * np.outer(spread, spread)
    # Equal uncoupled oscillators look canonical in any order until quadratic terms are fitted.
    for quadratic in (False, True):
        jacobians, doubt = _field_jacobians(z, speed, quadratic=quadratic)
        if jacobians is None:
            return
        defect = _defect(canonical, jacobians)
        if defect < 0.02 + doubt:
            continue
        if _is_gyroscopic(jacobians) and _fits_better(
            _magnetic_form(jacobians, spread), canonical, z, speed
        ):
            raise SympzooError(
                f"The data is not canonical: {', '.join(names[len(names) // 2 :])} seem to be "
                "velocities in a magnetic field or a rotating frame. Give the momenta "
                f"p = mv + eA(q) instead, or fit a phnn_full. {WAY_PAST}"
            )
        for form, cause in _other_forms(jacobians, spread, names):
            suspect = _LESS_DEFECT * _defect(form, jacobians) < defect
            if suspect and _fits_better(form, canonical, z, speed):
                raise SympzooError(f"{cause} {WAY_PAST}")


def require_positions_first(pairs: Pair, names: Sequence[str]) -> None:
    """Raise an error if every (q, p) turns backwards, so that damping could only add energy."""
    middle = (pairs.x + pairs.x_next) / 2
    z, speed = middle - middle.mean(0), (pairs.x_next - pairs.x) / pairs.dt[:, None]
    # An oscillator has q̇ along p, and ṗ against q.
    along = np.sum(speed * apply_j(z), axis=0)
    if (along < -0.3 * np.linalg.norm(speed, axis=0) * np.linalg.norm(apply_j(z), axis=0)).all():
        q, p = (", ".join(half) for half in (names[: len(names) // 2], names[len(names) // 2 :]))
        raise SympzooError(
            f"The positions must come before their momenta, but {q} falls while {p} is positive. "
            f"Swap them, or reverse the sign of one. {WAY_PAST}"
        )


def _field_jacobians(
    z: np.ndarray, speed: np.ndarray, *, quadratic: bool
) -> tuple[np.ndarray | None, float]:
    """Jacobians of a polynomial fitted to the field, and the relative error to expect of them."""
    count, dim = z.shape
    i, j = np.triu_indices(dim if quadratic else 0)
    if count < 2 * (1 + dim + len(i)) or not speed.any():
        return None, 0.0
    features = np.hstack([np.ones((count, 1)), z, z[:, i] * z[:, j]])
    weights, _, _, singular = np.linalg.lstsq(features, speed)
    if singular[-1] < 1e-3 * singular[0]:
        return None, 0.0
    slopes = weights[None, 1 : 1 + dim]
    if quadratic:
        curvature = np.zeros((dim, dim, dim))
        curvature[i, j] = weights[1 + dim :]
        slopes = slopes + np.tensordot(z[:20], curvature + curvature.swapaxes(0, 1), 1)
    misfit = np.linalg.norm(features @ weights - speed) / np.linalg.norm(speed)
    return slopes.swapaxes(1, 2), float(misfit)


def _defect(form: np.ndarray, jacobians: np.ndarray) -> float:
    hessians = form @ jacobians
    return float(np.linalg.norm(hessians - hessians.swapaxes(1, 2)) / np.linalg.norm(hessians))


def _is_gyroscopic(jacobians: np.ndarray) -> bool:
    """Whether the velocities turn one another, though none slows itself and no position follows.

    In canonical data ∂q̇/∂q = −(∂ṗ/∂p)ᵀ, so the positions would turn as much.
    """
    n = jacobians.shape[-1] // 2
    of_positions, of_velocities = jacobians[:, :n, :n], jacobians[:, n:, n:]
    turning = -np.sum(of_velocities * of_velocities.mT)  # The same in any units.
    others = np.abs(of_positions * of_positions.mT).sum() + np.sum(
        of_velocities.diagonal(0, 1, 2) ** 2
    )
    return bool(turning > _MORE_TURNING * others)


def _magnetic_form(jacobians: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """That of the momenta v − ½Bq, where Bv is the mean turning of the velocities."""
    n, to_momenta = len(spread) // 2, np.eye(len(spread))
    to_momenta[n:, :n] = -(jacobians.mean(0) * np.outer(spread, 1 / spread))[n:, n:] / 2
    return to_momenta.T @ canonical_matrix(2 * n) @ to_momenta * np.outer(spread, spread)


def _other_forms(
    jacobians: np.ndarray, spread: np.ndarray, names: Sequence[str]
) -> Iterator[tuple[np.ndarray, str]]:
    """The forms that a slip in the data would give, each with the words for that slip."""
    dim = len(names)
    interleaved = [*range(0, dim, 2), *range(1, dim, 2)]
    others = itertools.permutations(range(dim)) if dim <= _MAX_DIM_TO_SEARCH else ()
    for order in (interleaved, *others):
        cause = (
            "The columns seem to be in the wrong order. A SympNet's state is all the positions, "
            "then their momenta; the data is canonical in the order "
            f"{', '.join(names[i] for i in order)}."
        )
        if order is interleaved:
            cause += " For the order q1, p1, q2, p2, a SympNet has the option interleaved=True."
        reordered = canonical_matrix(dim)[np.ix_(*[np.argsort(order)] * 2)]
        yield reordered * np.outer(spread, spread), cause
    cause = (
        f"The data is not canonical: {', '.join(names[dim // 2 :])} seem to be velocities of "
        "unequal or coupled masses, or momenta in unlike units. Multiply them by the mass matrix, "
        "or fit a phnn."
    )
    yield _form_with_best_masses(jacobians), cause


def _form_with_best_masses(jacobians: np.ndarray) -> np.ndarray:
    """The form [[0, M], [−Mᵀ, 0]] of least defect, with M diagonal in a large system."""
    dim = jacobians.shape[-1]
    n = dim // 2
    cells = [(i, j) for i in range(n) for j in range(n) if i == j or dim <= _MAX_DIM_TO_SEARCH]
    forms = np.zeros((len(cells), dim, dim))
    for form, (i, j) in zip(forms, cells, strict=True):
        form[i, n + j], form[n + j, i] = 1.0, -1.0
    hessians = forms[:, None] @ jacobians[:3]
    defects = (hessians - hessians.swapaxes(2, 3)).reshape(len(cells), -1)
    return np.tensordot(np.linalg.eigh(defects @ defects.T)[1][:, 0], forms, 1)


def _fits_better(form: np.ndarray, canonical: np.ndarray, z: np.ndarray, speed: np.ndarray) -> bool:
    """By the richest polynomial Hamiltonian that the data can determine, if there is one."""
    most = min(_MAX_MONOMIALS, speed.size // 4)
    degrees = [d for d in (2, 3, 4) if math.comb(z.shape[1] + d, d) <= most]
    if not degrees:
        return True
    gradients = _monomial_gradients(z, degrees[-1])

    def misfit(form: np.ndarray) -> float:
        fields = (np.linalg.pinv(form) @ gradients).reshape(speed.size, -1)
        fitted = fields @ np.linalg.lstsq(fields, speed.ravel(), rcond=1e-3)[0]
        return float(np.linalg.norm(fitted - speed.ravel()))

    return _LESS_MISFIT * misfit(form) < misfit(canonical)


def _monomial_gradients(z: np.ndarray, degree: int) -> np.ndarray:
    """At each state, of every monomial up to the degree: (states, dim, monomials)."""
    padded = np.hstack([z, np.ones((len(z), 1))])
    words = np.array(list(itertools.combinations_with_replacement(range(len(padded.T)), degree)))
    gradients = np.zeros((*padded.shape, len(words)))
    for place in range(degree):
        others = padded[:, np.delete(words, place, axis=1)].prod(-1)
        gradients[:, words[:, place], np.arange(len(words))] += others
    return gradients[:, :-1]
