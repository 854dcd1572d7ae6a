"""Training with optax, for models too large for the normal equations, or by the user's choice."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sympzoo.models.running.compiling import compiled
from sympzoo.training.solvers.problem import Problem, Score, batch_terms

UPDATES_PER_ITERATION = 50
_BATCH = 1024


def optimizer_for(problem: Problem, iterations: int) -> optax.GradientTransformation:
    """L-BFGS where all the data is one batch, and otherwise Adam at a falling rate."""
    if len(problem) <= _BATCH:
        return optax.lbfgs(memory_size=30)
    return optax.adam(optax.cosine_decay_schedule(3e-3, iterations * UPDATES_PER_ITERATION))


def gradient_descent(
    problem: Problem, optimizer: optax.GradientTransformation, penalty: float, seed: int
) -> Iterator[tuple[np.ndarray, Score]]:
    """Yield the weights and their training score after each compiled run of updates."""
    optimizer = optax.with_extra_args_support(optimizer)
    decay = problem.decay_at(problem.start)
    spread, decay = (np.asarray(each, problem.dtype) for each in (problem.spread, decay))
    # A loss that starts at one suits the tolerances of optax's methods, whatever the step.
    unit = problem.score_at_start().relative
    share = penalty / (len(problem) * problem.errors)

    def loss(theta: jax.Array, batch: Any) -> jax.Array:
        terms = batch_terms(
            theta, problem.arrays, batch, objective=problem.objective, structure=problem.structure
        )
        errors, penalties = terms[:, : problem.errors] / spread, terms[:, problem.errors :]
        size = decay @ theta**2 + jnp.sum(penalties**2) / len(terms)
        return jnp.mean(errors**2) / unit * jnp.exp(share * size)

    @compiled()
    def run(theta: jax.Array, state: Any, samples: Any, batches: jax.Array) -> tuple[Any, Any]:
        def update(carry: tuple[Any, Any], index: jax.Array) -> tuple[tuple[Any, Any], None]:
            theta, state = carry
            batch = jax.tree.map(lambda column: column[index], samples)
            value, grad = jax.value_and_grad(loss)(theta, batch)
            extra = {"value": value, "grad": grad, "value_fn": lambda theta: loss(theta, batch)}
            change, state = optimizer.update(grad, state, theta, **extra)
            return (optax.apply_updates(theta, change), state), None

        return jax.lax.scan(update, (theta, state), batches)[0]

    rng, size = np.random.default_rng(seed), min(_BATCH, len(problem))
    theta, samples = jax.device_put((problem.start.astype(problem.dtype), problem.samples))
    state = optimizer.init(theta)
    while True:
        batches = [
            rng.choice(len(problem), size, replace=False) for _ in range(UPDATES_PER_ITERATION)
        ]
        theta, state = run(theta, state, samples, np.sort(batches))
        weights = np.asarray(theta, np.float64)
        yield weights, problem.score(problem.terms(weights))
