"""A SympNet that is the same under rotations, and so keeps the angular momentum exactly."""

from typing import Annotated, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from numpy.polynomial.polynomial import polyvander

from sympzoo.models.activations import horner
from sympzoo.models.canonical_data import WAY_PAST
from sympzoo.models.config import Layers
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import Scalar
from sympzoo.models.sympnets.kicks import GUESSED_DEGREE, KickConfig, KickNet, Steps, regression
from sympzoo.models.weights import Draw, assign, on_host

_SOFTENINGS = (0.0, 0.125, 0.25, 0.5, 1.0, 2.0)  # To choose from, in the data's largest radii.
_MARGIN = 1.1
_LARGEST_TORQUE = 0.01  # As a share of the radius times the force.


class CentralPotential(NamedTuple):
    """∇V = q Σ strengths[k] · vᵏ, where v = gain / R − offset and R² = ‖q‖² + core."""

    strengths: jax.Array
    core: jax.Array
    gain: jax.Array
    offset: jax.Array

    def gradient(self, q: jax.Array) -> jax.Array:
        return horner(self.strengths, self.gain / self._radius(q) - self.offset) * q

    def energy(self, q: jax.Array) -> Scalar:
        radius, powers = self._radius(q), range(len(self.strengths))
        integrals = [jnp.log(radius) if j == 2 else radius ** (2 - j) / (2 - j) for j in powers]
        # terms[j] is ∫ (gain / R)ʲ vᵏ R dR, for one k after another.
        total, terms = 0 * radius, jnp.stack([self.gain**j * integrals[j] for j in powers])
        for strength in self.strengths:
            total, terms = total + strength * terms[0], terms[1:] - self.offset * terms[:-1]
        return total

    def _radius(self, q: jax.Array) -> Scalar:
        return jnp.sqrt(jnp.sum(q * q) + self.core)


class RadialConfig(KickConfig, frozen=True, kw_only=True):
    """Options of `radial_sympnet`. `degree` is that of each kick's force in the inverse radius."""

    layers: Layers = 12
    degree: Annotated[int, msgspec.Meta(ge=1, le=16)] = 6

    def __post_init__(self) -> None:
        if self.dim not in (4, 6):
            raise SympzooError(
                "A radial_sympnet is one body in a plane or in space, so it has 4 or 6 states, "
                f"got {self.dim}."
            )


class RadialSympNet(KickNet):
    """Drifts, in turn with the kicks p − h q Pᵢ(1 / √(‖q‖² + c²)), where Pᵢ is a polynomial.

    With c = 0 that holds gravity and other powers of the radius, and with c > 0 forces that are
    smooth at the origin. `fit` finds c. Each layer is the same under rotations, so it keeps q × p
    for all weights. They are shears as in B. Tapley, "Symplectic Neural Networks Based on
    Dynamical Systems" (2024).
    """

    Options = RadialConfig
    config: RadialConfig

    def __init__(self, config: RadialConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        self.strengths = draw.normal(config.layers, config.degree + 1, scale=0.01, decay=0.01)
        # c is the softening that a regression chose, times a factor that is trained.
        self.softening, self.log_softening = draw.fixed(1.0), draw.param(0.0)
        self.radii = draw.fixed([0.0, 2.0])

    def potentials(self, strengths: jax.Array) -> CentralPotential:
        core = (self.softening[...] * jnp.exp(self.log_softening[...])) ** 2
        shared = (core, *_gain_and_offset(self.radii[...], core))
        return CentralPotential(strengths, *(jnp.full(len(strengths), each) for each in shared))

    def check_data(self, pairs: Pair) -> None:
        super().check_data(pairs)
        if _torque(self.rescaled(pairs).steps_in(pairs)) > _LARGEST_TORQUE:
            names = ", ".join(self.card.state_names[: self.dim // 2])
            raise SympzooError(
                "The data does not keep its angular momentum about the origin, as a radial_sympnet "
                f"must. Measure {names} from the centre of the force and in one unit. If the force "
                f"is not central, or damps, fit a p_sympnet or a phnn. {WAY_PAST}"
            )

    def rescaled(self, pairs: Pair) -> Self:
        radii, momenta = np.linalg.norm(np.split(np.vstack(pairs[:2]), 2, axis=1), axis=-1)
        copy = self.in_units_of(pairs, radii.max(), momenta.max())
        radii /= on_host(copy.scaling.scale)[0]
        inner, outer, steps = radii.min(), radii.max() or 1.0, copy.steps_in(pairs)
        assign(copy.radii, [inner / _MARGIN, outer * _MARGIN])
        misfits = {
            share * outer: np.linalg.norm(copy._regression(steps, share * outer)[1])
            for share in _SOFTENINGS
            if share or inner
        }
        assign(copy.softening, min(misfits, key=misfits.__getitem__))
        assign(copy.log_softening, 0.0)
        return copy

    def guessed_strengths(self, steps: Steps) -> np.ndarray:
        strengths = self._regression(steps, float(on_host(self.softening)))[0]
        return np.pad(strengths, (0, self.config.degree + 1 - len(strengths)))

    def _regression(self, steps: Steps, softening: float) -> tuple[np.ndarray, np.ndarray]:
        """Of each step's force on the mean of each term at its two ends."""
        gain, offset = _gain_and_offset(on_host(self.radii), softening**2)
        v = gain / np.sqrt(np.sum(steps.q**2, axis=-1, keepdims=True) + softening**2) - offset
        terms = steps.q[..., None] * polyvander(v, min(GUESSED_DEGREE, self.config.degree))
        return regression(terms.mean(0), steps.gradient)


def _gain_and_offset(radii: Any, core: Any) -> tuple[Any, Any]:
    """With which v runs from 1 to −1 between two radii."""
    inner, outer = 1 / (radii * radii + core) ** 0.5
    return 2 / (inner - outer), (inner + outer) / (inner - outer)


def _torque(steps: Steps) -> float:
    """The part of the torque that is a function of the state, and so no noise, as a share."""
    count, (q, p) = len(steps.h), (steps.q.mean(0), steps.p.mean(0))
    turned = np.diff(steps.q[..., None] * steps.p[..., None, :], axis=0)[0]
    torques = (turned - turned.mT).reshape(count, -1) / steps.h
    z = np.column_stack([np.ones(count), q, p])
    terms = (z[:, :, None] * z[:, None]).reshape(count, -1)
    weights, _, rank, _ = np.linalg.lstsq(terms, torques, rcond=1e-6)
    if count < 2 * rank:
        return 0.0
    explained = np.sum((terms @ weights) ** 2)
    by_chance = 4 * rank / (count - rank) * (np.sum(torques**2) - explained)
    usual = np.sum(q**2, axis=1) @ np.sum(steps.gradient**2, axis=1)
    return float(np.sqrt(max(0.0, explained - by_chance) / (usual or 1.0)))
