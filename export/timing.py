"""Timing a model's exported C in a loop that is itself C."""

import ctypes
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.export.c_source import render, write_c
from sympzoo.export.compiler import compile_c
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step
from sympzoo.models.model import Model

NATIVE = ("-O3", "-march=native", "-ffp-contract=fast")
"""The flags with which a batch runs fastest on the machine that compiles it.

The last is gcc's default, which `-std=c99` turns off.
"""


class CompiledLoop:
    """Runs of a model that takes no inputs, from the time zero, in float64.

    Args:
        flags: For the compiler, after its -O2.
        options: Those of an export.
    """

    def __init__(self, model: Model, *, flags: Sequence[str] = (), **options: Any) -> None:
        step = Step(model, Options(**options))
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            source, loop, library = (
                Path(scratch, name) for name in ("step.c", "loop.c", "loop.so")
            )
            write_c(step, build_graph(step), source)
            render("loop.c", loop, {"step": step})
            compile_c([source, loop], library, "-shared", "-fPIC", *flags)
            self._library = ctypes.CDLL(str(library))
        self._fixed_step = step.options.dt

    def __call__(self, x: Any, calls: int, dt: float = 0.0) -> np.ndarray:
        """Each state's steps follow one another, as in a simulator, so they cannot overlap."""
        return self._run(self._library.one_by_one, x, calls, dt)

    def batch(self, x: Any, calls: int, dt: float = 0.0) -> np.ndarray:
        """All the states take each step together, as an ensemble does."""
        return self._run(self._library.together, x, calls, dt)

    def _run(self, loop: Any, x: Any, calls: int, dt: float) -> np.ndarray:
        x = np.array(x, np.float64, ndmin=2, order="C")
        times = np.zeros(len(x))
        loop(len(x), calls, ctypes.c_double(self._fixed_step or dt), x.ctypes, times.ctypes)
        return x


def best_seconds(
    functions: Sequence[Callable[[], Any]], rounds: int = 15, seconds: float = 0.004
) -> np.ndarray:
    """The CPU time of one call of each function: the best of some rounds, taken in turn."""
    # Windows counts CPU time in ticks of 16 ms, though it reports a finer resolution.
    seconds = max(seconds, 20 * _tick())

    def timed(function: Callable[[], Any]) -> float:
        begun, calls = time.process_time(), 0
        while (spent := time.process_time() - begun) < seconds:
            for _ in range(burst := 1 + calls // 4):
                function()
            calls += burst
        return spent / calls

    return np.min([list(map(timed, functions)) for _ in range(rounds)], axis=0)


def _tick() -> float:
    """The least CPU time that the clock shows."""
    begun = time.process_time()
    while (now := time.process_time()) == begun:
        pass
    return now - begun
