"""A pseudo-Hamiltonian network as users see it: terms to read, to replace and to fit."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.cards.parameters import quotient
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import States
from sympzoo.models.phnn.config import PHConfig, usual_names
from sympzoo.models.phnn.training import TrainableTerms
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, assign


class EnergyBudget(NamedTuple):
    """The energy, and the powers in dH/dt = supplied − dissipated."""

    energy: jax.Array
    rate: jax.Array
    supplied: jax.Array
    dissipated: jax.Array


class PseudoHamiltonian(TrainableTerms):
    """ẋ = (S − R)∇H + F + Gu. Methods take states with any leading axes, in the user's units."""

    Options = PHConfig

    def __init__(self, config: PHConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        if config.rest is not None:
            assign(self.scaling.shift, config.rest)

    @property
    def default_names(self) -> tuple[str, ...]:
        config = self.config
        return usual_names(self.dim, canonical=config.canonical, velocities=config.velocities)

    # Reading the terms

    def energy(self, x: Any) -> jax.Array:
        """H. A learned one is zero at `rest`, or else at the centre of the data."""
        return self._at_states("_energy", x)

    def structure(self, x: Any) -> jax.Array:
        """The skew matrix S."""
        return self._at_states("_structure", x)

    def dissipation(self, x: Any) -> jax.Array:
        """The positive semi-definite matrix R."""
        return self._at_states("_dissipation", x)

    def friction(self, x: Any) -> States:
        """The size of the Coulomb friction on each state. It is no part of R."""
        return self._at_states("_friction", x)

    def force(self, x: Any, t: Any = None, u: Any = None) -> States:
        """F on every state, without Gu."""
        if u is None and self.input_count and self.config.force != "input":
            u = np.zeros(self.input_count)
        return self._at_states("_force", x, t, u)

    def mass(self, x: Any) -> jax.Array:
        """The mass matrix M."""
        if self.config.mass is None:
            raise SympzooError("This model has no mass matrix. Create it with mass=...")
        return self._at_states("_mass", x)

    def input_matrix(self, x: Any = None) -> jax.Array:
        """G, of shape (dim, inputs). Only one that depends on the state needs `x`."""
        if x is None and (self.config.input_matrix == "network" or self.varies("input_matrix")):
            raise SympzooError("This model's input matrix may depend on the state: pass x.")
        return self._at_states("_input_matrix", self.scaling.shift[...] if x is None else x)

    def force_period(self) -> float:
        """The period of a periodic force."""
        if self.config.force != "periodic":
            raise SympzooError("Only force='periodic' has a period.")
        frequency = self.at().learned_force.frequency[...]
        return 2 * np.pi * float(self.time_scale[...] / abs(frequency))

    def energy_budget(self, x: Any, t: Any = None, u: Any = None) -> EnergyBudget:
        """Where the energy goes, at each state of a trajectory."""
        return self._at_states("_budget", x, t, u)

    def _budget(self, x: State, t: Any, u: Any) -> EnergyBudget:
        y, power = self._own(x), self.energy_unit[...] * self.scaling.rate[...]
        gradient = jax.grad(self.scaled_energy)(y)
        outside = self.scaled_force(y, t, u, gradient)
        if self.config.inputs:
            outside += self.scaled_inflow(y, u)
        drag = self.scaled_damping(y) @ gradient
        if self.config.friction is not None:
            drag -= self.scaled_friction(y, gradient)
        return EnergyBudget(
            energy=self._energy(x),
            rate=power * gradient @ self.field_of_gradient(y, t, u, gradient),
            supplied=power * gradient @ outside,
            dissipated=power * gradient @ drag,
        )

    # Replacing them

    def with_force(self, force: Callable[..., Any] | str | None, *, on: Any = None) -> Self:
        """A copy with another force, and so with no limit on time.

        Args:
            force: None; a function F(x, t), which gives a number for each state or for each of
                `force_on`; or "input", which adds an input for each of `force_on`, so that the
                host of an exported graph can supply the force.
            on: New states for `force_on`.
        """
        if not (force is None or callable(force) or (isinstance(force, str) and force == "input")):
            raise SympzooError(f"A new force is None, a function or 'input', got {force!r}.")
        copy = self._with_term("force", force, on)
        copy.handover = nnx.data(None)
        card, kept = self.card, self.config.inputs
        forced = copy.config.forced if force == "input" else ()
        names = (*card.input_names[:kept], *(f"force_{card.state_names[i]}" for i in forced))
        if limits := card.limits:
            inputs = (*limits.inputs[:kept], *[None] * len(forced)) if limits.inputs else ()
            limits = msgspec.structs.replace(limits, time=None, inputs=inputs)
        if units := card.similarity:
            forces = [quotient(units.states[i], units.time) for i in forced]
            units = msgspec.structs.replace(units, inputs=(*units.inputs[:kept], *forces))
        return copy.with_card(input_names=names, limits=limits, similarity=units)

    def with_damping(self, damping: Any, *, on: Any = None) -> Self:
        """A copy with another R: None, one number for `damping_on`, a matrix or a function."""
        if isinstance(damping, str):
            raise SympzooError(f"New damping is None, a number, a matrix or R(x), got {damping!r}.")
        return self._with_term("damping", damping, on)

    def _with_term(self, name: str, term: Any, on: Any) -> Self:
        options = {} if on is None else {f"{name}_on": on}
        return self._with_function(name, term, f"learned_{name}", **options)

    # What plots and reports show

    @property
    def energy_account(self) -> tuple[str, Callable[[Any, Any, Any], Any]]:
        return "Energy budget", self.energy_budget

    def terms_along(self, x: Any, t: Any, u: Any) -> dict[str, np.ndarray]:
        terms = {"energy": np.asarray(self.energy(x))}
        if self.config.damping is not None:
            terms["damping"] = np.diagonal(self.dissipation(x), axis1=-2, axis2=-1)
        if self.config.friction is not None:
            terms["friction"] = np.asarray(self.friction(x))
        if self.config.force is not None:
            terms["force"] = np.asarray(self.force(x, t, u))
        return terms

    def constants_at(self, x: State) -> dict[str, Scalar]:
        found, config, names = dict[str, Scalar](), self.config, self._card.state_names
        # Against a force of the state, it is the penalty and not the data that settles them.
        if config.damping is not None and self.handover is None:
            damping = self._dissipation(x)
            found |= {f"damping on {names[i]}": damping[i, i] for i in config.damped}
        if config.friction is not None and self.handover is None:
            friction = self._friction(x)
            found |= {f"friction on {names[i]}": friction[i] for i in config.rubbed}
        return found

    def remarks(self) -> list[str]:
        if self.learned_force is None or self.config.rest is not None:
            return []
        return [
            "No data can tell a constant force from a slope of the energy, so the force was given "
            "a mean of zero. The option `rest` settles it."
        ]

    def covers_all_times(self, t: np.ndarray) -> bool:
        return self.config.force in ("periodic", GIVEN)
