"""The passes keep any function's value, and leave the graphs lean."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from jax import lax
from support import Function, assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.export import columns
from sympzoo.export.graph import build_graph, count_nodes
from sympzoo.export.interface import Options, Step
from sympzoo.models.weights import assign


def newton_roots(z):
    def improve(state):
        return (state[0] + (2 + z) / state[0]) / 2, state[1] + 1

    # The count depends on the state, and the result on the count.
    return lax.while_loop(lambda s: s[1] < 2 + (z[0] > 0), improve, (jnp.ones_like(z), 0))[0]


FUNCTIONS = {
    "moves": lambda z: jnp.roll(z, 1) * z[::-1] + z[np.arange(len(z)) * 3 % len(z)],
    "strided": jax.grad(lambda z: jnp.sum(z[1::3] ** 3) + jnp.prod(jnp.cos(z[:2]))),
    "sums": jax.grad(lambda z: jnp.sin(z[np.array([0, 3, 3])]).sum() + (z.cumsum() ** 2).mean()),
    "table": lambda z: lax.scan(lambda y, c: (jnp.sin(y + c), None), z, np.linspace(0, 1, 12))[0],
    "bilinear": lambda z: jnp.outer(z, z[:3]) @ jnp.tanh(z[-3:]) + (z @ z) * z,
    "functions": lambda z: jnp.tan(z) + jnp.cosh(z) * (2 + z) ** -3 + jax.nn.softplus(z),
    "choices": lambda z: lax.cond(z[0] > 0, jnp.sin, jnp.abs, jnp.clip(z, -0.2, z.max() / 2)),
    "while": newton_roots,
    "scan": lambda z: lax.scan(lambda c, x: (c * x + 1, c), z[0], z, reverse=True)[1],
    "repeat": lambda z: lax.fori_loop(0, 20, lambda i, y: jnp.sin(y + i / 20.0)[::-1], z),
}


@pytest.mark.parametrize("dim", [10, 70], ids=["folded", "plain"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_function_keeps_its_value(name, dim, tmp_path):
    model = Function(FUNCTIONS[name], dim)
    for suffix in (".onnx", ".c"):
        assert sz.export.to_file(model, tmp_path / f"step{suffix}").checks["step"].error < 1e-14


def test_an_operation_that_cannot_be_exported_is_named(tmp_path):
    with pytest.raises(sz.SympzooError, match="Erf"):
        sz.export.to_onnx(Function(lax.erf, 2), tmp_path / "step.onnx")
    assert not list(tmp_path.iterdir())


def nodes(model):
    return count_nodes(build_graph(Step(model, Options(dt=0.1))).graph)


def test_a_linear_model_is_one_node():
    model = random_model("p_sympnet", degree=2, layers=12)
    assert nodes(model.with_limits(sz.Limits(dt=(0.1, 0.1)))) == 1


@pytest.mark.parametrize(("name", "options"), [("p_sympnet", {"degree": 3}), ("g_sympnet", {})])
def test_a_layer_is_three_nodes_that_do_work(name, options):
    models = (random_model(name, layers=layers, **options) for layers in (4, 8))
    graphs = (build_graph(Step(model, Options(dt=0.1))).graph for model in models)
    few, many = (sum(node.op_type != "Identity" for node in graph.node) for graph in graphs)
    assert many - few == 4 * 3


def test_a_grid_gets_no_dense_matrix():
    graph = build_graph(Step(Function(FUNCTIONS["strided"], 1200), Options(dt=0.1)))
    assert graph.ByteSize() < 100 * 1200


@pytest.mark.parametrize("name", ["p_sympnet", "hnn"])
def test_folding_copes_with_far_and_unequal_units(name, tmp_path):
    model = random_model(name)
    assign(model.scaling.scale, [1e3, 1e-2, 1e-3, 1e2])
    assign(model.scaling.shift, [1e4, 300.0, 0.0, -7.0])
    assign(model.scaling.rate, 1 / 60)
    assert sz.export.to_onnx(model, tmp_path / "step.onnx", dt=6.0).checks["step"].error < 1e-14


def test_a_far_time_rounds_as_in_jax(tmp_path):
    model = random_model("phnn", dim=2, force="time", width=4, integrator="rk4")
    assign(model.time_shift, 1.7e9)
    model = model.with_limits(sz.Limits(time=(1.7e9 - 1, 1.7e9 + 1)))
    assert sz.export.to_onnx(model, tmp_path / "step.onnx").checks["step"].error < 1e-14


def test_states_of_a_batch_do_not_affect_one_another(tmp_path):
    sz.export.to_onnx(Function(newton_roots, 4), tmp_path / "step.onnx", dt=1.0)
    session, x = onnxruntime.InferenceSession(tmp_path / "step.onnx"), random_states(8, 4)
    x[3] = np.nan
    alone = [session.run(None, {"x": each[None]})[0][0] for each in x]
    assert_close(session.run(None, {"x": x})[0], alone, rtol=1e-14, equal_nan=True)


def test_exports_from_several_threads_leave_jax_alone(tmp_path, monkeypatch):
    def functions():
        return [dict(vars(module)) for module in (jnp, lax, jax.nn)]

    before, meanwhile, fold = functions(), [], columns.fold
    monkeypatch.setattr(columns, "fold", lambda *a: meanwhile.append(functions()) or fold(*a))
    model, paths = Function(jnp.sin, 2), [tmp_path / f"{name}.onnx" for name in "abcd"]
    with ThreadPoolExecutor(len(paths)) as pool:
        assert all(each.passed for each in pool.map(partial(sz.export.to_onnx, model), paths))
    assert meanwhile
    assert all(seen == before for seen in [*meanwhile, functions()])


def test_the_users_own_conversions_still_get_all_of_jax2onnx(tmp_path):
    code = """
import jax2onnx, sympzoo as sz
from flax import nnx
sz.export.to_onnx(sz.create("p_sympnet", 2, layers=1, dtype="float32"), "step.onnx", dt=0.1)
graph = jax2onnx.to_onnx(nnx.LayerNorm(3, rngs=nnx.Rngs(0)), [(2, 3)]).graph
from jax2onnx.plugins.plugin_system import PLUGIN_REGISTRY
assert graph.node and "nnx.layer_norm" in PLUGIN_REGISTRY
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
