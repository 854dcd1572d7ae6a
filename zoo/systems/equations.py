"""Hamilton's equations for a user's own formula or function, with its parameters and its drive."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify
from jax.tree_util import Partial

from sympzoo.models import checks
from sympzoo.models.canonical import apply_j
from sympzoo.models.cards.parameters import Parameter
from sympzoo.models.errors import SympzooError, unknown
from sympzoo.models.given.functions import named_parameters
from sympzoo.models.scaling import Scalar, State
from sympzoo.systems.formula import parse_formula
from sympzoo.systems.system import System

MAX_STATES = 32

_PHASES = 16  # Their mean is that over a period, for a drive with fewer harmonics than this.


def constants_and_ranges(given: Any) -> tuple[dict[str, float], dict[str, Parameter]]:
    """The parameters that have one value, and those that have a range."""
    if not isinstance(given, Mapping | None):
        raise SympzooError("parameters is a dictionary, such as {'g': 1.0, 'k': (0.5, 2.0)}.")
    parsed = {name: Parameter.parse(name, value) for name, value in (given or {}).items()}
    ranges = {name: each for name, each in parsed.items() if each.low != each.high}
    for name in ranges.keys() & {"t", "dt"}:
        raise SympzooError(f"A parameter with a range cannot be called {name}, as a time is.")
    return {name: each.value for name, each in parsed.items() if name not in ranges}, ranges


def equations_of(
    hamiltonian: str | Callable[..., Any],
    state_names: Sequence[str] | None,
    constants: Mapping[str, float],
    values: Mapping[str, float],
    period: float | None,
) -> System:
    """The system, with no region yet. Under a drive, its energy is the mean of H over a period.

    Args:
        constants: These become part of H.
        values: These become the system's parameters.
    """
    names: Sequence[str] | None = checks.names(state_names) or None
    function: Callable[..., Any]
    if isinstance(hamiltonian, str):
        function = formula = parse_formula(hamiltonian, names, constants, free=[*values, "t"])
        names, keywords, constants = formula.state_names, formula.keywords, {}
    elif callable(hamiltonian):
        function, keywords = hamiltonian, named_parameters(hamiltonian)[1:]
    else:
        raise SympzooError(f"The Hamiltonian is a formula or a function, got {hamiltonian!r}.")
    names = _checked_names(names)
    for name in (*constants, *values):
        if name in names:
            raise SympzooError(f"{name} cannot be both a state and a parameter.")
        if name not in keywords:
            raise unknown("parameter", name, keywords)
    _require_period_if_timed("t" in keywords and "t" not in constants, period)

    def at_time(x: State, t: Any, values: Mapping[str, Any]) -> Scalar:
        return function(x, **constants, **values, **({"t": t} if period else {}))

    def energy(x: State, /, **values: Any) -> Scalar:
        if not period:
            return at_time(x, None, values)
        phases = period * np.arange(_PHASES) / _PHASES
        return jax.vmap(at_time, (None, 0, None))(x, phases, values).mean()

    def field(x: State, t: Scalar, u: jax.Array, /, **values: Any) -> State:
        return apply_j(jax.grad(at_time)(x, t, values))

    _require_one_number(lambda x: at_time(x, x[0], jax.tree.map(jnp.asarray, values)), len(names))
    return System(
        state_names=names,
        hamiltonian=Partial(energy, **values),
        field=Partial(field, **values),
        regions={},
        period=period,
    )


def _checked_names(names: Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        raise SympzooError("A Hamiltonian given as a function needs state_names.")
    if len(names) not in range(2, MAX_STATES + 1, 2):
        raise SympzooError(
            f"The states are the positions and then their momenta, {MAX_STATES} at most; "
            f"got {len(names)}."
        )
    pairs = zip(names[::2], names[1::2], strict=True)
    if len(names) > 2 and all(
        p in (f"p{q}", f"p_{q}", "p" + q.removeprefix("q")) for q, p in pairs
    ):
        order = ",".join([*names[::2], *names[1::2]])
        raise SympzooError(f"List all the positions, then their momenta: {order}.")
    return tuple(names)


def _require_period_if_timed(is_timed: bool, period: float | None) -> None:
    if is_timed and period is None:
        raise SympzooError("H depends on the time t, so give its period with `period=`.")
    if period is not None and not is_timed:
        raise SympzooError("H does not name the time t, so it takes no `period=`.")
    if period is not None:
        checks.positive("period", period)


def _require_one_number(hamiltonian: Callable[[Any], Any], dim: int) -> None:
    try:
        # Unchecked, JAX would take an index past the end for the last one.
        error, energy = checkify.checkify(hamiltonian, checkify.index_checks)(jnp.zeros(dim))
        jax.eval_shape(hamiltonian, np.zeros(dim))
        error.throw()
    except (TypeError, ValueError, IndexError) as cause:
        raise SympzooError(
            f"The Hamiltonian must be a function of one array of {dim} states, written with "
            f"jax.numpy: {str(cause).splitlines()[0]}"
        ) from cause
    if np.shape(energy) != ():
        raise SympzooError(
            f"The Hamiltonian must give one number, got the shape {np.shape(energy)}."
        )
