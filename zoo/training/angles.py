"""Giving the angles of a dataset back the whole turns that were lost when they were stored."""

import dataclasses

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.lifting import nearest_turn, smooth_advances
from sympzoo.data.turns import TURN
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Pair

_FAST_SHARE = 0.05  # A few long jumps are glitches, and more are motion.
_AGREEING_SHARE = 0.9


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
    if wrapped := [i for i in data.wrapping() if i in model.angles]:
        data = data.unwrapped(wrapped)
    complete = ~np.isnan(data.x).any(1)
    rows = np.flatnonzero((data.dt[:-1] > 0) & complete[:-1] & complete[1:])
    pairs, x = data.pairs(), data.x.copy()
    fast = [i for i in model.angles if _may_lack_turns(pairs.x[:, i], pairs.x_next[:, i])]
    if fast:
        stored = (pairs.x_next - pairs.x)[:, fast]
        turns = np.zeros((len(x), len(fast)))
        turns[rows + 1] = np.round((_advances(model, pairs, fast, like) - stored) / TURN)
        total = np.cumsum(turns, axis=0)
        first_rows = np.searchsorted(data.run_numbers, data.run_numbers)
        x[:, fast] += TURN * (total - total[first_rows])
    return dataclasses.replace(data, x=x, has_turns=True)


def _may_lack_turns(start: np.ndarray, end: np.ndarray) -> bool:
    """Whether an angle goes round fast, and was kept within one turn or taken the shorter way."""
    if not len(start):
        return False
    span, advances = np.ptp([start, end]) / TURN, np.abs(end - start) / TURN
    reduced = span <= 1.025 or advances.max() <= 0.5
    return bool(span > 0.9 and reduced and np.mean(advances > 0.25) > _FAST_SHARE)


def _advances(model: Model, pairs: Pair, angles: list[int], like: Dataset | None) -> np.ndarray:
    """How far these angles move in each step, to well within half a turn."""
    shorter_way = nearest_turn((pairs.x_next - pairs.x)[:, angles])
    if model.card.dt:
        x, _, dt, drive, _ = pairs.astype(model.dtype)
        predicted = np.asarray(batched(model, x, dt, model.signature.taken_from(drive)) - x)
        near = np.abs(nearest_turn(predicted[:, angles] - shorter_way)) < TURN / 8
        if near.mean() > _AGREEING_SHARE:
            return np.where(np.isfinite(predicted[:, angles]), predicted[:, angles], shorter_way)
    parts = [pairs] if like is None else [pairs, like.pairs()]
    x, x_next = (np.concatenate(each) for each in zip(*map(_with_conditions, parts), strict=True))
    found, count = smooth_advances(x, x_next, model.angles), len(pairs.x)
    found = found[:, [model.angles.index(i) for i in angles]]
    if like is not None:
        found += np.median((x_next - x)[count:, angles] - found[count:], axis=0)
    unclear = np.isnan(found[0]) & (np.abs(shorter_way).max(axis=0) > 0.45 * TURN)
    if unclear.any():
        raise SympzooError(
            f"{model.card.state_names[angles[unclear.argmax()]]} moves by half a turn or more in a "
            "step, and the steps lie too far apart to tell by how many turns. Give more of them, "
            "or store the angle without reducing it modulo 2π."
        )
    return np.where(np.isnan(found[:count]), shorter_way, found[:count])


def _with_conditions(pairs: Pair) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of each step, followed by all else that its advance depends on."""
    parameters = (pairs.drive.parameters or {}).values()
    inputs = [] if pairs.drive.u is None else [pairs.drive.u]
    conditions = np.column_stack([pairs.dt, *parameters, *inputs])
    return np.hstack([pairs.x, conditions]), np.hstack([pairs.x_next, conditions])
