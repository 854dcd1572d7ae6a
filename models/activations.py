"""Smooth functions for layers, written with the float64 kernels that onnxruntime has."""

import jax
import jax.numpy as jnp


@jax.custom_jvp
def log_cosh(x: jax.Array) -> jax.Array:
    """∫ tanh, without overflow. Its derivative is traced as a single tanh."""
    size = jnp.abs(x)
    return size + jnp.log((1 + jnp.exp(-2 * size)) / 2)


log_cosh.defjvps(lambda tangent, _, x: tangent * jnp.tanh(x))


def horner(coefficients: jax.Array, s: jax.Array) -> jax.Array:
    """Σ coefficients[i] · sⁱ."""
    total = coefficients[-1]
    for index in reversed(range(len(coefficients) - 1)):
        total = total * s + coefficients[index]
    return total
