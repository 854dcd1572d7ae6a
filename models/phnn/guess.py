"""First weights for each learned term, from the linear system nearest to the data."""

import itertools
from collections.abc import Iterable

import jax
import numpy as np
from scipy.linalg import solve_continuous_lyapunov

from sympzoo.models.pair import Pair
from sympzoo.models.phnn.forces import PeriodicForce, TimeForce
from sympzoo.models.phnn.regression import Slopes, fourier_columns
from sympzoo.models.phnn.terms import Terms
from sympzoo.models.weights import assign, on_host

MAX_GUESSED_DIM = 24
_ALTERNATIONS = 30
_LEAST_DAMPING = 1e-3  # R = BBᵀ has no gradient at B = 0.


def guess_weights(model: Terms, pairs: Pair) -> None:
    """Overwrite the linear parts of a rescaled model."""
    slopes, force, signals = Slopes.of(model, pairs), model.learned_force, None
    if isinstance(force, PeriodicForce):
        step = float(np.median(pairs.dt)) / float(on_host(model.time_scale))
        assign(force.frequency, frequency := slopes.frequency(model.config.harmonics, step))
        signals = fourier_columns(frequency * slopes.t, model.config.harmonics)
    elif isinstance(force, TimeForce):
        signals = force.network.units_on_host(slopes.t)
    field, forced = slopes.regress(signals), list(model.config.forced)
    if force is not None:
        assign(force.constant, field.constant[forced])
        field.constant[forced] = 0.0
    if signals is not None:
        assign(force.amplitudes, field.signals[forced].T)
    if model.learned_ports is not None:
        assign(model.learned_ports, field.inputs[list(model.config.driven)])
    if model.learned_input_matrix is not None:
        share = 0.0 if "input_matrix" in model.functions else 1.0  # A known G is the guess.
        model.learned_input_matrix.entries.set(field.inputs[list(model.config.driven)] * share)
    if (
        model.learned_energy is None
        or model.config.energy == "linear"
        or model.dim > MAX_GUESSED_DIM
    ):
        return
    if "energy" in model.functions:  # The known energy is the guess, and this only corrects it.
        model.learned_energy.set_quadratic(np.zeros((model.dim, model.dim)), np.zeros(model.dim))
        return
    coupling, hessian = _factorise(model, field.state, pairs.x[0])
    tilt = np.linalg.lstsq(coupling, field.constant, rcond=1e-2)[0]
    model.learned_energy.set_quadratic(hessian, tilt)
    if model.learned_structure is not None:
        model.learned_structure.upper.set((coupling - coupling.T) / 2)
    if model.learned_damping is not None:
        model.learned_damping.set(-(coupling + coupling.T) / 2, least=_LEAST_DAMPING)


def _factorise(model: Terms, matrix: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S − R and the Hessian of H, of the model's forms, whose product is nearest to `matrix`."""
    config, dim = model.config, model.dim
    coupling, directions = _given_coupling(model, x), []
    hessian = np.eye(dim)
    if model.learned_structure is not None:
        directions += _unit_matrices(dim, itertools.combinations(range(dim), 2), mirror=-1)
        # A Lyapunov function of the linear system is an energy that it dissipates.
        growth = max(0.0, np.linalg.eigvals(matrix).real.max()) + 0.05
        hessian = solve_continuous_lyapunov(matrix.T - growth * np.eye(dim), -np.eye(dim))
        hessian *= dim / hessian.trace()
    if model.learned_damping is not None:
        entries = itertools.combinations_with_replacement(config.damped, 2)
        full = config.damping != "diagonal"
        directions += _unit_matrices(dim, [(i, j) for i, j in entries if full or i == j], mirror=1)
    curvatures = [
        unit
        for low, high in model.learned_energy.groups
        for unit in _unit_matrices(
            dim, itertools.combinations_with_replacement(range(low, high), 2), mirror=1
        )
    ]
    if model.learned_structure is not None:
        hessian = hessian * np.any(curvatures, axis=0)  # Only what the energy's form can hold.

    def best_change(basis: list[np.ndarray], effects: list[np.ndarray]) -> np.ndarray:
        columns = np.reshape(effects, (len(basis), dim * dim)).T
        amounts = np.linalg.lstsq(columns, (matrix - coupling @ hessian).ravel(), rcond=1e-3)[0]
        return np.tensordot(amounts, np.reshape(basis, (-1, dim, dim)), axes=1)

    for turn in range(_ALTERNATIONS):
        if turn or model.learned_structure is None:
            hessian = hessian + best_change(curvatures, [coupling @ each for each in curvatures])
        coupling = coupling + best_change(directions, [each @ hessian for each in directions])
    return coupling, hessian


def _given_coupling(model: Terms, x: np.ndarray) -> np.ndarray:
    """The part of S − R that is not learned, at one state, in the model's own units."""
    structure, damping = (
        sum((np.asarray(part(x)) for part in model.given(name)), np.zeros((model.dim, model.dim)))
        for name in ("structure", "damping")
    )
    return (structure - damping) / np.asarray(jax.jit(lambda model: model.matrix_unit)(model))


def _unit_matrices(
    dim: int, entries: Iterable[tuple[int, ...]], *, mirror: int
) -> list[np.ndarray]:
    units = (np.outer(*np.eye(dim)[list(entry)]) for entry in entries)
    return [unit + mirror * unit.T for unit in units]
