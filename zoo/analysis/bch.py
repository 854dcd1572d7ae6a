"""The Baker–Campbell–Hausdorff series of many flows, in Poisson brackets.

Let every flow last for a time t. As t grows, their composition moves with a Hamiltonian G(t),
which is cheap to expand. The one Hamiltonian Ω(t) whose unit flow is the composition then solves
Magnus's equation G = Σ ad(Ω)ᵏ Ω′ / (k + 1)!, one power of t after another. So the cost is linear
in the number of flows, and cubic in the order.
"""

from collections.abc import Callable, Sequence
from typing import Any

Function = Any


def bch_terms(
    hamiltonians: Sequence[Function], order: int, bracket: Callable[[Function, Function], Function]
) -> list[Function]:
    """The terms, by their number of brackets, of the Hamiltonian whose unit flow is these in turn.

    Args:
        hamiltonians: First applied first. Anything that can be added and divided by a number.
    """
    generator = [0 * hamiltonians[0]]
    for hamiltonian in hamiltonians:
        generator = _carried_along(hamiltonian, generator, order, bracket)
        generator[0] = generator[0] + hamiltonian

    terms: list[Function] = []
    nested: list[list[Function]] = []  # nested[n][k] is the tⁿ part of ad(Ω)ᵏ Ω′ / (k + 1)!.
    for n, part in enumerate(generator):
        brackets = [
            sum(bracket(terms[m], nested[n - 1 - m][k - 1]) for m in range(n - k + 1)) / (k + 1)
            for k in range(1, n + 1)
        ]
        slope = part - sum(brackets)
        nested.append([slope, *brackets])
        terms.append(slope / (n + 1))
    return terms


def _carried_along(
    hamiltonian: Function,
    series: list[Function],
    order: int,
    bracket: Callable[[Function, Function], Function],
) -> list[Function]:
    """exp(t ad(H)) of a series in t, up to the order."""
    result = series + [0] * (order + 1 - len(series))
    for n, part in enumerate(series):
        for k in range(1, order - n + 1):
            part = bracket(hamiltonian, part) / k
            result[n + k] = result[n + k] + part
    return result
