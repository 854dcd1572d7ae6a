"""What `fit` asks of a pseudo-Hamiltonian network."""

from collections.abc import Iterator
from typing import Self

import jax
import numpy as np
from flax import nnx

from sympzoo.models.canonical_data import require_positions_first
from sympzoo.models.config import GIVEN
from sympzoo.models.pair import Pair
from sympzoo.models.phnn.config import check_matrix
from sympzoo.models.phnn.guess import guess_weights
from sympzoo.models.phnn.regression import SAMPLE
from sympzoo.models.phnn.split import centre_force, hand_damping_over
from sympzoo.models.phnn.terms import Terms
from sympzoo.models.scaling import centre_and_spread
from sympzoo.models.weights import assign

_FORCE_PENALTY, _SMALL_FORCE = 100.0, 3e-4


class TrainableTerms(Terms):
    """The terms, with their checks, units, first guess, penalty and gauge."""

    def check_terms(self, pairs: Pair) -> None:
        readers = {"structure": "_structure", "damping": "_dissipation", "mass": "_mass"}
        readers["friction"] = "_friction"
        for name in readers.keys() & self.functions.keys():
            check_matrix(name, self._read(readers[name], pairs.at_most(SAMPLE).x))

    def check_data(self, pairs: Pair) -> None:
        if self.config.canonical and self.config.damping and self.learned_energy is not None:
            require_positions_first(pairs, self.card.state_names)

    def shift_and_scale(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift, scale = centre_and_spread(states)
        scale[list(self.angles)] = 1.0
        if self.config.mass is not None:
            half, largest = self.dim // 2, np.abs(states).max(0)
            shift[half:], scale[half:] = 0.0, np.where(largest > 0, largest, 1.0)[half:]
        return shift if self.config.rest is None else np.array(self.config.rest), scale

    def rescaled(self, pairs: Pair) -> Self:
        copy = super().rescaled(pairs)
        if self.weight_series and self.config.force == "periodic":
            assign(copy.time_shift, 0.0)  # From there, the phase is linear in the frequency.
        assign(copy.energy_unit, copy._natural_energy(pairs.at_most(SAMPLE)) or 1.0)
        if copy.friction_time is not None:
            step = np.quantile(pairs.dt, 0.99) / self.config.substeps
            assign(copy.friction_time, step * copy.scaling.on_host()[2])
        return copy

    def _natural_energy(self, pairs: Pair) -> float:
        """The unit of energy in which the terms that are not learned are of order one."""
        (_, scale, rate), states = self.scaling.on_host(), pairs.x
        if self.config.velocities:
            speeds = scale[self.dim // 2 :]
            mass = self._likely_mass(pairs) if self.learned_mass else self._read("_mass", states)
            return float((mass * np.outer(speeds, speeds)).max())
        if self.config.energy == GIVEN and not self._trains("energy"):
            return float(np.ptp(self._read("_energy", states)))
        if self.learned_structure is not None:
            return 1.0
        if "structure" in self.functions:
            matrix = self._read("_structure", states)
        else:  # A constant needs nothing compiled.
            matrix = self.given("structure")[0](states[0])
        return rate / (float(np.abs(matrix / np.outer(scale, scale)).max()) or rate)

    def _likely_mass(self, pairs: Pair) -> np.ndarray:
        """Of the size at which a given G explains the accelerations, and otherwise one."""
        half, size = self.dim // 2, 0.0
        if isinstance(self.config.input_matrix, tuple) or self.config.input_matrix == GIVEN:
            inputs = pairs.drive.u[:, : self.config.inputs, None]
            pushes = (self._read("_input_matrix", pairs.x) @ inputs)[:, half:, 0]
            changes = ((pairs.x_next - pairs.x) / pairs.dt[:, None])[:, half:]
            size = float(np.linalg.norm(pushes) / (np.linalg.norm(changes) or 1.0))
        return (size or 1.0) * np.eye(half)

    def first_guesses(self, pairs: Pair, seed: int) -> Iterator[Self]:
        copy = nnx.clone(self)
        guess_weights(copy, pairs)
        yield copy

    def penalty(self, pair: Pair) -> jax.Array:
        """The size of a force of the state, which could otherwise do the work of R or of H.

        Squared, it is a smooth |F|. That leaves F at zero on the states that need none.
        """
        if self.handover is None:
            return super().penalty(pair)
        y = self._own(pair.x)
        force = self.learned_part_of_force(y, pair.drive.t, jax.grad(self.scaled_energy)(y))
        return _FORCE_PENALTY * force / (force * force + _SMALL_FORCE**2) ** 0.25

    def settled(self, pairs: Pair) -> Self:
        # Moving one term into another is exact only for plain weights that are the whole term.
        if self.weight_series or any(
            getattr(self.config, name) not in (GIVEN, None)
            for name in self.functions.keys() - {"output"}
        ):
            return self
        copy, sample = nnx.clone(self), pairs.at_most(SAMPLE)
        hand_damping_over(copy, sample)
        centre_force(copy, sample)
        return copy

    def _trains(self, name: str) -> bool:
        return isinstance(self.functions.get(name), nnx.Module)

    def _read(self, method: str, states: np.ndarray) -> np.ndarray:
        return np.asarray(self._at_states(method, states))
