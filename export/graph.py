"""A step as an ONNX graph, traced from the Flax model by jax2onnx."""

import contextlib
import importlib
import json
import pkgutil
import threading
from collections.abc import Iterator

import jax
import jax2onnx
import numpy as np
import onnx
import onnx_ir as ir
from jax2onnx.converter import conversion_api

from sympzoo.export.columns import batched
from sympzoo.export.interface import Step
from sympzoo.export.passes import simplify
from sympzoo.export.program import flatten
from sympzoo.models.errors import SympzooError

# The oldest versions that hold every operator needed, so that older runtimes load the file.
OPSET, IR_VERSION = 17, 8

SHORT_STATE = 64
"""Longer states are taken to be grids, whose sparse operators must not become dense matrices."""

_CONVERTING = threading.Lock()


def build_graph(step: Step) -> onnx.ModelProto:
    dtype = np.dtype(step.options.dtype)
    with jax.enable_x64(dtype == np.float64), _without_patching_jax():
        program = flatten(step, *(jax.ShapeDtypeStruct(s, dtype) for s in step.inputs.values()))
        batch = jax.export.symbolic_shape("batch")
        shapes = [() if name == "dt" else (*batch, *shape) for name, shape in step.inputs.items()]
        try:
            model = jax2onnx.to_onnx(
                batched(program, folded=step.model.linear or step.model.dim <= SHORT_STATE),
                [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes],
                model_name="sympzoo_step",
                opset=OPSET,
                return_mode="ir",
            )
        except NotImplementedError as error:
            raise SympzooError(f"The model uses an operation that ONNX lacks: {error}") from error
    simplify(model, list(step.inputs), list(step.outputs))
    model.ir_version = IR_VERSION
    model.metadata_props.update({key: json.dumps(each) for key, each in step.metadata().items()})
    return ir.to_proto(model)


@contextlib.contextmanager
def _without_patching_jax() -> Iterator[None]:
    """Have jax2onnx convert JAX's own primitives, which are all that a program holds.

    Left to itself it replaces the functions of `jax.numpy`, `lax` and Flax while it traces. That
    holds for every thread, so it would break a fit that runs meanwhile, and JAX would cache the
    broken traces. It would also spend four seconds on its plugins for other libraries.
    """
    with _CONVERTING:
        for name in ("core", "lax"):
            package = importlib.import_module(f"jax2onnx.plugins.jax.{name}")
            for plugin in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                importlib.import_module(plugin.name)
        patching = conversion_api._activate_plugin_worlds
        conversion_api._activate_plugin_worlds = contextlib.nullcontext
        try:
            yield
        finally:  # The user's own conversions still get every plugin.
            conversion_api._activate_plugin_worlds = patching


def count_nodes(graph: onnx.GraphProto) -> int:
    """The number of operators, those in the bodies of loops included."""
    bodies = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return len(graph.node) + sum(map(count_nodes, bodies))
