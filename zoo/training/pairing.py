"""Matching a dataset to a model: the pairs that it trains on, and the card that they earn it."""

import dataclasses

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.running.precision import require_resolved
from sympzoo.models.weights import checked_dtype
from sympzoo.training.angles import with_turns


def matched(model: Model, data: Dataset, like: Dataset | None = None) -> Dataset:
    """The data with the model's past inputs and its angles unwrapped, provided that it suits.

    Args:
        like: Matched data, with whose whole turns those of the angles must agree.
    """
    checked_dtype(model.dtype)
    if not isinstance(data, Dataset):
        raise SympzooError(f"The data must be a Dataset, got {type(data).__name__}.")
    outputs = 0 if data.y is None else data.y.shape[1]
    if outputs and outputs != model.output_count:
        raise SympzooError(
            f"The model has {model.output_count} outputs, and the data has {outputs}."
        )
    if outputs and not data.dim:
        data = dataclasses.replace(data, x=np.full((len(data.t), model.dim), np.nan))
    if data.dim != model.dim:
        raise SympzooError(f"The model has {model.dim} states, and the data has {data.dim}.")
    card = model.card
    recorded = model.signature.recorded_inputs
    if card.past_inputs and data.u is not None and data.u.shape[1] == len(recorded):
        data = data.with_past_inputs(card.past_inputs)
    for kind in ("state_names", "input_names", "output_names"):
        mine, given = getattr(card, kind), getattr(data, kind)
        # An untrained model has no default step, and its names mean nothing yet.
        if card.dt and given and given != mine and sorted(given) == sorted(mine):
            raise SympzooError(
                f"The data has {', '.join(given)}, and the model has them in the order "
                f"{', '.join(mine)}."
            )
    if (inputs := 0 if data.u is None else data.u.shape[1]) != model.input_count:
        raise SympzooError(
            f"The model takes {model.input_count} inputs, and the data has {inputs}."
        )
    for name in data.parameters.keys() - card.parameters.keys():
        if np.ptp(data.parameters[name]):
            raise SympzooError(f"The data varies {name}, which is not a parameter of the model.")
    if not len(data):
        raise SympzooError("The data holds no step: a run needs at least two rows.")
    if data.y is not None and np.isnan(data.y).all(0).any():
        raise SympzooError("An output of the data has no measured value.")
    if not data.observed:
        raise SympzooError("The data holds no measured value.")
    if model.uses_time:
        require_resolved(data.t, data.dt, model.dtype)
    return with_turns(model, _on_the_models_clock(model, data), like)


def _on_the_models_clock(model: Model, data: Dataset) -> Dataset:
    """With the model's fixed step for the data's, if the two estimate the same step."""
    limits, dt, steps = model.card.limits, model.card.dt, data.dt[data.dt > 0]
    if not (dt and limits and limits.fixed_step and data.dt_tolerance):
        return data
    if np.abs(steps - dt).max() > data.dt_tolerance + limits.dt_tolerance:
        return data
    return dataclasses.replace(data, dt=np.where(data.dt > 0, dt, 0.0))


def pairs_for(model: Model, data: Dataset) -> Pair:
    """The data's steps, with as much of their drive as the model takes."""
    pairs = matched(model, data).pairs()
    if not len(pairs.x):
        raise SympzooError("No step has both ends measured in full. Use `forecast` on such data.")
    return pairs._replace(drive=model.signature.taken_from(pairs.drive))


def named_after(model: Model, data: Dataset) -> Model:
    """The model under the data's names, without what its card said of earlier training."""
    states = data.state_names or model.card.state_names
    outputs = data.output_names or model.card.output_names
    return model.with_card(
        state_names=states,
        output_names=outputs,
        measured=tuple((states + outputs)[i] for i in data.observed) if data.hidden.any() else (),
        past_inputs=data.past_inputs or model.card.past_inputs,
        input_names=data.input_names or model.card.input_names,
        **{"dt": None, "limits": None, "system": None, "weights_hash": None},
        **{"errors": {}, "recipe": {}},
    )
