"""Rewrites of an ONNX graph that leave fewer nodes, since each costs about the same at batch 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common

_MERGED_BY_OPENCV = ("Abs", "Cos", "Exp", "Log", "Sigmoid", "Sin", "Tanh")


def simplify(model: ir.Model, input_names: Sequence[str], output_names: Sequence[str]) -> None:
    common.LiftSubgraphInitializersToMainGraphPass()(model)
    for cast in _nodes(model, "Cast"):
        if cast.inputs[0].dtype == cast.outputs[0].dtype:
            cast.op_type = "Identity"
            cast.attributes.clear()
    for loop in _nodes(model, "Loop"):
        _read_constants_from_outside(loop)
    for expand in _nodes(model, "Expand"):
        _leave_to_broadcasting(expand)
    for norm in _nodes(model, "ReduceL1"):
        _sum_absolute_values(norm, model.graph)
    for where in _nodes(model, "Where"):
        _broadcast_in_where(where)
    _tidy(model)
    _restore_shapes(model)
    for add in _nodes(model, "Add"):
        _fuse_into_gemm(add)
    _tidy(model)
    for gemm in _nodes(model, "Gemm"):
        _restore_horners_rule(gemm)
    for transpose in _nodes(model, "Transpose"):
        _absorb_into_gemm(transpose, model.graph)
    _look_up_batch_once(model)
    _tidy(model)
    common.DeduplicateHashedInitializersPass(size_limit=2**30)(model)
    common.CommonSubexpressionEliminationPass()(model)
    for gemm in _nodes(model, "Gemm"):
        _keep_apart_from_functions(gemm)
    common.OutputFixPass()(model)
    _rename(model, [*input_names, *output_names])


def _nodes(model: ir.Model, op_type: str) -> list[Any]:
    return [node for node in model.graph.all_nodes() if node.op_type == op_type]


def _tidy(model: ir.Model) -> None:
    common.IdentityEliminationPass()(model)
    common.RemoveUnusedNodesPass()(model)


def _constant(graph: ir.Graph, array: Any) -> ir.Value:
    name = f"folded_{len(graph.initializers)}"
    while name in graph.initializers:
        name += "_"
    value = ir.val(name, const_value=ir.tensor(np.ascontiguousarray(array), name=name))
    graph.register_initializer(value)
    return value


def _replace(old: Any, op_type: str, inputs: Sequence[Any], **attributes: Any) -> None:
    new = ir.node(op_type, inputs, attributes)
    ir.convenience.replace_nodes_and_values(old.graph, old, [old], [new], old.outputs, new.outputs)


def _only_use(value: Any, op_type: str) -> Any:
    """The node that makes a value, if it is of this type and the value is used just once."""
    node = value.producer()
    once = len(value.uses()) == 1 and not value.is_graph_output()
    return node if node and node.op_type == op_type and once else None


def _read_constants_from_outside(loop: Any) -> None:
    """jax2onnx carries a loop's constants as state, which copies each in every iteration."""
    body = loop.attributes["body"].as_graph()
    inputs, kept = list(loop.inputs), list(loop.outputs)
    for index in reversed(range(2, len(inputs))):
        source = body.outputs[index - 1]
        while (node := source.producer()) and node.op_type == "Identity":
            source = node.inputs[0]
        if source is body.inputs[index] and not kept[index - 2].is_graph_output():
            del body.outputs[index - 1]
            source.replace_all_uses_with(inputs[index], replace_graph_outputs=False)
            del body.inputs[index]
            kept.pop(index - 2).replace_all_uses_with(inputs.pop(index))
    new = ir.node("Loop", inputs, loop.attributes, num_outputs=len(kept))
    ir.convenience.replace_nodes_and_values(loop.graph, loop, [loop], [new], kept, new.outputs)


def _leave_to_broadcasting(expand: Any) -> None:
    """jax2onnx stretches an operand's first axis, and takes the others from its shape."""
    concat = expand.inputs[1].producer()
    rest = concat.inputs[-1].producer() if concat and concat.op_type == "Concat" else None
    users = {user.op_type for user in expand.outputs[0].consumers()}
    if rest and rest.op_type == "Slice" and users <= {"Add", "Sub", "Mul", "Div"}:
        expand.outputs[0].replace_all_uses_with(expand.inputs[0])


def _broadcast_in_where(where: Any) -> None:
    """JAX stretches every operand of a choice, where ONNX needs only one case of the full shape."""
    makers = [value.producer() for value in where.inputs]
    stretched = [node is not None and node.op_type == "Expand" for node in makers]
    if not all(stretched[1:]):
        for index in np.flatnonzero(stretched):
            where.replace_input_with(index, makers[index].inputs[0])


def _sum_absolute_values(norm: Any, graph: ir.Graph) -> None:
    """Before version 1.20, onnxruntime has no ReduceL1 in float64."""
    norm.graph.insert_before(norm, sizes := ir.node("Abs", norm.inputs))
    options = norm.attributes
    axes = [_constant(graph, options.get_ints("axes"))] if "axes" in options else []
    _replace(norm, "ReduceSum", [*sizes.outputs, *axes], keepdims=options.get_int("keepdims", 1))


def _restore_shapes(model: ir.Model) -> None:
    """jax2onnx erases the shapes inside loops, though in JAX a loop's state keeps its shape."""
    graphs = [model.graph]
    while loops := [node for graph in graphs for node in graph if node.op_type == "Loop"]:
        graphs = [loop.attributes["body"].as_graph() for loop in loops]
        for loop, body in zip(loops, graphs, strict=True):
            states: Any = zip(loop.inputs[2:], body.inputs[2:], loop.outputs, strict=False)
            for start, inner, end in states:
                inner.shape = end.shape = start.shape
        common.ShapeInferencePass(check_type=False, strict_mode=False)(model)


def _fuse_into_gemm(add: Any) -> None:
    for product, other in (add.inputs, add.inputs[::-1]):
        gemm = _only_use(product, "Gemm")
        if gemm and gemm.graph is add.graph and _has_no_bias(gemm) and _fits(other, product):
            flags = {name: gemm.attributes.get_int(name, 0) for name in ("transA", "transB")}
            _replace(add, "Gemm", [*gemm.inputs[:2], other], **flags)
            return


def _has_no_bias(gemm: Any) -> bool:
    return len(gemm.inputs) == 2 or gemm.attributes.get_float("beta", 1.0) == 0


def _fits(small: Any, large: Any) -> bool:
    """Whether one matrix is known to broadcast to the shape of another."""
    if small.shape is None or large.shape is None or len(small.shape) != 2:
        return False
    known = not small.shape.has_unknown_dim()
    return known and all(a in (1, b) for a, b in zip(small.shape, large.shape, strict=True))


def _restore_horners_rule(gemm: Any) -> None:
    """a b + c b = (a + c) b, for a number c. Folding split it, in case c b merged with a sum."""
    if _has_no_bias(gemm) or not (product := _only_use(gemm.inputs[2], "Mul")):
        return
    c, b, _ = gemm.inputs
    if c.const_value is not None and c.const_value.size == 1 and b in product.inputs:
        a = product.inputs[product.inputs[0] is b]
        gemm.graph.insert_before(gemm, total := ir.node("Add", [a, c]))
        _replace(gemm, "Mul", [*total.outputs, b])


def _keep_apart_from_functions(gemm: Any) -> None:
    """OpenCV merges a function into the Gemm before it, and in float64 then leaves it out.

    An Identity between them prevents that. onnxruntime removes it on loading.
    """
    (result,) = gemm.outputs
    users = [node for node in result.consumers() if node.op_type in _MERGED_BY_OPENCV]
    if users and gemm.inputs[0].dtype == ir.DataType.DOUBLE:
        gemm.graph.insert_after(gemm, apart := ir.node("Identity", [result]))
        for user in users:
            user.replace_input_with(0, apart.outputs[0])


def _absorb_into_gemm(transpose: Any, graph: ir.Graph) -> None:
    """(AB + c)ᵀ = BᵀAᵀ + cᵀ, and Gemm transposes its factors at no cost."""
    gemm = _only_use(transpose.inputs[0], "Gemm")
    if not gemm or not (_has_no_bias(gemm) or gemm.inputs[2].const_value is not None):
        return
    factors, flags = [], {}
    for value, old, new in zip(gemm.inputs[1::-1], "BA", "AB", strict=True):
        flipped = not gemm.attributes.get_int(f"trans{old}", 0)
        if inner := _only_use(value, "Transpose"):
            value, flipped = inner.inputs[0], not flipped
        factors.append(value)
        flags[f"trans{new}"] = int(flipped)
    if not _has_no_bias(gemm):
        factors.append(_constant(graph, gemm.inputs[2].const_value.numpy().T))
    _replace(transpose, "Gemm", factors, **flags)


def _look_up_batch_once(model: ir.Model) -> None:
    """jax2onnx spends three nodes on every shape that holds the size of the batch."""
    graph, first = model.graph, model.graph[0]

    def at_start(op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        graph.insert_before(first, node := ir.node(op_type, inputs, attributes))
        return node.outputs[0]

    batch = at_start("Shape", graph.inputs[0], end=1)
    for node in list(graph.all_nodes()):
        place = {"Reshape": 1, "Expand": 1, "Slice": 2}.get(node.op_type)
        if place is None or (sizes := _sizes(node.inputs[place])).count(-1) != 1:
            continue
        if node.op_type == "Reshape":
            _replace(node, "Reshape", [node.inputs[0], _constant(graph, sizes)])
        elif node.op_type == "Slice":
            to_the_end = [np.iinfo(np.int64).max if size == -1 else size for size in sizes]
            node.replace_input_with(place, _constant(graph, to_the_end))
        elif sizes[-1] == -1 and sizes[:-1]:
            shape = at_start("Concat", _constant(graph, sizes[:-1]), batch, axis=0)
            node.replace_input_with(place, shape)
            if (value := node.inputs[0]) and value.is_initializer():
                _replace(node, "Identity", [at_start("Expand", value, shape)])


def _sizes(shape: Any) -> list[int]:
    """A shape that is joined from pieces, with −1 for each size that is not constant."""
    concat, sizes = shape.producer(), []
    for piece in concat.inputs if concat and concat.op_type == "Concat" else ():
        if piece.const_value is not None:
            sizes += piece.const_value.numpy().tolist()
        elif piece.producer().op_type == "Gather":
            sizes.append(-1)
        else:
            return []
    return sizes


def _rename(model: ir.Model, names: Sequence[str]) -> None:
    """Short names that are unique across loops, and the public ones for inputs and outputs."""
    values = list(model.graph.initializers.values())
    for graph in model.graphs():
        values.extend(graph.inputs)
        for node in graph:
            values += node.outputs
            node.name = None
            node.metadata_props.clear()
    public = dict(zip([*model.graph.inputs, *model.graph.outputs], names, strict=True))
    for index, value in enumerate(values):
        value.name = public.get(value, f"v{index}")
