"""`design`: from a Hamiltonian to an exported integrator."""

import math
import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sympzoo as sz
from sympzoo.cli.options import AsJson, Overwrite, Plot, assignments, numbers, option, print_figures
from sympzoo.cli.parameters import values_and_inputs
from sympzoo.cli.recordings import RecordingOptions
from sympzoo.models.errors import SympzooError, unknown

if TYPE_CHECKING:
    from sympzoo.design.sizing import Attempt

_FLAGS = {"`parameters=`": "--set NAME=VALUE", "`state_names=`": "--state"}
_REGION = "The region"


def design(
    hamiltonian: Annotated[str, typer.Argument(help='A formula, such as "p^2/2 - cos(q)".')],
    tolerance: Annotated[float, option("The largest error of a state in one step.")],
    output: Annotated[Path, option("A .onnx, .c or .fmu file.", "--output", "-o")],
    dt: Annotated[
        str | None, option("The step, or a range: 0:0.5. By default it is chosen for speed.")
    ] = None,
    depth: Annotated[
        float | None, option("Cover this energy above a minimum.", panel=_REGION)
    ] = None,
    rest: Annotated[str, option("A state near that minimum.", panel=_REGION)] = "0",
    low: Annotated[str | None, option("Or a box, from this corner...", panel=_REGION)] = None,
    high: Annotated[str | None, option("...to this one.", panel=_REGION)] = None,
    orbit: Annotated[
        list[str] | None, option("Or the orbit through this state. Repeat it.", panel=_REGION)
    ] = None,
    orbit_file: Annotated[
        list[Path] | None, option("Or the orbits in this CSV file.", panel=_REGION)
    ] = None,
    duration: Annotated[
        float | None, option("How long to follow those orbits.", panel=_REGION)
    ] = None,
    sampler: Annotated[
        str | None,
        option("Or run file.py:name, a function (count, rng) that draws states.", panel=_REGION),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A constant, g=9.81, or a range, g=0.8:1.2."
        ),
    ] = None,
    parameter: Annotated[
        list[str] | None, option("Of those with a range, g is exported as an input, and g=1 fixed.")
    ] = None,
    period: Annotated[str | None, option("Of the formula in the time t: 2*pi/3.")] = None,
    state: Annotated[str | None, option("Positions, then momenta: x,y,px,py.")] = None,
    angles: Annotated[str | None, option("The positions that turn full circle.")] = None,
    steps: Annotated[int, option("The length of the long runs.")] = 100_000,
    max_seconds: Annotated[float, option("The time allowed for training.")] = 600.0,
    seed: Annotated[int, option("For the states and the first weights.")] = 0,
    cost: Annotated[bool, option("Time the step beside classical methods, in C.")] = True,
    save: Annotated[Path | None, option("Keep the best model in this folder.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit and export an integrator for a Hamiltonian, or say what accuracy is within reach."""
    from sympzoo import storage
    from sympzoo.cli.outputs import require_apart, require_outputs, write_picture
    from sympzoo.export import files

    region: Any
    kinds = [depth is not None, bool(low or high), bool(orbit), bool(orbit_file), bool(sampler)]
    if sum(kinds) != 1 or bool(low) != bool(high):
        raise SympzooError(
            "Give the region as either --depth, or --low and --high, or --orbit, or --orbit-file, "
            "or --sampler."
        )
    if duration is not None and not (orbit or orbit_file):
        raise SympzooError("--duration is for --orbit and --orbit-file.")
    parameters, inputs = _parameters(settings or [], parameter or [])
    files.require_destination(output, overwrite=overwrite)
    require_outputs(save, plot, reads=orbit_file or (), overwrite=overwrite)
    require_apart(output, save)
    if save:
        storage.require_destination(save, overwrite=overwrite)
    if depth is not None:
        region = sz.Well(depth, numbers(rest, "--rest"))
    elif low and high:
        region = sz.Box(numbers(low, "--low"), numbers(high, "--high"))
    elif orbit:
        region = sz.Orbits([numbers(each, "--orbit") for each in orbit], duration)
    elif orbit_file:
        region = sz.Orbits(RecordingOptions().read(orbit_file), duration)
    else:
        region = _function_in_file(sampler or "")

    try:
        result = sz.design_integrator(
            hamiltonian,
            region,
            dt=None if dt is None else _number_or_range(dt, "--dt"),
            tolerance=tolerance,
            state_names=state,
            angles=angles or (),
            parameters=parameters,
            period=None if period is None else _number_or_range(period, "--period"),
            steps=steps,
            max_seconds=max_seconds,
            seed=seed,
            watch=_show,
        )
    except SympzooError as error:
        message = str(error)
        for in_python, flag in _FLAGS.items():
            message = message.replace(in_python, flag)
        raise SympzooError(message) from None
    if save:
        sz.save(result.model, save, overwrite=overwrite)
    if plot:
        from sympzoo.plots.overviews import of_long_runs

        truth = result.system.with_parameters(**result.run_parameters)
        picture = of_long_runs(result.model, *result.long_runs, None if period else truth.energy)
        write_picture(picture, plot, overwrite=overwrite)
    if not result.met:
        print_figures(_figures(result), as_json)
        kept = f" The best model is in {save}." if save else ""
        raise SympzooError(
            f"Nothing was exported: {'; '.join(result.shortfalls)}. Try a shorter step, a smaller "
            f"region or a looser tolerance.{kept}"
        )
    files.to_file(result.model, output, parameters=inputs, overwrite=overwrite)
    typer.echo(f"Exported {output}, which agrees with JAX.", err=True)
    for name, value in result.model.parameters.items():
        if name not in inputs:
            note = f"In it {name} is {value:g}. To make that an input, pass --parameter {name}."
            typer.echo(note, err=True)
    print_figures(_figures(result) | (_costs(result) if cost else {}), as_json)


def _parameters(settings: list[str], exported: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The constants and ranges, and the names of those that the export takes as inputs."""
    from sympzoo.systems.equations import constants_and_ranges

    given, (values, inputs) = assignments(settings, "--set"), values_and_inputs(exported)
    parameters = {name: _number_or_range(text, f"--set {name}") for name, text in given.items()}
    ranges, fixed = constants_and_ranges(parameters)[1], assignments(values, "--parameter")
    for name in (each for each in (*fixed, *inputs) if each not in ranges):
        raise SympzooError(f"--parameter {name} needs a range: --set {name}=LOW:HIGH.")
    for name, text in fixed.items():
        value = _number_or_range(text, f"--parameter {name}")
        parameters[name] = (value, ranges[name].low, ranges[name].high)
    return parameters, list(dict.fromkeys(inputs))


def _number_or_range(text: str, flag: str) -> Any:
    if "," in text or text.count(":") > 1:
        raise SympzooError(f"{flag} takes one number, or a range as LOW:HIGH, got {text!r}.")
    try:
        ends = [numbers(end, flag)[0] for end in text.split(":")]
    except SympzooError:
        raise SympzooError(f"{flag} takes numbers such as 0.5 or pi/2, got {text!r}.") from None
    return ends[0] if len(ends) == 1 else tuple(ends)


def _function_in_file(text: str) -> Any:
    path, _, name = text.rpartition(":")
    if not (path and name.isidentifier()):
        raise SympzooError(
            f"--sampler takes a file and a function in it, file.py:name, got {text!r}."
        )
    try:
        functions = {key: each for key, each in runpy.run_path(path).items() if callable(each)}
    except Exception as error:
        raise SympzooError(f"Cannot run {path}: {type(error).__name__}: {error}") from None
    if name not in functions:
        raise unknown(f"function in {path}", name, functions)
    return functions[name]


def _show(attempt: "Attempt") -> None:
    size = f"{attempt.layers} layers of degree {attempt.degree}"
    typer.echo(f"Step {attempt.dt:g}, {size}: worst error {attempt.worst_error:.1e}", err=True)


def _figures(result: "sz.Design") -> dict[str, Any]:
    card, settings = result.model.card, result.model.card.settings
    positions, momenta = card.state_names, card.state_names[result.model.dim // 2 :]
    figures = {
        "met": result.met,
        "states": card.state_names,
        "momentum_of": dict(zip(positions, momenta, strict=False)),
        "dt": card.dt,
        "parameters": {name: each.describe() for name, each in card.parameters.items()},
        "architecture": card.architecture,
        "symmetries": tuple(name for name in ("even", "mirrored") if settings.get(name)),
        "layers": settings["layers"],
        "degree": settings["degree"],
        "worst_error": result.worst_error,
        "energy_error": None if math.isnan(result.energy_error) else result.energy_error,
        "runs_that_left": result.runs_that_left,
    }
    return {name: value for name, value in figures.items() if value not in (None, (), {})}


def _costs(result: "sz.Design") -> dict[str, Any]:
    """The design beside the fastest classical method and the fastest symplectic one."""
    from sympzoo.design.costs import DESIGN

    try:
        costs = result.costs()
    except SympzooError as error:  # The file is written, and an ONNX one needs no compiler.
        typer.echo(f"The step was not timed. {error}", err=True)
        return {}
    figures = {}
    for figure, way in ("ns_for_one_state", "one_state"), ("ns_in_a_batch", "in_a_batch"):
        times = {name: getattr(cost, way) for name, cost in costs.items()}
        ranked = sorted(times.keys() - {DESIGN}, key=times.__getitem__)
        shown = ranked[: 2 if ranked[:1] == ["DOP853"] else 1]
        figures[figure] = {name: times[name] for name in (DESIGN, *shown)}
    return figures
