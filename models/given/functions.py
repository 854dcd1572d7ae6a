"""The terms that a user gives as Python functions, as formulas or as NNX modules."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from sympzoo.models.cards.card import Written
from sympzoo.models.errors import SympzooError
from sympzoo.models.given.written import WrittenTerm

Function = Callable[..., Any]


def held(function: Function) -> Function:
    """The function as a model keeps it.

    A module is copied, so that training leaves the user's own alone. Anything else gets a new
    identity, or `jit` would reuse what it compiled before a variable that it reads was changed.
    """
    if isinstance(function, WrittenTerm):
        return function
    return nnx.clone(function) if isinstance(function, nnx.Module) else functools.partial(function)


def formulas_among(functions: Mapping[str, Function]) -> dict[str, Written]:
    return {name: f.written for name, f in functions.items() if isinstance(f, WrittenTerm)}


def named_parameters(function: Function) -> tuple[str, ...]:
    """The arguments of a function that can be passed by name."""
    if isinstance(function, WrittenTerm):
        return function.parameters
    try:
        arguments = inspect.signature(function).parameters.values()
    except ValueError:  # A built-in function may have no signature.
        return ()
    return tuple(a.name for a in arguments if a.kind in (a.KEYWORD_ONLY, a.POSITIONAL_OR_KEYWORD))


def call(
    term: str, function: Function, arguments: Mapping[str, Any], parameters: Mapping[str, Any]
) -> jax.Array:
    """The user's function at these arguments, with those of the parameters that it names."""
    positional = list(arguments.values())
    if isinstance(function, WrittenTerm):
        return _written_out(term, function, arguments, parameters)
    names = named_parameters(function)[len(positional) :]
    try:
        value = function(*positional, **{k: parameters[k] for k in names if k in parameters})
        return jnp.asarray(value, positional[0].dtype)
    except TypeError as error:  # which JAX's errors about tracers are too
        raise SympzooError(
            f"Your {term} must be a function of ({', '.join(arguments)}) for one state, written "
            f"with jax.numpy: {error}"
        ) from error


def _written_out(
    term: str, formula: WrittenTerm, arguments: Mapping[str, Any], parameters: Mapping[str, Any]
) -> jax.Array:
    try:
        return jnp.asarray(formula(arguments, parameters), arguments["x"].dtype)
    except TypeError as error:  # from arithmetic on lists of different lengths
        raise SympzooError(f"The formula of the {term} cannot be worked out: {error}") from None
