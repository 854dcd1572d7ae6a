"""Keeping the best model of a long fit on disk, so that the fit can go on after a kill."""

import dataclasses
import os
import time
from typing import Any

import jax
import numpy as np

from sympzoo.catalogue import read_card
from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import filled
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.weights import hash_arrays, named_arrays, weights_hash
from sympzoo.storage import load, require_destination, save
from sympzoo.training.pairing import pairs_for
from sympzoo.training.parameters import without_estimates
from sympzoo.training.plan import Plan
from sympzoo.training.scoring.evaluation import predicted
from sympzoo.training.solvers.search import Search

SECONDS_BETWEEN_SNAPSHOTS = 20.0


class Snapshots:
    """A folder that belongs to one fit: of this model, to this data, with these options.

    Only the budgets and the optimiser may change when the fit goes on.

    Attributes:
        start: The model to go on from: the last snapshot, or else the one given.
        iterations_done: By the fits before this one.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        model: Model,
        data: Dataset,
        plan: Plan,
        **options: Any,
    ) -> None:
        self.folder = require_destination(folder, overwrite=True)
        parts = {
            "model": (
                model.card.architecture,
                repr(model.config),
                model.parameters,
                named_arrays(model),
            ),
            "data": data,
            "given functions": _steps_taken(model, data) if model.functions else None,
            **vars(plan) | {"frozen": sorted(plan.frozen)} | options,
        }
        self._job = {name: _hash(part) for name, part in parts.items()}
        self._last, self.start, self.iterations_done = time.monotonic(), model, 0
        if self.folder.exists():
            recipe = read_card(self.folder).recipe
            if not isinstance(job := recipe.get("snapshot_of"), dict):
                raise SympzooError(f"{folder} holds no snapshot of this fit. Name another folder.")
            if changed := [name for name in self._job if job.get(name) != self._job[name]]:
                raise SympzooError(
                    f"{folder} holds a snapshot of a fit that differs in its {changed[0]}. "
                    "Name another folder."
                )
            self.start = load(self.folder, **{k: model.functions[k] for k in model.card.functions})
            self.iterations_done = recipe["iterations"]

    def __call__(self, search: Search) -> None:
        due = time.monotonic() - self._last >= SECONDS_BETWEEN_SNAPSHOTS
        if due and np.isfinite(search.score.relative) and jax.process_index() == 0:
            done = self.iterations_done + search.history[-1].number
            best = without_estimates(search.model)
            model = best.with_card(
                recipe={"snapshot_of": self._job, "iterations": done},
                weights_hash=weights_hash(best),
            )
            save(model, self.folder, overwrite=True)
            self._last = time.monotonic()


def _steps_taken(model: Model, data: Dataset) -> np.ndarray:
    """A function cannot be hashed, but what it does on the data can, to the digits of float32."""
    pairs = pairs_for(model, filled(data, pace=1)).at_most(1000)
    return (predicted(model, pairs)[0] - pairs.x).astype(np.float32)


def _hash(part: Any) -> str:
    if isinstance(part, Dataset):
        part = vars(dataclasses.replace(part, notes=()))
    leaves = jax.tree.leaves_with_path(part)
    return hash_arrays({jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in leaves})
