"""The `sympzoo` command. JAX is imported only inside the commands that compute."""

import os
import sys

import typer

from sympzoo.cli import (
    catalogue,
    design,
    export,
    fit,
    forecast,
    identify,
    pretrained,
    simulate,
    track,
)
from sympzoo.cli.options import with_flags
from sympzoo.models.errors import SympzooError

app = typer.Typer(
    help="Structure-preserving dynamics models: load one, fit it to your data, export its step.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(catalogue.list_names)
for command in (
    catalogue.info,
    simulate.simulate,
    track.track,
    fit.fit,
    identify.identify,
    forecast.forecast,
    design.design,
    export.export,
    export.parity,
    pretrained.train,
    pretrained.verify,
):
    app.command()(command)


def main() -> None:
    os.environ["JAX_ENABLE_X64"] = "1"
    try:
        app()
    except (SympzooError, OSError) as error:
        sys.exit(f"Error: {with_flags(str(error))}")
