"""What both forms of the modified Hamiltonian share: their units, and the test for divergence."""

from typing import NamedTuple, Self

import numpy as np

from sympzoo.models import checks
from sympzoo.models.cards.limits import MARGIN
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.models.sympnets.shear import SympNet

MAX_ORDER = 30

_PROBES = 64
_NEGLIGIBLE = 1e-9


class Setting(NamedTuple):
    """A SympNet and a step, in the model's own units z = (x − shift) / scale.

    Every vector here has the order (q, p), whichever the model takes.

    Attributes:
        h: The step.
        energy_unit: What one unit of the model's energy is in the user's units.
        reach: How far the training data spread from z = 0 along each axis.
    """

    model: SympNet
    h: float
    shift: np.ndarray
    scale: np.ndarray
    energy_unit: float
    reach: np.ndarray

    @classmethod
    def of(cls, model: Model, dt: float | None, order: int) -> Self:
        card = model.card
        if not isinstance(model, SympNet):
            raise SympzooError(f"Only a SympNet has layer Hamiltonians, got a {card.architecture}.")
        if model.far_from_identity:
            raise SympzooError(
                "The model has a linear part, so its step is too far from the identity for a "
                "series. Fit one that was created with `linear_part=False`."
            )
        checks.whole("order", order, 0, MAX_ORDER)
        shift, scale, rate = model.scaling.on_host()
        _, step, _ = model.arguments(shift, dt, Drive())
        if step.ndim or not step:
            raise SympzooError(f"dt must be one number, and not zero, got {dt}.")
        guard.require_inside(card, None, step, Drive(), way_past=guard.LIFT)
        reach = np.ones(model.dim)
        for i, interval in enumerate(card.box):
            if interval:
                reach[i] = (interval[1] - interval[0]) / (2 + 2 * MARGIN) / abs(scale[i])
        shift, scale, reach = (each[model.canonical_order] for each in (shift, scale, reach))
        energy_unit = rate * float(scale[0]) * float(scale[model.dim // 2])
        return cls(model.at(step), float(step) * rate, shift, scale, energy_unit, reach)

    def probes(self) -> np.ndarray:
        """States towards the edge of the training data, where a series converges worst."""
        points = np.random.default_rng(0).normal(size=(_PROBES, self.model.dim))
        return self.reach * points / np.linalg.norm(points, axis=1, keepdims=True)


def require_shrinking(sizes: np.ndarray, order: int) -> None:
    """Refuse a series whose last term is large, or has grown again. The first has size one."""
    allowed = 0.1 if order <= 2 else 0.01
    # A single term can be small by chance, so each is judged together with the one before it.
    envelope = np.maximum(sizes[1:], sizes[:-1])
    regrown = envelope[-1] > max(2 * envelope.min(), _NEGLIGIBLE)
    if sizes[-1] <= allowed and not regrown:
        return
    advice = "The step is too long for it, or the layers are far from the identity."
    if envelope.min() < allowed:
        advice = "Try a lower order."
    elif (np.diff(sizes) < 0).all():
        advice = "Try a higher order, or a shorter step."
    raise SympzooError(
        "The series has not converged: its terms have the relative sizes "
        f"{', '.join(f'{size:.2g}' for size in sizes)}. {advice}"
    )


def relative_sizes(fields: list[np.ndarray]) -> np.ndarray:
    """The size of each term's vector field at the probes, as a share of the first's."""
    sizes = np.array([np.linalg.norm(field) for field in fields], np.float64)
    return sizes / (sizes[0] or 1.0)
