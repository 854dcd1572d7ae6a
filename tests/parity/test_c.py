"""The C source: its blocks of states, its own functions, and what compilers make of it."""

import ctypes
import re
import shutil
import subprocess

import jax.numpy as jnp
import numpy as np
import pytest
from support import Function, assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.export.c_source import c_engines, write_c
from sympzoo.export.compiler import compile_c
from sympzoo.export.graph import build_graph
from sympzoo.export.interface import Options, Step

WARNINGS = "-Wall -Wextra -Wconversion -Wdouble-promotion -Wmissing-prototypes -Wshadow -pedantic"


def written(model, folder, **options):
    step = Step(model, Options(**options))
    write_c(step, build_graph(step), folder / "step.c")
    return folder / "step.c", step


@pytest.mark.parametrize("name", ["p_sympnet.henon_heiles.long", "hnn.pendulum"])
def test_a_failed_state_spoils_no_other_of_its_block(name, tmp_path):
    model = sz.load(name)
    source, _ = written(model, tmp_path, dt=model.card.dt, steps=10, survived=True)
    compile_c([source], tmp_path / "step.so", "-shared", "-fPIC")
    advance = ctypes.CDLL(tmp_path / "step.so").step_advance_batch
    start = random_states(150, model.dim) / 5
    expected = np.array(sz.simulate(model, start, steps=10)[-1])
    failing = [1, 64, 149]
    start[failing], expected[failing] = [[np.nan], [1e300], [50.0]], np.nan
    for count in (0, 1, 7, 8, 64, 65, 150):
        x, survived = start.copy(), np.full(150, -1.0)
        failed = advance(ctypes.c_size_t(count), x.ctypes, x.ctypes, survived.ctypes)
        assert failed == sum(i < count for i in failing)
        assert_close(x, [*expected[:count], *start[count:]], atol=1e-13, equal_nan=True)
        assert survived.tolist() == [
            -1 if i >= count else 10 * (i not in failing) for i in range(150)
        ]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_sources_own_functions_are_right_to_the_last_digits(dtype, tmp_path):
    def functions(z):
        return jnp.stack([z[0], jnp.sin(z[0]), jnp.cos(z[0]), jnp.tanh(z[0])]) - z

    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 3000), np.linspace(0, 300, 30_000)])
    x = np.concatenate([sizes, -sizes, np.pi / 2 * np.arange(999), [np.nan]]).astype(dtype)
    source, step = written(Function(functions, 4), tmp_path, dt=1.0, dtype=dtype)
    assert all(f"step_{name}(" in source.read_text() for name in ("sin", "tanh"))
    with c_engines(source, step) as engines:
        found = engines["C"]({"x": np.pad(x[:, None], ((0, 0), (0, 3)))})[0].T
    exact, eps = x.astype(np.longdouble), np.finfo(dtype).eps
    assert_close(found[1:3], [np.sin(exact), np.cos(exact)], atol=4 * eps, equal_nan=True)
    assert_close(found[3], np.tanh(exact), rtol=5 * eps, equal_nan=True)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Between them: implicit solves, inputs, float32, tables with infinities, and a workspace."""
    limits = sz.Limits(states=((-1.0, 1.0), *[None] * 19))
    cases = [
        (random_model("phnn", dim=2, inputs=1, force="time", width=20), {"steps": 9}),
        (random_model("fourier_sympnet", dim=2, layers=2), {"dtype": "float32"}),
        (Function(jnp.tanh, 20).with_limits(limits), {"steps": 10_000, "whole_path": True}),
    ]
    return [written(model, tmp_path_factory.mktemp("c"), **options) for model, options in cases]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compilers_have_no_warning_but_refuse_fast_math(compiler, sources):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    for source, _ in sources:
        header = "-include", source.with_suffix(".h")
        command = [compiler, "-std=c99", "-fsyntax-only", *header, source]
        subprocess.run([*command, *WARNINGS.split(), "-Werror"], check=True)
    for flag in ("-ffast-math", "-Ofast", "-ffinite-math-only"):
        assert (
            b"without -ffast-math" in subprocess.run([*command, flag], capture_output=True).stderr
        )


def test_the_source_keeps_to_the_rules_of_msvc(sources):
    assert any("INFINITY," in source.read_text() for source, _ in sources)
    for source, _ in sources:
        assert not re.search(r"static const [^;]*(NAN|INFINITY)", source.read_text())
        subprocess.run(
            ["cc", "-c", "-Werror=frame-larger-than=1000000", "-Werror=vla", source.name],
            cwd=source.parent,
            check=True,
        )


def test_what_would_not_fit_the_stack_lies_in_the_callers_memory(sources):
    source, step = sources[-1]
    assert "double *path, void *work)" in source.with_suffix(".h").read_text()
    x = random_states(2, 20) / 100
    with c_engines(source, step) as engines:
        _, path = engines["C"]({"x": x, "dt": np.array(1e-4)})
    assert_close(
        path, sz.simulate(step.model, x, 1e-4, steps=10_000)[1:].swapaxes(0, 1), atol=1e-12
    )
