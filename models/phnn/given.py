"""The terms of a PHNN that are not learned. Each gives its value in the user's units."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.given import functions
from sympzoo.models.given.written import WrittenTerm
from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.networks import pick
from sympzoo.models.scaling import State


class Constant(nnx.Module):
    """A matrix that the options fix, or the size of the friction."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = np.asarray(matrix)

    def __call__(self, x: State) -> np.ndarray:
        return self.matrix.astype(x.dtype)


class StateFunction(nnx.Module):
    """The user's H(x), S(x), R(x), M(q), G(x) or friction.

    R and M may be just their diagonals, and G and the friction just the rows that are acted on.
    """

    def __init__(
        self, name: str, config: PHConfig, function: Any, parameters: Mapping[str, Any]
    ) -> None:
        self.name, self.function, self.parameters = name, function, nnx.data(parameters)
        self.config = config

    def __call__(self, x: State) -> jax.Array:
        value = functions.call(self.name, self.function, {"x": x}, self.parameters)
        config, name, size = self.config, self.name, len(x)
        shapes = {"energy": (), "friction": (size,), "input_matrix": (size, config.inputs)}
        shape = shapes.get(name, (size, size))
        if value.shape in (shape, shape or (1,)):
            return value.reshape(shape)
        rows = {"damping": config.damped, "friction": config.rubbed, "mass": range(size)}.get(name)
        if rows and value.shape in ((), (len(rows),)):
            diagonal = jnp.broadcast_to(value, len(rows)) @ pick(rows, x)
            return diagonal if name == "friction" else diagonal * np.eye(size, dtype=x.dtype)
        for rows in (config.driven, range(size)) if name == "input_matrix" else ():
            block = (len(rows), config.inputs)
            if value.squeeze().shape == np.empty(block).squeeze().shape:
                return pick(rows, x).T @ value.reshape(block)
        raise SympzooError(f"Your {name} must give the shape {shape}, got {value.shape}.")


class ForceFunction(nnx.Module):
    """The user's F(x, t), on every state or on the forced ones."""

    def __init__(self, config: PHConfig, function: Any, parameters: Mapping[str, Any]) -> None:
        self.forced, self.function, self.parameters = config.forced, function, nnx.data(parameters)

    def __call__(self, x: State, t: Any, u: Any) -> State:
        arguments = {"x": x, "t": t} | ({"u": u} if isinstance(self.function, WrittenTerm) else {})
        force = functions.call("force", self.function, arguments, self.parameters).ravel()
        if len(force) not in (len(x), len(self.forced)):
            raise SympzooError(
                f"Your force gave {len(force)} numbers. It must give one for each of the "
                f"{len(x)} states, or for each of force_on = {list(self.forced)}."
            )
        return force if len(force) == len(x) else force @ pick(self.forced, x)


class InputForce(nnx.Module):
    """A force that the host supplies, as the last of the inputs."""

    def __init__(self, config: PHConfig) -> None:
        self.forced = config.forced

    def __call__(self, x: State, t: Any, u: Any) -> State:
        return u[-len(self.forced) :] @ pick(self.forced, x)


def given_parts(
    name: str, config: PHConfig, function: Any, parameters: Mapping[str, Any]
) -> list[Any]:
    """What the options fix of a term, and the user's function for it: whichever there is."""
    form, parts = getattr(config, name), list[nnx.Module]()
    if form == "canonical":
        parts.append(Constant(canonical_matrix(config.dim)))
    elif isinstance(form, tuple):
        parts.append(Constant(form))
    elif isinstance(form, float) and name == "friction":
        parts.append(Constant(form * np.isin(range(config.dim), config.rubbed)))
    elif isinstance(form, float):
        parts.append(Constant(np.diag(form * np.isin(range(config.dim), config.damped))))
    elif form == "input":
        parts.append(InputForce(config))
    elif form == GIVEN and function is None:
        raise SympzooError(f"Pass the {name} itself, as a function.")
    if function is not None and name == "force":
        parts.append(ForceFunction(config, function, parameters))
    elif function is not None:
        parts.append(StateFunction(name, config, function, parameters))
    return parts
