"""A SympNet that is local and the same at every site of a chain, and so runs at any length."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from flax import nnx
from msgspec.structs import replace
from numpy.polynomial.polynomial import polyvander

from sympzoo.models.activations import horner
from sympzoo.models.canonical_data import WAY_PAST
from sympzoo.models.cards.lattice import Ends, padded, stretches
from sympzoo.models.cards.limits import Limits
from sympzoo.models.cards.symmetric_shapes import EverySite
from sympzoo.models.errors import SympzooError
from sympzoo.models.pair import Pair
from sympzoo.models.scaling import Scalar
from sympzoo.models.sympnets.kicks import GUESSED_DEGREE, KickConfig, KickNet, Steps, regression
from sympzoo.models.sympnets.polynomial import Degree
from sympzoo.models.weights import Draw, assign, named_variables, on_host

MAX_CHAIN_DIM = 65_536

_FEWEST_PAIRS, _ENOUGH_SITES = 10, 20_000  # For a regression.
_CLEARLY_BETTER, _LEAST_MISFIT = 2.5, 0.02
_MAX_DIM_FOR_ORDER = 64  # The search for another order of the columns is cubic in the length.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ChainPotential:
    """Σᵢ U(gain · qᵢ) + Σᵢ Σₛ Vₛ(qᵢ₊ₛ − qᵢ), for spans s = 1, 2, …

    Attributes:
        tensions: Vₛ′(d) = d Σ tensions[s − 1, k] · dᵏ.
        pulls: ∂U/∂qᵢ = Σ pulls[k] · (gain · qᵢ)ᵏ. Empty if there is no U.
    """

    tensions: jax.Array
    pulls: jax.Array
    gain: jax.Array
    ends: Ends = field(metadata={"static": True})

    def gradient(self, q: jax.Array) -> jax.Array:
        parts = [horner(self.pulls, self.gain * q)] if len(self.pulls) else []
        for span, weights in enumerate(self.tensions, 1):
            # Each spring is computed twice, but then in one pass over the sites, which is quicker.
            longer = padded(q, span, self.ends)
            behind, ahead = q - longer[: -2 * span], longer[2 * span :] - q
            parts.append(behind * horner(weights, behind) - ahead * horner(weights, ahead))
        return sum(parts[1:], parts[0])

    def energy(self, q: jax.Array) -> Scalar:
        def integral(weights: jax.Array, s: jax.Array, lowest: int) -> Scalar:
            return jnp.sum(s**lowest * horner(weights / (lowest + np.arange(len(weights))), s))

        parts = [integral(self.pulls, self.gain * q, 1) / self.gain] if len(self.pulls) else []
        for span, weights in enumerate(self.tensions, 1):
            stretch = stretches(q, span, self.ends)
            parts.append(integral(weights, stretch[span:] if self.ends == "ring" else stretch, 2))
        return sum(parts[1:], parts[0])


class ChainConfig(KickConfig, frozen=True, kw_only=True):
    """Options of `chain_sympnet`.

    Attributes:
        degree: Of each potential.
        ends: "ring" joins the last site to the first, and "fixed" joins each end to a wall.
        neighbours: To how many sites on each side a site has springs.
        on_site: Whether each site also lies in a potential of its own displacement.
    """

    dim: Annotated[int, msgspec.Meta(ge=4, le=MAX_CHAIN_DIM)]
    degree: Degree = 6
    ends: Ends = "ring"
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    on_site: bool = False

    def __post_init__(self) -> None:
        if self.neighbours > self.dim // 2:
            raise SympzooError(f"{self.dim // 2} sites cannot have {self.neighbours} neighbours.")


class ChainSympNet(KickNet):
    """Drifts, in turn with the kicks of potentials Σᵢ V(qᵢ₊₁ − qᵢ), where V is a polynomial.

    The state is the displacement of each site from rest, and then each momentum. No weight belongs
    to a site, so `resized` gives the same step at any length. A step reaches `layers` times
    `neighbours` sites to each side. The layers are shears as in B. Tapley, "Symplectic Neural
    Networks Based on Dynamical Systems" (2024).
    """

    Options = ChainConfig
    config: ChainConfig

    def __init__(self, config: ChainConfig, *, draw: Draw) -> None:
        super().__init__(config, draw=draw)
        # The tensions of each span, and then the pulls.
        count = config.neighbours * (config.degree - 1) + config.on_site * config.degree
        self.strengths = draw.normal(config.layers, count, scale=0.01, decay=0.01)
        self.gain = draw.fixed(1.0)

    def potentials(self, strengths: jax.Array) -> ChainPotential:
        config = self.config
        tensions, pulls = jnp.split(strengths, [config.neighbours * (config.degree - 1)], axis=1)
        tensions = tensions.reshape(config.layers, config.neighbours, -1)
        return ChainPotential(tensions, pulls, jnp.full(config.layers, self.gain[...]), config.ends)

    def resized(self, dim: int, *, ends: Ends | None = None) -> Self:
        """The same step for a chain of dim / 2 sites, with the same limits at each site.

        Args:
            ends: Other ends than it was trained with. A chain between walls is half a ring that
                mirrors it, provided that springs between nearest neighbours are all it has.
        """
        old, card = self.config, self.card
        config = ChainConfig.parse(card.settings | {"dim": dim, "ends": ends or old.ends})
        if config.ends != old.ends and (old.on_site or old.neighbours > 1):
            raise SympzooError(
                "A chain with on_site, or with further neighbours, is right only for the ends "
                "that it was fitted with."
            )
        copy = type(self)(config, draw=Draw(dtype=self.dtype))
        copy.weight_series = nnx.data(nnx.clone(self.weight_series))
        variables = named_variables(copy)
        for name, variable in named_variables(self).items():
            value = on_host(variable)
            of_sites = name in ("scaling.shift", "scaling.scale")
            assign(variables[name], _for_sites(value, dim) if of_sites else value)
        units, limits = card.similarity, card.limits and _limits_for(card.limits, config)
        copy._card = replace(card, limits=None, similarity=None, state_names=copy.default_names)
        return copy.with_card(
            limits=limits,
            similarity=units and replace(units, states=_for_sites(units.states, dim)),
            **{"measured": (), "system": None, "errors": {}, "recipe": {}, "weights_hash": None},
        )

    def check_data(self, pairs: Pair) -> None:
        if self.dim <= _MAX_DIM_FOR_ORDER:
            super().check_data(pairs)
        for cause in _mismatches(self.rescaled(pairs).steps_in(pairs), self.config):
            raise SympzooError(f"{cause} {WAY_PAST}")

    def spread_of(self, states: np.ndarray) -> np.ndarray:
        return np.repeat(self._sizes(states), self.dim // 2)

    def rescaled(self, pairs: Pair) -> Self:
        copy = self.in_units_of(pairs, *self._sizes(pairs.x))
        assign(copy.gain, 1 / (np.abs(copy.steps_in(pairs).q).max() or 1.0))
        return copy

    def steps_in(self, pairs: Pair) -> Steps:
        return super().steps_in(pairs.at_most(max(_FEWEST_PAIRS, 2 * _ENOUGH_SITES // self.dim)))

    def guessed_strengths(self, steps: Steps) -> np.ndarray:
        return _regression(steps, self.config, float(on_host(self.gain)))[0]

    def _sizes(self, states: np.ndarray) -> tuple[float, float]:
        """The largest stretch and momentum. A long chain's displacements may be far larger."""
        q, p = np.split(states, 2, axis=1)
        length = np.nanmax(np.abs(stretches(q, 1, self.config.ends)))
        return float(length or 1.0), float(np.nanmax(np.abs(p)) or 1.0)


def _for_sites(values: Any, dim: int) -> tuple[Any, ...]:
    """What the first q and the first p have, for every q and p."""
    return (values[0],) * (dim // 2) + (values[len(values) // 2],) * (dim // 2)


def _limits_for(limits: Limits, config: ChainConfig) -> Limits:
    """The same limits at each site of another chain."""
    if len(limits.states) > 1 or not all(isinstance(each, EverySite) for each in limits.shapes):
        raise SympzooError(
            "These limits are not the same at every site, so they hold for no other chain. Lift "
            "them with `model.with_limits(None)`, or set them anew with `sympzoo.fit_limits`."
        )
    dim = config.dim
    shapes = tuple(replace(each, sites=dim // 2, ends=config.ends) for each in limits.shapes)
    if error := limits.error:
        typical, worst = (_largest_of_halves(each) for each in (error.typical, error.worst))
        error = replace(error, typical=_for_sites(typical, dim), worst=_for_sites(worst, dim))
    return replace(limits, shapes=shapes, error=error)


def _largest_of_halves(values: tuple[float, ...]) -> list[float]:
    return np.resize(values, (2, max(1, len(values) // 2))).max(1).tolist()


def _regression(steps: Steps, config: ChainConfig, gain: float) -> tuple[np.ndarray, np.ndarray]:
    """Of each step's force on the mean of each low power at its two ends."""

    def powers(values: np.ndarray) -> np.ndarray:
        is_low = np.arange(config.degree) <= GUESSED_DEGREE
        return is_low * polyvander(values, config.degree - 1).mean(0)

    terms = []
    for span in range(1, config.neighbours + 1):
        tensions = powers(stretches(steps.q, span, config.ends))[..., 1:]
        terms.append(tensions[:, :-span] - tensions[:, span:])
    if config.on_site:
        terms.append(powers(gain * steps.q))
    return regression(np.concatenate(terms, axis=-1), steps.gradient)


def _mismatches(steps: Steps, config: ChainConfig) -> Iterator[str]:
    """Words for each way in which another kind of chain explains the data clearly better."""
    if len(steps.h) < _FEWEST_PAIRS:
        return
    if config.dim > 6 and (np.diff(steps.q) > 0).all():
        yield (
            "The positions rise all along the chain, but a chain_sympnet takes each site's "
            "displacement. Subtract the positions at rest."
        )
    p, velocity, gain = steps.p.mean(0), steps.velocity, 1 / (np.abs(steps.q).max() or 1.0)
    # A mean over the ends of a step that turns the motion by θ is off by about θ² / 12.
    doubt = _LEAST_MISFIT + np.sum(np.diff(steps.p, axis=0) ** 2) / (6 * np.sum(p**2) or 1.0)

    def fits_better(errors: np.ndarray, usual: np.ndarray, values: np.ndarray) -> bool:
        other, own, size = (np.sqrt(np.mean(a**2, axis=0)).max() for a in (errors, usual, values))
        return own > max(_CLEARLY_BETTER * other, doubt * size)

    mobilities = np.sum(p * velocity, 0) / np.maximum(np.sum(p * p, 0), np.finfo(float).tiny)
    if fits_better(velocity - mobilities * p, velocity - steps.mobility * p, velocity):
        yield (
            "The sites seem to have unequal masses, and a chain_sympnet is the same at every site. "
            "Fit a p_sympnet."
        )
    usual, ends = _regression(steps, config, gain)[1], "fixed" if config.ends == "ring" else "ring"
    for changes in {"ends": ends}, {"on_site": True}, {"ends": ends, "on_site": True}:
        errors = _regression(steps, replace(config, **changes), gain)[1]
        if fits_better(errors, usual, steps.gradient):
            options = " and ".join(f"{name}={value!r}" for name, value in changes.items())
            yield f"The data seems to be of another kind of chain. Create the model with {options}."
