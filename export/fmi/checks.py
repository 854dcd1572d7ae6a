"""What parity asks of an FMU alone: its clock, the inputs that it keeps, and its vector field."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from sympzoo.export.fmi.description import NO_LONGEST_STEP, clock_of
from sympzoo.export.fmi.field import Field
from sympzoo.export.fmi.host import hosted, offers_model_exchange
from sympzoo.export.graph import SHORT_STATE
from sympzoo.export.interface import Arrays, Step
from sympzoo.export.probes import MAX_GROWTH, Probes, rows
from sympzoo.export.report import Check, largest_error

_COMMUNICATION_STEPS = (1, 1, 3, 15, 60, 200)
"""In steps of the model. A grid, whose steps are costly, takes the first four."""

_NUDGE = 1e-9


class FmuProbes(Probes):
    """An FMU that has just started knows one value of each input, for its past and its future."""

    def as_taken(self, inputs: Arrays) -> Arrays:
        signature = self.step.model.signature
        if not signature.inputs:
            return inputs
        u = np.tile(inputs["u"][:, : len(signature.recorded_inputs)], 1 + signature.past_inputs)
        return inputs | {name: u for name in ("u", "u_next") if name in inputs}

    def expected(self, inputs: Arrays) -> Arrays:
        return super().expected(self.as_taken(inputs))

    def outside(self) -> list[Arrays]:
        """Without the parameters at which the step is too long, since an FMU divides it."""
        clock, batches = clock_of(self.step), super().outside()
        if not clock.unit:
            return batches
        with np.errstate(invalid="ignore"):
            kept = [~(each["dt"] > clock.longest_at(self.step, each)) for each in batches]
        return [rows(each, keep) for each, keep in zip(batches, kept, strict=True) if keep.any()]


def fmu_checks(probes: Probes, path: Path, tolerance: float) -> dict[str, Check]:
    checks = {"clock": _communication(probes, path, tolerance)}
    if (field := Field.of(probes.step)) and offers_model_exchange(path):
        checks["field"] = _field(probes, field, path, tolerance)
    return checks


class _Call(NamedTuple):
    """A communication step of `steps` steps of `dt`. The drive has its inputs and parameters."""

    steps: int
    dt: float
    drive: Arrays


def _communication(probes: Probes, path: Path, tolerance: float) -> Check:
    """Communication steps of many model steps, with other inputs and parameters in each."""
    calls = list(_calls(probes))
    expected = _path_in_jax(probes, calls)
    reached = np.isfinite(expected[..., 0]).sum(0)
    row, found = int(reached.argmax()), []
    with hosted(path, probes.step) as host:
        host.start(probes.inputs, row)
        for call in calls:
            host.set_inputs(call.drive, row)
            found.append(host.advance(call.steps * call.dt))
    error = largest_error(np.array(found) - expected[:, row], expected[:, row], probes.unit)
    longest = max((call.steps for call in calls[: reached[row]]), default=0)
    return Check(error, tolerance, f"communication steps of up to {longest} of the model's")


def _calls(probes: Probes) -> Iterator[_Call]:
    step, clock, batch = probes.step, clock_of(probes.step), len(probes.inputs["x"])
    for i, count in enumerate(_COMMUNICATION_STEPS[: None if step.model.dim <= SHORT_STATE else 4]):
        drive = rows(probes.inputs, np.roll(np.arange(batch), i))
        if "parameters" in drive:  # They set the step, which a batch shares.
            drive["parameters"] = drive["parameters"][[0] * batch]
        if clock.fixed:
            yield _Call(count, clock.longest, drive)
        elif clock.longest == NO_LONGEST_STEP:
            yield _Call(1, float(drive["dt"]), drive)
        else:  # Only of steps that are all but the longest would the FMU take no fewer.
            yield _Call(count, (1 - 1e-9) * clock.longest_at(step, drive)[0], drive)


def _path_in_jax(probes: Probes, calls: list[_Call]) -> np.ndarray:
    """The states after each communication step, NaN from where an orbit is no longer regular."""
    batch, path = len(probes.inputs["x"]), []
    twice = np.tile(np.arange(batch), 2)
    inputs = rows(probes.as_taken(probes.inputs), twice)
    inputs["x"][batch:] += _NUDGE * probes.reach * np.random.default_rng(2).uniform(-1, 1)
    time = inputs.get("t", np.zeros(()))
    for count, dt, drive in calls:
        drive = rows(drive, twice)
        for i in range(count):
            # The time rounds as the FMU's does, which matters where it is large.
            now: Any = {
                "dt": np.asarray(dt),
                "t": time + i * dt,
                "parameters": drive.get("parameters"),
            }
            inputs = {k: now.get(k, v) for k, v in _after(inputs, drive, probes.step).items()}
            inputs["x"] = Probes.expected(probes, inputs)["x_next"]
        time = time + count * dt
        x, twins = np.split(inputs["x"], 2)
        regular = (np.abs(x - twins) < MAX_GROWTH * _NUDGE * probes.reach).all(1)
        inputs["x"][~regular[twice]] = np.nan
        path.append(inputs["x"][:batch].copy())
    return np.array(path)


def _after(inputs: Arrays, drive: Arrays, step: Step) -> Arrays:
    """The inputs of the next step, in which the drive's are the newest."""
    width = len(step.model.signature.recorded_inputs)
    inputs, u = dict(inputs), inputs.get("u")
    for name in ("u", "u_next"):
        if name in inputs and u is not None:
            inputs[name] = u = np.hstack([drive["u"][:, :width], u[:, :-width]])
    return inputs


def _field(probes: Probes, field: Field, path: Path, tolerance: float) -> Check:
    """The derivatives of Model Exchange, and a directional derivative of them."""
    batch = len(probes.inputs["x"])
    seeds = np.random.default_rng(3).uniform(-1, 1, (batch, *field.inputs["seed"]))
    seeds[:, : field.model.dim] *= probes.reach
    inputs = probes.inputs | {"seed": seeds}
    with jax.enable_x64(True):
        outputs = jax.jit(jax.vmap(field))(*(inputs[name] for name in field.inputs))
    expected, found = np.stack(outputs, axis=1), []
    with hosted(path, probes.step, model_exchange=True) as host:
        for row, seed in enumerate(seeds):
            host.start(inputs, row)
            found.append([host.derivatives(), host.change_of_derivatives(seed)])
    expected[~np.isfinite(expected).all(2)] = np.nan  # The FMU refuses the whole vector.
    fastest = np.nan_to_num(np.abs(expected) / probes.unit).max((0, 2), keepdims=True)
    error = largest_error(np.array(found) - expected, expected, probes.unit * fastest + 1e-300)
    return Check(error, tolerance, f"{batch} states in Model Exchange, with derivatives")
