"""The arguments and the output that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from sympzoo.models.errors import SympzooError

Name = Annotated[str, typer.Argument(help="A pretrained model, a system, or a saved folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Plot = Annotated[Path | None, typer.Option(help="Draw a picture in this .png, .svg or .pdf file.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="An architecture's option: layers=24."),
]


def numbers(text: str, option: str) -> list[float]:
    """`0.1,0.2` as a list."""
    try:
        return [float(piece) for piece in text.split(",")]
    except ValueError:
        raise SympzooError(f"{option} takes numbers between commas, got {text!r}.") from None


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """`--set` values as options. Each is JSON, such as 24, true or [0,0], or else plain text."""
    options = {}
    for setting in settings or []:
        name, equals, text = setting.partition("=")
        if not equals:
            raise SympzooError(f"--set takes OPTION=VALUE, got {setting!r}.")
        try:
            options[name.strip()] = msgspec.json.decode(text)
        except msgspec.DecodeError:
            options[name.strip()] = text.strip()
    return options


def print_json(figures: Any) -> None:
    typer.echo(msgspec.json.format(msgspec.json.encode(figures)))


def print_fields(fields: Mapping[str, Any]) -> None:
    """One aligned line for each field, with floats cut to three digits."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        typer.echo(f"{name:<{width}}  {f'{value:.3g}' if isinstance(value, float) else value}")
