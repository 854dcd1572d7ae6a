"""The one interface of every model: a step."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sympzoo.models import guard
from sympzoo.models.batching import over_batch
from sympzoo.models.card import Card, default_state_names, numbered
from sympzoo.models.compiling import compiled
from sympzoo.models.config import Config
from sympzoo.models.errors import SympzooError
from sympzoo.models.limits import Limits
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import Scalar, Scaling, State, centre_and_spread
from sympzoo.models.weights import Draw, checked_dtype, is_traced, weights_hash

States = Float[Array, "*batch dim"]
Functions = tuple[tuple[str, Callable[..., Any]], ...]


class Model(nnx.Module):
    """A step `model(x, dt) -> x_next` of a dynamical system.

    An architecture names its options in `Options`, draws its weights in `__init__`, and writes
    `step` for one state. Batching, units, limits, fitting, saving and export then follow. The
    other methods that differ by family have defaults.

    Attributes:
        config: The options it was made with.
        functions: The user's own Python functions, by the name of the option each was given as.
    """

    Options: ClassVar[type[Config]] = Config

    def __init__(self, config: Config, *, draw: Draw) -> None:
        self.config = config
        self.functions: Functions = ()
        self.scaling = Scaling(config.dim, draw)
        self._card = Card(
            architecture=type(self).__name__,
            state_names=default_state_names(config.dim, canonical=config.dim % 2 == 0),
            input_names=numbered("u", self.input_count),
        )

    # What users call

    def __call__(
        self, x: Any, dt: Any = None, *, t: Any = None, u: Any = None, u_next: Any = None
    ) -> States:
        """Advance states by one step.

        Args:
            x: States, with any leading batch axes.
            dt: One step, or one for each state. The default is the card's.
            t: The time at the start, for a model that depends on it.
            u: The inputs, held over the step.
            u_next: The inputs at the end of the step, for a model of smooth inputs.

        Raises:
            OutsideLimitsError: If `dt` is not traced and lies outside the card's limits.
        """
        return self._apply("advance", x, dt, Drive(t, u, u_next))

    def inverse(self, x: Any, dt: Any = None) -> States:
        """The states that a step of `dt` takes to `x`."""
        return self._apply("retreat", x, dt, Drive())

    @property
    def card(self) -> Card:
        """Names, default step and limits; errors and recipe too, until the weights change."""
        card = msgspec.structs.replace(
            self._card,
            settings=msgspec.to_builtins(self.config),
            functions=tuple(dict(self.functions)),
        )
        if card.weights_hash and not is_traced(self) and card.weights_hash != weights_hash(self):
            return msgspec.structs.replace(card, errors={}, recipe={}, weights_hash=None)
        return card

    def with_limits(self, limits: Limits | None) -> Self:
        """A copy with other limits, or with none."""
        return self.with_card(limits=limits)

    def with_card(self, **changes: Any) -> Self:
        """A copy with other entries on its card, such as `state_names` or `dt`."""
        card = msgspec.structs.replace(self.card, **changes)
        try:
            card = msgspec.convert(msgspec.to_builtins(card), Card)
        except msgspec.ValidationError as error:
            raise SympzooError(f"Bad card: {error}") from None
        for kind, names, count in (
            ("state", card.state_names, self.dim),
            ("input", card.input_names, self.input_count),
        ):
            if len(names) != count or len(set(names)) != count:
                raise SympzooError(f"The model needs {count} different {kind} names, got {names}.")
        guard.check_limits(card)
        copy = nnx.clone(self)
        copy._card = card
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
    def linear(self) -> bool:
        """Whether the step is affine in the state, and so valid for any state."""
        return False

    @property
    def can_run_wild(self) -> bool:
        """Whether the step may grow steeply just beyond the data, so that `fit` must probe it."""
        return False

    @property
    def angles(self) -> tuple[int, ...]:
        """The states in which the step is exactly 2π-periodic."""
        return ()

    @property
    def input_count(self) -> int:
        return 0

    @property
    def uses_time(self) -> bool:
        return False

    @property
    def uses_next_input(self) -> bool:
        return False

    # What `fit` asks of it. `pairs` holds numpy arrays; `pair` is one of them, traced.

    @property
    def costly(self) -> bool:
        """Whether `residual` takes hundreds of times the usual work, so `fit` must be sparing."""
        return False

    def check_data(self, pairs: Pair) -> None:
        """Raise an error if no weights could describe this data."""

    def rescaled(self, pairs: Pair) -> Self:
        """A copy with the same weights, in units that make this data of order one."""
        copy = nnx.clone(self)
        copy.scaling.adopt(pairs, *centre_and_spread(pairs.x))
        return copy

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """Copies of a rescaled model with weights guessed from the data, of the same shapes."""
        yield from ()

    def residual(self, pair: Pair) -> State:
        """The error of one step, in the user's units."""
        return self.advance(pair.x, pair.dt, pair.drive) - pair.x_next

    def penalty(self, pair: Pair) -> Float[Array, " terms"]:
        """Numbers of order one to keep small, wherever the data does not decide them."""
        return jnp.zeros(0, self.dtype)

    def settled(self, pairs: Pair) -> Self:
        """The trained model, with a choice made for whatever no data can determine."""
        return self

    def limits_around(self, pairs: Pair) -> Limits:
        """Where training on this data makes the model valid, the step aside."""
        states, (t, u, _) = np.concatenate([pairs.x, pairs.x_next]), pairs.drive
        slack = 1e-3 * float(pairs.dt.min())
        return Limits(
            states=() if self.linear else guard.box_around(states, self.angles),
            ellipsoids=() if self.linear else guard.ellipsoids_around(states, self.angles),
            inputs=() if u is None else guard.box_around(u),
            time=(float(t.min()) - slack, float(t.max()) + slack) if self.uses_time else None,
        )

    # Shared machinery

    @property
    def dim(self) -> int:
        return self.config.dim

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.scaling.rate.dtype)

    def advance(self, x: State, dt: Scalar, drive: Drive) -> State:
        """One step of one state in the user's units, with nothing checked."""
        z = self.step(self.scaling.inward(x), dt * self.scaling.rate[...], drive)
        return self.scaling.outward(z)

    def retreat(self, x: State, dt: Scalar, drive: Drive) -> State:
        """The exact inverse of `advance`."""
        z = self.step_back(self.scaling.inward(x), dt * self.scaling.rate[...], drive)
        return self.scaling.outward(z)

    def redrawn(self, seed: int) -> Self:
        """A copy with new random weights."""
        fresh = type(self)(self.config, draw=Draw(seed, self.dtype))
        copy = nnx.clone(self)
        nnx.update(copy, nnx.state(fresh, nnx.Param))
        return copy

    def arguments(self, x: Any, dt: Any, drive: Drive) -> tuple[Any, Any, Drive]:
        """A user's arguments as arrays of the model's dtype, with their shapes checked."""
        checked_dtype(self.dtype)
        if dt is None and (dt := self._card.dt) is None:
            raise SympzooError("This model has no default step: pass dt.")
        if self.uses_time and drive.t is None:
            raise SympzooError("This model depends on time: pass t.")
        for name, needed in (("u", self.input_count > 0), ("u_next", self.uses_next_input)):
            if needed != (getattr(drive, name) is not None):
                listed = f", with a value for {', '.join(self._card.input_names)}"
                problem = f"needs {name}{listed}" if needed else f"takes no {name}"
                raise SympzooError(f"This model {problem}.")
        t = self._array("t", drive.t) if self.uses_time else None
        inputs = (u if u is None else self._array("u", u, self.input_count) for u in drive[1:])
        return self._array("x", x, self.dim), self._array("dt", dt), Drive(t, *inputs)

    def _array(self, name: str, value: Any, length: int | None = None) -> Any:
        try:
            array = (jnp if is_traced(value) else np).asarray(value, self.dtype)
        except (TypeError, ValueError) as error:
            raise SympzooError(f"{name} is not an array of numbers: {error}") from None
        if length is not None and array.shape[-1:] != (length,):
            raise SympzooError(f"{name} needs a last axis of length {length}, got {array.shape}.")
        if not is_traced(array) and not np.isfinite(array).all():
            raise SympzooError(f"{name} holds NaN or infinity.")
        return array

    def _apply(self, method: str, x: Any, dt: Any, drive: Drive) -> States:
        x, dt, drive = self.arguments(x, dt, drive)
        if not is_traced(dt):
            guard.require_inside(self._card, None, dt, Drive())
        result = batched(self, x, dt, drive, method=method)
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
