"""Building checkpoints from their recipes, and measuring them again."""

import fnmatch
import importlib
import math
import pkgutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from sympzoo import recipes
from sympzoo.catalogue import CARD_FILE, folder_of, read_card
from sympzoo.models.cards.card import Card
from sympzoo.models.cards.limits import Limits
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.weights import weights_hash
from sympzoo.recipes.recipe import Recipe
from sympzoo.recipes.units import SIMILARITIES, with_units
from sympzoo.storage import load, save

# Chaos turns another machine's rounding into another orbit, so long runs repeat only roughly.
_FACTOR_FOR_ONE_STEP, _FACTOR_FOR_RUNS, _ROUNDING = 1.05, 5.0, 2e-14


def find_recipes(patterns: Sequence[str] = ("*",)) -> list[Recipe]:
    """The recipes whose names match. A system's bare name stands for its recommended model."""
    modules = (f"{recipes.__name__}.{each.name}" for each in pkgutil.iter_modules(recipes.__path__))
    known = {r.name: r for m in modules for r in getattr(importlib.import_module(m), "RECIPES", ())}
    best = {recipe.system: name for name, recipe in known.items() if recipe.recommended}
    found: dict[str, Recipe] = {}
    for pattern in patterns:
        if not (names := fnmatch.filter(known, best.get(pattern, pattern))):
            raise unknown("recipe", pattern, known)
        found |= {name: known[name] for name in names}
    return list(found.values())


def is_built(recipe: Recipe, root: Path) -> bool:
    """Whether `root` holds a checkpoint of this very recipe."""
    folder = folder_of(recipe.name, root)
    return (folder / CARD_FILE).is_file() and read_card(folder).recipe == _as_on_card(recipe)


def build(
    recipe: Recipe, root: Path, data_folder: Path | None = None, *, keep_weights: bool = False
) -> Card:
    """Train, set the limits, measure, and save under `root`.

    Args:
        keep_weights: Take the weights from the checkpoint that is there, and do only the rest.
            Its figures are kept too, if the new limits admit the same states.
    """
    if reason := recipe.missing(data_folder):
        raise SympzooError(f"{recipe.name} cannot be trained: {reason}")
    folder = folder_of(recipe.name, root)
    if keep_weights and not is_built(recipe, root):
        raise SympzooError(f"{folder} holds no weights that this recipe has trained.")
    trained = load(folder) if keep_weights else recipe.train(data_folder)
    model = recipe.limited(trained, data_folder)
    if (similarity := SIMILARITIES.get(recipe.system)) and not similarity.ratios:
        model = with_units(model, similarity, recipe.truth)
    unchanged = keep_weights and _admitted(model.card) == _admitted(trained.card)
    errors = trained.card.errors if unchanged else recipe.measure(model, data_folder)
    model = model.with_card(
        system=recipe.system,
        errors={name: float(f"{v:.7g}") for name, v in errors.items() if math.isfinite(v)},
        recipe=_as_on_card(recipe),
        weights_hash=weights_hash(model),
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    save(model, folder, overwrite=True)
    return model.card


def _admitted(card: Card) -> tuple[object, ...]:
    """All of the limits that the figures depend on."""
    limits = card.limits or Limits()
    return card.dt, card.box, limits.shapes, limits.inputs, limits.time


def disagreements(
    recipe: Recipe, root: Path, data_folder: Path | None = None, *, quick: bool = False
) -> list[str]:
    """Where a checkpoint's card differs from its recipe, or from a new measurement."""
    model = load(folder_of(recipe.name, root))
    stated = model.card.errors
    measured = (recipe.measure_one_step if quick else recipe.measure)(model, data_folder)
    found = [] if is_built(recipe, root) else ["it was built by another recipe"]
    for name in stated.keys() & measured.keys() if quick else stated:
        factor = _FACTOR_FOR_ONE_STEP if name.startswith("one_step") else _FACTOR_FOR_RUNS
        low, high = sorted((stated[name], again := measured.get(name, math.inf)))
        if not high <= factor * low + _ROUNDING:
            found.append(f"{name} is {again:.3g}, and the card says {stated[name]:.3g}")
    return found


def _as_on_card(recipe: Recipe) -> dict:
    return msgspec.json.decode(msgspec.json.encode(recipe))
