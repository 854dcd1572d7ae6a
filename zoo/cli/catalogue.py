"""`list` and `info`, which read cards alone."""

import fnmatch
from pathlib import Path
from typing import Annotated, Any

import typer

from sympzoo import catalogue
from sympzoo.cli.options import AsJson, Name, Overwrite, Plot, option, print_figures, print_json
from sympzoo.models.cards.card import Card
from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.parameters import formula
from sympzoo.models.errors import unknown
from sympzoo.registry import ARCHITECTURES, SYSTEMS


def list_names(
    pattern: Annotated[str, typer.Argument(help="Part of a name, or a pattern: '*.fpu'.")] = "",
    architectures: Annotated[bool, option("List these.", "--architectures")] = False,
    systems: Annotated[bool, option("List these.", "--systems")] = False,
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
    print_figures(lines, as_json)


def info(
    name: Name, as_json: AsJson = False, plot: Plot = None, overwrite: Overwrite = False
) -> None:
    """Show a model's card: its states, parameters, steps, limits and measured errors."""
    card = catalogue.read_card(catalogue.locate(name))
    if plot:
        _draw(name, plot, overwrite=overwrite)
    if as_json:
        return print_json(card)
    limits = card.limits or Limits()
    fields: dict[str, Any] = {
        "architecture": card.architecture,
        "settings": ", ".join(f"{k}={v}" for k, v in card.settings.items() if v is not None),
        **{f"formula of {term}": written.text for term, written in card.formulas.items()},
        "system": card.system,
        "states": card.state_names,
        "inputs": card.input_names,
        "outputs": card.output_names,
        "steps": catalogue.describe_steps(card),
        "default step": card.dt and f"{card.dt:g}",
    }
    fields |= {
        f"parameter {name}": f"{each.value:.6g} ({each.describe()})"
        for name, each in card.parameters.items()
    }
    for ratio in card.similarity.ratios.values() if card.similarity else ():
        fields[f"limit of {formula(ratio.powers)}"] = ratio.describe()
    state_names = ["every state"] if len(limits.states) == 1 else card.state_names
    bounds = [*zip(state_names, limits.states, strict=False)]
    bounds += [*zip(card.input_names, limits.inputs, strict=False), ("time", limits.time)]
    fields |= {
        f"limit of {name}": f"{ends[0]:.4g} to {ends[1]:.4g}" for name, ends in bounds if ends
    }
    fields["further limit"] = limits.shapes and f"inside {limits.describe_shapes()}"
    fields["limits"] = limits.outdated and "set for other weights, and so refused"
    if limits.error:
        fields["error of a step"] = f"{limits.error.describe()}; {limits.error.method}"
    fields["short of target"] = catalogue.shortfall(card)
    return print_figures({k: v for k, v in fields.items() if v} | card.errors, as_json)


def _draw(name: str, path: Path, *, overwrite: bool) -> None:
    from sympzoo.cli.outputs import require_outputs, write_picture
    from sympzoo.plots.overviews import of_model
    from sympzoo.storage import load

    require_outputs(None, path, overwrite=overwrite)
    write_picture(of_model(load(name)), path, overwrite=overwrite)


def _line(card: Card) -> str:
    rms = card.errors.get("one_step_rms")
    notes = ["recommended"] * bool(card.recipe.get("recommended")) + [catalogue.shortfall(card)]
    notes.append(", ".join(card.parameters) and f"takes {', '.join(card.parameters)}")
    error = f"one-step RMS {rms:.1e}" if rms is not None else ""
    steps, remarks = catalogue.describe_steps(card), "; ".join(filter(None, notes))
    return f"dt {steps:<12} {error}  {remarks}".rstrip()
