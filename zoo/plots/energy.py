"""Pictures of energy: its error, its shape, and where it goes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sympzoo.analysis.modified import modified_hamiltonian
from sympzoo.factory import system
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard
from sympzoo.plots.canvas import Plane, figure_of, labelled, legend, plane_of, runs_of, times_of
from sympzoo.registry import list_systems

Energy = Callable[[Any], Any]

_GRID = 121
_MOST_POINTS = 500


def learned_energy(model: Model, dt: float | None = None) -> Energy:
    """The model's own energy, or a SympNet's modified Hamiltonian."""
    if hasattr(model, "energy"):
        return model.energy
    if not model.symplectic:
        raise SympzooError(f"A {model.card.architecture} has no energy.")
    return modified_hamiltonian(model, order=9, dt=dt)


def energy_error(
    model: Model,
    states: Any,
    interval: float | None = None,
    *,
    energy: Energy | None = None,
    t0: float = 0.0,
    ax: Axes | None = None,
) -> Figure:
    """How far the energy of each run lies from its first value; in a long run, at its peaks.

    Args:
        interval: The time between kept states. The default is one step.
        energy: A function of a batch of states. The default is the true energy of the card's
            system, if it names one, or else the learned energy.
    """
    runs, title = runs_of(model, states), "Energy error"
    if energy is None and (name := model.card.system) in list_systems():
        energy, title = (
            system(name, **model.parameters).energy,
            f"Error of the true energy of {name}",
        )
    elif energy is None:
        energy, title = learned_energy(model), "Change of the learned energy"
    values, times = _energies(energy, runs), times_of(model, runs, interval, t0)
    errors = np.abs(values - values[0])
    ax = labelled(ax, title, "time", "|H − H₀|")
    ax.plot(*_peaks(times[1:], errors[1:]), linewidth=0.7)
    if errors.any():
        ax.set_yscale("log", nonpositive="mask")
        low, high = ax.get_ylim()  # A steady error must look flat.
        ax.set_ylim(min(low, high / 30), 3 * high)
    return figure_of(ax)


def _energies(energy: Energy, runs: np.ndarray) -> np.ndarray:
    try:
        return np.asarray(energy(runs)).reshape(runs.shape[:-1])
    except SympzooError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        raise SympzooError(
            "energy must take states with any leading axes. For a function H of one state, pass "
            "jnp.vectorize(H, signature='(d)->()')."
        ) from error


def _peaks(times: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest error in each stretch of a long run, whose dips would fill the picture."""
    firsts = np.arange(0, len(times), 1 if len(times) <= _MOST_POINTS else len(times) // 100)
    return times[firsts], np.maximum.reduceat(errors, firsts)


def energy_landscape(
    model: Model,
    *,
    plane: Plane | None = None,
    through: Any = None,
    dt: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Level sets of the learned energy above its least value. It is blank outside the limits.

    Args:
        plane: Two states. The default is the first position and its momentum.
        through: A state that fixes the others. The default is the middle of the training data.
        dt: The step of a SympNet. The default is the card's.
    """
    card, (i, j) = model.card, plane_of(model, plane)
    energy = learned_energy(model, dt)
    middle, scale = (np.broadcast_to(each, model.dim) for each in model.scaling.on_host()[:2])

    def axis(k: int) -> np.ndarray:
        reach = np.pi if k in model.angles else abs(scale[k])
        low, high = card.box[k] or (middle[k] - reach, middle[k] + reach)
        return np.linspace(low, high, _GRID)

    if through is not None and np.shape(through) != (model.dim,):
        raise SympzooError(f"through needs {model.dim} numbers, got {np.shape(through)}.")
    grid = np.full((_GRID, _GRID, model.dim), middle if through is None else through, np.float64)
    grid[..., i], grid[..., j] = np.meshgrid(axis(i), axis(j))
    inside = np.broadcast_to(guard.inside(card, grid, None, Drive()), (_GRID, _GRID))
    if not inside.any():
        raise SympzooError("That plane lies outside the model's limits. Choose another `through`.")
    values = np.ma.masked_invalid(np.where(inside, energy(grid), np.nan))
    ax = labelled(ax, "Learned energy", card.state_names[i], card.state_names[j])
    levels = ax.contourf(grid[..., i], grid[..., j], values - values.min(), levels=16)
    ax.contour(levels, colors="white", linewidths=0.4)
    ax.figure.colorbar(levels, ax=ax)
    return figure_of(ax)


def energy_budget(
    model: Model,
    states: Any,
    interval: float | None = None,
    *,
    t0: float = 0.0,
    u: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """The energy that one run of a PHNN stored, was supplied and dissipated, since its start.

    Args:
        interval: The time between kept states. The default is one step.
        u: The inputs, held throughout or with a row for each state.
    """
    if model.energy_account is None:
        raise SympzooError(f"A {model.card.architecture} has no energy budget.")
    runs = runs_of(model, states)
    if runs.shape[1] != 1:
        raise SympzooError(f"A budget is of one run, got {runs.shape[1]}.")
    times = times_of(model, runs, interval, t0)
    x, (u, u_end) = runs[:, 0], _inputs_at_the_ends(model, u, len(times) - 1)
    title, budget = model.energy_account
    starts, ends = budget(x[:-1], times[:-1], u), budget(x[1:], times[1:], u_end)
    supplied, dissipated = (
        np.append(0, np.diff(times) * (getattr(starts, name) + getattr(ends, name)) / 2).cumsum()
        for name in ("supplied", "dissipated")
    )
    stored = np.append(starts[0], ends[0][-1])
    ax = labelled(ax, title, "time", "energy")
    ax.plot(times, supplied, "C2", label="supplied")
    ax.plot(times, dissipated, "C3", label="dissipated")
    ax.plot(times, stored - stored[0], "C0", label="stored")
    ax.plot(times, supplied - dissipated, "k:", label="balance")
    legend(ax)
    return figure_of(ax)


def _inputs_at_the_ends(model: Model, u: Any, steps: int) -> tuple[Any, Any]:
    """Of each step. A held input jumps at its end, but has not yet done so for that step."""
    if np.ndim(u) < 2:
        return u, u
    u = np.asarray(u)
    if len(u) not in (steps, steps + 1):
        raise SympzooError(f"u needs a row for each of the {steps + 1} states, got {len(u)}.")
    return u[:steps], u[-steps:] if model.uses_next_input else u[:steps]
