"""What a fit does with a model's parameters: takes them from the data, holds or estimates them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from flax import nnx
from msgspec.structs import replace

from sympzoo.data.dataset import Dataset
from sympzoo.models import checks
from sympzoo.models.cards.parameters import Condition, Parameter
from sympzoo.models.cards.record import Interval
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.families.estimate import Estimate
from sympzoo.models.given.functions import named_parameters
from sympzoo.models.model import Model
from sympzoo.models.weights import Draw, named_variables
from sympzoo.training.freezing import listed

DEGREE = 3
"""Of the series in a parameter that varies in the data, unless the model has one already."""

_MARGIN = 0.02  # How far a parameter's range reaches beyond the data, as a share of its span.


def to_estimate(
    model: Model, data: Dataset, estimate: Sequence[str], freeze: Any
) -> tuple[list[str], list[Any]]:
    """The parameters that were asked for and, in a new model, all that the data lacks.

    Freezing a function holds its parameters. So this also gives what else there is to freeze.
    """
    names, freeze = checks.names(estimate), listed(freeze)
    terms = {each for each in freeze if isinstance(each, str) and each in model.functions}
    held = {name for term in terms for name in named_parameters(model.functions[term])}
    for name in names:
        if name not in model.parameters:
            raise unknown("parameter", name, model.parameters)
        if name in held:
            raise SympzooError(f"{name} cannot be estimated while a term that names it is frozen.")
        if name in data.parameters:
            raise SympzooError(f"The data gives {name}, so there is nothing to estimate.")
        if _is_fixed(model.card.parameters[name]):
            raise SympzooError(f"This model was fitted at one value of {name}, and has no other.")
    is_new = model.card.dt is None
    for name, parameter in model.card.parameters.items():
        if is_new and name not in (*names, *held, *data.parameters) and not _is_fixed(parameter):
            names.append(name)
    for name in names:
        if name not in _in_functions(model) and (is_new or not _in_weights_or_units(model)):
            raise SympzooError(
                f"The data has no values of {name}, and no function of the model names it, so "
                "nothing can determine it. Give it with the data, as `parameters=`."
            )
    parts = ".".join(named_variables(model, nnx.Param)).replace("learned_", "").split(".")
    weightless = terms.difference(parts)
    return names, [each for each in freeze if not (isinstance(each, str) and each in weightless)]


def through_weights(model: Model, names: Collection[str]) -> list[str]:
    """Those that act through trained weights or units, which must be held to estimate them."""
    return [name for name in names if name not in _in_functions(model)]


def at_the_datas_values(model: Model, data: Dataset) -> Model:
    """The model at each parameter that the data gives one value for."""
    values = {name: column[0] for name, column in data.parameters.items() if not np.ptp(column)}
    lifted = {
        name: Parameter(value=each.value) if name in values and _is_fixed(each) else each
        for name, each in model.card.parameters.items()
    }
    known = {name: value for name, value in values.items() if name in lifted}
    return model.with_card(parameters=lifted).with_parameters(**known) if known else model


def member_for(model: Model, data: Dataset) -> Model:
    """The model as a family over just what varies in the data, with ranges to match.

    Training changes the weights where the data lies, so the rest of a family would be left wrong.
    A pretrained model also gives up the symmetries of its own system, which the data may lack.
    """
    if model.card.recipe:
        model = model.without_symmetries()
    card = model.card
    if not (card.parameters or card.series):
        return model
    spans = {
        name: _span(data.parameters[name]) for name in card.parameters.keys() & data.parameters
    }
    spans |= {"dt": _span(data.dt[data.dt > 0], data.dt_tolerance)}
    varying = {name: span for name, span in spans.items() if span}
    conditions = {"t": card.series["t"]} if "t" in card.series else {}
    parameters = dict(card.parameters)
    for name, span in sorted(varying.items()):
        if name in card.series:
            conditions[name] = replace(
                card.series[name], interval=card.series[name].interval or span
            )
        elif name != "dt" and name not in _in_functions(model):
            degree = min(DEGREE, len(np.unique(data.parameters[name])) - 1)
            conditions[name] = Condition(degree=degree, interval=span)
    for name, old in card.parameters.items():
        if name in conditions:
            parameters[name] = _over(old, varying[name])
        elif name not in _in_functions(model):
            parameters[name] = Parameter(value=old.value, low=old.value, high=old.value)
    member = model.with_series(conditions, float(data.dt.max()))
    return member.with_card(parameters=parameters, similarity=None, limits=None)


def with_estimates(model: Model, names: Collection[str]) -> Model:
    """A copy with a weight for each of these parameters, under `parameter_estimates`."""
    if not names:
        return model
    copy, draw = nnx.clone(model), Draw(dtype=model.dtype)
    copy.parameter_estimates = nnx.data(
        nnx.Dict({name: Estimate(model.card.parameters[name], draw) for name in names})
    )
    return copy


def estimates_of(model: Model) -> dict[str, float]:
    """The values that those weights have reached."""
    return {name: float(each()) for name, each in (model.parameter_estimates or {}).items()}


def without_estimates(model: Model) -> Model:
    """The model at those values, with its limits as they are."""
    if model.parameter_estimates is None:
        return model
    copy = nnx.clone(model)
    copy.parameter_estimates = nnx.data(None)
    return copy.with_limits(model.card.limits).with_parameters(**estimates_of(model))


def _in_functions(model: Model) -> set[str]:
    return {name for function in model.functions.values() for name in named_parameters(function)}


def _in_weights_or_units(model: Model) -> bool:
    return bool(model.card.series or model.card.similarity)


def _is_fixed(parameter: Parameter) -> bool:
    return parameter.low is not None and parameter.low == parameter.high


def _span(values: np.ndarray, tolerance: float = 0.0) -> Interval | None:
    """From the least value to the greatest, unless they are one value but for rounding."""
    low, high = float(values.min()), float(values.max())
    return (low, high) if high - low > max(tolerance, 1e-7 * max(-low, high)) else None


def _over(parameter: Parameter, span: Interval) -> Parameter:
    """With the range of the data, and a value within it."""
    margin = _MARGIN * (span[1] - span[0])
    low, high = span[0] - margin, span[1] + margin
    inside = low <= parameter.value <= high
    return Parameter(value=parameter.value if inside else (low + high) / 2, low=low, high=high)
