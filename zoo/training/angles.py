"""Giving the angles of a dataset back the whole turns that were lost when they were stored."""

import dataclasses

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.lifting import smooth_advances
from sympzoo.data.turns import TURN, WIDEST, wrapped
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Pair

_FAST_SHARE = 0.05  # A few long jumps are glitches, and more are motion.
_AGREEING_SHARE = 0.9
_ALL_ROUND = 0.9  # In turns.


def with_turns(model: Model, data: Dataset, like: Dataset | None = None) -> Dataset:
    """The data with each of the model's angles continuous along every run.

    A slow angle takes the shorter way round. The advance of a fast one is known only up to turns,
    which are taken from the model if it is trained and agrees with the data, and otherwise from
    the neighbouring steps.

    Args:
        like: Data of the same map that has its turns already, with which to agree.
    """
    if not model.angles or data.has_turns:
        return data
    if jumping := [i for i in data.wrapping() if i in model.angles]:
        data = data.unwrapped(jumping)
    pairs, angles = data.pairs(), list(model.angles)
    if not len(pairs.x):
        return data
    advances = _as_predicted(model, pairs)
    if advances is None:
        advances = _from_neighbours(model, pairs, like)
    ends, turns = data.pair_starts + 1, np.zeros_like(data.x)
    turns[ends[:, None], angles] = np.round((advances - (pairs.x_next - pairs.x)[:, angles]) / TURN)
    total, first_rows = np.cumsum(turns, 0), np.searchsorted(data.run_numbers, data.run_numbers)
    return dataclasses.replace(data, x=data.x + TURN * (total - total[first_rows]), has_turns=True)


def _as_predicted(model: Model, pairs: Pair) -> np.ndarray | None:
    """The advances of a trained map, if they are those of the data but for whole turns."""
    if not model.card.dt or isinstance(model, FlowModel):
        return None
    x, x_next, dt, drive, _ = pairs.astype(model.dtype)
    predicted = np.asarray(batched(model, x, dt, model.signature.taken_from(drive)))
    with np.errstate(invalid="ignore"):
        near = np.abs(wrapped(predicted - x_next)) < TURN / 8
    if near[:, model.angles].mean() < _AGREEING_SHARE:
        return None
    return (np.where(near, predicted, x_next) - x)[:, model.angles]


def _from_neighbours(model: Model, pairs: Pair, like: Dataset | None) -> np.ndarray:
    """The advances that are smooth in the state, for each angle that may have lost turns."""
    parts = [pairs] if like is None else [pairs, like.pairs()]
    x, x_next = (np.concatenate(each) for each in zip(*map(_with_conditions, parts), strict=True))
    stored, known = np.split((x_next - x)[:, model.angles], [len(pairs.x)])
    span = np.ptp([pairs.x, pairs.x_next], axis=(0, 1))[list(model.angles)] / TURN
    is_fast = np.mean(np.abs(np.vstack([stored, known])) > TURN / 4, axis=0) > _FAST_SHARE
    # It was kept within one turn, or has been taken the shorter way round.
    is_reduced = (span < WIDEST) | (np.abs(stored).max(axis=0) <= TURN / 2)
    if not (in_doubt := is_fast & is_reduced & (span > _ALL_ROUND)).any():
        return stored
    found, again = np.split(smooth_advances(x, x_next, model.angles), [len(stored)])
    if len(known):
        found += np.median(known - again, axis=0)
    shorter_way = wrapped(stored)
    unclear = in_doubt & np.isnan(found[0]) & (np.abs(shorter_way).max(0) > _ALL_ROUND * TURN / 2)
    if unclear.any():
        raise SympzooError(
            f"{model.card.state_names[model.angles[unclear.argmax()]]} moves by half a turn or "
            "more in a step, and the steps lie too far apart to tell by how many turns. Give more "
            "of them, or store the angle without reducing it modulo 2π."
        )
    return np.where(in_doubt, np.where(np.isnan(found), shorter_way, found), stored)


def _with_conditions(pairs: Pair) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each step, followed by all else that its advance depends on."""
    parameters = (pairs.drive.parameters or {}).values()
    inputs = [] if pairs.drive.u is None else [pairs.drive.u]
    conditions = np.column_stack([pairs.dt, *parameters, *inputs])
    return np.hstack([pairs.x, conditions]), np.hstack([pairs.x_next, conditions])
