"""A model and its data as a least-squares problem in one vector of weights.

Samples are evaluated in chunks of one size, so two small functions are compiled once, and memory
does not grow with the data.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from sympzoo import devices
from sympzoo.models.compiling import QUICKLY, compiled, is_small
from sympzoo.models.model import Model
from sympzoo.training.layout import Layout, trainable

_CHUNK_NUMBERS = 2**20
_ROWS_PER_WEIGHT, _FEWEST_SAMPLES = 40, 16

Weights = tuple[jax.Array, ...]
Terms = tuple[jax.Array, jax.Array]


class Objective(NamedTuple):
    """What to make small. Its functions are static under `jit`, so define them once.

    Attributes:
        terms: From a model and one sample: errors in the user's units, and penalties.
        jacobian: From a function that builds the model from a weight vector, that vector and one
            sample: the derivative of the errors and then the penalties, (terms, weights).
            The default is autodiff.
        loops: Whether a sample is many steps, one after another.
    """

    terms: Callable[[Model, Any], Terms]
    jacobian: Callable[[Callable[[jax.Array], Model], jax.Array, Any], jax.Array] | None = None
    loops: bool = False


ONE_STEP = Objective(lambda model, pair: (model.residual(pair), model.penalty(pair)))


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the errors of `objective` over `samples`, each divided by its `spread`.

    Attributes:
        start: The model's weights as a vector.
        decay: How strongly each weight is pulled towards zero, while it is small.
        groups: For each weight, the number of the group of weights that should be of like size.
        errors, penalties: How many of each one sample has.
        enough: How many samples find the valley. The rest only polish.
    """

    objective: Objective
    samples: Any
    spread: np.ndarray
    layout: Layout
    arrays: tuple[jax.Array, ...]
    start: np.ndarray
    decay: np.ndarray
    groups: np.ndarray
    errors: int
    penalties: int
    enough: int
    costly: bool
    chunk: int

    @classmethod
    def of(
        cls,
        model: Model,
        samples: Any,
        spread: np.ndarray,
        *,
        objective: Objective = ONE_STEP,
        freeze: Sequence[str] = (),
    ) -> Self:
        """`samples` is a pytree of numpy arrays with a leading axis. `spread` is tiled to fit."""
        arrays, structure = jax.tree.flatten(model)
        trained = trainable(model, freeze)
        samples = jax.tree.map(lambda column: np.asarray(column, model.dtype), samples)
        first = jax.tree.map(lambda column: column[0], samples)
        errors, penalties = (part.size for part in _one_sample.eval_shape(objective, model, first))
        layout = Layout(structure, tuple(trained))
        start = layout.join(arrays)
        decays = [np.full(arrays[i].shape, decay).ravel() for i, decay in trained.items()]
        groups = [np.stack([np.full(d.size, i), d], axis=1) for i, d in enumerate(decays)]
        count = len(jax.tree.leaves(samples)[0])
        enough = max(_FEWEST_SAMPLES, _ROWS_PER_WEIGHT * start.size // errors)
        enough = enough if count > 3 * enough and not objective.loops else count
        # Most iterations see only that many, and a chunk that is filled up costs as much.
        chunks = math.ceil(enough * (errors + penalties) * start.size / _CHUNK_NUMBERS)
        return cls(
            objective=objective,
            samples=samples,
            spread=np.resize(spread, errors),
            layout=layout,
            arrays=tuple(arrays),
            start=start,
            decay=np.concatenate(decays),
            groups=np.unique(np.concatenate(groups), axis=0, return_inverse=True)[1].ravel(),
            errors=errors,
            penalties=penalties,
            enough=enough,
            costly=model.costly,
            chunk=math.ceil(enough / chunks / jax.device_count()) * jax.device_count(),
        )

    def __len__(self) -> int:
        return len(jax.tree.leaves(self.samples)[0])

    @property
    def dtype(self) -> np.dtype:
        return self.arrays[0].dtype

    def on(self, samples: Any) -> Self:
        """The same problem on other samples, with nothing more to compile."""
        samples = jax.tree.map(lambda column: np.asarray(column, self.dtype), samples)
        return dataclasses.replace(self, samples=samples)

    def starting_from(self, model: Model) -> Self:
        """The same problem for a model of the same shapes, with other weights or scaling."""
        arrays = jax.tree.leaves(model)
        return dataclasses.replace(self, arrays=tuple(arrays), start=self.layout.join(arrays))

    def take(self, index: Any) -> Any:
        return jax.tree.map(lambda column: column[index], self.samples)

    def model(self, theta: np.ndarray) -> Model:
        weights = self.layout.split(np.asarray(theta, self.dtype), self.arrays)
        return self.layout.build(jax.device_put(weights), self.arrays)

    def terms(self, theta: np.ndarray) -> np.ndarray:
        """Each sample's errors, in the user's units, and then its penalties."""
        chunks = [devices.gather(chunk) for _, chunk in self._by_chunk(batch_terms, theta)]
        return np.concatenate(chunks, dtype=np.float64)[: len(self)]

    def jacobians(
        self, theta: np.ndarray, factors: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """This process's rows of the Jacobian of `terms` times `factors`, flattened, in blocks."""
        for first, chunk in self._by_chunk(_jacobian, theta, np.asarray(factors, self.dtype)):
            for offset, piece in devices.local_pieces(chunk):
                kept = piece[: max(0, len(self) - first - offset)]
                block = np.asarray(kept, np.float64).reshape(-1, theta.size)
                row = (first + offset) * factors.size
                yield slice(row, row + len(block)), block

    def decay_at(self, theta: np.ndarray) -> np.ndarray:
        """The decay, relaxed for each group whose weights the data has made large."""
        mean_squares = np.bincount(self.groups, theta**2) / np.bincount(self.groups)
        return self.decay / (1 + self.decay * mean_squares[self.groups])

    def score(self, terms: np.ndarray) -> "Score":
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.mean(terms[:, : self.errors] ** 2, axis=0)
            relative = np.mean(squares / self.spread**2)
        if not np.isfinite(relative):
            return Score(math.inf, math.inf)
        return Score(float(relative), float(squares.mean()))

    def _by_chunk(
        self, function: Callable[..., jax.Array], theta: np.ndarray, *more: Any
    ) -> Iterator[tuple[int, jax.Array]]:
        """Each chunk's first sample and result. The last chunk is filled up with repeats."""
        theta, count = np.asarray(theta, self.dtype), len(self)
        small = self.objective.loops and is_small(self.arrays, self.chunk)
        options = {"objective": self.objective, "layout": self.layout, "small": small}
        for first in range(0, count, self.chunk):
            chunk = devices.shard(self.take(np.arange(first, first + self.chunk) % count))
            yield first, function(theta, self.arrays, chunk, *more, **options)


class Score(NamedTuple):
    """Mean squared errors: relative to the data's spread, which decides, and in its units."""

    relative: float
    mse: float


@functools.partial(jax.jit, static_argnums=0)
def _one_sample(objective: Objective, model: Model, sample: Any) -> Terms:
    return objective.terms(model, sample)


@compiled("objective", "layout", options=QUICKLY)
def batch_terms(
    theta: jax.Array, arrays: Weights, samples: Any, *, objective: Objective, layout: Layout
) -> jax.Array:
    """The traceable form of `Problem.terms`."""
    model = layout.build(layout.split(theta, arrays), arrays)
    terms = jax.vmap(lambda sample: _one_sample(objective, model, sample))(samples)
    return jnp.concatenate(terms, axis=1)


@compiled("objective", "layout", options=QUICKLY)
def _jacobian(
    theta: jax.Array,
    arrays: Weights,
    samples: Any,
    factors: jax.Array,
    *,
    objective: Objective,
    layout: Layout,
) -> jax.Array:
    def model_of(theta: jax.Array) -> Model:
        return layout.build(layout.split(theta, arrays), arrays)

    def terms(weights: list[jax.Array], sample: Any) -> jax.Array:
        model = layout.build(weights, arrays)
        return jnp.concatenate(_one_sample(objective, model, sample)) * factors

    def of_sample(sample: Any) -> jax.Array:
        if objective.jacobian:
            return objective.jacobian(model_of, theta, sample) * factors[:, None]
        differentiate = jax.jacrev if factors.size <= theta.size else jax.jacfwd
        blocks = differentiate(terms)(layout.split(theta, arrays), sample)
        return jnp.concatenate([block.reshape(factors.size, -1) for block in blocks], axis=1)

    return jax.vmap(of_sample)(samples)
