"""The FMU in FMPy's own simulation loop, and under a host that breaks the rules."""

import ctypes
import gc
import re
import shutil
import sys
import zipfile
from unittest import mock

import fmpy
import jax
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from support import assert_close, random_model

import sympzoo as sz
from sympzoo.export import c_single, compiler
from sympzoo.export.fmi import archive
from sympzoo.export.fmi.host import Host
from sympzoo.models.cards.parameters import Parameter, Similarity

START = {"q1": 0.3, "p1": -0.2}
X0 = list(START.values())


@pytest.fixture(scope="module")
def model():
    model = random_model(
        "phnn", dim=2, inputs=1, force="time", energy=lambda x: (x @ x + 1) ** 0.75
    )
    limits = sz.Limits(dt=(0.06, 0.1), states=((-9, 9),), inputs=((-1, 3),), time=(0, 60))
    return model.with_card(dt=0.1, limits=limits)


@pytest.fixture(scope="module")
def lagging():
    """With the step that a short recording at 60 Hz gives, and two past values of two inputs."""
    dt, names = 1 / 60 + 3e-7, ("a", "b", "a_lag1", "b_lag1", "a_lag2", "b_lag2")
    model = random_model("neural_ode", 2, inputs=6, smooth_inputs=True, integrator="rk4", width=3)
    limits = sz.Limits(dt=(dt, dt), dt_tolerance=4e-7, inputs=((-1, 1), (0.5, 1.5)) * 3)
    model = model.with_card(state_names=tuple(START), input_names=names, past_inputs=2)
    return model.with_card(dt=dt, limits=limits)


@pytest.fixture(scope="module")
def fmus(model, lagging, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmus")
    kinds = {"fixed": (model, 0.1), "ranged": (model, None), "lagging": (lagging, None)}
    return {
        kind: sz.export.to_fmu(each, folder / f"{kind}.fmu", dt=dt).path
        for kind, (each, dt) in kinds.items()
    }


@pytest.fixture
def started(fmus, tmp_path):
    """Makes an instance that has been initialised at START."""

    def start(kind, interface="CoSimulation"):
        description = fmpy.read_model_description(fmus[kind])
        unit = fmpy.instantiate_fmu(fmpy.extract(fmus[kind], tmp_path), description, interface)
        units.append(unit)
        unit.setReal([0, 1], X0)
        unit.enterInitializationMode()
        unit.exitInitializationMode()
        return unit

    units = []
    yield start
    for unit in units:
        unit.freeInstance()


def simulated(path, interval, inputs=None, **options):
    table = fmpy.simulate_fmu(
        path,
        start_time=1.0,
        stop_time=1.0 + 4 * interval,
        output_interval=interval,
        start_values=START | (inputs or {}),
        **options,
    )
    return np.column_stack([table[name] for name in START])


@pytest.mark.parametrize("kind", ["fixed", "ranged", "lagging"])
def test_it_is_valid_and_its_default_run_works(fmus, kind):
    assert validate_fmu(str(fmus[kind])) == []
    assert len(fmpy.simulate_fmu(fmus[kind])) == 501
    co_simulation = fmpy.read_model_description(fmus[kind]).coSimulation
    assert co_simulation.canHandleVariableCommunicationStepSize == (kind == "ranged")


def test_the_default_run_ends_within_the_limits(tmp_path):
    drifting = random_model("neural_ode", 2, integrator="rk4", width=1)
    path = sz.simulate(drifting, [0, 0], 0.1, steps=40)
    reach = float(np.abs(path).max())
    limited = drifting.with_card(dt=0.1, limits=sz.Limits(states=((-reach / 2, reach / 2),)))
    table = fmpy.simulate_fmu(sz.export.to_fmu(limited, tmp_path / "a.fmu", dt=0.1).path)
    assert len(table) == np.argmax(np.abs(path).max(1) > reach / 2) > 2


def test_variables_have_ranges_and_an_input_starts_at_zero_if_it_may(fmus):
    def variables(kind):
        listed = fmpy.read_model_description(fmus[kind]).modelVariables
        return {v.name: [each and float(each) for each in (v.start, v.min, v.max)] for v in listed}

    assert variables("fixed")["q1"] == [0, -9, 9]
    assert variables("fixed")["u1"] == [0, -1, 3]
    assert list(variables("lagging")) == ["q1", "p1", "a", "b"]
    assert variables("lagging")["b"] == [1, 0.5, 1.5]


@pytest.mark.parametrize(
    ("kind", "interval", "parts"),
    [
        ("fixed", 0.1, 1),
        ("fixed", 0.3, 3),
        ("ranged", 0.25, 3),
        ("ranged", 0.1, 1),
        ("ranged", 0.06, 1),
    ],
)
def test_a_communication_step_is_divided_into_the_models(model, fmus, kind, interval, parts):
    options = {"steps": 4 * parts, "every": parts, "t0": 1.0, "u": [0.5]}
    expected = sz.simulate(model, X0, interval / parts, **options)
    assert_close(simulated(fmus[kind], interval, {"u1": 0.5}), expected, atol=1e-12)


def test_an_estimated_step_is_taken_in_full_with_its_past_inputs(lagging, started):
    unit, counts = started("lagging"), [1, 1, 60, 2]
    inputs = np.random.default_rng(0).uniform(0.5, 1, (4, 2))
    recording = np.repeat(inputs, counts, axis=0)
    x = X0
    for k, now in enumerate(recording):
        before = [recording[max(k - lag, 0)] for lag in (1, 2)]
        x = lagging(x, u=np.hstack([now, *before]), u_next=np.hstack([now, now, before[0]]))
    for start, count, now in zip(np.cumsum([0, *counts]), counts, inputs, strict=False):
        unit.setReal([2, 3], now)
        unit.doStep(start / 60, count / 60)
    assert_close(unit.getReal([0, 1]), x, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "interval", "inputs", "message"),
    [
        ("fixed", 0.25, {}, "0.25 is no whole number of the model's steps, which are 0.1 long"),
        ("lagging", 0.017, {}, "0.017 is no whole number"),
        ("lagging", 1.001, {}, "1.001 is no whole number"),
        ("ranged", 0.11, {}, "which are 0.06 to 0.1 long"),
        ("fixed", 0.1, {"u1": 3.5}, "u1 = 3.5 is outside the model's limits (at most 3)"),
    ],
)
def test_a_refused_step_logs_its_reason(fmus, capsys, kind, interval, inputs, message):
    gc.collect()  # A logger that the export had left in FMPy would now be freed memory.
    with pytest.raises(FMICallException):
        simulated(fmus[kind], interval, inputs)
    assert message in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "sound", "faulty", "check"),
    [
        ("lagging", "i < count;", "i < count - (count > 50);", "clock"),
        ("lagging", "!next.has_stepped", "1", "clock"),
        ("fixed", "+= direction[i]", "+= (known[i] < DIM) * direction[i]", "field"),
    ],
)
def test_parity_finds_a_fault_around_a_sound_step(
    model, lagging, fmus, tmp_path, source, sound, faulty, check
):
    root = tmp_path / "unpacked"
    shutil.unpack_archive(fmus[source], root, "zip")
    wrapper = root / "sources" / "fmu.c"
    wrapper.write_text(wrapper.read_text().replace(sound, faulty))
    shutil.rmtree(root / "binaries")
    archive._build_libraries(root, source, ())
    path = shutil.move(shutil.make_archive(tmp_path / "a", "zip", root), tmp_path / "a.fmu")
    report = sz.export.check_parity(lagging if source == "lagging" else model, path)
    assert [name for name, each in report.checks.items() if not each.passed] == [check]


def test_model_exchange_follows_the_vector_field(model, fmus):
    fine = model.with_integrator("gauss4", substeps=8)
    expected = sz.simulate(fine, X0, 0.1, steps=20, every=5, t0=1.0, u=[0.5])
    options = {"fmi_type": "ModelExchange", "relative_tolerance": 1e-11}
    assert_close(simulated(fmus["fixed"], 0.5, {"u1": 0.5}, **options), expected, atol=1e-7)
    assert fmpy.read_model_description(fmus["lagging"]).modelExchange is None


def test_model_exchange_runs_to_the_last_time_and_no_further(fmus, started):
    assert fmpy.simulate_fmu(fmus["fixed"], stop_time=60, fmi_type="ModelExchange")[-1][0] == 60
    unit = started("fixed", "ModelExchange")
    unit.setTime(61)
    with pytest.raises(FMICallException, match="discard"):
        unit.getReal([3])


def test_directional_derivatives(model, started):
    unit = started("fixed")
    unit.setReal([2], [0.5])
    by_x, by_u = jax.jacfwd(model.vector_field, (0, 2))(np.array(X0), 0.0, np.array([0.5]))
    found = [unit.getDirectionalDerivative([0, 1, 3, 4], [known], [1.0]) for known in range(3)]
    assert_close(np.transpose(found), np.block([[np.eye(2, 3)], [by_x, by_u]]), atol=1e-13)


def with_units(model):
    """As a pendulum, whose momentum and time have units in its mass and its length."""
    positive = Parameter(value=1.0, low=0.0, nonzero=True)
    units = Similarity(states=({}, {"mass": 1, "length": 1.5}), time={"length": 0.5})
    return model.with_card(parameters={"mass": positive, "length": positive}, similarity=units)


def test_a_host_tunes_a_parameter_and_the_steps_follow(tmp_path, capsys):
    model = random_model("p_sympnet", 2, layers=2)
    model = with_units(model.with_card(dt=0.1, limits=sz.Limits(dt=(0, 0.1), states=((-2, 2),))))
    path = sz.export.to_fmu(model, tmp_path / "a.fmu", parameters=["length"]).path
    assert validate_fmu(str(path)) == []
    description = fmpy.read_model_description(path)
    q, p, length = description.modelVariables
    assert (length.variability, length.start, length.min, length.max) == (
        "tunable",
        "1.0",
        "0.0",
        None,
    )
    assert (q.max, p.max) == ("2.0", None)

    unit, x = fmpy.instantiate_fmu(fmpy.extract(path, tmp_path / "a"), description), X0
    unit.setReal([0, 1], X0)
    unit.enterInitializationMode()
    unit.exitInitializationMode()
    for start, value, parts in ((0.0, 1.0, 2), (0.2, 0.25, 4), (0.4, 4.0, 1)):
        unit.setReal([2], [value])
        unit.doStep(start, 0.2)
        x = sz.simulate(model.with_parameters(length=value), x, 0.2 / parts, steps=parts)[-1]
    assert_close(unit.getReal([0, 1]), x, atol=1e-13)
    unit.setReal([2], [-1.0])
    with pytest.raises(FMICallException):
        unit.doStep(0.6, 0.2)
    assert "length = -1 is outside the model's limits (at least 0)" in capsys.readouterr().out
    unit.freeInstance()


def test_one_step_that_would_change_with_a_parameter_is_refused(tmp_path):
    model = with_units(random_model("p_sympnet", 2, layers=1).with_limits(sz.Limits(dt=(0.1, 0.1))))
    with pytest.raises(sz.SympzooError, match="one step, which changes with length"):
        sz.export.to_fmu(model, tmp_path / "a.fmu", parameters=["mass", "length"])


def test_model_exchange_takes_parameters(tmp_path):
    def energy(x, *, k):
        return (x[1] ** 2 + k * x[0] ** 2) / 2

    terms = {"energy": energy, "integrator": "rk4", "parameters": {"k": (1, 0.5, 5)}}
    path = tmp_path / "a.fmu"
    sz.export.to_fmu(sz.create("hnn", 2, **terms), path, dt=0.1, parameters=["k"])
    options = {"fmi_type": "ModelExchange", "relative_tolerance": 1e-10}
    t = 0.5 * np.arange(5)
    found = simulated(path, 0.5, {"k": 4}, **options)
    assert_close(found[:, 0], 0.3 * np.cos(2 * t) - 0.1 * np.sin(2 * t), atol=1e-7)


def test_a_large_model_works_in_memory_of_its_own(tmp_path):
    model = random_model("neural_ode", 2, integrator="rk4", width=2)
    with mock.patch.multiple(c_single, MAX_STACK_BYTES=0, MAX_SPELLED_OUT=0):
        path = sz.export.to_fmu(model, tmp_path / "a.fmu").path
    for part in ("model", "field"):
        assert b"_WORK_BYTES" in zipfile.ZipFile(path).read(f"sources/a_{part}.h")


def test_a_force_with_no_derivative_still_exports(tmp_path):
    backwards_only = jax.custom_vjp(jax.numpy.tanh)
    backwards_only.defvjp(lambda v: (jax.numpy.tanh(v), None), lambda _, g: (g,))
    model = sz.load("forced_oscillator").with_integrator("rk4")
    with pytest.warns(UserWarning, match="co-simulation alone"):
        smooth = model.with_force(lambda x, t: -backwards_only(x[1]))
        assert "field" not in sz.export.to_fmu(smooth, tmp_path / "a.fmu", dt=0.1).checks
    contact = model.with_force(lambda x, t: -jax.numpy.sqrt(jax.numpy.maximum(x[0], 0) ** 3))
    assert sz.export.to_fmu(contact, tmp_path / "b.fmu", dt=0.1).checks["field"].passed


def test_a_host_can_go_back_to_a_saved_state(started):
    unit, ends = started("lagging"), []
    unit.doStep(0.0, 1 / 60)
    saved = unit.getFMUstate()
    for _ in range(2):
        unit.setFMUstate(saved)
        unit.setReal([2], [0.7])
        unit.doStep(1 / 60, 2 / 60)
        ends.append(unit.getReal([0, 1]))
    unit.freeFMUstate(saved)
    assert ends[0] == ends[1] != X0


@pytest.mark.parametrize("interface", ["CoSimulation", "ModelExchange"])
def test_no_null_pointer_is_followed(fmus, started, interface):
    unit = started("fixed", interface)
    source = zipfile.ZipFile(fmus["fixed"]).read("sources/fmu.c").decode()
    functions = re.findall(r"^fmi2Status (fmi2\w+)\(fmi2Component c,? ?([^)]*)\)", source, re.M)
    assert len(functions) == 40
    for name, listed in functions:
        parameters = listed.split(",") if listed else []
        pointers = [bool(re.search(r"\[|\*|FMUstate", each)) for each in parameters]
        arguments = [None if pointer else ctypes.c_size_t(2) for pointer in pointers]
        harmless = name in ("fmi2FreeFMUstate", "fmi2SetDebugLogging", "fmi2GetEventIndicators")
        assert unit.dll[name](None, *arguments) == 3 or name == "fmi2FreeFMUstate"
        if any(pointers):
            status = unit.dll[name](ctypes.c_void_p(unit.component), *arguments)
            assert status == (0 if harmless else 3), name


def test_our_own_check_sets_no_input_too_early_and_stays_in_its_folder(model, fmus, monkeypatch):
    calls, call = [], Host._call

    def logged(unit, name, *arguments):  # There are two states, and one input.
        if name != "SetReal" or arguments[1].value == 1:
            calls.append(name)
        return call(unit, name, *arguments)

    monkeypatch.setattr(Host, "_call", logged)
    monkeypatch.delattr("os.chdir")  # It would misplace the files that other threads write.
    assert sz.export.check_parity(model, fmus["fixed"]).passed
    runs = " ".join(calls).split("Reset")[1:]
    assert runs
    assert all(run.index("EnterInitializationMode") < run.index("SetReal") for run in runs)


def test_an_arm_machine_uses_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(fmpy, "architecture", "aarch64")
    monkeypatch.setattr(fmpy, "platform_tuple", f"aarch64-{fmpy.system}")
    path = sz.export.to_fmu(random_model("p_sympnet", 2, layers=1), tmp_path / "a.fmu").path
    library = f"binaries/aarch64-{fmpy.system}/a{fmpy.sharedLibraryExtension}"
    assert library in zipfile.ZipFile(path).namelist()
    assert len(fmpy.simulate_fmu(path, stop_time=0.2, output_interval=0.1)) == 3


@pytest.mark.parametrize(
    ("name", "platform", "message"),
    [("a.fmu", "windows", "win64"), ("a.c", "win64", "Only an FMU"), ("a.fmu", "win64", "ziglang")],
)
def test_a_platform_that_cannot_be_built_is_refused(
    model, tmp_path, monkeypatch, name, platform, message
):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(sz.SympzooError, match=message):
        sz.export.to_file(model, tmp_path / name, platforms=[platform])


@pytest.mark.parametrize("form", ["{}", '"{}" -g'])
def test_the_compiler_may_have_a_windows_path(tmp_path, monkeypatch, form):
    (program := tmp_path / r"C:\Program Files\LLVM\bin\clang.exe").write_text('#!/bin/sh\ncc "$@"')
    program.chmod(0o755)
    monkeypatch.setenv("CC", form.format(program))
    (tmp_path / "a.c").write_text("int answer(void) { return 42; }")
    compiler.compile_c([tmp_path / "a.c"], tmp_path / "a.so", "-shared")
    assert ctypes.CDLL(tmp_path / "a.so").answer() == 42
