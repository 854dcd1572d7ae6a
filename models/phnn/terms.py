"""ẏ = (S − R)∇H + F + Gu in the model's own units, whether each term is learned or given.

S. Eidnes, A. Stasik, C. Sterud, E. Bøhn and S. Riemer-Sørensen, "Pseudo-Hamiltonian neural
networks with state-dependent external forces" (2023).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.canonical import canonical_matrix
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowModel
from sympzoo.models.integrators import steps
from sympzoo.models.integrators.solve import solve_positive
from sympzoo.models.integrators.stages import along_step, drive_during
from sympzoo.models.pair import Drive
from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.energy import Energy
from sympzoo.models.phnn.forces import FORCES
from sympzoo.models.phnn.matrices import Damping, Mass, Structure
from sympzoo.models.phnn.networks import LIGHT_DECAY, pick
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw


class Terms(FlowModel):
    """The terms and their field. y is the scaled state, with momenta in place of any velocities.

    Attributes:
        energy_unit: The user's energy that is one in the model's units.
        handover: K in the part K∇H of a learned force of the state. It lets `fit` hand damping
            from F to R without changing the field.
    """

    config: PHConfig

    def __init__(self, config: PHConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)

        def learned(make: Any, wanted: bool) -> Any:
            return nnx.data(make(config, draw) if wanted else None)

        self.energy_unit = draw.fixed(1.0)
        self.learned_energy = learned(Energy, config.energy != GIVEN)
        self.learned_structure = learned(Structure, config.structure in ("constant", "network"))
        self.learned_damping = learned(
            Damping, config.damping in ("diagonal", "constant", "network")
        )
        self.learned_mass = learned(Mass, config.mass in ("constant", "network"))
        self.learned_force = learned(FORCES.get(config.force), config.force in FORCES)
        self.handover = learned(
            lambda *_: draw.fixed(np.zeros((len(config.forced), config.dim))),
            config.force in ("state", "local", "both"),
        )
        self.learned_ports = learned(
            lambda *_: draw.normal(config.dim, config.inputs, scale=0.1, decay=LIGHT_DECAY),
            config.inputs > 0 and config.input_matrix is None,
        )

    # The field

    def field(self, y: State, t: Any, u: Any) -> State:
        return self.field_of_gradient(y, t, u, jax.grad(self.scaled_energy)(y))

    def field_of_gradient(self, y: State, t: Any, u: Any, gradient: State) -> State:
        speed = (self.scaled_structure(y) - self.scaled_damping(y)) @ gradient
        if self.config.force is not None:
            speed += self.scaled_force(y, t, u, gradient)
        return speed + self.scaled_inflow(u) if self.config.inputs else speed

    def substep(self, y: State, h: Scalar, drive: Drive) -> State:
        dt = h / self.scaling.rate[...]
        if self.config.integrator == "splitting":
            flow = steps.euler if self.conservative else steps.rk4
            return steps.splitting(along_step(self.field, drive, dt), y, h, flow=flow)
        if self.config.integrator == "discrete_gradient":

            def field(y: State, share: Any, gradient: State) -> State:
                return self.field_of_gradient(y, *drive_during(drive, dt, share), gradient)

            return steps.discrete_gradient(field, self.scaled_energy, y, h)
        return super().substep(y, h, drive)

    @property
    def conservative(self) -> bool:
        """Whether there is no damping, force or input."""
        return not (self.config.damping or self.config.force or self.config.inputs)

    # Each term

    def scaled_energy(self, y: State) -> Scalar:
        if self.learned_energy is None:
            return self._given("energy", (), self._users_state(y)) / self.energy_unit[...]
        if self.config.mass is None:
            return self.learned_energy(y)
        q, momentum = y[: self.dim // 2], y[self.dim // 2 :]
        kinetic = momentum @ solve_positive(self.scaled_mass(q), momentum) / 2
        return kinetic + self.learned_energy(y)

    def scaled_structure(self, y: State) -> jax.Array:
        if self.learned_structure is not None:
            return self.learned_structure(y)
        return self.users_matrix("structure", self._users_state(y)) / self.matrix_unit

    def scaled_damping(self, y: State) -> jax.Array:
        if self.learned_damping is not None:
            return self.learned_damping(y)
        return self.users_matrix("damping", self._users_state(y)) / self.matrix_unit

    def scaled_mass(self, q: jax.Array) -> jax.Array:
        if self.learned_mass is not None:
            return self.learned_mass(q)
        positions = q * self.scaling.scale[...][: len(q)] + self.scaling.shift[...][: len(q)]
        return self.users_matrix("mass", positions) / self.mass_unit

    def scaled_force(self, y: State, t: Any, u: Any, gradient: State) -> State:
        onto_states = pick(self.config.forced, y)
        if self.learned_force is not None:
            force = self.learned_force(y, self.scaled_time(t) if self.uses_time else None)
            if self.handover is not None:
                force += self.handover[...] @ gradient
            return force @ onto_states
        if self.config.force is None:
            return jnp.zeros_like(y)
        if self.config.force == "input":
            return u[self.config.inputs :] @ onto_states / self.speed_unit
        force = self._given("force", None, self._users_state(y), t).ravel()
        if len(force) not in (self.dim, len(onto_states)):
            raise SympzooError(
                f"Your force gave {len(force)} numbers. It must give one for each of the "
                f"{self.dim} states, or for each of force_on = {list(self.config.forced)}."
            )
        return (force if len(force) == self.dim else force @ onto_states) / self.speed_unit

    def scaled_inflow(self, u: jax.Array) -> State:
        """Gu."""
        own = u[: self.config.inputs]
        if self.learned_ports is not None:
            return self.learned_ports[...] @ (own / self.input_scale[...])
        return np.asarray(self.config.input_matrix, self.dtype) @ own / self.speed_unit

    def users_matrix(self, name: str, x: jax.Array | np.ndarray) -> Any:
        """An S, R or M that is not learned, in the user's units."""
        form = getattr(self.config, name)
        if form == GIVEN:
            return self._given(name, (len(x), len(x)), x)
        if form == "canonical":
            return canonical_matrix(self.dim).astype(self.dtype)
        if isinstance(form, tuple):
            return np.asarray(form, self.dtype)
        return (form or 0.0) * np.diag(pick(self.config.damped, x).sum(0))

    def given_coupling(self, x: np.ndarray) -> np.ndarray:
        """The part of S − R that is not learned, at one state, in the model's own units."""
        total = np.zeros((self.dim, self.dim))
        for name, sign in (("structure", 1), ("damping", -1)):
            if getattr(self, f"learned_{name}") is None:
                total += sign * np.asarray(self.users_matrix(name, x))
        return total / np.asarray(jax.jit(lambda model: model.matrix_unit)(self))

    def _given(self, name: str, shape: tuple[int, ...] | None, *arguments: Any) -> jax.Array:
        if name not in (functions := dict(self.functions)):
            raise SympzooError(f"Pass the {name} itself, as a function.")
        try:
            value = jnp.asarray(functions[name](*arguments), self.dtype)
        except TypeError as error:  # which JAX's errors about tracers are too
            takes = "(x, t)" if len(arguments) == 2 else "one state"
            raise SympzooError(
                f"Your {name} must be a function of {takes}, written with jax.numpy: {error}"
            ) from error
        if shape is not None and value.shape != shape:
            raise SympzooError(f"Your {name} must give the shape {shape}, got {value.shape}.")
        return value

    # Velocities and units

    def to_chart(self, z: State) -> State:
        if not self.config.velocities:
            return z
        q, velocity = z[: self.dim // 2], z[self.dim // 2 :]
        return jnp.concatenate([q, self.scaled_mass(q) @ velocity])

    def from_chart(self, y: State) -> State:
        if not self.config.velocities:
            return y
        q, momentum = y[: self.dim // 2], y[self.dim // 2 :]
        return jnp.concatenate([q, solve_positive(self.scaled_mass(q), momentum)])

    def chart_on_host(self, z: np.ndarray) -> np.ndarray:
        if not self.config.velocities:
            return z
        return np.asarray(self._at_states("to_chart", z))

    def _users_state(self, y: State) -> State:
        return self.scaling.outward(self.from_chart(y))

    @property
    def chart_unit(self) -> State:
        """The user's amount of each coordinate that is one in y."""
        scale, half = self.scaling.scale[...], self.dim // 2
        if not self.config.velocities:
            return scale
        return jnp.concatenate([scale[:half], self.energy_unit[...] / scale[half:]])

    @property
    def speed_unit(self) -> State:
        return self.chart_unit * self.scaling.rate[...]

    @property
    def matrix_unit(self) -> jax.Array:
        """The same for each entry of S and R."""
        unit = self.chart_unit
        return jnp.outer(unit, unit) * (self.scaling.rate[...] / self.energy_unit[...])

    @property
    def mass_unit(self) -> jax.Array:
        momentum = self.chart_unit[self.dim // 2 :]
        return jnp.outer(momentum, momentum) / self.energy_unit[...]

    # The model's interface

    @property
    def input_count(self) -> int:
        return self.config.inputs + len(self.config.forced) * (self.config.force == "input")

    @property
    def uses_time(self) -> bool:
        return self.config.force in ("time", "periodic", "both", GIVEN)

    @property
    def angles(self) -> tuple[int, ...]:
        return self.config.angles

    @property
    def reversible(self) -> bool:
        return self.conservative if self.config.integrator == "splitting" else super().reversible

    @property
    def symplectic(self) -> bool:
        keeps_form = self.config.integrator not in ("rk4", "discrete_gradient")
        canonical = self.config.canonical and not self.config.velocities
        return keeps_form and canonical and self.conservative
