"""A model and its data as a least-squares problem in one vector of weights.

Samples are evaluated in chunks of one size, so two small functions are compiled once, and memory
does not grow with the data.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.flatten_util import ravel_pytree

from sympzoo import devices
from sympzoo.models.model import Model
from sympzoo.models.pair import Pair
from sympzoo.models.running.compiling import compiled_for_fit, devices_in_use, is_small
from sympzoo.training import thresholds

_CHUNK_NUMBERS = 2**20  # On a CPU, a chunk of the Jacobian should fit in the cache.
_CHUNK_SHARE_OF_MEMORY = 1 / 32  # On an accelerator, larger chunks take fewer launches.

Arrays = tuple[jax.Array, ...]
Terms = tuple[jax.Array, jax.Array]


class Objective(NamedTuple):
    """What to make small. Its functions are static under `jit`, so define them once.

    Attributes:
        terms: From a model and one sample: errors in the user's units, and penalties.
        jacobian: From a function that builds the model from a weight vector, that vector and one
            sample: the derivative of the errors and then the penalties, (terms, weights).
            The default is autodiff.
        loops: Whether a sample is many steps, one after another.
        blind_to: The parts of a model that its errors do not depend on, which must not decay.
    """

    terms: Callable[[Model, Any], Terms]
    jacobian: Callable[[Callable[[jax.Array], Model], jax.Array, Any], jax.Array] | None = None
    loops: bool = False
    blind_to: tuple[str, ...] = ()


def _terms_of_a_step(model: Model, pair: Pair) -> Terms:
    member = model.at(pair.dt, pair.drive)
    return member.residual(pair), member.penalty(pair)


ONE_STEP = Objective(_terms_of_a_step, blind_to=("learned_output", "functions.output"))


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the errors of `objective` over `samples`, each divided by its `spread`.

    Attributes:
        frozen: The names of the weights that are not trained.
        arrays, structure: The model as `nnx.split` gives it, flattened once and not at each call.
        start: The trained weights as a vector.
        decay: How strongly each weight is pulled towards zero, while it is small.
        groups: For each weight, the number of the group of weights that should be of like size.
        errors, penalties: How many of each one sample has.
        subsample_size: How many samples determine the weights. The others only polish them.
        chunk: How many samples are evaluated at once.
    """

    objective: Objective
    samples: Any
    spread: np.ndarray
    frozen: Collection[str]
    arrays: Arrays
    structure: Any
    dtype: np.dtype
    start: np.ndarray
    decay: np.ndarray
    groups: np.ndarray
    errors: int
    penalties: int
    subsample_size: int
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
        frozen: Collection[str] = (),
    ) -> Self:
        """`samples` is a pytree of numpy arrays with a leading axis. `spread` is tiled to fit."""
        _, trained, _ = parts = _split(model, frozen)
        arrays, structure = jax.tree.flatten(parts)
        samples = jax.tree.map(lambda column: np.asarray(column, model.dtype), samples)
        first = jax.tree.map(lambda column: column[0], samples)
        errors, penalties = (part.size for part in _one_sample.eval_shape(objective, model, first))
        start = _as_vector(trained)
        decays = [
            np.full(array.shape, getattr(weight, "decay", 1.0)).ravel()
            * (not ".".join(map(str, path)).startswith(objective.blind_to))
            for path, weight in nnx.to_flat_state(trained)
            for array in jax.tree.leaves(weight)
        ]
        groups = [np.stack([np.full(d.size, i), d], axis=1) for i, d in enumerate(decays)]
        count = len(jax.tree.leaves(samples)[0])
        size = thresholds.RESIDUALS_PER_WEIGHT * start.size // errors
        size = max(size, thresholds.FEWEST_SAMPLES)
        size = size if count > 3 * size and not objective.loops else count
        return cls(
            objective=objective,
            samples=samples,
            spread=np.resize(spread, errors),
            frozen=frozen,
            arrays=tuple(arrays),
            structure=structure,
            dtype=model.dtype,
            start=start,
            decay=np.concatenate(decays),
            groups=np.unique(np.concatenate(groups), axis=0, return_inverse=True)[1].ravel(),
            errors=errors,
            penalties=penalties,
            subsample_size=size,
            costly=model.costly,
            chunk=_chunk_size(size, errors + penalties, start.size),
        )

    def __len__(self) -> int:
        return len(jax.tree.leaves(self.samples)[0])

    @property
    def error_factors(self) -> np.ndarray:
        """The factors on `terms` that make each error relative, and leave the penalties out."""
        return np.append(1 / self.spread, np.zeros(self.penalties))

    def on(self, samples: Any) -> Self:
        """The same problem on other samples, with nothing more to compile."""
        samples = jax.tree.map(lambda column: np.asarray(column, self.dtype), samples)
        return dataclasses.replace(self, samples=samples)

    def starting_from(self, model: Model) -> Self:
        """The same problem for a model of the same shapes, with other weights or scaling."""
        _, trained, _ = parts = _split(model, self.frozen)
        arrays = tuple(jax.tree.leaves(parts))
        return dataclasses.replace(self, arrays=arrays, start=_as_vector(trained))

    def take(self, index: Any) -> Any:
        return jax.tree.map(lambda column: column[index], self.samples)

    def model(self, theta: np.ndarray) -> Model:
        graph, trained, rest = self.structure.unflatten(self.arrays)
        weights = _shaped_like(trained, np.asarray(theta, self.dtype))
        return nnx.merge(graph, weights, rest)

    def terms(self, theta: np.ndarray) -> np.ndarray:
        """Each sample's errors, in the user's units, and then its penalties."""
        chunks = [chunk for _, chunk in self._by_chunk(batch_terms, theta)]
        return np.concatenate([devices.gather(c) for c in chunks], dtype=np.float64)[: len(self)]

    def jacobians(
        self, theta: np.ndarray, factors: np.ndarray, *, on_device: bool = False
    ) -> Iterator[tuple[slice, Any]]:
        """The rows of the Jacobian of `terms` times `factors`, flattened, in blocks of float64."""
        for first, chunk in self._by_chunk(_jacobian, theta, np.asarray(factors, self.dtype)):
            rows = slice(first * factors.size, min(first + self.chunk, len(self)) * factors.size)
            block = chunk if on_device else np.asarray(devices.gather(chunk))
            yield rows, block[: rows.stop - rows.start].astype(np.float64, copy=False)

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

    def score_at_start(self) -> "Score":
        return self.score(self.terms(self.start))

    def _by_chunk(
        self, function: Callable[..., jax.Array], theta: np.ndarray, *more: Any
    ) -> Iterator[tuple[int, jax.Array]]:
        """Each chunk's first sample and result. The last chunk is filled up with repeats."""
        theta, count = np.asarray(theta, self.dtype), len(self)
        small = self.objective.loops and is_small(self.arrays, self.chunk)
        options = {"objective": self.objective, "structure": self.structure, "small": small}
        for first in range(0, count, self.chunk):
            chunk = devices.shard(self.take(np.arange(first, first + self.chunk) % count))
            yield first, function(theta, self.arrays, chunk, *more, **options)


class Score(NamedTuple):
    """Mean squared errors: relative to the data's spread, which decides, and in its units."""

    relative: float
    mse: float


class Solution(NamedTuple):
    """The weights that a search chose, and the problem that they solve."""

    problem: Problem
    theta: np.ndarray


def _split(model: Model, frozen: Collection[str]) -> tuple[Any, ...]:
    """The model's graph, its trained weights and its other arrays."""

    def is_trained(path: tuple[Any, ...], variable: Any) -> bool:
        return isinstance(variable, nnx.Param) and ".".join(map(str, path)) not in frozen

    return nnx.split(model, is_trained, ...)


def _as_vector(weights: Any) -> np.ndarray:
    """The vector of `ravel_pytree`, with nothing compiled."""
    return np.concatenate([np.ravel(array) for array in jax.tree.leaves(weights)], dtype=np.float64)


@compiled_for_fit()
def _shaped_like(weights: Any, theta: jax.Array) -> Any:
    vector, unravel = ravel_pytree(weights)
    return unravel(theta.astype(vector.dtype))


def model_of(theta: jax.Array, arrays: Arrays, structure: Any) -> Model:
    graph, trained, rest = structure.unflatten(arrays)
    return nnx.merge(graph, _shaped_like(trained, theta), rest)


def _chunk_size(samples: int, terms: int, weights: int) -> int:
    """Equal chunks of the samples that most iterations see, since a part of one costs as much."""
    # Adding a block to the normal equations takes a pass over them, so it should be as large.
    numbers = max(_CHUNK_NUMBERS, weights**2, _CHUNK_SHARE_OF_MEMORY * devices.capacity())
    chunks, count = math.ceil(samples * terms * weights / numbers), len(devices_in_use())
    return math.ceil(samples / chunks / count) * count


@functools.partial(jax.jit, static_argnums=0)
def _one_sample(objective: Objective, model: Model, sample: Any) -> Terms:
    return objective.terms(model, sample)


@compiled_for_fit("objective", "structure")
def batch_terms(
    theta: jax.Array, arrays: Arrays, samples: Any, *, objective: Objective, structure: Any
) -> jax.Array:
    """The traceable form of `Problem.terms`."""
    model = model_of(theta, arrays, structure)
    terms = jax.vmap(lambda sample: _one_sample(objective, model, sample))(samples)
    return jnp.concatenate(terms, axis=1)


@compiled_for_fit("objective", "structure")
def _jacobian(
    theta: jax.Array,
    arrays: Arrays,
    samples: Any,
    factors: jax.Array,
    *,
    objective: Objective,
    structure: Any,
) -> jax.Array:
    build = functools.partial(model_of, arrays=arrays, structure=structure)

    def terms(theta: jax.Array, sample: Any) -> jax.Array:
        return jnp.concatenate(_one_sample(objective, build(theta), sample)) * factors

    def of_sample(sample: Any) -> jax.Array:
        if objective.jacobian:
            return objective.jacobian(build, theta, sample) * factors[:, None]
        differentiate = jax.jacrev if factors.size <= theta.size else jax.jacfwd
        return differentiate(terms)(theta, sample)

    return jax.vmap(of_sample)(samples).reshape(-1, theta.size)
