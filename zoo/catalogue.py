"""Finding saved models and reading their cards, without JAX."""

import fnmatch
import os
from pathlib import Path

import msgspec

from sympzoo import checkpoints
from sympzoo.models.cards.card import FORMAT_VERSION, Card
from sympzoo.models.cards.migration import migrated
from sympzoo.models.errors import SympzooError, unknown

ROOT = Path(checkpoints.__file__).parent
CARD_FILE = "card.json"
MAX_CARD_BYTES = 32 * 2**20


class _Versioned(msgspec.Struct):
    format_version: int


def list_models(pattern: str = "*") -> list[str]:
    """The names `<architecture>.<system>[.<tag>]` of the pretrained models that match."""
    names = []
    for card in sorted(ROOT.glob(f"*/[!.]*/{CARD_FILE}")):
        architecture, *tag = card.parent.name.split(".")
        names.append(".".join([architecture, card.parent.parent.name, *tag]))
    return fnmatch.filter(names, pattern)


def folder_of(name: str, root: Path = ROOT) -> Path:
    """Where the model of a full name lies, or would lie."""
    architecture, system, *tag = name.split(".")
    return root / system / ".".join([architecture, *tag])


def recommended_models() -> dict[str, str]:
    """For each system, the full name of the model that its bare name loads."""
    cards = {name: read_card(folder_of(name)) for name in list_models()}
    return {
        name.split(".")[1]: name for name, card in cards.items() if card.recipe.get("recommended")
    }


def locate(name: str | os.PathLike[str]) -> Path:
    """The folder of a model's name, a system's name or a path."""
    folders = {each: folder_of(each) for each in list_models()}
    if isinstance(name, str) and name not in folders:
        folders |= {system: folders[best] for system, best in recommended_models().items()}
    if isinstance(name, str) and name in folders:
        if Path(name).is_dir():
            raise SympzooError(
                f"{name!r} is both a pretrained model and a folder here. Write ./{name} for the "
                "folder; for the pretrained model, rename the folder or work elsewhere."
            )
        return folders[name]
    if Path(name).is_dir():
        return Path(name)
    if not isinstance(name, str) or Path(name).name != name:
        raise SympzooError(f"There is no folder {os.fspath(name)}.")
    raise unknown("model", name, folders)


def read_card(folder: Path) -> Card:
    """The card of a saved model, with every field's name and type checked."""
    path = folder / CARD_FILE
    if not path.is_file():
        raise SympzooError(f"{folder} is not a saved model: it has no {CARD_FILE}.")
    if path.stat().st_size > MAX_CARD_BYTES:
        raise SympzooError(f"{path} is larger than a card may be ({MAX_CARD_BYTES >> 20} MB).")
    text = path.read_bytes()
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise SympzooError(
                f"{folder} is in checkpoint format {version}, and this sympzoo reads up to "
                f"{FORMAT_VERSION}. Upgrade sympzoo."
            )
        if version < FORMAT_VERSION:
            text = msgspec.json.encode(migrated(msgspec.json.decode(text)))
        return msgspec.json.decode(text, type=Card)
    except (
        msgspec.DecodeError,
        TypeError,
        KeyError,
        AttributeError,
        UnicodeError,
        RecursionError,
    ) as error:
        raise SympzooError(f"{path} is damaged: {error}") from None


def describe_steps(card: Card) -> str:
    """The steps that a model is valid for, in a few words."""
    if card.limits is None or card.limits.dt is None:
        return "any"
    shortest, longest = card.limits.dt
    steps = f"{shortest:.6g}" if card.limits.fixed_step else f"{shortest:.3g} to {longest:.3g}"
    return steps + " or less" * card.limits.shorter_steps


def shortfall(card: Card) -> str:
    """Where a pretrained model misses what its recipe aimed for; empty if nowhere."""
    target, steps = card.recipe.get("target"), card.recipe.get("long_run_steps")
    misses = []
    if target and card.errors.get("one_step_rms", 0.0) > target:
        misses.append(f"error above {target:.0e}")
    if steps and card.errors.get("long_run_steps", steps) < steps:
        misses.append(f"left its region after {card.errors['long_run_steps']:,.0f} steps")
    return "; ".join(misses)
