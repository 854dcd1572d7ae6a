"""A formula for the Hamiltonian that a P-SympNet has learned."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, cast, overload

import numpy as np
import sympy

from sympzoo.analysis.bch import bch_terms
from sympzoo.analysis.polynomials import Monomials, monomial_count
from sympzoo.analysis.series import Setting, relative_sizes, require_shrinking
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.sympnets.polynomial import PConfig, PolynomialRidge, PSympNet

MAX_MONOMIALS = 50_000
MAX_PRODUCTS = 2 * 10**9

_LEAST_ORDER_TO_JUDGE = 2


class Recovery(NamedTuple):
    """A recovered Hamiltonian, and how far to trust it.

    Attributes:
        expression: The formula.
        term_sizes: For each order, the size of its term's vector field towards the edge of the
            training data, as a share of order zero's. The last suggests the truncation error.
            A symmetric model has only even orders.
    """

    expression: sympy.Expr
    term_sizes: tuple[float, ...]


@overload
def recover_hamiltonian(
    model: Model,
    order: int = ...,
    *,
    dt: float | None = ...,
    drop_below: float = ...,
    full_output: Literal[False] = ...,
) -> sympy.Expr: ...
@overload
def recover_hamiltonian(
    model: Model,
    order: int = ...,
    *,
    dt: float | None = ...,
    drop_below: float = ...,
    full_output: Literal[True],
) -> Recovery: ...
def recover_hamiltonian(
    model: Model,
    order: int = 5,
    *,
    dt: float | None = None,
    drop_below: float = 1e-16,
    full_output: bool = False,
) -> sympy.Expr | Recovery:
    """The polynomial whose exact flow is a P-SympNet's step, in the user's units and state names.

    It has no constant term. A state whose data lay far from zero appears as its distance from the
    middle of that data, since expanding its powers would lose the digits.

    Args:
        order: The highest power of the step that is kept. Zero is the sum of the layers.
        dt: The step. The default is the card's.
        drop_below: Leave out the monomials that stay below this share of the largest one over the
            training data. About 1e-6 makes a formula readable.
        full_output: Return a `Recovery`, which also tells how large each term was.

    Raises:
        SympzooError: If the series does not converge, or would be too large.
    """
    setting = Setting.of(model, dt, order)
    if not isinstance(model, PSympNet) or model.config.bounded:
        raise SympzooError(
            "Only a p_sympnet that is not bounded has a polynomial Hamiltonian. For other "
            "SympNets, modified_hamiltonian gives a function."
        )
    computed = max(order, _LEAST_ORDER_TO_JUDGE)
    _require_affordable(computed, model.config)
    monomials = Monomials(model.dim, _degree_at(computed, model.config))
    ridges = cast(Iterator[tuple[PolynomialRidge, float]], setting.model.shears())
    layers = [share * setting.h * monomials.ridge(r.w, r.slopes) for r, share in ridges]
    terms = bch_terms(layers, computed, monomials.bracket)

    values = monomials.at(setting.probes())
    gradients = [monomials.gradient(term) for term in terms]
    sizes = relative_sizes([gradient @ values[: gradient.shape[1]] for gradient in gradients])
    stride = 2 if model.config.symmetric else 1
    require_shrinking(sizes[::stride], order)

    total = np.zeros(len(terms[order]))
    for term in terms[: order + 1]:
        total[: len(term)] += term * setting.energy_unit / setting.h
    expression = _expression(total, monomials, setting, drop_below)
    term_sizes = tuple(sizes[: order + 1 : stride].tolist())
    return Recovery(expression, term_sizes) if full_output else expression


def _degree_at(order: int, config: PConfig) -> int:
    return config.degree + order * (config.degree - 2)


def _affordable(order: int, config: PConfig) -> bool:
    lengths = [monomial_count(config.dim, _degree_at(n, config) - 1) for n in range(order)]
    products = sum(
        lengths[m] * lengths[n] * (n + 1 + (0 if m else config.layers * (order - n)))
        for m in range(order)
        for n in range(order - m)
    )
    count = monomial_count(config.dim, _degree_at(order, config))
    return count <= MAX_MONOMIALS and products <= MAX_PRODUCTS


def _require_affordable(order: int, config: PConfig) -> None:
    if _affordable(order, config):
        return
    within = [n for n in range(_LEAST_ORDER_TO_JUDGE, order) if _affordable(n, config)]
    advice = f"This model allows order {within[-1]}" if within else "Fit a lower degree"
    raise SympzooError(
        f"At order {order} the series has degree {_degree_at(order, config)} in {config.dim} "
        f"states, which is past the limit of {MAX_MONOMIALS:,} monomials or {MAX_PRODUCTS:,} "
        f"products. {advice}; modified_hamiltonian has no such limit."
    )


def _expression(
    total: np.ndarray, monomials: Monomials, setting: Setting, drop_below: float
) -> sympy.Expr:
    """The polynomial in z as a formula in x."""
    shift, scale = np.float64(setting.shift), np.float64(setting.scale)
    origin = np.where(np.abs(shift) > 1.5 * setting.reach * np.abs(scale), shift, 0.0)
    total = monomials.moved(total, (origin - shift) / scale)[1:]
    exponents = monomials.exponents[1 : 1 + len(total)]
    sizes = np.abs(total) * np.prod(setting.reach**exponents, axis=1)
    kept = sizes > drop_below * sizes.max()
    coefficients = total[kept] / np.prod(scale ** exponents[kept], axis=1)
    names = [setting.model.card.state_names[i] for i in setting.model.canonical_order]
    states = [
        sympy.Symbol(n) - at if at else sympy.Symbol(n) for n, at in zip(names, origin, strict=True)
    ]
    return sympy.Add(
        *(
            sympy.Mul(
                coefficient, *(state**n for state, n in zip(states, powers, strict=True) if n)
            )
            for coefficient, powers in zip(
                coefficients.tolist(), exponents[kept].tolist(), strict=True
            )
        )
    )
