"""The limits of a designed model: its region, and as much around it as the true flow bears out."""

import functools
from typing import Any

import numpy as np

from sympzoo.analysis.classical import dop853
from sympzoo.design.sizing import Sized
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.systems.regions import Box
from sympzoo.systems.system import System
from sympzoo.training.limits.builder import limited_to_region

_SUBSTEPS = [2**k for k in range(1, 9)]
_FINER = 1e-3  # The flow that judges the model has at most this share of its error.


def limited(best: Sized) -> Model:
    sizing, region = best.sizing, best.sizing.truth.region
    system, known = sizing.truth.member(), sizing.validation
    allowed = max(_FINER * best.error, 1e-14 * np.abs(known.x).max())
    for substeps in _SUBSTEPS:
        flow = functools.partial(_flow, system, substeps)
        if np.abs(flow(known) - known.x_next).max() <= allowed:
            break
    return limited_to_region(
        best.model,
        known,
        flow,
        steps=sizing.steps,
        states=sizing.pool.x,
        parameters=sizing.pool.drive.parameters,
        whole_box=isinstance(region, Box) and region.energy_below is None,
    )


@np.errstate(all="ignore")
def _flow(system: System, substeps: int, starts: Pair) -> np.ndarray:
    """In fixed substeps, since beyond the region an adaptive solver may stop at a singularity.

    A step that passes near one comes out wrong, and so counts against the model as it should.
    """
    members, (x, _, dt, drive, _) = system.with_parameters(**starts.drive.parameters or {}), starts
    h, t = dt[:, None] / substeps, 0.0 if drive.t is None else drive.t[:, None]

    def field(z: Any, t: Any) -> Any:
        return members.vector_field(z, t[:, 0])

    for i in range(substeps):
        x = dop853(field, x, t + i * h, h)
    return x
