"""`forecast`: a model against recordings that it has not seen."""

from pathlib import Path
from typing import Annotated

import typer

import sympzoo as sz
from sympzoo.cli import recordings
from sympzoo.cli.options import AsJson, Name, Overwrite, Plot, option, print_figures
from sympzoo.cli.parameters import Values, load_with


@recordings.with_reading_options
def forecast(
    name: Name,
    files: recordings.Files,
    reading: recordings.RecordingOptions,
    steps: Annotated[int | None, option("Start afresh after this many steps.")] = None,
    warmup: Annotated[int | None, option("The rows that decide a forecast's start.")] = None,
    parameter: Values = None,
    output: Annotated[
        Path | None, option("A CSV file for the forecasts.", "--output", "-o")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Run a model freely along recordings, and score it. Columns default to the model's names."""
    import numpy as np

    from sympzoo.cli.outputs import files_of_model, require_outputs, write_picture, write_table

    require_outputs(output, plot, reads=[*files, *files_of_model(name)], overwrite=overwrite)
    model = load_with(name, parameter)
    names = model.card.state_names + model.card.output_names
    data = reading.read_for(model, files)
    ahead = sz.forecast(model, data, steps=steps, warmup=warmup)
    if output:
        runs = data.run_numbers if len(data.runs()) > 1 else None
        values = ahead.x if ahead.y is None else np.hstack([ahead.x, ahead.y])
        write_table(data.t, values, names, output, runs=runs, overwrite=overwrite)
    if plot:
        write_picture(sz.plots.forecasts(ahead), plot, overwrite=overwrite)
    print_figures(ahead.figures, as_json)
    for note in ahead.notes:
        typer.echo(f"Note: {note}", err=True)
