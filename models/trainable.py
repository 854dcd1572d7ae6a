"""What `fit` asks of a model, apart from its step. Each has a default."""

from collections.abc import Collection, Iterator
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import Scalar, Scaling, State, centre_and_spread
from sympzoo.models.weights import named_arrays


class Trainable(nnx.Module):
    """The side of a model that the trainer sees, in the order in which a fit uses it.

    `pairs` holds numpy arrays with a leading axis, and `pair` is one of them, traced. `frozen`
    has the dotted names of the weights that the fit must leave as they are.
    """

    scaling: Scaling

    def advance(self, x: State, dt: Scalar, drive: Drive) -> State:
        raise NotImplementedError

    @property
    def costly(self) -> bool:
        """Whether `residual` takes hundreds of times the usual work, so `fit` must be sparing."""
        return False

    @property
    def far_from_identity(self) -> bool:
        """Whether the step is a map in its own right, and not a short stretch of a flow."""
        return False

    # Before training

    def check_terms(self, pairs: Pair) -> None:
        """Raise an error if a term that the user gave breaks the model's guarantees on the data."""

    def check_data(self, pairs: Pair) -> None:
        """Raise an error if it seems that no weights could describe this data."""

    def without_symmetries(self) -> Self:
        """The same step, with weights that are free to break its first system's own symmetries."""
        return self

    def shaped_for(self, pairs: Pair) -> Self:
        """A copy with any further part that this data calls for, which `rescaled` then fills in."""
        return self

    def rescaled(self, pairs: Pair) -> Self:
        """A copy with the same weights, in units that make this data of order one."""
        copy = nnx.clone(self)
        copy.scaling.adopt(pairs, *centre_and_spread(pairs.x))
        return copy

    def rescaled_keeping(self, pairs: Pair, frozen: Collection[str]) -> Self:
        """`rescaled`, unless other units would change what a frozen weight means."""
        in_users_units = all(name.startswith("functions.") for name in frozen)
        return self.rescaled(pairs) if in_users_units else self

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        """Copies of a rescaled model with weights guessed from the data, of the same shapes."""
        yield from ()

    def with_output_guess(self, x: np.ndarray, u: Any, y: np.ndarray) -> Self:
        """A copy whose learned outputs are near these, at these states and inputs."""
        return self

    # What is minimised

    def spread_of(self, states: np.ndarray) -> np.ndarray:
        """The size by which each state's error is measured."""
        return centre_and_spread(states)[1]

    def residual(self, pair: Pair) -> State:
        """The error of one step, in the user's units."""
        return self.advance(pair.x, pair.dt, pair.drive) - pair.x_next

    def penalty(self, pair: Pair) -> Float[Array, " terms"]:
        """Numbers of order one to keep small, wherever the data does not decide them."""
        return jnp.zeros(0, pair.x.dtype)

    def enlarged(self, factor: float, seed: int) -> Self | None:
        """The same step with so many times the layers, or None if the size was not left open."""
        return None

    # After training

    def with_fixed_size(self) -> Self:
        """The model with the size that it has, which later fits leave as it is."""
        return self

    def settled(self, pairs: Pair) -> Self:
        """The trained model, with a choice made for whatever no data can determine: its gauge."""
        return self

    def settled_keeping(self, pairs: Pair, frozen: Collection[str]) -> Self:
        """`settled`, unless that would change a frozen weight, which then is the choice."""
        settled = self.settled(pairs)
        before, after = named_arrays(self), named_arrays(settled)
        return settled if all(np.array_equal(before[k], after[k]) for k in frozen) else self

    def terms_along(self, x: Any, t: Any, u: Any) -> dict[str, np.ndarray]:
        """What a report shows of the model at these states.

        Any of "energy", with one number for each state, and "damping" and "force", with a row.
        """
        return {}

    def constants_at(self, x: State) -> dict[str, Scalar]:
        """Physical sizes at one state, traceably. A fit gives the standard error of their means."""
        return {}

    def remarks(self) -> list[str]:
        """What a report should tell the user about how to read those terms."""
        return []
