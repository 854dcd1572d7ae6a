"""Growing a model while validation improves, for `fit` and for `design_integrator`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sympzoo.models.model import Model
from sympzoo.models.weights import weight_count
from sympzoo.training import thresholds


class Size(NamedTuple):
    """A model trained at one size, and its error on validation data."""

    model: Model
    error: float


def grow(
    model: Model,
    train: Callable[[Model], tuple[Model, float]],
    larger: Callable[[Sequence[Size]], Model | None],
    *,
    goal: float,
    patience: int = 1,
) -> list[Size]:
    """Train ever larger models, until one reaches the goal or size stops paying.

    Args:
        train: From a model to the same model trained, and its error.
        larger: From the sizes so far to the next model, or to None if there is to be none.
        patience: After how many sizes in a row that gain little to give up.
    """
    sizes = [Size(*train(model))]
    while sizes[-1].error > goal and _still_gains(sizes, patience):
        if (successor := larger(sizes)) is None:
            break
        sizes.append(Size(*train(successor)))
    return sizes


def enlarged(
    model: Model, *, most_weights: int = thresholds.MAX_SECOND_ORDER_WEIGHTS, seed: int = 0
) -> Model | None:
    """The same step with more weights, if its size is open and the next one is not too large."""
    for factor in thresholds.GROWTH_FACTORS:
        larger = model.enlarged(factor, seed + weight_count(model))
        if larger is not None and weight_count(larger) <= most_weights:
            return larger
    return None


def _still_gains(sizes: Sequence[Size], patience: int) -> bool:
    errors = [size.error for size in sizes]
    earlier, latest = errors[:-patience], errors[-patience:]
    return not earlier or thresholds.GAIN_OF_A_SIZE * min(latest) < min(earlier)
