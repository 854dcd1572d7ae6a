"""`identify`: from a recording to a saved model, with no structure to choose."""

from typing import Annotated

import typer

import sympzoo as sz
from sympzoo.cli import recordings
from sympzoo.cli.fit import Destination, Picture, checked_picture, save_and_report
from sympzoo.cli.options import AsJson, Overwrite, option


@recordings.with_reading_options
def identify(
    files: recordings.Files,
    output: Destination,
    reading: recordings.RecordingOptions,
    max_seconds: Annotated[float, option("A budget in wall-clock time.")] = 480.0,
    seed: Annotated[int, option("For the first weights and the held-out part.")] = 0,
    plot: Picture = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Find the structure that suits recordings, save its model, and report on it."""
    data = reading.read(files)
    plot = checked_picture(output, plot, files, overwrite=overwrite)
    angles = [(data.state_names or ())[i] for i in reading.angle_indices(data)]
    result = sz.identify(data, angles=angles, max_seconds=max_seconds, seed=seed)
    if not as_json:
        typer.echo(f"{result}\n")
    trials = [
        {"structure": trial.change.strip(), "error": trial.error, "weights": trial.weights}
        for trial in result.trials
    ]
    more = {"options": result.options, "calls": result.calls, "trials": trials}
    save_and_report(result, output, plot, as_json=as_json, overwrite=overwrite, more_json=more)
