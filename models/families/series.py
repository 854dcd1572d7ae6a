"""Weights that depend smoothly on conditions: the step, parameters and the phase of a drive.

Each weight is w(c) = w₀ + Σₙ wₙ Πᵢ φ(nᵢ, cᵢ). φ(n, ·) is the Chebyshev polynomial of degree n over
the condition's interval or, for the time, a harmonic of the period. The sum keeps the terms with
Σᵢ nᵢ / degreeᵢ ≤ 1. Whatever holds for all weights, such as being symplectic, holds for every c.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from sympzoo.models.cards.parameters import Condition
from sympzoo.models.errors import SympzooError
from sympzoo.models.weights import Draw, assign, is_traced, named_variables, on_host, value_of

MAX_TERMS = 2000

Conditions = Mapping[str, Condition]
Term = tuple[int, ...]


def terms(conditions: Conditions) -> list[Term]:
    """For each term, which φ it takes of each condition. The constant comes first."""
    found: list[tuple[Term, float]] = [((), 0.0)]
    for name, condition in conditions.items():
        # A harmonic is a sine and a cosine.
        orders = np.repeat(range(condition.degree + 1), 2)[1:] if name == "t" else None
        shares = (np.arange(condition.degree + 1) if orders is None else orders) / condition.degree
        found = [
            ((*term, n), used + share)
            for term, used in found
            for n, share in enumerate(shares)
            if used + share <= 1 + 1e-9
        ]
        if len(found) > MAX_TERMS:
            raise SympzooError(f"The series would have more than {MAX_TERMS:,} terms.")
    return [term for term, _ in found]


def coefficients(
    model: nnx.Module, conditions: Conditions, draw: Draw
) -> "nnx.Dict[nnx.Param] | None":
    """Zero coefficients wₙ for each of the model's own weights, under that weight's name."""
    if not conditions:
        return None
    count = len(terms(conditions)) - 1
    weights = named_variables(model, nnx.Param).items()
    return nnx.Dict(
        {
            # Without any decay, a weight could swing freely between the sampled conditions.
            name: draw.normal(count, *w.shape, scale=0.0, decay=getattr(w, "decay", 0.0) or 1.0)
            for name, w in weights
            if name.partition(".")[0] not in ("weight_series", "functions", "parameter_estimates")
        }
    )


def add_series(
    model: nnx.Module, series: nnx.Dict, conditions: Conditions, values: Mapping[str, Any]
) -> None:
    """Turn each w₀ of the model into w(c), in place. Traceable."""
    index, weights = np.array(terms(conditions))[1:], named_variables(model, nnx.Param)
    each = (_functions(name, condition, values[name]) for name, condition in conditions.items())
    basis: Any = math.prod(
        np.eye(len(phi), dtype=phi.dtype)[column] @ phi
        for phi, column in zip(each, index.T, strict=True)
    )
    for name, rows in series.items():
        change = basis @ value_of(rows).reshape(len(index), -1)
        assign(weights[name], value_of(weights[name]) + change.reshape(rows.shape[1:]))


def carry_over(
    model: nnx.Module,
    old: tuple[nnx.Dict, Conditions],
    new: tuple["nnx.Dict | None", Conditions],
    values: Mapping[str, Any],
) -> None:
    """Set w₀ and the new series to the old one, with the conditions that it drops at `values`."""
    (old_series, old_conditions), (new_series, new_conditions) = old, new
    old_terms, new_terms = terms(old_conditions), terms(new_conditions)
    dropped = old_conditions.keys() - new_conditions.keys()
    fixed = {name: _functions(name, old_conditions[name], values[name]) for name in dropped}
    change = np.zeros((len(new_terms), len(old_terms)))
    for column, term in enumerate(old_terms):
        n = dict(zip(old_conditions, term, strict=True))
        row = new_terms.index(tuple(n.get(name, 0) for name in new_conditions))
        change[row, column] = math.prod(phi[n[name]] for name, phi in fixed.items())
    weights = named_variables(model, nnx.Param)
    for name, rows in old_series.items():
        stack = np.tensordot(change, np.concatenate([[on_host(weights[name])], on_host(rows)]), 1)
        assign(weights[name], stack[0])
        if new_series is not None:
            assign(new_series[name], stack[1:])


def _functions(name: str, condition: Condition, value: Any) -> Any:
    """Every φ of one condition."""
    xp: Any = jnp if is_traced(value) else np
    low, high = condition.interval or (0.0, 1.0)
    s = (2 * value - low - high) / (high - low)
    if name == "t":
        multiples = range(1, condition.degree + 1)
        waves = [wave(np.pi * k * s) for k in multiples for wave in (xp.cos, xp.sin)]
        return xp.stack([xp.ones_like(s), *waves])
    polynomials = [xp.ones_like(s), s]
    while len(polynomials) <= condition.degree:
        polynomials.append(2 * s * polynomials[-1] - polynomials[-2])
    return xp.stack(polynomials)
