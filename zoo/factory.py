"""New models and systems, by name."""

import inspect
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flax import nnx

from sympzoo.models import checks
from sympzoo.models.cards.parameters import Condition, Parameter
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.given.functions import Function, held
from sympzoo.models.given.options import sorted_options
from sympzoo.models.model import Model
from sympzoo.models.weights import Draw
from sympzoo.registry import ARCHITECTURES, SYSTEMS

if TYPE_CHECKING:
    from sympzoo.systems.system import System

_HARMONICS = 3


def create(
    architecture: str,
    dim: int,
    *,
    seed: int = 0,
    rngs: nnx.Rngs | None = None,
    dtype: Any = "float64",
    parameters: Mapping[str, Any] | None = None,
    series: Mapping[str, int] | None = None,
    drive_period: float | None = None,
    state_names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
    **options: Any,
) -> Model:
    """An untrained model, with no limits.

    Args:
        architecture: One of `list_architectures()`.
        dim: The length of the state.
        seed: For the first weights.
        rngs: In place of `seed`, Flax's streams, of which `params` is used.
        dtype: "float64", which needs JAX's 64-bit mode, or "float32".
        parameters: Named physical constants, each a number, (low, high) or (value, low, high).
        series: The degree to which the weights depend on "dt", on "t" or on a parameter. A
            parameter that varies in the data, and that no function names, gets 3 by default.
        drive_period: Makes the weights depend on the phase of a periodic drive. The step takes `t`.
        state_names, input_names: What the model and its formulas call them, in place of q, p and u.
        options: The architecture's own, such as `layers=16`.
    """
    if not isinstance(parameters, Mapping | None) or not isinstance(series, Mapping | None):
        raise SympzooError("parameters and series are dictionaries, such as {'k': 1.0}.")
    kind = ARCHITECTURES.resolve(architecture).Options
    states, inputs = checks.names(state_names), checks.names(input_names)
    options, functions = sorted_options(
        kind, {"dim": dim} | options, parameters or (), states, inputs
    )
    model = build(architecture, options, functions, Draw(rngs or seed, dtype))
    model = model.with_card(
        state_names=states or model.card.state_names,
        input_names=inputs or model.card.input_names,
        parameters={name: Parameter.parse(name, v) for name, v in (parameters or {}).items()},
    )
    conditions = {
        name: Condition(degree=checks.whole(f"The degree in {name}", degree, 1, 32))
        for name, degree in (series or {}).items()
    }
    if drive_period is not None or "t" in conditions:
        harmonics = conditions["t"].degree if "t" in conditions else _HARMONICS
        interval = (0.0, checks.positive("drive_period", drive_period))
        conditions["t"] = Condition(degree=harmonics, interval=interval)
    model = model.with_series(conditions).with_card() if conditions else model
    if drive_period is not None and not model.uses_time:
        raise SympzooError(f"A {architecture} takes no drive_period. Give it a force.")
    return model


def build(
    architecture: str, settings: Mapping[str, Any], functions: Mapping[str, Function], draw: Draw
) -> Model:
    """A model from options that are plain data, with the user's functions beside them."""
    model_class = ARCHITECTURES.resolve(architecture)
    model = model_class(model_class.Options.parse(settings), draw=draw)
    model.functions = nnx.Dict({name: held(functions[name]) for name in sorted(functions)})
    return model.with_card(architecture=architecture)


def system(name: str, **parameters: Any) -> "System":
    """One of `list_systems()`, with any of its physical parameters changed."""
    make_system = SYSTEMS.resolve(name)
    known = inspect.signature(make_system).parameters
    for parameter in parameters:
        if parameter not in known:
            raise unknown(f"parameter of {name}", parameter, known)
    return make_system(**parameters)
