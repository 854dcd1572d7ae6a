"""Stencils on a periodic grid, as shifts: their cost is linear, and they export in float64.

A stencil is an odd number of taps: (Tu)ᵢ = Σ taps[reach + j] · uᵢ₊ⱼ. Grids run along the last axis.
"""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np

Taps = jax.Array | np.ndarray


def shifts(u: jax.Array, offsets: Iterable[int]) -> list[jax.Array]:
    """uᵢ₊ⱼ for each offset j."""
    points, twice = u.shape[-1], jnp.concatenate([u, u], axis=-1)
    return [twice[..., j % points : j % points + points] for j in offsets]


def apply(taps: Taps, u: jax.Array, stride: int = 1) -> jax.Array:
    if len(taps) == 1:
        return taps[0] * u
    reach = stride * (len(taps) // 2)
    first, *others = shifts(u, range(-reach, reach + 1, stride))
    return sum((taps[j + 1] * other for j, other in enumerate(others)), taps[0] * first)


def product(first: Taps, second: Taps) -> jax.Array:
    """The taps of one stencil after the other."""
    sums = np.add.outer(np.arange(len(first)), np.arange(len(second))).ravel()
    gather = (np.arange(sums[-1] + 1)[:, None] == sums).astype(first.dtype)
    return gather @ jnp.ravel(first[:, None] * second)


def widened(taps: Taps, length: int) -> jax.Array:
    return jnp.pad(taps, (length - len(taps)) // 2)


def inverse_factors(taps: Taps, levels: int) -> list[jax.Array]:
    """Stencils of strides 1, 2, 4, … whose product inverts this one, by cyclic reduction.

    A stencil times itself with alternate signs has even offsets only, so it is a stencil of twice
    the stride, and nearer to a multiple of the identity. If the true inverse decays over ℓ points,
    the relative error is about exp(−2^levels / ℓ), on a grid of any size.
    """
    reach = len(taps) // 2
    signs = ((-1.0) ** np.arange(-reach, reach + 1)).astype(taps.dtype)
    factors = []
    for _ in range(levels if reach else 1):
        reduced = product(taps, signs * taps)[::2]
        factors.append(signs * taps / reduced[reach])
        taps = reduced / reduced[reach]
    return factors


def apply_factors(factors: list[jax.Array], u: jax.Array) -> jax.Array:
    for level, taps in enumerate(factors):
        u = apply(taps, u, stride=2**level)
    return u


def differences(u: jax.Array, orders: Iterable[int]) -> list[jax.Array]:
    """The differences of these orders, each centred on its point or half a point ahead."""
    table = [u]
    for order in range(max(orders)):
        behind, ahead = shifts(table[-1], (-1, 0) if order % 2 else (0, 1))
        table.append(ahead - behind)
    return [table[order] for order in orders]
