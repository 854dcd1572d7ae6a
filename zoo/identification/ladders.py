"""The structures to try on a recording: a few ladders, each from a cheap model upwards."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.data.dataset import Dataset
from sympzoo.data.signals import rows_per_radian
from sympzoo.identification.structure import Structure
from sympzoo.identification.trials import Trial, is_short
from sympzoo.training import thresholds
from sympzoo.training.recordings.subspace import LinearModel

_ORDERS, _ROWS_PER_STATE = (1, 2, 3, *range(4, 17, 2)), 40
_DELAYS = (2, 4, 8, 16, 32)
# A linear model of a nonlinear system gains a little from any addition. So four times the states
# must halve its error, and a delay must cut it by a third.
_PRICE_OF_ORDER, _GAIN_OF_A_DELAY, _AS_GOOD = 0.5, 1.5, 1.1
_GAIN_OF_MODES = 2.0  # That model's error is on its own training data, so it must be well ahead.
_WIDEST_TURN, _MOST_SUBSTEPS = 0.5, 4  # RK4 follows half a radian in a step to 3e-4.
_LEAST_SWING = 0.5  # In radians. Below it, a sine is a polynomial for all that data can tell.
_RATE_MISMATCH = 0.25
_STUCK_SHARE = 0.01
_FAST_SAMPLING = 8  # In rows for a radian. A mass on no spring wanders more slowly than that.
_NO_ROW_MATTERS = 200  # In rows for a radian, too. A shift by one row is then 0.5% of a signal.
_ROUGHLY_RIGHT = 0.1  # Beside a larger error, no detail shows.
_NO_SWING = 0.7  # A mode with a larger damping ratio has no resonance.
_DECAYS_IN_A_RECORDING = 1.5  # In time constants.
# A faint spring always hides some drift on the recorded path, and pulls wrongly on any other.
_LEEWAY_OF_NO_SPRING = 1.5


class Change(NamedTuple):
    """A step up from a trial.

    Attributes:
        options: Other values for fields or options of its `Structure`.
        more_states: How many to add, for as long as that pays.
        if_it_helps: A costlier change of the same kind, to try only if this one cuts the error.
        drops: An option to take out again.
        leeway: By what factor it may raise the cost, and still be kept.
        suits: Whether it is worth a fit, after that trial.
    """

    options: dict[str, Any]
    more_states: int = 0
    if_it_helps: "Change | None" = None
    drops: str = ""
    leeway: float = 1.0
    suits: Callable[[Trial], bool] = lambda trial: True


class Ladder(NamedTuple):
    """A first structure, and changes to try in turn on the best so far.

    Attributes:
        trials_granted: How many it gets before it is dropped for being far behind another.
    """

    first: Structure
    changes: list[Change]
    trials_granted: int


class _LinearView(NamedTuple):
    """The linear model that suits the data best: its past inputs, its poles and its error."""

    delay: int
    poles: np.ndarray
    error: float


def ladders(
    data: Dataset, angles: Sequence[int], best: Callable[[], Trial | None]
) -> Iterator[Ladder]:
    """Modes, a mechanism, storages and the baseline: those that suit the data.

    Each starts from what the `best` of those before it has shown of the inputs and the order.
    """
    delay, poles, linear_error = _linear_view(data)
    order, channels = len(poles), len(data.observed)
    stepping: dict[str, Any] = {"integrator": "rk4"}
    if (substeps := min(math.ceil(poles.imag.max() / _WIDEST_TURN), _MOST_SUBSTEPS)) > 1:
        stepping["substeps"] = substeps
    timing, last = _timings(data, delay), _longer_windows(data)
    as_states = {} if data.dim else {"output": _as_states(data)}
    periodic = {"angles": list(angles)} if angles else {}

    def first(architecture: str, dim: int, **options: Any) -> Structure:
        known = trial.structure if (trial := best()) else Structure(architecture, dim, {}, delay)
        hold = {"smooth_inputs": True} if known.options.get("smooth_inputs") else {}
        return Structure(architecture, dim, options | stepping | hold, known.past_inputs)

    def modes() -> Ladder:
        changes = [*timing, Change({}, more_states=2), *_networks("output", "energy", "damping")]
        linear = first("phnn", order + order % 2, energy="quadratic", width=4)
        return Ladder(linear, [*changes, *last], 1)

    def mechanism() -> Ladder:
        dim, mass = data.dim or 2 * channels, {"mass": "constant"} if _has_velocities(data) else {}
        options = {"energy": "quadratic", "damping": "constant", "width": 4} | mass
        changes = [*_of_a_mechanism(data, dim, bool(mass), bool(angles)), *timing, *last]
        granted = 1 if best() else len(changes)
        return Ladder(first("phnn", dim, **options, **periodic, **as_states), changes, granted)

    def storages() -> Ladder:
        options = {"structure": "constant", "damping": "constant", "width": 2} | as_states
        options |= periodic | {"energy": "quadratic" if angles else "local"}
        changes = [*([] if data.dim else [Change({}, more_states=1)]), *timing]
        changes += [Change({"energy": "network", "width": 4}), *_networks("structure", "damping")]
        dim = data.dim or max(channels, min(order, 2 * channels))
        granted = 2 if best() else len(changes)
        return Ladder(first("phnn", dim, **options), [*changes, *last], granted)

    def baseline() -> Ladder:
        dim = trial.structure.dim if (trial := best()) else data.dim or order
        clipped = as_states if "(" in as_states.get("output", "") and dim >= channels else {}
        changes = [] if data.dim else [Change({}, more_states=1)]
        changes += [*timing, Change({"activation": "softplus"})]
        changes += [Change({"width": 4 if is_short(data) else 16}), *last]
        return Ladder(first("neural_ode", dim, width=8, **clipped), changes, 1 if data.dim else 2)

    resonances = poles[(poles.imag > 0) & (-poles.real < _NO_SWING * np.abs(poles))]
    # Modes that never die away may only be the harmonics of a test that repeats itself.
    are_real = data.u is None or (-resonances.real * len(data) > _DECAYS_IN_A_RECORDING).all()
    may_be_modes = not data.dim and are_real
    has_many = may_be_modes and len(resonances) > channels and linear_error < _ROUGHLY_RIGHT
    if has_many:
        yield modes()
    if data.dim % 2 == 0:
        yield mechanism()
    if data.dim % 2 or not len(resonances):
        yield storages()
    is_ahead = (trial := best()) is None or _GAIN_OF_MODES * linear_error < trial.error
    if may_be_modes and is_ahead and not has_many:
        yield modes()
    yield baseline()


def _networks(*terms: str) -> list[Change]:
    return [Change({name: "network"}) for name in terms]


def _of_a_mechanism(data: Dataset, dim: int, has_mass: bool, has_angles: bool) -> Iterator[Change]:
    half = dim // 2
    positions = data.x[:, :half] if data.dim else data.measured
    swings = np.ma.masked_invalid(positions).ptp(0).filled(0) > 2 * _LEAST_SWING
    angles = {"angles": np.flatnonzero(swings).tolist()} if swings.any() and not has_angles else {}
    if angles:
        yield Change(angles)
    if has_mass and half > 1:
        yield Change(angles | {"mass": "network", "width": 2})
    if has_mass and data.dim and not data.hidden.any():
        # A general H takes up what sets measured rates apart from true ones, such as a lag.
        general = {"mass": None, "energy": "network", "width": 8}
        yield Change(general, suits=lambda trial: trial.structure.options["mass"] == "constant")
    yield Change({"friction": "coulomb"})
    if has_mass and data.u is not None and rows_per_radian(data) > _FAST_SAMPLING:
        free = {"energy": "linear", "input_on": list(range(half, dim))}
        yield Change(free, leeway=_LEEWAY_OF_NO_SPRING)
    network = Change({"energy": "network"})
    yield Change({"energy": "polynomial"}, if_it_helps=network, suits=_may_lack_a_spring_law)
    yield Change({"damping": "network"})


def _may_lack_a_spring_law(trial: Trial) -> bool:
    options = trial.structure.options
    return not _is_near(trial) or (options["energy"] != "linear" and "angles" not in options)


def _is_near(trial: Trial) -> bool:
    return trial.error < _ROUGHLY_RIGHT


def _timings(data: Dataset, delay: int) -> list[Change]:
    """The inputs may change between rows, and may reach the system late."""
    if data.u is None or rows_per_radian(data) > _NO_ROW_MATTERS:
        return []
    later: list[Any] = [] if data.past_inputs else [{"past_inputs": delay + 2}]
    return [Change(options, suits=_is_near) for options in ({"smooth_inputs": True}, *later)]


def _longer_windows(data: Dataset) -> list[Change]:
    """Slow errors build up over more rows than usual windows have, if the sampling is fast."""
    rows = min(thresholds.WINDOW_RADIANS * rows_per_radian(data), thresholds.MAX_WINDOW)
    longest = max(run.stop - run.start for run in data.runs())
    return [Change({"window": rows})] if min(rows, longest) > 3 * thresholds.WINDOW_ROWS[1] else []


def _linear_view(data: Dataset) -> _LinearView:
    channels, longest = len(data.observed), max(run.stop - run.start for run in data.runs())
    highest = min(longest // 4, len(data) * channels // _ROWS_PER_STATE)
    if highest < max(data.dim, 2):
        return _LinearView(0, np.full(data.dim or 2, 1j / rows_per_radian(data)), 0.0)
    deviation = np.nanstd(data.measured, axis=0)
    longest_delay = min(_DELAYS[-1], longest // 8, 256 // _input_count(data) - 3)

    def tried(order: int, delay: int) -> tuple[float, LinearModel]:
        prepared = data.with_past_inputs(delay) if delay else data
        model = LinearModel.of(prepared, order)
        errors = (model.along(prepared).seen - data.measured) / deviation
        return max(math.sqrt(np.nanmean(errors**2)), thresholds.GOOD_ENOUGH), model

    def cheapest(orders: list[int], delay: int) -> tuple[int, float, LinearModel]:
        found = {order: tried(order, delay) for order in orders}
        order = min(orders, key=lambda order: found[order][0] * order**_PRICE_OF_ORDER)
        return order, *found[order]

    orders = [data.dim] if data.dim else [n for n in _ORDERS if n <= highest]
    found = {0: cheapest(orders, 0)}
    if data.u is not None and not data.past_inputs and rows_per_radian(data) <= _NO_ROW_MATTERS:
        # Without past inputs, it may have taken further states to make a delay.
        fewer = [order for order in orders if order <= found[0][0]]
        found |= {delay: cheapest(fewer, delay) for delay in _DELAYS if delay <= longest_delay}
    costs = {
        delay: error * order**_PRICE_OF_ORDER
        for delay, (order, error, _) in found.items()
        if not delay or _GAIN_OF_A_DELAY * error < tried(order, 0)[0]
    }
    delay = next(each for each in costs if costs[each] <= _AS_GOOD * min(costs.values()))
    _, error, model = found[delay]
    return _LinearView(delay, np.linalg.eigvals(model.a), error)


def _input_count(data: Dataset) -> int:
    return 1 if data.u is None else data.u.shape[1]


def _has_velocities(data: Dataset) -> bool:
    """Whether the second half of the state is, or may be taken for, the rate of the first."""
    half = data.dim // 2
    if data.hidden.any() or not data.dim:
        return not data.hidden[:half].any() and bool(data.hidden[half:].all())
    x, x_next, dt, *_ = data.pairs()
    rates, velocities = (x_next - x)[:, :half] / dt[:, None], (x + x_next)[:, half:] / 2
    # Noise in the positions swamps their differences, but not a regression on the velocities.
    slopes = np.linalg.lstsq(velocities, rates)[0] * np.outer(velocities.std(0), 1 / rates.std(0))
    expected = np.diag(velocities.std(0) / rates.std(0))
    return bool((np.abs(slopes - expected) <= _RATE_MISMATCH * expected.diagonal()).all())


def _as_states(data: Dataset) -> str:
    """The formula by which the first states are the outputs, clipped where a sensor saturates."""
    formulas = []
    for number, column in enumerate(data.measured.T, 1):
        formula, column = f"x{number}", column[~np.isnan(column)]
        commonest = np.sort(np.unique(column, return_counts=True)[1][1:-1])[-1:].sum()
        for function, end in (("min", column.max()), ("max", column.min())):
            if np.count_nonzero(column == end) > max(_STUCK_SHARE * len(column), 3 * commonest):
                formula = f"{function}({formula}, {float(end)!r})"
        formulas.append(formula)
    return formulas[0] if len(formulas) == 1 else f"[{', '.join(formulas)}]"
