"""Keeping the best model of a long fit on disk, so that the fit can go on after a kill."""

import os
import time

import jax
import numpy as np

from sympzoo.catalogue import read_card
from sympzoo.data.dataset import Dataset
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.weights import hash_arrays, named_arrays, weights_hash
from sympzoo.storage import load, require_destination, save
from sympzoo.training.search import Search

SECONDS_BETWEEN_SNAPSHOTS = 20.0


class Snapshots:
    """A folder that belongs to one fit: of this model, to this data, with this seed.

    Attributes:
        start: The model to go on from: the last snapshot, or else the one given.
        iterations_done: By the fits before this one.
    """

    def __init__(
        self, folder: str | os.PathLike[str], model: Model, data: Dataset, seed: int
    ) -> None:
        self.folder = require_destination(folder, overwrite=True)
        job = named_arrays(model) | {"x": data.x, "dt": data.dt, "seed": np.array(seed)}
        self._job, self._last = hash_arrays(job), time.monotonic()
        self.start, self.iterations_done = model, 0
        if self.folder.exists():
            recipe = read_card(self.folder).recipe
            if recipe.get("snapshot_of") != self._job:
                raise SympzooError(
                    f"{folder} holds no snapshot of this model, data and seed. Name another folder."
                )
            self.start = load(self.folder, **dict(model.functions))
            self.iterations_done = recipe["iterations"]

    def __call__(self, search: Search) -> None:
        due = time.monotonic() - self._last >= SECONDS_BETWEEN_SNAPSHOTS
        if due and np.isfinite(search.score.relative) and jax.process_index() == 0:
            done = self.iterations_done + search.history[-1].number
            best = search.model
            model = best.with_card(
                recipe={"snapshot_of": self._job, "iterations": done},
                weights_hash=weights_hash(best),
            )
            save(model, self.folder, overwrite=True)
            self._last = time.monotonic()
