"""The arguments and the output that several commands share."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from sympzoo.models.errors import SympzooError
from sympzoo.wording import aligned


def option(text: str, *flags: str, panel: str | None = None) -> Any:
    """A boolean option needs its flag, or it would get a `--no-` twin."""
    return typer.Option(*flags, help=text, rich_help_panel=panel)


Name = Annotated[str, typer.Argument(help="A pretrained model, a system, or a saved folder.")]
Overwrite = Annotated[bool, option("Replace an existing output.", "--overwrite")]
AsJson = Annotated[bool, option("Print the figures as JSON.", "--json")]
Plot = Annotated[Path | None, option("Draw a picture in this .png, .svg or .pdf file.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="OPTION=VALUE", help="An architecture's option: layers=24."),
]


def numbers(text: str, option: str) -> list[float]:
    """`0.1,pi/2` as a list."""
    from sympzoo.systems.formula import constant

    try:
        return [constant(piece) for piece in text.split(",")]
    except SympzooError:
        raise SympzooError(f"{option} takes numbers between commas, got {text!r}.") from None


def assignments(settings: list[str] | None, flag: str, *, once: bool = False) -> dict[str, str]:
    """The text that each NAME=VALUE gives to its name. Without `once`, the last one counts."""
    found: dict[str, str] = {}
    for setting in settings or []:
        name, equals, text = map(str.strip, setting.partition("="))
        if not equals:
            raise SympzooError(f"{flag} takes NAME=VALUE, got {setting!r}.")
        if once and name in found:
            raise SympzooError(f"{flag} gives {name} two values.")
        found[name] = text
    return found


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """`--set` values as options. Each is JSON, such as 24, true or [0,0], or else plain text."""

    def parsed(text: str) -> Any:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            return text

    return {name: parsed(text) for name, text in assignments(settings, "--set").items()}


def with_flags(message: str) -> str:
    """A message of the library, with each `option=value` of Python as the command line's flag."""

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2].strip("\"'")
        flags = {"True": f"--{name}", "False": f"--no-{name}"}
        return flags.get(value, f"--{name} {value}".strip())

    return re.sub(r"`([a-z_0-9]+)=([^`]*)`", flag, message)


def print_json(figures: Any) -> None:
    typer.echo(msgspec.json.format(msgspec.json.encode(figures)))


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(figures)
    else:
        typer.echo(aligned(figures))
