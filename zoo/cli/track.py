"""`track`: where each of many states ends, and how many steps it survives."""

from pathlib import Path
from typing import Annotated

import typer

import sympzoo as sz
from sympzoo.cli.options import Name, Overwrite, numbers, option
from sympzoo.cli.parameters import load_with, values_and_inputs
from sympzoo.models.errors import SympzooError, unknown


def track(
    name: Name,
    states: Annotated[Path, typer.Argument(help="A table with a first state in each row.")],
    steps: Annotated[int, option("How many steps to take.")] = 1000,
    dt: Annotated[float | None, option("The step. The default is the card's.")] = None,
    t0: Annotated[float, option("The first time.")] = 0.0,
    u: Annotated[str | None, option("Inputs to hold throughout.")] = None,
    parameter: Annotated[
        list[str] | None, option("A value, as length=0.3, or the name of a column of values.")
    ] = None,
    backward: Annotated[bool, option("Go back in time.", "--backward")] = False,
    extrapolate: Annotated[bool, option("Lift the limits.", "--extrapolate")] = False,
    columns: Annotated[str | None, option("Names for the columns: q,p or q=1,p=3.")] = None,
    decimal: Annotated[str | None, option("The decimal mark, where it is in doubt.")] = None,
    encoding: Annotated[str | None, option("That of the text, such as cp1251.")] = None,
    sheet: Annotated[str | None, option("A workbook's sheet, if not the first.")] = None,
    output: Annotated[Path | None, option("A CSV file.", "--output", "-o")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run many states until each leaves the limits, and write their ends and counts of steps."""
    import numpy as np

    from sympzoo.cli.outputs import files_of_model, require_outputs, write_columns
    from sympzoo.data.ensemble import read_ensemble

    require_outputs(output, None, reads=[states, *files_of_model(name)], overwrite=overwrite)
    values, varied = values_and_inputs(parameter)
    model = load_with(name, values)
    signature = model.signature
    for each in set(varied) - set(signature.parameters):
        raise unknown("parameter", each, signature.parameters)
    if bool(signature.inputs) != bool(u):
        needed = f"needs {', '.join(signature.recorded_inputs)}: give --u"
        raise SympzooError(f"This model {needed if signature.inputs else 'takes no inputs'}.")
    opening = {"columns": columns, "decimal": decimal, "encoding": encoding, "sheet": sheet}
    x, parameters, notes = read_ensemble(states, signature.states, varied, **opening)
    for note in notes:
        typer.echo(f"Note: {note}", err=True)
    run = sz.track(
        model,
        x,
        dt,
        steps=steps,
        t0=t0,
        u=numbers(u, "--u") * (1 + signature.past_inputs) if u else None,
        parameters=parameters,
        backward=backward,
        extrapolate=extrapolate,
    )
    table = [*np.asarray(run.final).T, *parameters.values(), run.survived]
    write_columns([*signature.states, *parameters, "survived"], table, output, overwrite=overwrite)
    survivors = np.count_nonzero(run.survived == steps)
    typer.echo(f"{survivors:,} of {len(x):,} states survived all {steps:,} steps.", err=True)
