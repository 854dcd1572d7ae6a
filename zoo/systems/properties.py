"""What a system's field shows at some states: its symmetries, its form and its pace.

A property counts only if it holds to rounding, since a model that is built on it keeps it exactly.
Each function takes a few hundred states, and a system that may have parameters for each of them.
"""

from typing import Any

import numpy as np

from sympzoo.models.scaling import centre_and_spread
from sympzoo.systems.system import System

_ROUNDING = 1e-13
_OFF_CENTRE = 0.25  # Of the half range. A symmetry about a point further out would mirror little.
_NEWTON_STEPS = 8


def is_linear(system: System, x: np.ndarray) -> bool:
    """Whether the field is affine in the state."""
    others = np.roll(x, 1, axis=0)
    here, there, between = system.vector_field([x, others, (x + others) / 2], _times(system, x))
    return _agree((here + there) / 2, between, 1e-14)


def is_separable(system: System, x: np.ndarray) -> bool:
    """Whether H = T(p) + V(q, t)."""
    n, t = system.dim // 2, _times(system, x)
    moved = np.hstack([np.roll(x[:, :n], 1, axis=0), x[:, n:]])
    return _agree(*system.vector_field([x, moved], [t, 0 * t])[..., :n])


def is_reversible(system: System, x: np.ndarray) -> bool:
    """Whether H(q, −p, −t) = H(q, p, t), with the states on both sides of p = 0."""
    mirror, t = np.repeat([1, -1], system.dim // 2), _times(system, x)
    forward, backward = system.vector_field([x, mirror * x], [t, -t])
    middle = centre_and_spread(x)[0]
    return _is_central(np.where(mirror > 0, middle, 0), x) and _agree(forward, -mirror * backward)


def is_isotropic(system: System, x: np.ndarray) -> bool:
    """Whether H is that of a body in a plane or in space, and unchanged by any turn or mirror."""
    if system.dim not in (4, 6):
        return False
    before, after = system.vector_field([x, turned(x, seed=0)], _times(system, x))
    return _agree(after, turned(before, seed=0))


def centre_of_symmetry(system: System, x: np.ndarray) -> np.ndarray | None:
    """The state c in the middle of `x` with H(2c − x) = H(x), if there is one."""
    t, (centre, spread) = _times(system, x), centre_and_spread(x)
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_STEPS):  # Gauss–Newton, on f(2c − x) + f(x) = 0.
            misfit = system.vector_field([2 * centre - x, x], t).sum(0)
            slopes = 2 * system.field_jacobian(2 * centre - x, t).reshape(-1, system.dim) * spread
            if not (np.isfinite(misfit).all() and np.isfinite(slopes).all()):
                return None
            centre = centre - spread * np.linalg.lstsq(slopes, misfit.ravel())[0]
    centre[np.abs(centre) < _ROUNDING * spread] = 0.0
    here, opposite = system.vector_field([x, 2 * centre - x], t)
    return centre if _is_central(centre, x) and _agree(here, -opposite) else None


def fastest_rate(system: System, x: np.ndarray) -> float:
    """The largest eigenvalue of the field's Jacobian, in radians for a unit of time."""
    return float(np.abs(np.linalg.eigvals(system.field_jacobian(x, _times(system, x)))).max())


def turned(x: np.ndarray, seed: Any) -> np.ndarray:
    """Each state under a random rotation or reflection, which acts on q and p alike."""
    n = x.shape[1] // 2
    left, _, right = np.linalg.svd(np.random.default_rng(seed).normal(size=(len(x), n, n)))
    return (x.reshape(-1, 2, n) @ left @ right).reshape(x.shape)


def _times(system: System, x: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).uniform(0, system.period or 0.0, len(x))


def _is_central(point: np.ndarray, x: np.ndarray) -> bool:
    middle, spread = centre_and_spread(x)
    return bool((np.abs(point - middle) <= _OFF_CENTRE * spread).all())


def _agree(a: Any, b: Any, share: float = _ROUNDING) -> bool:
    return bool((np.abs(a - b) <= share * np.abs(a).max(axis=0)).all())
