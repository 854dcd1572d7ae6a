"""Timing a model's exported C in a loop that is itself C."""

import ctypes
import tempfile
import time
from pathlib import Path

import numpy as np

from sympzoo.export.c_source import write_c
from sympzoo.export.compiler import compile_c
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step

LOOP = """
#include "step.h"
void run(int states, int steps, double dt, double *x)
{
    for (int i = 0; i < states; i++, x += STEP_DIM)
        for (int k = 0; k < steps; k++)
#ifdef STEP_DT
            step_advance(x, x);
#else
            step_advance(x, dt, x);
#endif
}
"""


class CompiledLoop:
    """Each state's steps follow one another, as in a simulator, so they cannot overlap."""

    def __init__(self, model, **options):
        step = Step(model, Options(**options))
        with tempfile.TemporaryDirectory() as scratch:
            source, loop, library = (
                Path(scratch, name) for name in ("step.c", "loop.c", "loop.so")
            )
            write_c(step, build_graph(step), source)
            loop.write_text(LOOP)
            compile_c([source, loop], library, "-shared", "-fPIC")
            self._run = ctypes.CDLL(library).run

    def __call__(self, x, steps, dt=0.0):
        x = np.array(x, np.float64, ndmin=2)
        self._run(len(x), steps, ctypes.c_double(dt), x.ctypes)
        return x


def best_seconds(functions, rounds=15, seconds=0.004):
    """The CPU time of one call of each function: the best of some rounds, taken in turn."""

    def timed(function, calls):
        begun = time.process_time()
        for _ in range(calls):
            function()
        return (time.process_time() - begun) / calls

    calls = [1 + int(seconds / min(timed(each, 1), timed(each, 1))) for each in functions]
    return np.min([list(map(timed, functions, calls)) for _ in range(rounds)], axis=0)
