"""The model of a given linear step, with no training."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from scipy.linalg import matrix_balance

from sympzoo.factory import create
from sympzoo.models import checks
from sympzoo.models.canonical import canonical_scale
from sympzoo.models.cards.limits import Limits
from sympzoo.models.config import MAX_DIM
from sympzoo.models.errors import SympzooError
from sympzoo.models.sympnets import transvections
from sympzoo.models.sympnets.polynomial import PSympNet
from sympzoo.models.weights import assign

_MAX_DEFECT = 1e-6


def from_matrix(
    matrix: Any, dt: float, *, state_names: Sequence[str] | None = None, dtype: Any = "float64"
) -> PSympNet:
    """The quadratic P-SympNet whose step of `dt` is x → matrix @ x.

    For 2n states it has at most 2n layers if the step is short, and never more than 4n.

    Args:
        matrix: Any symplectic matrix, on states (q, p). One that is symplectic to only six digits
            or more is replaced by an exact one close by.
        dt: The step that the matrix stands for, which is the only one the model takes.
    """
    change, dt = _change_of(matrix), checks.positive("dt", dt)
    dim = len(change)
    off_diagonal = change - np.diag(change.diagonal())
    scale = canonical_scale(matrix_balance(off_diagonal, permute=False, separate=True)[1][0])
    change = change * scale / scale[:, None]

    size = 1 + np.linalg.norm(change, axis=0).max()
    defect = np.abs(transvections.symplectic_defect(change)).max()
    exact = transvections.made_symplectic(change)
    if exact is None or np.abs(exact - change).max() > _MAX_DEFECT * size:
        raise SympzooError(
            f"The matrix is not symplectic: SᵀJS − J reaches {defect:.2g}. The state must be all "
            "the positions, then their momenta."
        )
    factors = transvections.factor(exact)
    layers = max(1, len(factors.strengths))
    blank = create("p_sympnet", dim, layers=layers, degree=2, rest=np.zeros(dim), dtype=dtype)
    model = cast(PSympNet, blank).with_affine_step(factors, np.zeros(dim), h=dt)
    assign(model.scaling.scale, scale)
    names = model.card.state_names if state_names is None else tuple(state_names)
    return model.with_card(dt=dt, limits=Limits(dt=(dt, dt)), state_names=names)


def _change_of(matrix: Any) -> np.ndarray:
    matrix = checks.numbers("matrix", matrix, (None, None))
    if matrix.shape not in {(dim, dim) for dim in range(2, MAX_DIM + 1, 2)}:
        raise SympzooError(
            f"The matrix must be square, of an even size up to {MAX_DIM}, got {matrix.shape}."
        )
    return matrix - np.eye(len(matrix))
