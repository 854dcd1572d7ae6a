"""From a Hamiltonian to an integrator that meets a tolerance, or to the accuracy within reach."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sympzoo.analysis.long_runs import READINGS, energy_errors
from sympzoo.data.dataset import Dataset
from sympzoo.factory import create
from sympzoo.models import checks
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Drive, Pair
from sympzoo.models.weights import checked_dtype, weight_count, weights_hash
from sympzoo.systems.custom import hamiltonian_system, is_linear
from sympzoo.systems.regions import Box, Well
from sympzoo.systems.system import System
from sympzoo.training.evaluation import evaluate
from sympzoo.training.fitting import fit
from sympzoo.training.limits import limited_to_region
from sympzoo.training.pairing import pairs_for
from sympzoo.training.thresholds import MAX_SECOND_ORDER_WEIGHTS

_SIZES = ((2, 4), (4, 5), (6, 6), (8, 8), (12, 8), (16, 10), (24, 10))  # Layers a state, degree.
_ROUND = 100  # Iterations between two looks at the worst error.
_MARGIN = 2.0  # The worst error differs from one sample to the next.
_FRESH_STATES = 4000
_STATES_TO_KEEP = 20_000
_WILD = 1000.0  # In tolerances.
_RUNS = 16


class Attempt(NamedTuple):
    """A size of model, and the worst validation error that it has reached."""

    layers: int
    degree: int
    worst_error: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Design:
    """What `design_integrator` returns. Every figure is from states that chose nothing.

    Attributes:
        model: The most accurate one found, whether or not it meets the tolerance.
        worst_error: Of any state after one step, over 4,000 states of the region.
        energy_error: The largest in the long runs, each followed while it stays in the limits.
        runs_that_left: How many of the 16 long runs left the limits. Some may leave a box.
        shortfalls: In words, each way in which the model is not what was asked for.
        system: The true one, whose `flow` and `energy` the model was checked against.
        long_runs: Their states at 1,000 evenly spaced times, and the time between those.
    """

    model: Model = dataclasses.field(repr=False)
    worst_error: float
    energy_error: float
    runs_that_left: int
    attempts: tuple[Attempt, ...]
    shortfalls: tuple[str, ...]
    system: System = dataclasses.field(repr=False)
    long_runs: tuple[np.ndarray, float] = dataclasses.field(repr=False)

    @property
    def met(self) -> bool:
        return not self.shortfalls


def design_integrator(
    hamiltonian: str | Callable[[Any], Any],
    region: Box | Well,
    *,
    dt: float,
    tolerance: float,
    state_names: Sequence[str] | None = None,
    angles: Sequence[str] = (),
    parameters: Mapping[str, float] | None = None,
    steps: int = 100_000,
    max_seconds: float = 600.0,
    seed: int = 0,
    watch: Callable[[Attempt], None] = lambda attempt: None,
) -> Design:
    """Fit ever larger SympNets to exact steps, until one is accurate; then check long runs.

    Args:
        hamiltonian: A formula such as "p^2/2 - cos(q)", or a JAX function of one state (q, p).
        region: A `Well` or a `Box` of the states that the integrator is for.
        tolerance: The largest error of any state in one step, in the user's units.
        state_names: A function needs them. A formula's default is q, p or q1..qn, p1..pn.
        angles: The positions in which H is 2π-periodic, and which may turn without bound.
        parameters: The values of the other names in a formula.
        steps: The length of the long runs.
        max_seconds: The wall-clock time after which the best model so far is taken.
        watch: Called as the fits progress.
    """
    checked_dtype("float64")
    for name, value in (("dt", dt), ("tolerance", tolerance), ("max_seconds", max_seconds)):
        checks.positive(name, value)
    steps = checks.whole("steps", steps, READINGS, 10**9)
    deadline = time.monotonic() + max_seconds
    angles = checks.names(angles)
    truth = hamiltonian_system(hamiltonian, region, dt, state_names, angles, parameters)
    validation, test = (truth.sample(_FRESH_STATES, seed=3 * seed + i) for i in (1, 2))

    candidates = (
        (blank, truth.sample(200 + 8 * weight_count(blank) // truth.dim, seed=3 * seed))
        for blank in _growing_models(truth, angles, seed)
    )
    model, attempts = _search(candidates, validation, tolerance / _MARGIN, deadline, watch)

    whole_box = isinstance(region, Box) and region.energy_below is None
    model = _limited(model, truth, validation, tolerance, whole_box=whole_box, seed=seed)

    worst, shortfalls = evaluate(model, test).worst, []
    if not worst <= tolerance:
        late = ", and time ran out" if time.monotonic() > deadline else ""
        shortfalls.append(f"the error of a step reaches {worst:.2g}, not {tolerance:g}{late}")
    starts = _by_energy(truth, test.pairs().x)
    runs = energy_errors(model, truth, starts, steps)
    energy_error, left = float(runs.errors.max()), int(np.sum(runs.taken < runs.steps))
    # Errors within the tolerance that add up at random would move the energy this far.
    wander = tolerance * np.abs(truth.vector_field(test.x)).sum(axis=1).max() * math.sqrt(steps)
    if not energy_error <= wander:
        shortfalls.append(f"the energy drifts by {energy_error:.2g} in {steps:,} steps")
    if left and isinstance(region, Well):
        shortfalls.append(f"{left} of {_RUNS} long runs escaped from the well")
    elif left == _RUNS:
        shortfalls.append(
            f"all {_RUNS} long runs left the box within {runs.taken.max():,} steps, so it must be "
            "made large enough to hold a whole orbit"
        )
    figures = {"one_step_worst": worst, "energy_error": energy_error}
    return Design(
        model=model.with_card(errors=figures, weights_hash=weights_hash(model)),
        worst_error=worst,
        energy_error=energy_error,
        runs_that_left=left,
        attempts=attempts,
        shortfalls=tuple(shortfalls),
        system=truth,
        long_runs=(runs.path, dt * runs.steps / READINGS),
    )


def _growing_models(truth: System, angles: Sequence[str], seed: int) -> Iterator[Any]:
    """Untrained models, the cheapest first."""
    if not angles and is_linear(truth):
        yield create("p_sympnet", truth.dim, layers=2 * truth.dim, degree=2, seed=seed)
        return
    indices = [truth.state_names.index(angle) for angle in angles]
    for layers, degree in _SIZES:
        options: dict[str, Any] = {"layers": layers * max(truth.dim, 4), "degree": degree}
        if angles:  # Each of its layers is two shears.
            options |= {"layers": options["layers"] // 2, "harmonics": degree // 2}
            model = create("fourier_sympnet", truth.dim, seed=seed, angles=indices, **options)
        else:
            model = create("p_sympnet", truth.dim, seed=seed, **options)
        if weight_count(model) <= MAX_SECOND_ORDER_WEIGHTS:
            yield model


def _search(
    candidates: Iterator[tuple[Any, Dataset]],
    validation: Dataset,
    goal: float,
    deadline: float,
    watch: Callable[[Attempt], None],
) -> tuple[Model, tuple[Attempt, ...]]:
    """Train each model while that pays, until one reaches the goal or two in a row gain nothing."""
    results: list[tuple[Attempt, Model]] = []
    for model, data in candidates:
        worst = math.inf
        while True:
            left = max(0.0, deadline - time.monotonic())
            result = fit(
                model, data, iterations=_ROUND, max_seconds=left, check=False, progress=False
            )
            if result.stopped == "interrupted":
                raise KeyboardInterrupt
            before, worst = worst, evaluate(result.model, validation).worst
            model, worst = (result.model, worst) if worst <= before else (model, before)
            attempt = Attempt(model.card.settings["layers"], model.card.settings["degree"], worst)
            watch(attempt)
            if worst <= goal or result.stopped != "iterations" or not worst < before / 1.5:
                break
        results.append((attempt, model))
        best = int(np.argmin([attempt.worst_error for attempt, _ in results]))
        if worst <= goal or best < len(results) - 2 or time.monotonic() > deadline:
            break
    return results[best][1], tuple(attempt for attempt, _ in results)


def _limited(
    model: Model, truth: System, sample: Dataset, tolerance: float, *, whole_box: bool, seed: int
) -> Model:
    """The model with the limits of the whole region."""
    wild = _WILD * max(tolerance, evaluate(model, sample).worst)

    def flow(starts: Pair) -> np.ndarray:
        # The true flow may meet a singularity beyond the region, and the energy needs no flow.
        x, ends = starts.x, np.asarray(batched(model, starts.x, starts.dt, Drive()))
        with np.errstate(all="ignore"):
            slopes = np.abs(truth.vector_field(x)).sum(axis=1)
            sound = (np.abs(truth.energy(ends) - truth.energy(x)) <= wild * slopes)[:, None]
        return np.where(sound, truth.flow(np.where(sound, x, sample.x[0]), starts.dt), np.nan)

    states, steps = truth.sample_states(_STATES_TO_KEEP, seed=3 * seed + 1), (truth.dt, truth.dt)
    pairs = pairs_for(model, sample)
    return limited_to_region(model, pairs, flow, steps=steps, states=states, whole_box=whole_box)


def _by_energy(truth: System, states: np.ndarray) -> np.ndarray:
    """The starts of the long runs, from the lowest energy to the highest."""
    return states[
        np.argsort(truth.energy(states))[np.linspace(0, len(states) - 1, _RUNS, dtype=int)]
    ]
