"""Running an FMU in FMPy, with each call made when the standard permits it."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.export.fmi.platforms import import_fmpy, library_path, this_platform
from sympzoo.export.interface import Arrays, Engines, Step

# FMPy changes the working directory while it loads a library, and then changes it back.
_LOADING = threading.Lock()


class Host:
    """One instance of an FMU. A call that the FMU refuses gives NaN."""

    def __init__(self, unit: Any, description: Any, step: Step) -> None:
        references = {each.name: each.valueReference for each in description.modelVariables}
        signature, self._unit = step.model.signature, unit
        self._states = [references[name] for name in signature.states]
        self._inputs = [references[name] for name in signature.recorded_inputs]
        self._parameters = [references[name] for name in step.options.parameters]
        self._derivatives = [each.variable.valueReference for each in description.derivatives]
        self._refusal = import_fmpy().fmi1.FMICallException
        self._refused = [np.nan] * len(self._states)

    def start(self, inputs: Arrays, row: int) -> None:
        """Begin a run from one state of a batch."""
        self._time = float(inputs["t"][row]) if "t" in inputs else 0.0
        self._unit.reset()
        self._unit.setupExperiment(startTime=self._time)
        self._unit.setReal(self._states, inputs["x"][row])
        self._unit.enterInitializationMode()
        self.set_inputs(inputs, row)
        self._unit.exitInitializationMode()

    def default_run(self, start: float, dt: float, most: int) -> int:
        """How many steps the FMU takes from its own start values before it refuses one."""
        self._time = start
        self._unit.setupExperiment(startTime=start)
        self._unit.enterInitializationMode()
        self._unit.exitInitializationMode()
        return next((i for i in range(most) if np.isnan(self.advance(dt)[0])), most)

    def set_inputs(self, inputs: Arrays, row: int) -> None:
        if self._inputs:
            self._unit.setReal(self._inputs, inputs["u"][row, : len(self._inputs)])
        if self._parameters:
            self._unit.setReal(self._parameters, inputs["parameters"][row])

    def advance(self, length: float) -> Sequence[float]:
        """The state after a communication step."""
        with contextlib.suppress(self._refusal):
            self._unit.doStep(self._time, length)
            self._time += length
            return self._unit.getReal(self._states)
        return self._refused

    def derivatives(self) -> Sequence[float]:
        with contextlib.suppress(self._refusal):
            return self._unit.getReal(self._derivatives)
        return self._refused

    def change_of_derivatives(self, seed: np.ndarray) -> Sequence[float]:
        with contextlib.suppress(self._refusal):
            known = self._states + self._inputs + self._parameters
            return self._unit.getDirectionalDerivative(self._derivatives, known, seed)
        return self._refused


def offers_model_exchange(path: Path) -> bool:
    return import_fmpy().read_model_description(path).modelExchange is not None


@contextlib.contextmanager
def hosted(path: Path, step: Step, *, model_exchange: bool = False) -> Iterator[Host]:
    """An instance of an FMU, which may be a file or unpacked."""
    fmpy = import_fmpy()
    description = fmpy.read_model_description(path, validate_model_structure=True)
    prefix = description.coSimulation.modelIdentifier
    kind = fmpy.fmi2.FMU2Model if model_exchange else fmpy.fmi2.FMU2Slave
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = str(path) if path.is_dir() else fmpy.extract(path, scratch)
        with _LOADING:
            unit = kind(
                guid=description.guid,
                modelIdentifier=prefix,
                unzipDirectory=folder,
                libraryPath=str(Path(folder, library_path(this_platform(), prefix))),
            )
        # These callbacks have no logger. FMPy would keep one of ours for every FMU of the process.
        unit.instantiate(callbacks=fmpy.fmi2.fmi2CallbackFunctions())
        try:
            yield Host(unit, description, step)
        finally:
            unit.freeInstance()


@contextlib.contextmanager
def fmu_engines(path: Path, step: Step) -> Engines:
    def run(inputs: Arrays) -> list[np.ndarray]:
        x_next = np.empty_like(inputs["x"])
        for row in range(len(x_next)):
            host.start(inputs, row)
            x_next[row] = host.advance(step.options.dt or float(inputs["dt"]))
        return [x_next]

    with hosted(path, step) as host:
        yield {"FMPy": run}
