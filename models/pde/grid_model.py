"""What the models on a periodic grid share: A ż = a local term + F, in one unit for all points."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx

from sympzoo.models.cards.card import numbered
from sympzoo.models.config import GIVEN
from sympzoo.models.errors import SympzooError
from sympzoo.models.flow import FlowModel
from sympzoo.models.given import functions
from sympzoo.models.integrators.stages import During, along_step, drive_during
from sympzoo.models.model import Model, States
from sympzoo.models.pair import Pair
from sympzoo.models.pde import operators, stencils
from sympzoo.models.pde.config import GridConfig
from sympzoo.models.pde.density import Window
from sympzoo.models.pde.first_guess import midpoint_guesses
from sympzoo.models.pde.force import Force
from sympzoo.models.pde.stiff import STAGES, stiff_step
from sympzoo.models.scaling import Scalar, Scaling, State, centre_and_spread
from sympzoo.models.weights import Draw

# Inverts, to rounding, any A whose inverse decays within 100 points.
_INERTIA_LEVELS = 12


class GridModel(FlowModel):
    """A field on `dim` equally spaced points of a circle. No weight belongs to any one point."""

    config: GridConfig

    def __init__(self, config: GridConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        self.scaling = Scaling(1, draw)
        self.inertia = operators.inertia(None, 0, draw)
        learned = isinstance(config.force, tuple)
        self.learned_force = nnx.data(Force(config, draw) if learned else None)

    # What users call

    def force(self, x: Any, t: Any = None) -> States:
        """F, in the user's units."""
        return self._at_states("_force", x, t, None)

    def with_force(self, force: Callable[..., Any] | None) -> Self:
        """A copy with no force, or with a function F(u, x, t), and so with no limit on time."""
        if not (force is None or callable(force)):
            raise SympzooError(f"A new force is None or a function F(u, x, t), got {force!r}.")
        copy = self._with_function("force", force, "learned_force")
        limits = self.card.limits
        return copy.with_limits(limits and msgspec.structs.replace(limits, time=None))

    def with_points(self, points: int) -> Self:
        """A copy for a longer or shorter domain at the same spacing. A learned force repeats."""
        copy = self._with_options(dim=points, force_points=self.config.force_points or self.dim)
        return copy.with_card(state_names=copy.default_names, measured=())

    # What a subclass writes

    def local_term(self, z: State) -> State:
        """A ż without the force, on a grid of any length."""
        raise NotImplementedError

    @property
    def reach(self) -> int:
        """How many points to each side `local_term` reads."""
        raise NotImplementedError

    # The model's interface

    @property
    def default_names(self) -> tuple[str, ...]:
        return numbered("u", self.dim)

    @property
    def grid_spacing(self) -> float:
        return self.config.spacing

    @property
    def uses_time(self) -> bool:
        return self.config.force == GIVEN or self.config.force_sees("t")

    def field(self, y: State, t: Any, u: Any) -> State:
        return self.divided_by_inertia(self._right_side(y, t, u))

    def substep(self, y: State, h: Scalar, during: During) -> State:
        if self.config.integrator not in STAGES:
            return super().substep(y, h, during)
        right_side = along_step(self._right_side, during)
        stages = STAGES[self.config.integrator]
        return stiff_step(
            right_side, self.inertia.taps(), self._stiff_jacobian(y), y, h, stages=stages
        )

    @property
    def costly(self) -> bool:
        return self.config.scheme == "step" and self.config.integrator != "rk4"

    def residual(self, pair: Pair) -> State:
        if self.config.scheme == "step" and pair.dxdt is None:
            return Model.residual(self, pair)
        return super().residual(pair)

    def shift_and_scale(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return centre_and_spread(states.reshape(-1, 1))

    def rescaled(self, pairs: Pair) -> Self:
        copy = super().rescaled(pairs)
        shift, scale, _ = copy.scaling.on_host()
        for _, module in nnx.iter_modules(copy):
            if isinstance(module, Window):
                module.adopt((pairs.x - shift) / scale)
        return copy

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        return midpoint_guesses([self], GridModel.midpoint_defect, pairs, seed)

    def penalty(self, pair: Pair) -> jax.Array:
        """A force of u, which could otherwise do the work of the local term."""
        if not self.config.force_sees("u"):
            return super().penalty(pair)
        return self.scaled_force(self.scaling.inward(pair.x), pair.drive.t)

    def covers_all_times(self, t: np.ndarray) -> bool:
        """A force that the user gave does, and a periodic one if no quarter of it is left out."""
        if self.config.force_period is None:
            return not self.config.force_sees("t")
        phases = np.sort(t / self.config.force_period % 1)
        return bool(np.diff(phases, append=phases[0] + 1).max() < 0.25)

    # Shared machinery

    @property
    def force_unit(self) -> Scalar:
        return self.inertia.size * self.scaling.scale[0] * self.scaling.rate[...]

    def scaled_force(self, z: State, t: Any) -> State:
        if self.learned_force is not None:
            return self.learned_force(z, self._time_features(t))
        if self.config.force is None:
            return jnp.zeros_like(z)
        x = (self.config.spacing * np.arange(self.dim)).astype(z.dtype)
        arguments = {"u": self.scaling.outward(z), "x": x, "t": t}
        force = functions.call("force", self.functions["force"], arguments, self.given_values)
        if force.shape not in ((), z.shape):
            raise SympzooError(f"The force must give 1 or {self.dim} numbers, got {force.shape}.")
        return jnp.broadcast_to(force / self.force_unit, z.shape)

    def divided_by_inertia(self, values: State) -> State:
        factors = stencils.inverse_factors(self.inertia.taps(), _INERTIA_LEVELS)
        return stencils.apply_factors(factors, values)

    def midpoint_defect(self, pair: Pair) -> State:
        """A (z₁ − z₀) − h f((z₀ + z₁)/2)."""
        start, end = self.scaling.inward(pair.x), self.scaling.inward(pair.x_next)
        slope = self._right_side((start + end) / 2, *drive_during(pair.drive, pair.dt)(0.5))
        h = pair.dt * self.scaling.rate[...]
        return stencils.apply(self.inertia.taps(), end - start) - h * slope

    def _force(self, x: State, t: Any, u: None) -> State:
        return self.scaled_force(self.scaling.inward(x), t) * self.force_unit

    def _right_side(self, z: State, t: Any, u: None) -> State:
        return self.local_term(z) + self.scaled_force(z, t)

    def _time_features(self, t: Any) -> list[Scalar]:
        if not self.config.force_sees("t"):
            return []
        if self.config.force_period is None:
            return [self.scaled_time(t)]
        angle = 2 * np.pi / self.config.force_period * t
        return [jnp.cos(angle), jnp.sin(angle)]

    def _stiff_jacobian(self, z: State) -> jax.Array:
        """The stencil of the local term's derivative where the field is flat at its mean."""
        impulse = np.eye(2 * self.reach + 1, dtype=z.dtype)[self.reach]
        flat = jnp.full(impulse.shape, jax.lax.stop_gradient(z.mean()))
        return jax.jvp(self.local_term, (flat,), (impulse,))[1][::-1]
