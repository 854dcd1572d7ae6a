"""The FMU in FMPy's own simulation loop."""

import fmpy
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from support import assert_close, random_model

import sympzoo as sz

START = {"q1": 0.3, "p1": -0.2}


@pytest.fixture(scope="module")
def model():
    model = random_model("phnn", dim=2, inputs=1, force="time")
    return model.with_limits(sz.Limits(dt=(0.06, 0.1), inputs=((-1, 1),)))


@pytest.fixture(scope="module")
def fmus(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmus")
    kinds = {"fixed": 0.1, "ranged": None}
    return {k: sz.export.to_fmu(model, folder / f"{k}.fmu", dt=dt).path for k, dt in kinds.items()}


def simulated(path, interval, u=0.5, log=None):
    table = fmpy.simulate_fmu(
        path,
        start_time=1.0,
        stop_time=1.0 + 4 * interval,
        output_interval=interval,
        start_values=START | {"u1": u},
        logger=lambda *arguments: log.append(arguments[-1].decode()),
    )
    return np.column_stack([table[name] for name in START])


def test_it_is_valid(fmus):
    assert validate_fmu(str(fmus["fixed"])) == []


@pytest.mark.parametrize(
    ("kind", "interval", "parts"), [("fixed", 0.1, 1), ("fixed", 0.3, 3), ("ranged", 0.25, 3)]
)
def test_a_communication_step_is_divided_into_the_models(model, fmus, kind, interval, parts):
    x0, options = list(START.values()), {"steps": 4 * parts, "every": parts, "t0": 1.0, "u": [0.5]}
    expected = sz.simulate(model, x0, interval / parts, **options)
    assert_close(simulated(fmus[kind], interval), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "interval", "u", "message"),
    [
        ("fixed", 0.25, 0.5, "0.25 is no whole number of the model's steps, which are 0.1 long"),
        ("ranged", 0.11, 0.5, "which are 0.06 to 0.1 long"),
        ("fixed", 0.1, 1.5, "outside the model's limits"),
    ],
)
def test_a_step_that_it_cannot_take_is_an_error_with_a_reason(fmus, kind, interval, u, message):
    log = []
    with pytest.raises(FMICallException):
        simulated(fmus[kind], interval, u, log)
    assert message in log[0]


def test_a_host_can_go_back_to_a_saved_state(fmus, tmp_path):
    description = fmpy.read_model_description(fmus["fixed"])
    unit = fmpy.instantiate_fmu(fmpy.extract(fmus["fixed"], tmp_path), description)
    unit.enterInitializationMode()
    unit.exitInitializationMode()
    before, saved = unit.getReal([0, 1]), unit.getFMUstate()
    unit.doStep(0.0, 0.1)
    assert unit.getReal([0, 1]) != before
    unit.setFMUstate(saved)
    assert unit.getReal([0, 1]) == before
    unit.freeFMUstate(saved)
    unit.freeInstance()
