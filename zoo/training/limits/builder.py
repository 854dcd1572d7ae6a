"""The one builder of limits: from a model and its data, or from a region of a known system."""

from collections.abc import Callable
from typing import TypeGuard

import numpy as np
from msgspec.structs import replace

from sympzoo.data.dataset import Dataset
from sympzoo.models import checks
from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.limits import MARGIN, ExpectedError, Limits
from sympzoo.models.cards.record import Interval
from sympzoo.models.flow import FlowModel
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.scaling import centre_and_spread
from sympzoo.models.sympnets.chain import ChainSympNet
from sympzoo.models.sympnets.radial import RadialSympNet
from sympzoo.training.limits.continuation import continued, first_steps, run_ends
from sympzoo.training.limits.coordinates import Coordinates
from sympzoo.training.limits.enclosing import (
    MAX_SHAPED_STATES,
    Excess,
    Probes,
    box_around,
    box_domain,
    enclose,
)
from sympzoo.training.limits.leverage import Leverage
from sympzoo.training.limits.symmetric import chain_domain, revolved_domain
from sympzoo.training.pairing import named_after, pairs_for
from sympzoo.training.scoring.aliasing import rate_times_step
from sympzoo.training.solvers.problem import Problem
from sympzoo.training.solvers.search import on_one_thread

# The aim for a step inside the limits: this many times the RMS error on held-out data, or this
# share of a state's half range, whichever is larger.
_ERROR_FACTOR, _ERROR_FLOOR = 100.0, 2e-6
# The leverage cannot see what the model is too small to fit, and so falls short of the true error.
# It does so by more beside the runs of an exact recording, where that misfit is all of the error.
_SHORTFALL, _SHORTFALL_BESIDE_RUNS = 10.0, 40.0
_FRESH_SHARE = 0.998  # So much of fresh data is admitted, whatever its leverage.
_WIDE_MARGIN = 0.25  # Where the error allows, since fresh data reaches further than a sample does.

# A continued run is held whole if it stays within so many half ranges of the data's middle, and
# its estimated error within this share of the aim.
_FURTHEST_RUN, _WORST_RUN = 2.0, 0.4
_JUDGED_STATES = 2000
_LONGEST_RUN_ON = 128  # A longer chain has so many sites that its data holds what is to come.

# A vector field is determined if |λ|·dt is at most this, and if shorter steps agree with a whole
# one as closely as the aim asks, or to this share of a half range.
_WIDEST_TURN, _FIELD_FLOOR = 1.0, 2e-5
_SPLIT = 4

# The aim for a known system, in worst errors within its region. Among many states nearly all of the
# limits' volume is margin, and a sample's worst is far less certain.
_REGION_FACTOR, _REGION_FACTOR_IF_MANY, _MANY_STATES = 2.5, 1.0, 10
_REGION_PROBES = 4000

_TESTED_PAIRS, _TESTED_PAIRS_IF_COSTLY = 256, 16
_STEP_MARGIN, _TIME_SLACK = 0.02, 1e-3
_STEP_ROUNDING = 1e-7  # A step typed to eight digits, or passed as a float32, is the same step.


def fit_limits(
    model: Model, data: Dataset, *, validation: Dataset | None = None, window: int = 1
) -> Model:
    """A copy with the names, default step and limits that `fit` would set. The weights stay.

    Call it after training in a loop of your own.

    Args:
        data: What the model was trained on.
        validation: Data that it was not trained on, on which its error is then measured.
        window: The steps in the runs that the loss compared with the data.
    """
    window = checks.whole("window", window, 1)
    pairs, held_out = pairs_for(model, data), validation and pairs_for(model, validation)
    model = named_after(model, data)
    problem = Problem.of(model, pairs, model.spread_of(pairs.x))
    options = {"window": window, "dt_tolerance": data.dt_tolerance}
    return limited_to_data(model, pairs, problem, held_out=held_out, **options)


@on_one_thread
def limited_to_data(
    model: Model,
    pairs: Pair,
    problem: Problem,
    *,
    held_out: Pair | None,
    window: int,
    dt_tolerance: float,
) -> Model:
    """The model with limits that follow its estimated error.

    Args:
        pairs: All the data, with what was held out.
        problem: That of single steps, which has the model's Jacobian compiled already.
        window: The steps in the longest windows that were fitted.
    """
    coordinates, problem = Coordinates(model, pairs), problem.starting_from(model)
    tested = held_out or pairs
    terms = problem.on(tested).terms(problem.start)
    # A fit on windows averages out the noise that the error of a single step is full of.
    mean_square = problem.score(terms).relative / window
    error = float(np.sqrt(np.clip(mean_square, np.finfo(model.dtype).eps ** 2, 1.0)))
    aim, spread = max(_ERROR_FACTOR * error, _ERROR_FLOOR), model.spread_of(coordinates.own.x)

    ends = run_ends(pairs)
    shortfall = _SHORTFALL_BESIDE_RUNS if len(ends.x) and window == 1 else _SHORTFALL
    if model.uses_time or model.input_count or not _is_shaped(model) or model.dim > _LONGEST_RUN_ON:
        ends = ends.rows(slice(0))
    some = tested.random_rows(_TESTED_PAIRS_IF_COSTLY if model.costly else _TESTED_PAIRS)
    tested = tested.rows(some)
    batch, unit = len(ends.x) or len(tested.x), np.abs(coordinates.units(tested).state)
    if isinstance(model, FlowModel):  # Its residual is that of a scheme, and not of its step.
        errors = np.abs(first_steps(model, tested, 1, batch=batch)[0] - tested.x_next) / unit
    else:
        errors = np.abs(terms[some, : problem.errors]) / unit
    method = f"measured on {len(errors)} {'held-out' if held_out else 'training'} steps"

    limits = _bounds_around(model, coordinates, coordinates.points, dt_tolerance)
    worst = errors.max(0)
    if _is_shaped(model):
        leverage = Leverage(problem, coordinates, error)
        allowed = aim / error / shortfall
        edge = max(allowed, np.quantile(leverage.on_fresh_data, _FRESH_SHARE), leverage.beside_data)
        points = coordinates.points
        if len(ends.x):
            paths = coordinates.of(continued(model, ends), ends)
            along = _largest_so_far(leverage, paths, points, model)
            held = (along <= edge) | (along[-1] <= _WORST_RUN * aim / error)
            points = np.concatenate([points, paths[held]])
        domain, probes = _enclosed(model, points, lambda x: leverage(x) / edge, aim, _WIDE_MARGIN)
        limits = _with_domain(limits, domain, coordinates)
        largest = edge * np.quantile(probes.excess, 0.999, method="lower")
        worst = np.maximum(worst, aim * spread * largest / allowed)
        method += ", and estimated elsewhere from how well the data determines the weights"
    if isinstance(model, FlowModel) and not model.signature.past_inputs:
        change = (_change_by_splitting(model, tested, batch) / unit).max(0)
        agree = (change <= max(aim, _FIELD_FLOOR) * spread).all()
        if agree and rate_times_step(model, pairs) <= _WIDEST_TURN:
            limits, worst = replace(limits, shorter_steps=True), np.maximum(worst, change)
    limits = _with_error(limits, errors, worst, method)
    return model.with_card(
        dt=limits.only_step or float(np.median(coordinates.own.dt)), limits=limits
    )


@on_one_thread
def limited_to_region(
    model: Model,
    pairs: Pair,
    flow: Callable[[Pair], np.ndarray],
    *,
    steps: Interval,
    states: np.ndarray,
    parameters: dict[str, np.ndarray] | None = None,
    whole_box: bool = False,
) -> Model:
    """The model with limits that hold a region, and end where its true error has grown severalfold.

    Args:
        pairs: A few thousand true steps from all over the region.
        flow: From the starts of steps to their true ends, with NaN for any that has none.
        steps: The shortest and the longest step, in the card's units. The latter is the default.
        states, parameters: Many more from the region, so that none of its corners is missed.
        whole_box: Whether the region is a box, all of which must be held.
    """
    coordinates = Coordinates(model, pairs)
    more = Pair(states, states, None, Drive(parameters=parameters))
    points = np.concatenate([coordinates.points, coordinates.of(states, more)])

    def errors_of(pairs: Pair, x_next: np.ndarray) -> np.ndarray:
        x, _, dt, drive, _ = pairs.astype(model.dtype)
        errors = (np.asarray(batched(model, x, dt, drive)) - x_next) / coordinates.units(
            pairs
        ).state
        return np.where(np.isnan(errors), np.inf, np.abs(errors))

    def errors_at(points: np.ndarray) -> np.ndarray:
        # Batches of one size are compiled once.
        batches = np.resize(
            points, (-(-len(points) // len(pairs.x)), len(pairs.x), points.shape[1])
        )
        starts = (coordinates.steps_from(batch, steps[1]) for batch in batches)
        return np.concatenate([errors_of(each, flow(each)) for each in starts])[: len(points)]

    limits = replace(_bounds_around(model, coordinates, points, 0.0), dt=steps)
    errors = errors_of(pairs, pairs.x_next)
    method, worst = f"measured against the true flow, on {len(errors):,} steps", errors.max(0)
    if _is_shaped(model):
        rounding = 10 * np.finfo(model.dtype).eps * np.abs(points).max()
        factor = _REGION_FACTOR_IF_MANY if model.dim > _MANY_STATES else _REGION_FACTOR
        aim = max(factor * errors.max(where=np.isfinite(errors), initial=0), rounding)
        if whole_box:
            domain = box_domain(points, model.angles)
        else:
            share = aim / model.spread_of(coordinates.own.x).min()
            domain = _enclosed(model, points, lambda x: errors_at(x).max(1) / aim, share)[0]
        found = errors_at(domain.sample(_REGION_PROBES, np.random.default_rng(1)))
        limits = _with_domain(limits, domain, coordinates)
        worst = np.maximum(worst, found.max(0, where=np.isfinite(found), initial=0))
        method += f" in its region and from {len(found):,} states all over the limits"
    return model.with_card(dt=steps[1], limits=_with_error(limits, errors, worst, method))


def _is_shaped(model: Model) -> bool:
    """Whether its limits are more than a box."""
    is_short = model.dim <= MAX_SHAPED_STATES
    return (is_short and not (model.linear or model.grid_spacing)) or _is_chain(model)


def _is_chain(model: Model) -> TypeGuard[ChainSympNet]:
    return isinstance(model, ChainSympNet)


def _enclosed(
    model: Model, points: np.ndarray, excess: Excess, aim: float, margin: float = MARGIN
) -> tuple[Domain, Probes]:
    """`enclose`, with the model's symmetry if it has one. `aim` is a share of the spread."""
    if _is_chain(model):
        return chain_domain(points, model.config, excess, aim)
    if isinstance(model, RadialSympNet):
        return revolved_domain(points, model.dim, excess, margin)
    return enclose(points, model.angles, excess, margin)


def _bounds_around(
    model: Model, coordinates: Coordinates, points: np.ndarray, dt_tolerance: float
) -> Limits:
    """The plain bounds: the steps, times and inputs of the data, and a box around the points."""
    dt, (t, *inputs, _) = coordinates.own.dt, coordinates.own.drive
    shortest, longest, typical = (float(f(dt)) for f in (np.min, np.max, np.median))
    tolerance = max(dt_tolerance, _STEP_ROUNDING * typical)
    if longest - shortest <= tolerance:
        shortest = longest = typical
    margin = _STEP_MARGIN * (longest - shortest)
    limits = Limits(dt=(max(0.0, shortest - margin), longest + margin), dt_tolerance=tolerance)
    if model.input_count:
        limits = replace(limits, inputs=box_around(np.vstack([u for u in inputs if u is not None])))
    if model.uses_time and not model.covers_all_times(t):
        slack = _TIME_SLACK * shortest
        limits = replace(limits, time=(float(t.min()) - slack, float(t.max()) + slack))
    states = points[:, : model.dim]
    if model.grid_spacing:
        return replace(limits, states=box_around(states.reshape(-1, 1)))
    if model.linear or _is_chain(model):
        return limits
    return replace(
        limits, states=box_domain(states, model.angles).box.intervals, angles=model.angles
    )


def _with_domain(limits: Limits, domain: Domain, coordinates: Coordinates) -> Limits:
    conditions = coordinates.conditions if domain.shapes else ()
    states = domain.box.intervals[: len(limits.states)]
    return replace(limits, states=states, shapes=domain.shapes, conditions=conditions)


def _with_error(limits: Limits, errors: np.ndarray, worst: np.ndarray, method: str) -> Limits:
    """The limits with their expected error, unless some step had no finite result."""
    if not np.isfinite(worst).all():
        return limits
    squares = np.mean(errors**2, axis=0)
    if len(limits.states) == 1:
        squares, worst = squares.mean(keepdims=True), worst.max(keepdims=True)
    rounded = [tuple(float(f"{e:.3g}") for e in each) for each in (np.sqrt(squares), worst)]
    return replace(limits, error=ExpectedError(typical=rounded[0], worst=rounded[1], method=method))


def _largest_so_far(
    leverage: Leverage,
    paths: np.ndarray,
    points: np.ndarray,
    model: Model,
) -> np.ndarray:
    """The largest leverage up to each row of each run; infinite once it has strayed far."""
    (centre, spread), angles = centre_and_spread(points), model.angles
    spread[: model.dim] = np.maximum(spread[: model.dim], model.spread_of(points[:, : model.dim]))
    near = np.isfinite(paths).all(-1)
    near &= np.delete(np.abs(paths - centre) <= _FURTHEST_RUN * spread, angles, -1).all(-1)
    judged = near & (np.arange(len(paths)) % -(-near.size // _JUDGED_STATES) == 0)[:, None]
    found = np.where(near, 0.0, np.inf)
    found[judged] = leverage(paths[judged])
    return np.maximum.accumulate(found)


def _change_by_splitting(model: Model, pairs: Pair, batch: int) -> np.ndarray:
    """How far the end of each step moves if the step is taken in parts."""
    if pairs.drive.u_next is not None:
        pairs = pairs._replace(drive=pairs.drive._replace(u_next=pairs.drive.u))
    (whole,) = first_steps(model, pairs, 1, batch=batch)
    path = first_steps(model, pairs._replace(dt=pairs.dt / _SPLIT), _SPLIT, batch=batch)
    return np.abs(path[-1] - whole)
