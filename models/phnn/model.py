"""A pseudo-Hamiltonian network as users see it: terms to read, to replace and to fit."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.canonical_data import require_positions_first
from sympzoo.models.card import default_state_names
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.limits import Limits
from sympzoo.models.model import States
from sympzoo.models.pair import Pair
from sympzoo.models.phnn.config import PHConfig, check_matrix
from sympzoo.models.phnn.guess import guess_weights
from sympzoo.models.phnn.regression import SAMPLE
from sympzoo.models.phnn.split import centre_force, hand_damping_over
from sympzoo.models.phnn.terms import Terms
from sympzoo.models.scaling import Scalar, State, centre_and_spread
from sympzoo.models.weights import Draw, assign

_FORCE_PENALTY, _SMALL_FORCE = 100.0, 3e-4


class EnergyBudget(NamedTuple):
    """The energy, and the powers in dH/dt = supplied − dissipated."""

    energy: jax.Array
    rate: jax.Array
    supplied: jax.Array
    dissipated: jax.Array


class PseudoHamiltonian(Terms):
    """ẋ = (S − R)∇H + F + Gu. Methods take states with any leading axes, in the user's units."""

    Options = PHConfig

    def __init__(self, config: PHConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        names = default_state_names(config.dim, canonical=config.canonical)
        if config.velocities:
            names = tuple(name.replace("p", "v") for name in names)
        self._card = msgspec.structs.replace(self._card, state_names=names)
        if config.rest is not None:
            assign(self.scaling.shift, config.rest)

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

    def input_matrix(self) -> jax.Array:
        """G, of shape (dim, inputs)."""
        if self.learned_ports is None:
            return jnp.array(self.config.input_matrix or np.zeros((self.dim, 0)), self.dtype)
        return self.speed_unit[:, None] * self.learned_ports[...] / self.input_scale[...]

    def force_period(self) -> float:
        """The period of a periodic force."""
        if self.config.force != "periodic":
            raise SympzooError("Only force='periodic' has a period.")
        return 2 * np.pi * float(self.time_scale[...] / abs(self.learned_force.frequency[...]))

    def energy_budget(self, x: Any, t: Any = None, u: Any = None) -> EnergyBudget:
        """Where the energy goes, at each state of a trajectory."""
        return self._at_states("_budget", x, t, u)

    def _own(self, x: State) -> State:
        return self.to_chart(self.scaling.inward(x))

    def _energy(self, x: State) -> Scalar:
        return self.scaled_energy(self._own(x)) * self.energy_unit[...]

    def _structure(self, x: State) -> jax.Array:
        return self.scaled_structure(self._own(x)) * self.matrix_unit

    def _dissipation(self, x: State) -> jax.Array:
        return self.scaled_damping(self._own(x)) * self.matrix_unit

    def _mass(self, x: State) -> jax.Array:
        return self.scaled_mass(self.scaling.inward(x)[: self.dim // 2]) * self.mass_unit

    def _force(self, x: State, t: Any, u: Any) -> State:
        y = self._own(x)
        return self.scaled_force(y, t, u, jax.grad(self.scaled_energy)(y)) * self.speed_unit

    def _budget(self, x: State, t: Any, u: Any) -> EnergyBudget:
        y, power = self._own(x), self.energy_unit[...] * self.scaling.rate[...]
        gradient = jax.grad(self.scaled_energy)(y)
        outside = self.scaled_force(y, t, u, gradient)
        if self.config.inputs:
            outside += self.scaled_inflow(u)
        return EnergyBudget(
            energy=self._energy(x),
            rate=power * gradient @ self.field_of_gradient(y, t, u, gradient),
            supplied=power * gradient @ outside,
            dissipated=power * gradient @ self.scaled_damping(y) @ gradient,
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
        copy.learned_force = copy.handover = nnx.data(None)
        card, kept = self.card, self.config.inputs
        forced = copy.config.forced if force == "input" else ()
        names = (*card.input_names[:kept], *(f"force_{card.state_names[i]}" for i in forced))
        if limits := card.limits:
            inputs = (*limits.inputs[:kept], *[None] * len(forced)) if limits.inputs else ()
            limits = msgspec.structs.replace(limits, time=None, inputs=inputs)
        return copy.with_card(input_names=names, limits=limits)

    def with_damping(self, damping: Any, *, on: Any = None) -> Self:
        """A copy with another R: None, one number for `damping_on`, a matrix or a function."""
        if isinstance(damping, str):
            raise SympzooError(f"New damping is None, a number, a matrix or R(x), got {damping!r}.")
        copy = self._with_term("damping", damping, on)
        copy.learned_damping = nnx.data(None)
        return copy

    def _with_term(self, name: str, term: Any, on: Any) -> Self:
        functions = {key: function for key, function in self.functions if key != name}
        if callable(term):
            functions[name], term = term, GIVEN
        copy = self._with_options(**{name: term} | ({} if on is None else {f"{name}_on": on}))
        copy.functions = tuple(sorted(functions.items()))
        return copy

    # Fitting them

    def check_data(self, pairs: Pair) -> None:
        if self.config.canonical and self.config.damping and self.learned_energy is not None:
            require_positions_first(pairs, self.card.state_names)
        readers = {"structure": self.structure, "damping": self.dissipation, "mass": self.mass}
        for name in readers.keys() & dict(self.functions).keys():
            check_matrix(name, np.asarray(readers[name](pairs.at_most(SAMPLE).x)))

    def shift_and_scale(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, scale = centre_and_spread(states)
        scale[list(self.angles)] = 1.0
        if self.config.mass is not None:
            half, largest = self.dim // 2, np.abs(states).max(0)
            shift[half:], scale[half:] = 0.0, np.where(largest > 0, largest, 1.0)[half:]
        return shift if self.config.rest is None else np.array(self.config.rest), scale

    def rescaled(self, pairs: Pair) -> Self:
        copy = super().rescaled(pairs)
        assign(copy.energy_unit, copy._natural_energy(pairs.at_most(SAMPLE).x) or 1.0)
        return copy

    def _natural_energy(self, states: np.ndarray) -> float:
        """The unit of energy in which the terms that are not learned are of order one."""
        _, scale, rate = self.scaling.on_host()
        if self.config.velocities:
            speeds = scale[self.dim // 2 :]
            mass = np.eye(len(speeds)) if self.learned_mass else np.asarray(self.mass(states))
            return float((mass * np.outer(speeds, speeds)).max())
        if self.learned_energy is None:
            return float(np.ptp(np.asarray(self.energy(states))))
        if self.learned_structure is not None:
            return 1.0
        given = self.config.structure == GIVEN
        matrix = self.structure(states) if given else self.users_matrix("structure", states[0])
        return rate / (float(np.abs(matrix / np.outer(scale, scale)).max()) or rate)

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        copy = nnx.clone(self)
        guess_weights(copy, pairs)
        yield copy

    def settled(self, pairs: Pair) -> Self:
        copy, sample = nnx.clone(self), pairs.at_most(SAMPLE)
        hand_damping_over(copy, sample)
        centre_force(copy, sample)
        return copy

    def penalty(self, pair: Pair) -> jax.Array:
        """The size of a force of the state, which could otherwise do the work of R or of H.

        Squared, it is a smooth |F|. That leaves F at zero on the states that need none.
        """
        if self.handover is None:
            return super().penalty(pair)
        force = self._force(pair.x, *self._used(pair.drive)[:2]) / self.speed_unit
        force = force[np.array(self.config.forced)]
        return _FORCE_PENALTY * force / (force * force + _SMALL_FORCE**2) ** 0.25

    def limits_around(self, pairs: Pair) -> Limits:
        limits = super().limits_around(pairs)
        if self.config.force in ("periodic", GIVEN):
            return msgspec.structs.replace(limits, time=None)
        return limits
