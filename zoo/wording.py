"""Figures as text for people."""

from collections.abc import Mapping
from typing import Any


def aligned(figures: Mapping[str, Any]) -> str:
    """One line for each figure, with its name in a column of its own."""
    width = max(map(len, figures), default=0)
    return "\n".join(f"{name:<{width}}  {_words(value)}" for name, value in figures.items())


def _words(value: Any) -> str:
    match value:
        case Mapping():
            return ", ".join(f"{name} {_words(each)}" for name, each in value.items()) or "none"
        case tuple():
            return ", ".join(value if len(value) <= 12 else [*value[:2], "...", value[-1]])
        case float():
            return f"{value:.4g}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return str(value)
