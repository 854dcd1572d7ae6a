"""New models and systems, by name."""

import inspect
from typing import TYPE_CHECKING, Any

from sympzoo.models.config import GIVEN
from sympzoo.models.errors import unknown
from sympzoo.models.model import Model
from sympzoo.models.weights import Draw
from sympzoo.registry import ARCHITECTURES, SYSTEMS

if TYPE_CHECKING:
    from sympzoo.systems.system import System


def create(
    architecture: str, dim: int, *, seed: int = 0, dtype: Any = "float64", **options: Any
) -> Model:
    """An untrained model, with no limits.

    Args:
        architecture: One of `list_architectures()`.
        dim: The length of the state.
        seed: For the first weights.
        dtype: "float64", which needs JAX's 64-bit mode, or "float32".
        options: The architecture's own, such as `layers=16`.
    """
    model_class = ARCHITECTURES.resolve(architecture)
    functions = {name: value for name, value in options.items() if callable(value)}
    config = model_class.Options.parse({"dim": dim} | options | dict.fromkeys(functions, GIVEN))
    model = model_class(config, draw=Draw(seed, dtype))
    model.functions = tuple(sorted(functions.items()))
    return model.with_card(architecture=architecture)


def system(name: str, **parameters: Any) -> "System":
    """One of `list_systems()`, with any of its physical parameters changed."""
    make_system = SYSTEMS.resolve(name)
    known = inspect.signature(make_system).parameters
    for parameter in parameters:
        if parameter not in known:
            raise unknown(f"parameter of {name}", parameter, known)
    return make_system(**parameters)
