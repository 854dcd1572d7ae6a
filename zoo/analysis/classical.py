"""Classical integrators of a known Hamiltonian, as models that export like learned ones."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from scipy.integrate import DOP853

from sympzoo.models.config import Config
from sympzoo.models.integrators.solve import fixed_point
from sympzoo.models.integrators.splitting import SplittingOrder, drifts_and_kicks
from sympzoo.models.integrators.steps import gauss_legendre
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.scaling import Scalar, State
from sympzoo.models.weights import Draw
from sympzoo.systems.system import System

Field = Callable[[State, Any], State]
"""ż, from the state and the time."""

Method = Callable[[Field, State, Any, Scalar], State]
"""A step, from the field, the state, the time and the step's length."""


class Integrator(Model):
    """A classical method for one system. It has no weights and no limits."""

    def __init__(self, system: System, method: Method) -> None:
        super().__init__(Config(dim=system.dim), draw=Draw())
        self.method = functools.partial(method, system.field_of_one_state)
        self.driven = system.period is not None

    @property
    def uses_time(self) -> bool:
        return self.driven

    def step(self, z: State, h: Scalar, drive: Drive) -> State:
        return self.method(z, drive.t if self.driven else 0.0, h)


def explicit_yoshida(field: Field, z: State, t: Any, h: Scalar, *, order: SplittingOrder) -> State:
    """For H = T(p) + V(q, t). Order 2 is Verlet."""
    velocity, force = _halves(field)
    (q, p), (drifts, kicks) = jnp.split(z, 2), drifts_and_kicks(order)
    for drift, kick, elapsed in zip(drifts, kicks, drifts.cumsum(), strict=False):
        q += h * drift * velocity(q, p, t)
        p += h * kick * force(q, p, t + h * elapsed)
    return jnp.concatenate([q + h * drifts[-1] * velocity(q, p, t), p])


def implicit_yoshida(field: Field, z: State, t: Any, h: Scalar, *, order: SplittingOrder) -> State:
    """For any H, from the generalised Störmer–Verlet step and its two solves."""
    velocity, force = _halves(field)

    def verlet(q: State, p: State, t: Any, half: Scalar) -> tuple[State, State]:
        middle = fixed_point(lambda m: p + half * force(q, m, t), p)
        start = q + half * velocity(q, middle, t)
        end = fixed_point(lambda e: start + half * velocity(e, middle, t), 2 * start - q)
        return end, middle + half * force(end, middle, t)

    (q, p), (drifts, kicks) = jnp.split(z, 2), drifts_and_kicks(order)
    for share, elapsed in zip(kicks, drifts.cumsum(), strict=False):
        q, p = verlet(q, p, t + h * elapsed, h * share / 2)
    return jnp.concatenate([q, p])


def gauss(field: Field, z: State, t: Any, h: Scalar, *, stages: int) -> State:
    return gauss_legendre(lambda z, share: field(z, t + h * share), z, h, stages=stages)


def dop853(field: Field, z: State, t: Any, h: Scalar) -> State:
    """At a fixed step, which spares it the cost of estimating its error."""
    moves: list[State] = []

    def combined(weights: Any) -> State:
        return z + sum(w * move for w, move in zip(weights, moves, strict=False) if w)

    for weights, share in zip(DOP853.A, DOP853.C, strict=True):
        moves.append(h * field(combined(weights), t + h * share))
    return combined(DOP853.B)


def integrators(system: System, *, separable: bool) -> dict[str, Integrator]:
    """Each method by its name. All but DOP853 are symplectic.

    Args:
        separable: Whether H = T(p) + V(q, t), which makes Verlet's and Yoshida's explicit.
    """
    yoshida = explicit_yoshida if separable else implicit_yoshida
    methods: dict[str, Method] = {
        "Verlet": functools.partial(yoshida, order=2),
        "Yoshida 4": functools.partial(yoshida, order=4),
        "Yoshida 6": functools.partial(yoshida, order=6),
        **{f"Gauss–Legendre {2 * n}": functools.partial(gauss, stages=n) for n in (2, 3, 4)},
        "DOP853": dop853,
    }
    return {name: Integrator(system, method) for name, method in methods.items()}


def _halves(field: Field) -> tuple[Callable[..., jax.Array], Callable[..., jax.Array]]:
    """q̇ and ṗ as functions of q, p and t. A compiler drops the half that is not used."""

    def half(which: int, q: State, p: State, t: Any) -> jax.Array:
        return jnp.split(field(jnp.concatenate([q, p]), t), 2)[which]

    return functools.partial(half, 0), functools.partial(half, 1)
