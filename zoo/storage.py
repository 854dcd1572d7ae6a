"""Saving and loading. A checkpoint is data: a card, and the weights in orbax's format.

The weights lie in a folder named after their hash, and the card names that hash. So replacing
the card, which is one rename, switches from the old model to the new. Saves that replace a model
take turns under a lock. A load takes it only after a failure, so that it normally writes nothing.
"""

import contextlib
import logging
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import jax
import msgspec
import numpy as np
import orbax.checkpoint as ocp

from sympzoo.catalogue import CARD_FILE, locate, read_card
from sympzoo.export.atomic import require_free, staged
from sympzoo.factory import build
from sympzoo.models.cards.card import Card
from sympzoo.models.composition import Composition
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.given.written import WrittenTerm
from sympzoo.models.model import Model
from sympzoo.models.weights import Draw, checked_dtype, hash_arrays, named_arrays, named_variables
from sympzoo.registry import ARCHITECTURES

LOCK_FILE = ".lock"

# The stock layers of NNX are float32 in a model of float64, and may keep counts or masks.
_DTYPES = ("float64", "float32", "int64", "int32", "uint32", "bool")

# orbax warns of a missing OCDBT folder on every save that does not use OCDBT.
logging.getLogger("absl").addFilter(lambda record: "Skipping merge of OCDBT" not in str(record.msg))


class _DamagedError(SympzooError):
    """Weights that are not what their card describes."""


def save(model: Model, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a model to a new folder, whole or not at all.

    Args:
        overwrite: Replace the model that is saved there. Nothing else is ever replaced.
    """
    folder = require_destination(folder, overwrite=overwrite)
    arrays = named_arrays(model)
    for name, array in arrays.items():
        if array.dtype.name not in _DTYPES:
            raise SympzooError(f"{name} is {array.dtype}, which a checkpoint cannot hold.")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise SympzooError("The model's weights hold NaN or infinity, so it was not saved.")
    card = msgspec.structs.replace(model.card, weights_hash=hash_arrays(arrays))
    if card.architecture == type(model).__name__:  # It was made from its class, not by `create`.
        name = ARCHITECTURES.name_of(type(model)) or card.architecture
        card = msgspec.structs.replace(card, architecture=name)
    for part in card.parts or [card]:
        if not part.parts:
            ARCHITECTURES.resolve(part.architecture)
    if not (overwrite and folder.exists()):
        try:
            with staged(folder, overwrite=False) as draft:
                draft.mkdir()
                _write_into(draft, card, arrays)
            return folder
        except (SympzooError, OSError):
            if not folder.exists():
                raise
    # Another save may have made the folder in the meantime.
    with filelock.FileLock(require_destination(folder, overwrite=overwrite) / LOCK_FILE):
        _write_into(folder, card, arrays)
    return folder


def require_destination(folder: str | os.PathLike[str], *, overwrite: bool) -> Path:
    """The folder, provided that `save` would write there."""
    folder = require_free(folder, overwrite=overwrite)
    if folder.exists() and not (folder / CARD_FILE).is_file():
        raise SympzooError(f"{folder} is not a saved model, so it will not be replaced.")
    return folder


def load(
    name: str | os.PathLike[str], *, dtype: Any = None, **functions: Callable[..., Any]
) -> Model:
    """A pretrained or saved model. No code from the folder is run.

    Args:
        name: `<architecture>.<system>[.<tag>]`, a system's name for its recommended model, or a
            folder that `save` wrote.
        dtype: Convert the weights, which otherwise keep the dtype they were saved in.
        functions: The Python functions that the model was created with, by the same names.
    """
    folder = locate(name)
    try:
        return _read_model(folder, dtype, functions)
    except _DamagedError:
        pass  # A save may have removed the old weights just after their card was read.
    can_lock = os.access(folder, os.W_OK)
    with filelock.FileLock(folder / LOCK_FILE) if can_lock else contextlib.nullcontext():
        return _read_model(folder, dtype, functions)


def _read_model(folder: Path, dtype: Any, functions: dict[str, Callable[..., Any]]) -> Model:
    card = read_card(folder)
    for term in functions.keys() - card.functions:
        raise unknown("function of this model", term, card.functions)
    if missing := [term for term in card.functions if term not in functions]:
        raise SympzooError(
            f"{folder} was saved with your own {' and '.join(missing)}, which no file can hold. "
            f"Pass it again in Python: load(..., {missing[0]}=...)."
        )
    model = _build(card, "float32", functions)
    arrays = _read_weights(folder, card, {k: v.shape for k, v in named_variables(model).items()})
    model = _build(card, dtype or arrays["scaling.rate"].dtype, functions)
    for path, variable in named_variables(model).items():
        array = arrays[path]
        if array.dtype.kind == "f":
            array = array.astype(checked_dtype(dtype or array.dtype))
        if array.size:
            variable.set_value(jax.device_put(array))
    return _with_cards(model, card)


def _checkpointer() -> ocp.Checkpointer:
    # Without OCDBT the files have the same names on every save. Each process may save alone.
    alone = ocp.options.MultiprocessingOptions(
        primary_host=jax.process_index(), active_processes={jax.process_index()}
    )
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _weights_folder(folder: Path, card: Card) -> Path:
    if not re.fullmatch(r"[0-9a-f]{64}", digest := card.weights_hash or ""):
        raise SympzooError(f"{folder} is damaged: its card has no valid weights_hash.")
    return folder.absolute() / f"weights-{digest[:8]}"


def _write_into(folder: Path, card: Card, arrays: dict[str, np.ndarray]) -> None:
    weights = _weights_folder(folder, card)
    try:
        _read_weights(folder, card, {name: array.shape for name, array in arrays.items()})
    except _DamagedError:
        shutil.rmtree(weights, ignore_errors=True)
        with staged(weights, overwrite=False) as draft:
            _checkpointer().save(draft, {k: v for k, v in arrays.items() if v.size})
    with staged(folder / CARD_FILE, overwrite=True) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    for old in folder.absolute().glob("weights-" + "[0-9a-f]" * 8):
        if old != weights:
            shutil.rmtree(old)


def _read_weights(
    folder: Path, card: Card, shapes: dict[str, tuple[int, ...]]
) -> dict[str, np.ndarray]:
    """The arrays, read only once their names, shapes and dtypes are known to be right."""
    weights = _weights_folder(folder, card)
    try:
        if not (weights / "_METADATA").is_file():
            raise ValueError(f"{weights.name} is missing or incomplete")
        if weights.is_symlink() or any(path.is_symlink() for path in weights.rglob("*")):
            raise ValueError("its weights hold a link, which could lead out of the folder")
        stored = dict(_checkpointer().metadata(weights).item_metadata.tree)
        found = {name: tuple(each.shape) for name, each in stored.items()}
        needed = {name: shape for name, shape in shapes.items() if all(shape)}
        for name in sorted(found.keys() | needed.keys()):
            if found.get(name) != needed.get(name):
                raise ValueError(f"{name} has shape {found.get(name)}, not {needed.get(name)}")
        for name, each in stored.items():
            if np.dtype(each.dtype).name not in _DTYPES:
                raise ValueError(f"{name} is {np.dtype(each.dtype).name}")
        # numpy arrays are restored exactly in either of JAX's modes, and tied to no device.
        as_numpy = dict.fromkeys(stored, ocp.RestoreArgs(restore_type=np.ndarray))
        restored = _checkpointer().restore(weights, restore_args=as_numpy)
    except Exception as error:  # orbax and tensorstore raise many kinds for a damaged file
        raise _DamagedError(f"{folder} is damaged: {str(error)[:300]}") from None
    empty = np.zeros(0, restored["scaling.rate"].dtype)
    arrays = {name: np.reshape(restored.get(name, empty), shape) for name, shape in shapes.items()}
    if hash_arrays(arrays) != card.weights_hash:
        raise _DamagedError(f"{folder} is damaged: its weights do not match the card's hash.")
    return arrays


def _build(card: Card, dtype: Any, functions: dict[str, Callable[..., Any]]) -> Model:
    if len(card.parts) == 2:
        model: Model = Composition(*(_build(part, dtype, {}) for part in card.parts))
    else:
        formulas = {term: WrittenTerm(written) for term, written in card.formulas.items()}
        for term, formula in formulas.items():
            formula.check(term, card.parameters, len(card.state_names))
        model = build(card.architecture, card.settings, functions | formulas, Draw(dtype=dtype))
    return model.with_series(card.series) if card.series else model


def _with_cards(model: Model, card: Card) -> Model:
    if isinstance(model, Composition):
        model.first, model.second = map(_with_cards, (model.first, model.second), card.parts)
    return model.with_card(**msgspec.structs.asdict(card))
