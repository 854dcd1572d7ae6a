"""A model near one state, as the matrices that control design starts from."""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.linalg import logm

from sympzoo.models import checks
from sympzoo.models.errors import OutsideLimitsError, SympzooError
from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard


class StateSpace(NamedTuple):
    """δẋ = A δx + B δu and δy = C δx + D δu. `control.ss(*result)` takes it as it is.

    y is what was measured: those of the states, and then the outputs.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray

    @property
    def poles(self) -> np.ndarray:
        """The eigenvalues of A, from the slowest to the fastest."""
        poles = np.linalg.eigvals(self.A)
        return poles[np.lexsort([poles.imag, np.abs(poles)])]


def linearize(model: Model, x: Any, u: Any = None, *, t: float | None = None) -> StateSpace:
    """The model's derivatives at one state, in continuous time and in the user's units.

    A model with no vector field gives the logarithm of its default step's Jacobian, which is the
    same at a state of rest.

    Args:
        u: The recorded inputs; zero by default. Past inputs are taken to equal the present ones,
            so B and D leave out the delay that they stand for.
        t: The time, for a model that depends on it.

    Raises:
        OutsideLimitsError: If the state or the inputs lie outside the card's limits.
    """
    signature, x = model.signature, checks.numbers("x", x, (model.dim,))
    count = len(signature.recorded_inputs)
    u = np.zeros(count) if u is None else checks.numbers("u", np.atleast_1d(u), (count,))
    measured = np.eye(model.dim)[[signature.states.index(name) for name in signature.measured]]
    if not isinstance(model, FlowModel):
        no_inputs = np.zeros((model.dim, 0))
        return StateSpace(_generator(model, x, t), no_inputs, measured, measured @ no_inputs)

    def with_past(u: Any) -> Any:
        return jax.numpy.tile(u, 1 + signature.past_inputs) if count else None

    def rates_and_signals(x: jax.Array, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        outputs = model.output(x, with_past(u)) if model.output_count else x[:0]
        return model.vector_field(x, t, with_past(u)), jax.numpy.append(measured @ x, outputs)

    x, u = x.astype(model.dtype), u.astype(model.dtype)
    (a, b), (c, d) = jax.jacfwd(rates_and_signals, (0, 1))(x, u)
    drive = Drive(t, with_past(u), with_past(u) if model.uses_next_input else None)
    if model.card.limits and (
        breach := guard.first_breach(model.card, *model.arguments(x, None, drive))
    ):
        raise OutsideLimitsError(f"The model cannot be linearized here: {breach}.")
    return StateSpace(*(np.array(matrix, np.float64) for matrix in (a, b, c, d)))


def _generator(model: Model, x: np.ndarray, t: float | None) -> np.ndarray:
    if not (dt := model.card.dt):
        raise SympzooError("This model has no default step, and no vector field, to linearize.")
    logarithm = logm(np.asarray(model.jacobian(x, t=t), np.float64))
    if np.abs(logarithm.imag).max() > 1e-8 * np.abs(logarithm).max():
        raise SympzooError("No linear flow takes this step. Use `model.jacobian` for the step.")
    return logarithm.real / dt
