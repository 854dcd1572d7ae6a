"""From a Hamiltonian to an integrator that meets a tolerance, or to the accuracy within reach."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from sympzoo.analysis.long_runs import READINGS, LongRuns, energy_errors
from sympzoo.design.limits import limited
from sympzoo.design.sizing import Attempt, Sizing
from sympzoo.design.stepping import at_the_best_step
from sympzoo.models import checks
from sympzoo.models.cards.record import Interval
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model, batched
from sympzoo.models.pair import Pair
from sympzoo.models.weights import checked_dtype, weights_hash
from sympzoo.systems.custom import CustomSystem, Sampler
from sympzoo.systems.orbits import Orbits
from sympzoo.systems.regions import Box, Well
from sympzoo.systems.system import System

if TYPE_CHECKING:
    from sympzoo.design.costs import Cost

_MARGIN = 2.0  # The worst error differs from one sample to the next.
_RUNS = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Design:
    """What `design_integrator` returns. Every figure is from states that chose nothing.

    Attributes:
        model: The cheapest one found that meets the tolerance, or else the most accurate.
        worst_error: Of any state after one step, over 4,000 states of the region.
        energy_error: The largest in the long runs, each followed while it stays in the limits.
            It is NaN under a drive, which keeps no energy.
        runs_that_left: How many of the 16 long runs left the limits. Some may leave a box.
        shortfalls: In words, each way in which the model is not what was asked for.
        system: The true one, whose `flow` and `energy` the model was checked against.
        long_runs: Their states at 1,000 evenly spaced times, and the time between those.
        run_parameters: For each parameter with a range, its value in each of those runs.
    """

    model: Model = dataclasses.field(repr=False)
    worst_error: float
    energy_error: float
    runs_that_left: int
    attempts: tuple[Attempt, ...]
    shortfalls: tuple[str, ...]
    system: System = dataclasses.field(repr=False)
    long_runs: tuple[np.ndarray, float] = dataclasses.field(repr=False)
    run_parameters: dict[str, np.ndarray] = dataclasses.field(repr=False)

    @property
    def met(self) -> bool:
        return not self.shortfalls

    def costs(self) -> dict[str, "Cost"]:
        """Time the step, as "design", and classical methods at its error. Needs a C compiler."""
        from sympzoo.design.costs import costs_at_equal_error  # It imports ONNX, which is slow.

        return costs_at_equal_error(self.model, self.system)


def design_integrator(
    hamiltonian: str | Callable[..., Any],
    region: Box | Well | Orbits | Sampler,
    *,
    tolerance: float,
    dt: float | Interval | None = None,
    state_names: Sequence[str] | None = None,
    angles: Sequence[str] = (),
    parameters: Mapping[str, Any] | None = None,
    period: float | None = None,
    steps: int = 100_000,
    max_seconds: float = 600.0,
    seed: int = 0,
    watch: Callable[[Attempt], None] = lambda attempt: None,
) -> Design:
    """Fit ever larger SympNets to exact steps, until one is accurate; then check long runs.

    Args:
        hamiltonian: A formula such as "p^2/2 - cos(q)", or a JAX function of one state (q, p). A
            function receives the parameters that it names, and the time if it names `t`.
        region: The states that the integrator is for: a `Well`, a `Box`, `Orbits`, or a function
            `sampler(count, rng)` that draws them.
        tolerance: The largest error of any state in one step, in the user's units.
        dt: The step, or (shortest, longest). The default is the one at which a unit of time costs
            the least, and under a drive its whole period.
        state_names: A function needs them. A formula's default is q, p or q1..qn, p1..pn.
        angles: The positions in which H is 2π-periodic, and which may turn without bound.
        parameters: The other names in H. A number is a constant. With (low, high) or
            (value, low, high), the model has that parameter.
        period: Of H in the time `t`. The model takes `t`, unless its step is whole periods.
        steps: The length of the long runs.
        max_seconds: The wall-clock time after which the best model so far is taken.
        watch: Called as the fits progress.
    """
    checked_dtype("float64")
    checks.positives(tolerance=tolerance, max_seconds=max_seconds)
    steps, seed = checks.whole("steps", steps, READINGS, 10**9), checks.whole("seed", seed, 0)
    deadline = time.monotonic() + max_seconds
    if dt is None and period is not None:
        dt = checks.positive("period", period)
    lengths = None if dt is None else _checked_steps(dt)
    options: dict[str, Any] = {"state_names": state_names, "angles": angles, "period": period}
    truth = CustomSystem(hamiltonian, region, steps=lengths, parameters=parameters, **options)

    attempts: list[Attempt] = []

    def sizing(steps: Interval) -> Sizing:
        goal = tolerance / _MARGIN
        return Sizing(
            truth=truth, steps=steps, goal=goal, seed=seed, attempts=attempts, watch=watch
        )

    if lengths:
        best = sizing(lengths).cheapest(deadline)
    else:
        best = at_the_best_step(truth, lambda dt: sizing((dt, dt)), deadline)
    late = ", and time ran out" if time.monotonic() > deadline else ""
    model, test, longest = limited(best), best.sizing.test, best.sizing.steps[1]

    errors = np.abs(batched(model, test.x, test.dt, test.drive) - test.x_next)
    worst, shortfalls = float(np.nan_to_num(errors, nan=np.inf).max()), []
    if not worst <= tolerance:
        shortfalls.append(f"the error of a step reaches {worst:.2g}, not {tolerance:g}{late}")
    system = truth.member(longest)
    starts = _by_energy(system, test)
    runs = energy_errors(model, system, starts.x, steps, parameters=starts.drive.parameters)
    energy_error = math.nan if period else float(runs.errors.max())
    # Errors within the tolerance that add up at random would move the energy this far.
    if energy_error > tolerance * _slopes(system, test).max() * math.sqrt(steps):
        shortfalls.append(f"the energy drifts by {energy_error:.2g} in {steps:,} steps")
    shortfalls += _escapes(runs, region, driven=bool(period))

    figures = {"one_step_worst": worst} | ({} if period else {"energy_error": energy_error})
    return Design(
        model=model.with_card(errors=figures, weights_hash=weights_hash(model)),
        worst_error=worst,
        energy_error=energy_error,
        runs_that_left=int(np.sum(runs.taken < runs.steps)),
        attempts=tuple(attempts),
        shortfalls=tuple(shortfalls),
        system=system,
        long_runs=(runs.path, longest * runs.steps / READINGS),
        run_parameters=dict(starts.drive.parameters or {}),
    )


def _checked_steps(dt: Any) -> Interval:
    if not isinstance(dt, list | tuple) and np.ndim(dt) == 0:
        return (checks.positive("dt", dt),) * 2
    shortest, longest = checks.numbers("dt", dt, (2,)).tolist()
    if not (0 <= shortest <= longest and longest > 0):
        raise SympzooError(
            f"A range of steps needs 0 ≤ shortest ≤ longest, got {shortest:g} to {longest:g}."
        )
    return shortest, longest


def _slopes(system: System, pairs: Pair) -> np.ndarray:
    """By how much an error of one in every state can change the energy, at each start."""
    members = system.with_parameters(**pairs.drive.parameters or {})
    return np.abs(members.vector_field(pairs.x)).sum(axis=1)


def _by_energy(system: System, pairs: Pair) -> Pair:
    """The starts of the long runs, from the lowest energy to the highest."""
    energies = system.with_parameters(**pairs.drive.parameters or {}).energy(pairs.x)
    return pairs.rows(np.argsort(energies)[np.linspace(0, len(energies) - 1, _RUNS, dtype=int)])


def _escapes(runs: LongRuns, region: Any, *, driven: bool) -> Iterator[str]:
    """No true orbit leaves a well unless it is driven, and any region should hold some."""
    left = int(np.sum(runs.taken < runs.steps))
    if left and isinstance(region, Well) and not driven:
        yield f"{left} of {_RUNS} long runs escaped from the well"
    elif left == _RUNS:
        kind = "box" if isinstance(region, Box) else "region"
        yield (
            f"all {_RUNS} long runs left the {kind} within "
            f"{runs.taken.max():,} steps, so it must be made large enough to hold a whole orbit"
        )
