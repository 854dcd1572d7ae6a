"""`list` and `info`, which read cards alone."""

import fnmatch
from typing import Annotated, Any

import typer

from sympzoo import catalogue
from sympzoo.cli.options import AsJson, Name, Plot, print_fields, print_json
from sympzoo.models.card import Card, Limits
from sympzoo.models.errors import unknown
from sympzoo.registry import ARCHITECTURES, SYSTEMS


def list_names(
    pattern: Annotated[str, typer.Argument(help="Part of a name, or a pattern: '*.fpu'.")] = "",
    architectures: Annotated[bool, typer.Option("--architectures", help="List these.")] = False,
    systems: Annotated[bool, typer.Option("--systems", help="List these.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the pretrained models with their one-step errors, or the architectures or systems."""
    wildcard = pattern if "*" in pattern else f"*{pattern}*"
    lines: dict[str, Any]
    if architectures or systems:
        entries = (ARCHITECTURES if architectures else SYSTEMS).entries
        lines = {name: entries[name].summary for name in fnmatch.filter(entries, wildcard)}
    else:
        names = catalogue.list_models(wildcard)
        if not names:
            raise unknown("model", pattern, catalogue.list_models())
        cards = {name: catalogue.read_card(catalogue.folder_of(name)) for name in names}
        lines = {name: card.errors if as_json else _line(card) for name, card in cards.items()}
    (print_json if as_json else print_fields)(lines)


def info(name: Name, as_json: AsJson = False, plot: Plot = None) -> None:
    """Show a model's card: its states, steps, limits and measured errors."""
    card = catalogue.read_card(catalogue.locate(name))
    if plot:
        from sympzoo.cli.pictures import draw_model

        draw_model(name, plot)
    if as_json:
        return print_json(card)
    limits = card.limits or Limits()
    fields: dict[str, Any] = {
        "architecture": card.architecture,
        "settings": ", ".join(f"{k}={v}" for k, v in card.settings.items() if v is not None),
        "system": card.system,
        "states": _brief(card.state_names),
        "inputs": _brief(card.input_names),
        "steps": catalogue.describe_steps(card),
        "default step": card.dt and f"{card.dt:g}",
    }
    state_names = ["every state"] if len(limits.states) == 1 else card.state_names
    bounds = [*zip(state_names, limits.states, strict=False)]
    bounds += [*zip(card.input_names, limits.inputs, strict=False), ("time", limits.time)]
    fields |= {
        f"limit of {name}": f"{ends[0]:.4g} to {ends[1]:.4g}" for name, ends in bounds if ends
    }
    fields["further limit"] = limits.ellipsoids and "an ellipsoid around the training data"
    fields["short of target"] = catalogue.shortfall(card)
    return print_fields({name: value for name, value in fields.items() if value} | card.errors)


def _line(card: Card) -> str:
    rms = card.errors.get("one_step_rms")
    notes = ["recommended"] * bool(card.recipe.get("recommended")) + [catalogue.shortfall(card)]
    error = f"one-step RMS {rms:.1e}" if rms is not None else ""
    steps, remarks = catalogue.describe_steps(card), "; ".join(filter(None, notes))
    return f"dt {steps:<12} {error}  {remarks}".rstrip()


def _brief(names: tuple[str, ...]) -> str:
    return ", ".join(names if len(names) <= 12 else [*names[:2], "...", names[-1]])
