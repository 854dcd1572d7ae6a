"""Classical integrators of a known Hamiltonian, as models that export like learned ones."""

import functools

import jax
import jax.numpy as jnp
from scipy.integrate import DOP853

import sympzoo as sz
from sympzoo.models.canonical import apply_j
from sympzoo.models.config import Config
from sympzoo.models.integrators.solve import fixed_point
from sympzoo.models.integrators.splitting import drifts_and_kicks
from sympzoo.models.integrators.steps import gauss_legendre
from sympzoo.models.weights import Draw


class Integrator(sz.Model):
    def __init__(self, system, method):
        super().__init__(Config(dim=system.dim), draw=Draw())
        self.method = functools.partial(method, system.hamiltonian)

    def step(self, z, h, drive):
        return self.method(z, h)


def _gradients(energy):
    def split(q, p):
        return energy(jnp.concatenate([q, p]))

    return jax.grad(split, 0), jax.grad(split, 1)


def explicit_yoshida(energy, z, h, *, order):
    """For H = T(p) + V(q). Order 2 is Verlet."""
    by_q, by_p = _gradients(energy)
    (q, p), (drifts, kicks) = jnp.split(z, 2), drifts_and_kicks(order)
    for drift, kick in zip(drifts, kicks, strict=False):
        q += h * drift * by_p(q, p)
        p -= h * kick * by_q(q, p)
    return jnp.concatenate([q + h * drifts[-1] * by_p(q, p), p])


def implicit_yoshida(energy, z, h, *, order):
    """For any H, from the generalised Störmer–Verlet step and its two solves."""
    by_q, by_p = _gradients(energy)

    def verlet(q, p, half):
        middle = fixed_point(lambda m: p - half * by_q(q, m), p)
        start = q + half * by_p(q, middle)
        end = fixed_point(lambda e: start + half * by_p(e, middle), 2 * start - q)
        return end, middle - half * by_q(end, middle)

    q, p = jnp.split(z, 2)
    for share in drifts_and_kicks(order)[1]:
        q, p = verlet(q, p, h * share / 2)
    return jnp.concatenate([q, p])


def gauss(energy, z, h, *, stages):
    return gauss_legendre(lambda z, _: apply_j(jax.grad(energy)(z)), z, h, stages=stages)


def dop853(energy, z, h):
    """At a fixed step, which spares it the cost of estimating its error."""
    moves = []

    def combined(weights):
        return z + sum(w * move for w, move in zip(weights, moves, strict=False) if w)

    for weights in DOP853.A:
        moves.append(h * apply_j(jax.grad(energy)(combined(weights))))
    return combined(DOP853.B)


def integrators(system, *, separable):
    yoshida = explicit_yoshida if separable else implicit_yoshida
    methods = {
        "Verlet": functools.partial(yoshida, order=2),
        **{f"Yoshida {n}": functools.partial(yoshida, order=n) for n in (4, 6)},
        **{f"Gauss–Legendre {2 * n}": functools.partial(gauss, stages=n) for n in (2, 3, 4)},
        "DOP853": dop853,
    }
    return {name: Integrator(system, method) for name, method in methods.items()}
