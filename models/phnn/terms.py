"""ẏ = (S − R)∇H + F + Gu in the model's own units, whether each term is learned or given.

S. Eidnes, A. Stasik, C. Sterud, E. Bøhn and S. Riemer-Sørensen, "Pseudo-Hamiltonian neural
networks with state-dependent external forces" (2023).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.cards.parameters import Factors
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowModel
from sympzoo.models.given.written import WrittenTerm
from sympzoo.models.integrators import steps
from sympzoo.models.integrators.solve import solve_positive
from sympzoo.models.integrators.stages import During, along_step
from sympzoo.models.phnn.config import PHConfig
from sympzoo.models.phnn.energy import Energy
from sympzoo.models.phnn.forces import FORCES
from sympzoo.models.phnn.given import given_parts
from sympzoo.models.phnn.matrices import Damping, Friction, InputNetwork, Mass, Structure
from sympzoo.models.phnn.networks import LIGHT_DECAY, pick
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, multiply

_NARROWEST_FRICTION = 1e-7  # It keeps a friction of zero differentiable.


class Terms(FlowModel):
    """The terms and their field. y is the scaled state, with momenta in place of any velocities.

    Attributes:
        energy_unit: The user's energy that is one in the model's units.
        handover: K in the part K∇H of a learned force of the state. It lets `fit` hand damping
            from F to R without changing the field.
        friction_time: The step, in the model's units, that sets how sharp friction can be.
    """

    config: PHConfig

    def __init__(self, config: PHConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)

        def learned(make: Any, wanted: bool) -> Any:
            return nnx.data(make(config, draw) if wanted else None)

        self.energy_unit = draw.fixed(1.0)
        self.learned_energy = learned(Energy, config.energy not in (GIVEN, None))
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
            lambda *_: draw.normal(len(config.driven), config.inputs, scale=0.1, decay=LIGHT_DECAY),
            config.inputs > 0 and config.input_matrix is None,
        )
        self.learned_input_matrix = learned(InputNetwork, config.input_matrix == "network")
        self.learned_friction = learned(Friction, config.friction == "coulomb")
        self.friction_time = learned(lambda *_: draw.fixed(0.1), config.friction is not None)

    # The field

    def field(self, y: State, t: Any, u: Any) -> State:
        return self.field_of_gradient(y, t, u, jax.grad(self.scaled_energy)(y))

    def field_of_gradient(self, y: State, t: Any, u: Any, gradient: State) -> State:
        speed = (self.scaled_structure(y) - self.scaled_damping(y)) @ gradient
        if self.config.force is not None:
            speed += self.scaled_force(y, t, u, gradient)
        if self.config.friction is not None:
            speed += self.scaled_friction(y, gradient)
        return speed + self.scaled_inflow(y, u) if self.config.inputs else speed

    def substep(self, y: State, h: Scalar, during: During) -> State:
        if self.config.integrator == "splitting":
            if self.functions.keys() & {"energy", "structure", "mass"}:
                raise SympzooError("splitting cannot tell that your function keeps H separable.")
            flow = steps.euler if self.keeps_energy else steps.rk4
            return steps.splitting(along_step(self.field, during), y, h, flow=flow)
        if self.config.integrator == "discrete_gradient":

            def field(y: State, share: Any, gradient: State) -> State:
                return self.field_of_gradient(y, *during(share), gradient)

            return steps.discrete_gradient(field, self.scaled_energy, y, h)
        return super().substep(y, h, during)

    @property
    def keeps_energy(self) -> bool:
        """Whether there is no damping, friction, force or input."""
        config = self.config
        return not (config.damping or config.friction or config.force or config.inputs)

    # Each term, as the sum of what is learned and what is given

    def scaled_energy(self, y: State) -> Scalar:
        total = self._term("energy", y, self._users_state(y), self.energy_unit[...])
        if self.config.mass is None or self.config.energy == GIVEN:
            return total
        q, momentum = y[: self.dim // 2], y[self.dim // 2 :]
        return momentum @ solve_positive(self.scaled_mass(q), momentum) / 2 + total

    def scaled_structure(self, y: State) -> jax.Array:
        return self._term("structure", y, self._users_state(y), self.matrix_unit)

    def scaled_damping(self, y: State) -> jax.Array:
        return self._term("damping", y, self._users_state(y), self.matrix_unit)

    def scaled_mass(self, q: jax.Array) -> jax.Array:
        positions = q * self.scaling.scale[...][: len(q)] + self.scaling.shift[...][: len(q)]
        return self._term("mass", q, positions, self.mass_unit)

    def scaled_force(self, y: State, t: Any, u: Any, gradient: State) -> State:
        parts = [part(self._users_state(y), t, u) / self.speed_unit for part in self.given("force")]
        if self.learned_force is not None:
            parts.append(self.learned_part_of_force(y, t, gradient) @ pick(self.config.forced, y))
        return _sum(parts, like=y)

    def learned_part_of_force(self, y: State, t: Any, gradient: State) -> jax.Array:
        """One number for each of the forced states."""
        force = self.learned_force(y, self.scaled_time(t) if self.uses_time else None)
        return force if self.handover is None else force + self.handover[...] @ gradient

    def scaled_friction(self, y: State, gradient: State) -> State:
        """−c · tanh(v / w), where the width w is the speed that the friction c removes in a step.

        No step could follow a sharper law, and a wider one would pass for viscous damping.
        """
        chosen = pick(self.config.rubbed, y)
        size = chosen @ self._term("friction", y, self._users_state(y), self.speed_unit)
        width = jnp.abs(size * self._curvatures(y, chosen)) * self.friction_time[...]
        return -size * jnp.tanh(chosen @ gradient / (width + _NARROWEST_FRICTION)) @ chosen

    def _curvatures(self, y: State, directions: np.ndarray) -> jax.Array:
        """Of H along each direction: for a momentum, one over its mass."""
        half = self.dim // 2
        if self.config.mass is not None and min(self.config.rubbed) >= half:
            along = directions[:, half:].T
            return (along * solve_positive(self.scaled_mass(y[:half]), along)).sum(0)
        slope = jax.grad(self.scaled_energy)
        return jax.vmap(lambda along: along @ jax.jvp(slope, (y,), (along,))[1])(directions)

    def scaled_inflow(self, y: State, u: jax.Array) -> State:
        """Gu."""
        return self.scaled_input_matrix(y) @ (u[: self.config.inputs] / self.input_scale[...])

    def scaled_input_matrix(self, y: State) -> jax.Array:
        parts = [
            part(self._users_state(y)) / self.input_unit for part in self.given("input_matrix")
        ]
        rows = pick(self.config.driven, y).T
        if self.learned_ports is not None:
            parts.append(rows @ self.learned_ports[...])
        if self.learned_input_matrix is not None:
            parts.append(rows @ self.learned_input_matrix(y))
        return _sum(parts, like=self.input_unit)

    def given(self, name: str) -> list[Any]:
        """The modules for the parts of a term that are not learned."""
        return given_parts(name, self.config, self.functions.get(name), self.given_values)

    def varies(self, name: str) -> bool:
        """Whether what the user gave for a term may depend on the state."""
        function = self.functions.get(name)
        return function.reads("x") if isinstance(function, WrittenTerm) else function is not None

    def _term(self, name: str, own: jax.Array, users: jax.Array, unit: jax.Array) -> jax.Array:
        """A term of the state alone. Its learned part reads `own`, and a given one `users`."""
        parts = [part(users) / unit for part in self.given(name)]
        if (learned := getattr(self, f"learned_{name}")) is not None:
            parts.append(learned(own))
        return _sum(parts, like=unit)

    # Each term in the user's units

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

    def _input_matrix(self, x: State) -> jax.Array:
        return self.scaled_input_matrix(self._own(x)) * self.input_unit

    def _friction(self, x: State) -> State:
        return self._term("friction", self._own(x), x, self.speed_unit) * self.speed_unit

    def _force(self, x: State, t: Any, u: Any) -> State:
        y = self._own(x)
        return self.scaled_force(y, t, u, jax.grad(self.scaled_energy)(y)) * self.speed_unit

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
    def input_unit(self) -> jax.Array:
        return self.speed_unit[:, None] / self.input_scale[...]

    @property
    def mass_unit(self) -> jax.Array:
        momentum = self.chart_unit[self.dim // 2 :]
        return jnp.outer(momentum, momentum) / self.energy_unit[...]

    def change_units(self, factors: Factors) -> None:
        super().change_units(factors)
        # The canonical S keeps its value if the energy has the unit of q·p / t.
        multiply(self.energy_unit, factors.state[0] * factors.state[self.dim // 2] / factors.time)

    # The model's interface

    @property
    def input_count(self) -> int:
        return self.config.inputs + len(self.config.forced) * (self.config.force == "input")

    @property
    def uses_time(self) -> bool:
        if self.config.force in ("time", "periodic", "both"):
            return True
        if isinstance(force := self.functions.get("force"), WrittenTerm):
            return force.reads("t")
        return self.config.force == GIVEN or force is not None

    @property
    def defines_its_states(self) -> bool:
        config, given = self.config, self.functions.keys() & {"energy", "mass"}
        knows_mass = bool(given) or isinstance(config.mass, tuple)
        if self.output_count:
            return self.learned_output is None and (knows_mass or config.velocities)
        return knows_mass and not config.velocities

    @property
    def angles(self) -> tuple[int, ...]:
        return self.config.angles

    @property
    def reversible(self) -> bool:
        return self.keeps_energy if self.config.integrator == "splitting" else super().reversible

    @property
    def symplectic(self) -> bool:
        keeps_form = self.config.integrator not in ("rk4", "discrete_gradient")
        canonical = self.config.canonical and not self.config.velocities
        return keeps_form and canonical and self.keeps_energy and "structure" not in self.functions


def _sum(parts: list[jax.Array], *, like: jax.Array) -> jax.Array:
    return sum(parts[1:], parts[0]) if parts else jnp.zeros_like(like)
