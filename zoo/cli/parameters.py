"""`--parameter`: a model's physical constants on the command line."""

from typing import Annotated

import typer

import sympzoo as sz
from sympzoo.cli.options import assignments, numbers
from sympzoo.models.errors import SympzooError

Values = Annotated[
    list[str] | None,
    typer.Option("--parameter", metavar="NAME=VALUE", help="A parameter's value: length=0.3."),
]
ValuesOrInputs = Annotated[
    list[str] | None,
    typer.Option(
        "--parameter",
        metavar="NAME[=VALUE]",
        help="Set a parameter, as length=0.3. A bare name makes it an input of the export.",
    ),
]


FirstValues = Annotated[
    list[str] | None,
    typer.Option(
        "--parameter",
        metavar="NAME=VALUE[:LOW:HIGH]",
        help="A parameter's value. In a new model, its first guess and any bounds: mass=90:10:200.",
    ),
]


def declared(settings: list[str] | None) -> dict[str, list[float]]:
    """The `parameters` of a new model."""
    given = _one_each(settings).items()
    return {key: numbers(text.replace(":", ","), f"--parameter {key}") for key, text in given}


def load_with(name: str, settings: list[str] | None) -> "sz.Model":
    """A model with the values of `--parameter`."""
    given = _one_each(settings).items()
    values = {key: numbers(text, f"--parameter {key}")[0] for key, text in given}
    model = sz.load(name)
    return model.with_parameters(**values) if values else model


def values_and_inputs(settings: list[str] | None) -> tuple[list[str], list[str]]:
    """The settings that give a value, and the bare names."""
    values = [each for each in settings or [] if "=" in each]
    return values, [each.strip() for each in settings or [] if "=" not in each]


def _one_each(settings: list[str] | None) -> dict[str, str]:
    for setting in (each for each in settings or [] if "," in each):
        raise SympzooError(
            f"--parameter takes one NAME=VALUE, got {setting!r}. Repeat it for each parameter."
        )
    return assignments(settings, "--parameter", once=True)
