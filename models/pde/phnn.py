"""The pseudo-Hamiltonian network on a periodic grid: A u̇ = S ∇H − R ∇V + F.

S. Eidnes and K. O. Lye, "Pseudo-Hamiltonian neural networks for learning partial differential
equations".
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.pde import operators, stencils
from sympzoo.models.pde.config import PdeConfig
from sympzoo.models.pde.density import Density
from sympzoo.models.pde.first_guess import midpoint_guesses
from sympzoo.models.pde.grid_model import GridModel
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw, assign, named_variables

_SAMPLE = 500


class Stencils(NamedTuple):
    """The taps of A, S and R. An absent operator is zero."""

    inertia: jax.Array
    structure: jax.Array
    damping: jax.Array


class Budget(NamedTuple):
    """H or V, and the parts of its rate = exchanged − dissipated + supplied, from S, R and F.

    For H nothing is exchanged. For V the dissipation is never negative.
    """

    value: jax.Array
    rate: jax.Array
    exchanged: jax.Array
    dissipated: jax.Array
    supplied: jax.Array


class Term(nnx.Module):
    """A stencil applied to the gradient of a sum of local densities."""

    def __init__(self, operator: operators.Operator, density: Density) -> None:
        self.operator, self.density = operator, density

    def __call__(self, z: State) -> State:
        return stencils.apply(self.operator.taps(), jax.grad(self.density)(z))

    @property
    def reach(self) -> int:
        return len(self.operator.taps()) // 2 + self.density.window.orders[-1]


class PdePHNN(GridModel):
    """Each method takes fields with any leading axes, in the user's units."""

    Options = PdeConfig
    config: PdeConfig

    def __init__(self, config: PdeConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        self.inertia = operators.inertia(config.inertia, config.reach, draw)
        self.conservative: Term | None = nnx.data(None)
        self.dissipative: Term | None = nnx.data(None)
        if config.structure is not None:
            self.conservative = Term(
                operators.structure(config.structure, config.reach, draw),
                Density(config.energy_of, config.degree, config.width, draw),
            )
        if config.damping is not None:
            self.dissipative = Term(
                operators.damping(config.damping, config.reach, draw),
                Density(config.potential_of, config.degree, config.width, draw),
            )

    # Reading and removing the terms

    def energy(self, x: Any) -> jax.Array:
        """H, up to a constant and a multiple of the mass, which S does not see."""
        return self._at_states("_energy", x)

    def potential(self, x: Any) -> jax.Array:
        """V, up to a constant, and a multiple of the mass if R keeps that."""
        return self._at_states("_potential", x)

    def stencils(self) -> Stencils:
        """A, S and R. Given ones are as they were given, and H, V and F are sized to match."""
        terms = (self.conservative, self.dissipative)
        used = (self.inertia, *(term and term.operator for term in terms))
        return Stencils(*(o.size * o.taps() if o else jnp.zeros(1, self.dtype) for o in used))

    def energy_budget(self, x: Any, t: Any = None) -> Budget:
        """What changes H, at each field of a run."""
        return self._at_states("_energy_budget", x, t, None)

    def potential_budget(self, x: Any, t: Any = None) -> Budget:
        """What changes V."""
        return self._at_states("_potential_budget", x, t, None)

    def with_damping(self, damping: None) -> Self:
        """A copy without R and V."""
        if damping is not None:
            raise SympzooError(f"A PDE's damping can only be removed, with None, got {damping!r}.")
        return self._with_function("damping", None, "dissipative")

    def _energy(self, x: State) -> Scalar:
        return self._total(self.conservative, x)

    def _potential(self, x: State) -> Scalar:
        return self._total(self.dissipative, x)

    def _energy_budget(self, x: State, t: Any, u: None) -> Budget:
        return self._budget(self.conservative, x, t)

    def _potential_budget(self, x: State, t: Any, u: None) -> Budget:
        return self._budget(self.dissipative, x, t)

    def _total(self, term: Term | None, x: State) -> Scalar:
        if term is None:
            return jnp.zeros((), x.dtype)
        unit = self.force_unit * self.scaling.scale[0] / term.operator.size
        return unit * term.density(self.scaling.inward(x))

    def _budget(self, term: Term | None, x: State, t: Any) -> Budget:
        value, gradient = jax.value_and_grad(self._total, 1)(term, x)
        z, speed = self.scaling.inward(x), self.force_unit / self.inertia.size
        pushes = jnp.stack([*self._pushes(z), self.scaled_force(z, t)])
        powers = pushes @ self.divided_by_inertia(gradient) * speed
        return Budget(value, gradient @ self._velocity(x, t, None), *powers)

    # The model's interface

    @property
    def reach(self) -> int:
        return max(
            (term.reach for term in (self.conservative, self.dissipative) if term), default=0
        )

    @property
    def energy_account(self) -> tuple[str, Callable[[Any, Any, Any], Any]]:
        if self.conservative is None:
            return "Budget of V", lambda x, t, _: self.potential_budget(x, t)
        return "Budget of H", lambda x, t, _: self.energy_budget(x, t)

    def local_term(self, z: State) -> State:
        exchange, loss = self._pushes(z)
        return exchange - loss

    def _pushes(self, z: State) -> list[State]:
        """S ∇H and R ∇V."""
        terms = (self.conservative, self.dissipative)
        return [term(z) if term else jnp.zeros_like(z) for term in terms]

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """A learned R has two valleys, about the identity and about a second difference."""
        starts = [self]
        if self.config.damping == "learned":
            starts.append(nnx.clone(self))
            root = named_variables(starts[-1])["dissipative.operator.weights"]
            assign(root, -np.eye(self.config.reach)[0])
        return midpoint_guesses(starts, GridModel.midpoint_defect, pairs, seed)

    def settled(self, pairs: Pair) -> Self:
        """A constant force trades against a linear term in V: `rest` or a zero mean decides."""
        copy = nnx.clone(self)
        term, force = copy.dissipative, copy.learned_force
        if (
            self.weight_series
            or term is None
            or force is None
            or 0 not in term.density.window.orders
        ):
            return self
        if (total := term.operator.taps().sum()) < 1e-6:
            return self
        if self.config.rest is None:
            sample = pairs.rows(slice(None, None, len(pairs.x) // _SAMPLE + 1))
            constant = self.force(sample.x, sample.drive.t).mean() / self.force_unit
        else:
            constant = term(self.scaling.inward(jnp.full(1, self.config.rest, self.dtype)))[0]
        coefficients, amplitudes = term.density.coefficients, force.amplitudes
        assign(coefficients, coefficients[...].at[0].add(-constant / total))
        assign(amplitudes, amplitudes[...].at[0, 0].add(-constant))
        return copy
