"""The one interface of every model: a step."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import jax
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sympzoo.models.cards.card import Card, default_state_names, numbered
from sympzoo.models.cards.changes import at_parameters, checked_card
from sympzoo.models.cards.limits import Limits
from sympzoo.models.config import Config
from sympzoo.models.errors import SympzooError
from sympzoo.models.families.family import Family
from sympzoo.models.given.functions import Function, formulas_among
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.models.running.arguments import checked_array, checked_drive, checked_parameters
from sympzoo.models.running.batching import over_batch
from sympzoo.models.running.compiling import compiled
from sympzoo.models.running.precision import require_resolved
from sympzoo.models.scaling import Scalar, Scaling, State
from sympzoo.models.signature import Signature
from sympzoo.models.trainable import Trainable
from sympzoo.models.weights import (
    Checksums,
    Draw,
    assign,
    checked_dtype,
    checksums,
    has_changed,
    is_traced,
    weights_hash,
)

States = Float[Array, "*batch dim"]


class Model(Family, Trainable):
    """A step `model(x, dt) -> x_next` of a dynamical system.

    An architecture names its options in `Options`, draws its weights in `__init__`, and writes
    `step` for one state. Batching, units, parameters, limits, fitting, saving and export then
    follow. The other methods that differ by family have defaults.

    Attributes:
        config: The options it was made with.
        functions: The user's own functions and modules, by the option that each was given as.
    """

    Options: ClassVar[type[Config]] = Config

    def __init__(self, config: Config, *, draw: Draw) -> None:
        super().__init__()
        self.config = config
        self.functions: nnx.Dict[Function] = nnx.Dict()
        self.scaling = Scaling(config.dim, draw)
        self._card = Card(
            architecture=type(self).__name__,
            state_names=self.default_names,
            input_names=numbered("u", self.input_count),
            output_names=numbered("y", self.output_count),
        )
        self._limits_set_for: Checksums = ()

    # What users call

    def __call__(
        self,
        x: Any,
        dt: Any = None,
        *,
        t: Any = None,
        u: Any = None,
        u_next: Any = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> States:
        """Advance states by one step.

        Args:
            x: States, with any leading batch axes.
            dt: One step, or one for each state. The default is the card's.
            t: The time at the start, for a model that depends on it.
            u: The inputs, held over the step.
            u_next: The inputs at the end of the step, for a model of smooth inputs.
            parameters: Other values for some of its parameters: one, or one for each state.

        Raises:
            OutsideLimitsError: If a step lies outside the card's limits. Where that depends on
                traced values, its result and derivatives are NaN instead.
        """
        return self._apply("advance", x, dt, Drive(t, u, u_next, parameters))

    def inverse(
        self, x: Any, dt: Any = None, *, t: Any = None, parameters: Mapping[str, Any] | None = None
    ) -> States:
        """The states that a step of `dt`, from the time `t`, takes to `x`."""
        return self._apply("retreat", x, dt, Drive(t, parameters=parameters))

    def jacobian(self, x: Any, dt: Any = None, **drive: Any) -> Float[Array, "*batch dim dim"]:
        """The derivative of a step by its state. The arguments are those of a call."""
        x, dt, checked = self.arguments(x, dt, Drive(**drive))
        end = self._apply("advance", x, dt, checked)
        # A step that is refused under a trace is NaN, and so must its derivative be.
        return batched(self, x, dt, checked, method="_jacobian") + 0 * end[..., None]

    @property
    def signature(self) -> Signature:
        """The names and kinds of what a step takes."""
        card = self._card
        return Signature(
            states=card.state_names,
            inputs=card.input_names,
            outputs=card.output_names,
            past_inputs=card.past_inputs,
            measured=tuple(
                k for k in card.measured or card.state_names if k not in card.output_names
            ),
            parameters=tuple(card.parameters),
            angles=self.angles,
            uses_time=self.uses_time,
            uses_next_input=self.uses_next_input,
        )

    @property
    def card(self) -> Card:
        """Names, default step and limits; system, errors and recipe too, until weights change."""
        card = msgspec.structs.replace(
            self._card,
            settings=msgspec.to_builtins(self.config),
            functions=tuple(sorted(self.functions.keys() - formulas_among(self.functions).keys())),
            formulas=formulas_among(self.functions),
        )
        if is_traced(self):
            return card
        if card.limits and has_changed(self, self._limits_set_for):
            card = msgspec.structs.replace(
                card, limits=msgspec.structs.replace(card.limits, outdated=True)
            )
        if card.weights_hash and card.weights_hash != weights_hash(self):
            return msgspec.structs.replace(
                card, system=None, errors={}, recipe={}, weights_hash=None
            )
        return card

    def with_parameters(self, **values: float) -> Self:
        """A copy with other values for some of its parameters.

        Where they change the units, its default step and its limits follow.

        Raises:
            OutsideLimitsError: If a value lies outside its range on the card.
        """
        if is_traced(values):
            raise SympzooError(
                "with_parameters takes plain numbers. To differentiate or map over a parameter, "
                "pass it to the call, or to simulate, as parameters={name: value}."
            )
        arrays = checked_parameters(self.signature, values, np.dtype(np.float64))
        card, factors = at_parameters(self.card, arrays)
        copy = nnx.clone(self)
        if factors:
            copy.change_units(factors)
        copy._card = msgspec.structs.replace(
            card, weights_hash=card.weights_hash and weights_hash(copy)
        )
        return copy

    def with_limits(self, limits: Limits | None) -> Self:
        """A copy with other limits, or with none."""
        return self.with_card(limits=limits)

    def with_card(self, **changes: Any) -> Self:
        """A copy with other entries on its card, such as `state_names` or `dt`."""
        card = checked_card(
            self.card,
            changes,
            dim=self.dim,
            input_count=self.input_count,
            output_count=self.output_count,
        )
        copy = nnx.clone(self)
        copy._card = card
        if not is_traced(self):
            copy._limits_set_for = checksums(self) if card.limits else ()
        return copy

    # What an architecture writes

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        """One step of one state, in the model's own units. NaN if it cannot be taken."""
        raise NotImplementedError

    def step_back(self, z: State, h: Scalar, drive: Drive) -> State:
        """The exact inverse of `step`."""
        raise SympzooError(f"A {self._card.architecture} has no exact inverse.")

    @property
    def symplectic(self) -> bool:
        """Whether the step is symplectic for all weights."""
        return False

    @property
    def canonical_order(self) -> np.ndarray:
        """Where a canonical state has its positions, and then where it has their momenta."""
        return np.arange(self.dim)

    @property
    def keeps_energy(self) -> bool:
        """Whether the model describes a system that neither loses nor gains energy."""
        return self.symplectic and not self.uses_time

    @property
    def linear(self) -> bool:
        """Whether the step is affine in the state, and so valid for any state."""
        return False

    @property
    def layered(self) -> bool:
        """Whether the step is a loop over many small layers, by `through_layers`."""
        return False

    @property
    def angles(self) -> tuple[int, ...]:
        """The states in which the step is exactly 2π-periodic."""
        return ()

    @property
    def input_count(self) -> int:
        return 0

    @property
    def output_count(self) -> int:
        return 0

    def observe(self, x: State, drive: Drive) -> jax.Array:
        """The outputs y = h(x, u) of one state, in the user's units, with nothing checked."""
        return x[:0]

    @property
    def uses_time(self) -> bool:
        return "t" in self._card.series

    @property
    def uses_next_input(self) -> bool:
        return False

    @property
    def default_names(self) -> tuple[str, ...]:
        """Of the states, until data names them."""
        return default_state_names(self.dim, canonical=self.dim % 2 == 0)

    @property
    def grid_spacing(self) -> float | None:
        """Of the points, if the state is a field on a grid."""
        return None

    @property
    def energy_account(self) -> tuple[str, Callable[[Any, Any, Any], Any]] | None:
        """If the model can say where its energy goes: a title, and a function of x, t and u."""
        return None

    def covers_all_times(self, t: np.ndarray) -> bool:
        """Whether training on steps from these times makes the model valid at any other."""
        return "t" in self._card.series

    def spread_of(self, states: np.ndarray) -> np.ndarray:
        # An angle spreads over half a turn at most, however many turns it has made.
        most = np.where(np.isin(range(self.dim), self.angles), np.pi, np.inf)
        return np.minimum(super().spread_of(states), most)

    # Shared machinery

    @property
    def dim(self) -> int:
        return self.config.dim

    def advance(self, x: State, dt: Scalar, drive: Drive) -> State:
        """One step of one state in the user's units, with nothing checked."""
        return self._in_own_units("step", x, dt, drive)

    def retreat(self, x: State, dt: Scalar, drive: Drive) -> State:
        """The exact inverse of `advance`."""
        return self._in_own_units("step_back", x, dt, drive)

    def signals(self, x: State, drive: Drive) -> jax.Array:
        """All that could be measured: the state, and then the outputs."""
        return jax.numpy.concatenate([x, self.observe(x, drive)]) if self.output_count else x

    def redrawn(self, seed: int) -> Self:
        """A copy with new random weights."""
        fresh = type(self)(self.config, draw=Draw(seed, self.dtype))
        copy = nnx.clone(self)
        nnx.update(copy, nnx.state(fresh, nnx.Param))
        for coefficients in (copy.weight_series or {}).values():
            assign(coefficients, 0.0)
        return copy

    def arguments(self, x: Any, dt: Any, drive: Drive) -> tuple[Any, Any, Drive]:
        """A user's arguments as arrays of the model's dtype, with their shapes checked."""
        dtype = checked_dtype(self.dtype)
        if dt is None and (dt := self._card.dt) is None:
            raise SympzooError("This model has no default step: pass dt.")
        drive = checked_drive(self.signature, drive, dtype)
        return checked_array("x", x, dtype, self.dim), checked_array("dt", dt, dtype), drive

    def _in_own_units(self, method: str, x: State, dt: Scalar, drive: Drive) -> State:
        member = self.at(dt, drive)
        scaling, drive = member.scaling, drive._replace(parameters=None)
        z = getattr(member, method)(scaling.inward(x), dt * scaling.rate[...], drive)
        return scaling.outward(z)

    def _jacobian(self, x: State, dt: Scalar, drive: Drive) -> jax.Array:
        return jax.jacfwd(self.advance)(x, dt, drive)

    def _apply(self, method: str, x: Any, dt: Any, drive: Drive) -> States:
        x, dt, drive = self.arguments(x, dt, drive)
        require_resolved(drive.t, dt, self.dtype)
        result = batched(self, x, dt, drive, method=method)
        # The limits describe where a forward step may start.
        result = guard.nan_outside(
            self._card, result, x if method == "advance" else result, dt, drive
        )
        if not is_traced(result) and not np.isfinite(result).all():
            raise failed_step()
        return result


def failed_step(when: str = "") -> SympzooError:
    return SympzooError(
        f"{when}the step has no finite result: the state overflowed, or an implicit solve did "
        "not converge. Try a shorter step."
    )


@compiled("method")
def batched(model: Model, x: Any, dt: Any, drive: Drive, *, method: str = "advance") -> States:
    """`advance` or `retreat` over any leading axes, compiled, with no limit checked."""
    return over_batch(getattr(model, method), x, dt, drive)
