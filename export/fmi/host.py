"""Running an FMU as a host would, with each call made when the standard permits it.

FMPy reads and validates the description, but does not load the library. It would change the working
directory of every thread meanwhile, and keep our logger for every other FMU of the process.
"""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from ctypes import CDLL, byref, c_double, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.export.fmi.platforms import import_fmpy, library_path, this_platform
from sympzoo.export.interface import Arrays, Engines, Step
from sympzoo.models.errors import SympzooError

_MODEL_EXCHANGE, _CO_SIMULATION = 0, 1


class Host:
    """One instance of an FMU. A step or a derivative that the FMU refuses is NaN."""

    def __init__(self, library: CDLL, instance: c_void_p, description: Any, step: Step) -> None:
        references = {each.name: each.valueReference for each in description.modelVariables}
        signature, self._library, self._instance = step.model.signature, library, instance
        self._states = [references[name] for name in signature.states]
        self._inputs = [references[name] for name in signature.recorded_inputs]
        self._outputs = [references[name] for name in signature.outputs]
        self._parameters = [references[name] for name in step.options.parameters]
        self._derivatives = [each.variable.valueReference for each in description.derivatives]

    def start(self, inputs: Arrays, row: int) -> None:
        """Begin a run from one state of a batch."""
        self._set_up(float(inputs["t"][row]) if "t" in inputs else 0.0)
        self._set(self._states, inputs["x"][row])
        self._call("EnterInitializationMode")
        self.set_inputs(inputs, row)
        self._call("ExitInitializationMode")

    def default_run(self, start: float, dt: float, most: int) -> int:
        """How many steps the FMU takes from its own start values before it refuses one."""
        self._set_up(start)
        self._call("EnterInitializationMode")
        self._call("ExitInitializationMode")
        return next((i for i in range(most) if np.isnan(self.advance(dt)[0])), most)

    def set_inputs(self, inputs: Arrays, row: int) -> None:
        if self._inputs:
            self._set(self._inputs, inputs["u"][row, : len(self._inputs)])
        if self._parameters:
            self._set(self._parameters, inputs["parameters"][row])

    def advance(self, length: float) -> np.ndarray:
        """The state after a communication step."""
        start: float = self._time
        self._time: float = start + length
        if not self._call("DoStep", c_double(start), c_double(length), True):
            return np.full(len(self._states), np.nan)
        return self._get("GetReal", self._states)

    def outputs(self) -> np.ndarray:
        return self._get("GetReal", self._outputs)

    def derivatives(self) -> np.ndarray:
        return self._get("GetReal", self._derivatives)

    def change_of_derivatives(self, seed: np.ndarray) -> np.ndarray:
        known = _listed(self._states + self._inputs + self._parameters)
        return self._get("GetDirectionalDerivative", self._derivatives, *known, _reals(seed))

    def _set_up(self, start: float) -> None:
        self._time = start
        self._call("Reset")
        self._call("SetupExperiment", False, c_double(0), c_double(start), False, c_double(0))

    def _set(self, references: Sequence[int], values: np.ndarray) -> None:
        self._call("SetReal", *_listed(references), _reals(values))

    def _get(self, function: str, references: Sequence[int], *arguments: Any) -> np.ndarray:
        values = np.empty(len(references))
        if not self._call(function, *_listed(references), *arguments, values.ctypes):
            values[:] = np.nan
        return values

    def _call(self, function: str, *arguments: Any) -> bool:
        """Whether the FMU answers fmi2OK."""
        return getattr(self._library, f"fmi2{function}")(self._instance, *arguments) == 0


def _listed(references: Sequence[int]) -> tuple[Any, c_size_t]:
    return np.array(references, np.uintc).ctypes, c_size_t(len(references))


def _reals(values: np.ndarray) -> Any:
    return np.array(values, np.float64).ctypes


def offers_model_exchange(path: Path) -> bool:
    return import_fmpy().read_model_description(path).modelExchange is not None


@contextlib.contextmanager
def hosted(path: Path, step: Step, *, model_exchange: bool = False) -> Iterator[Host]:
    """An instance of an FMU, which may be a file or unpacked."""
    fmpy = import_fmpy()
    description = fmpy.read_model_description(path, validate_model_structure=True)
    with contextlib.ExitStack() as stack:
        if not path.is_dir():
            path = Path(fmpy.extract(path, stack.enter_context(tempfile.TemporaryDirectory())))
        file = path / library_path(this_platform(), description.coSimulation.modelIdentifier)
        if not file.is_file():
            raise SympzooError(f"The FMU has no library for this platform, {this_platform()}.")
        library = CDLL(str(file))
        stack.callback(fmpy.freeLibrary, library._handle)
        library.fmi2Instantiate.restype = c_void_p
        kind = _MODEL_EXCHANGE if model_exchange else _CO_SIMULATION
        guid, no_callbacks = description.guid.encode(), fmpy.fmi2.fmi2CallbackFunctions()
        address = library.fmi2Instantiate(b"check", kind, guid, b"", byref(no_callbacks), 0, 0)
        if not address:
            raise SympzooError("The FMU's library does not belong to its description.")
        stack.callback(library.fmi2FreeInstance, c_void_p(address))
        yield Host(library, c_void_p(address), description, step)


@contextlib.contextmanager
def fmu_engines(path: Path, step: Step) -> Engines:
    def run(inputs: Arrays) -> list[np.ndarray]:
        x_next = np.empty_like(inputs["x"])
        y = np.empty((len(x_next), step.model.output_count))
        for row in range(len(x_next)):
            host.start(inputs, row)
            y[row] = host.outputs()
            x_next[row] = host.advance(step.options.dt or float(inputs["dt"]))
        return [x_next, np.where(np.isnan(x_next[:, :1]), np.nan, y)][: len(step.outputs)]

    with hosted(path, step) as host:
        yield {"co-simulation": run}
