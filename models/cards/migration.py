"""Cards of earlier checkpoint formats, brought up to the present one."""

from typing import Any

from sympzoo.models.cards.card import with_past_names


def migrated(card: dict[str, Any]) -> dict[str, Any]:
    """A card as decoded from JSON, in the present format."""
    if card["format_version"] == 1:
        card = _from_format_1(card)
    return card | {"parts": [migrated(part) for part in card.get("parts", ())]}


def _from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    names = tuple(card.get("input_names", ()))
    limits = card.get("limits") and _with_shapes(**card["limits"])
    return card | {"format_version": 2, "past_inputs": _past_inputs_among(names), "limits": limits}


def _with_shapes(ellipsoids: Any = (), **limits: Any) -> dict[str, Any]:
    """Format 1 had ellipsoids for its only shapes. Its flat cuts are those of a single axis."""
    return limits | {"shapes": [{"shape": "ellipsoid", **each} for each in ellipsoids]}


def _past_inputs_among(names: tuple[str, ...]) -> int:
    """Format 1 told past inputs by their names alone."""
    for recorded in range(1, len(names)):
        count = len(names) // recorded - 1
        if with_past_names(names[:recorded], count) == names:
            return count
    return 0
