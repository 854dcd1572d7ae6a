"""`train` and `verify`: the pretrained checkpoints against their recipes."""

import time
from pathlib import Path
from typing import Annotated

import typer

from sympzoo import catalogue
from sympzoo.cli.options import AsJson, Overwrite, option, print_json, with_flags

Data = Annotated[Path | None, option("The folder of measurements, for the rig models.")]


def train(
    names: Annotated[list[str], typer.Argument(help="Models, or patterns: '*' is all of them.")],
    into: Annotated[Path, option("Where to write them.")] = Path("checkpoints"),
    data: Data = None,
    keep_weights: Annotated[
        bool, option("Redo limits and figures only.", "--keep-weights")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild checkpoints from their recipes. Those that are there already are kept."""
    from sympzoo.export.atomic import require_free
    from sympzoo.recipes.building import build, find_recipes, is_built

    recipes = find_recipes(names)
    for recipe in recipes:
        if not (overwrite or keep_weights) and is_built(recipe, into):
            typer.echo(f"{recipe.name}: already built")
        elif len(recipes) > 1 and (reason := recipe.missing(data)):
            typer.echo(f"{recipe.name}: skipped: {with_flags(reason)}")
        else:
            if (folder := catalogue.folder_of(recipe.name, into)).exists():
                require_free(folder, overwrite=overwrite or keep_weights)
            began = time.process_time()
            figures = build(recipe, into, data, keep_weights=keep_weights).errors
            listed = ", ".join(f"{name} {value:.3g}" for name, value in figures.items())
            typer.echo(f"{recipe.name}: {time.process_time() - began:.0f} CPU s, {listed}")


def verify(
    names: Annotated[list[str] | None, typer.Argument(help="The default is every model.")] = None,
    root: Annotated[Path | None, option("Checkpoints that `train` wrote.")] = None,
    data: Data = None,
    quick: Annotated[bool, option("One-step figures alone.", "--quick")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure the cards' figures again, and fail if any differs."""
    from sympzoo.recipes.building import disagreements, find_recipes

    verdicts = {}
    for recipe in find_recipes(names or ["*"]):
        if reason := recipe.missing(data):
            verdict = f"skipped: {with_flags(reason)}"
        else:
            found = disagreements(recipe, root or catalogue.ROOT, data, quick=quick)
            verdict = f"FAILED: {'; '.join(found)}" if found else "ok"
        verdicts[recipe.name] = verdict
        if not as_json:
            typer.echo(f"{recipe.name}: {verdict}")
    if as_json:
        print_json(verdicts)
    raise typer.Exit(any(verdict.startswith("FAILED") for verdict in verdicts.values()))
