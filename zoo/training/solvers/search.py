"""Running an optimiser: validation, stalls, budgets, and keeping the best weights."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from sympzoo import devices
from sympzoo.models.errors import SympzooError
from sympzoo.models.model import Model
from sympzoo.training import thresholds
from sympzoo.training.solvers.levenberg_marquardt import NotDifferentiableError, levenberg_marquardt
from sympzoo.training.solvers.problem import Problem, Score, Solution

Stop = Literal["exact", "stalled", "iterations", "time", "interrupted", "diverged"]

_NOT_DIFFERENTIABLE = (
    "The model's step is finite on this data, but its derivative is not, so it cannot be trained. "
    "Look in the functions that you gave for a root, power, logarithm or norm taken at zero, also "
    "in a branch that `where` discards: write maximum(x, 0)**1.5 for sqrt(maximum(x, 0)**3)."
)


class Iteration(NamedTuple):
    """One line of a fit's history. Errors are in the user's units; seconds are CPU seconds.

    Each stage of a fit begins with a line for its start, which repeats the last number.
    """

    number: int
    seconds: float
    training_mse: float
    validation_mse: float


@dataclasses.dataclass(kw_only=True)
class Search:
    """Runs optimisers one after another under one budget, and remembers the best validated model.

    Attributes:
        iterations: The most in all. The default suits each problem's size.
        watch: Called after every iteration.
    """

    optimizer: Any = None
    penalty: float = 1.0
    iterations: int | None = None
    max_seconds: float | None = None
    seed: int = 0
    watch: Callable[["Search"], None] = lambda search: None

    def __post_init__(self) -> None:
        self._began, self._began_cpu = time.monotonic(), time.process_time()
        self.start_over()

    def start_over(self) -> None:
        """Forget all but the time that has passed, before a fit of other data."""
        self.history: list[Iteration] = []
        self.stop: Stop = "stalled"
        self.score = Score(math.inf, math.inf)
        self._best: tuple[Problem, np.ndarray] | None = None
        self._closest: tuple[float, Problem, np.ndarray] | None = None
        self._done = 0

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Take Ctrl-C as the end of the search, once there is a model to return."""
        try:
            yield
        except KeyboardInterrupt:
            if self._best is None:
                raise
            self.stop = "interrupted"

    @contextlib.contextmanager
    def on_trial(self, gain: float) -> Iterator[None]:
        """Keep what the runs in this block find only if it divides the squared error by `gain`."""
        before, self._closest = (self.score, self._best, self._closest), None
        try:
            yield
        finally:
            if not gain * self.score.relative < before[0].relative:
                self.score, self._best, self._closest = before

    @property
    def model(self) -> Model:
        """The best so far."""
        problem, theta = self.solution
        return problem.model(theta)

    @property
    def solution(self) -> Solution:
        if self._best is None:
            raise SympzooError(
                "The fit diverged: no weights gave finite errors on the validation data. Look "
                "for outliers, or try a smaller degree or shorter steps."
            )
        return Solution(*self._best)

    def finalists(self) -> Iterator[Model]:
        """The best model; then the one with the least training error, if that is far lower."""
        yield self.model
        if self._closest and thresholds.GROSS**2 * self._closest[0] < self.score.relative:
            yield self._closest[1].model(self._closest[2])

    @property
    def ended(self) -> bool:
        """Whether there is no point in, or no leave for, another run."""
        return self.stop != "stalled"

    @property
    def cut_short(self) -> bool:
        """Whether even the later stages of a fit must be left out."""
        return self.stop in ("time", "interrupted", "diverged")

    def forget_score(self) -> None:
        """Before a run on another objective, whose scores do not compare with the last."""
        self.score = Score(math.inf, math.inf)

    @property
    def iterations_left(self) -> int | None:
        """Of `iterations`, if that was given."""
        return None if self.iterations is None else self.iterations - self._done

    def is_second_order(self, problem: Problem) -> bool:
        return self.optimizer is None and problem.start.size <= thresholds.MAX_SECOND_ORDER_WEIGHTS

    def run(
        self,
        training: Problem,
        validation: Problem,
        *,
        iterations: int | None = None,
        tolerance: float = 0.0,
        penalty_factor: float = 1.0,
        keep_last: bool = False,
    ) -> None:
        """Optimise from `training.start`, for at most `iterations`, until it stops improving.

        Args:
            tolerance: Stop as soon as the training error falls by less than this share in five
                iterations, as it does at the floor of noisy data.
            keep_last: Take the least squares' own solution, and not the best validated weights.
        """
        given = [each for each in (iterations, self.iterations_left) if each is not None]
        budget = min(given) if given else affordable_iterations(training)
        bests: list[float] = []
        errors: list[float] = []
        iterates = self._iterates(training, budget, penalty_factor * self.penalty)
        with self.interruptible(), blas_threads(training):
            try:
                for theta, score in iterates:
                    held_out = validation.score(validation.terms(theta))
                    self._done += bool(errors)  # A run's first score is of its start.
                    if keep_last and math.isfinite(held_out.relative):
                        self.forget_score()
                    self._record(training, theta, score, held_out)
                    bests.append(min([held_out.relative, *bests[-1:]]))
                    errors.append(score.relative)
                    if stop := self._reason_to_stop(training, errors, bests, budget, tolerance):
                        self.stop = stop
                        return
                self.stop = "stalled"
            except NotDifferentiableError:
                if not self._done:
                    raise SympzooError(_NOT_DIFFERENTIABLE) from None
                self.stop = "diverged"

    def _iterates(
        self, problem: Problem, budget: int, penalty: float
    ) -> Iterator[tuple[np.ndarray, Score]]:
        score = problem.score_at_start()
        for _ in range(thresholds.MAX_HALVINGS):
            if score.relative < thresholds.OVERFLOWING:
                break
            problem = dataclasses.replace(problem, start=problem.start / 2)
            score = problem.score_at_start()
        yield problem.start, score
        if self.is_second_order(problem):
            yield from levenberg_marquardt(problem, penalty)
        else:
            from sympzoo.training.solvers.gradient_descent import gradient_descent, optimizer_for

            optimizer = self.optimizer or optimizer_for(problem, budget)
            yield from gradient_descent(problem, optimizer, penalty, self.seed)

    def _record(self, problem: Problem, theta: np.ndarray, score: Score, held_out: Score) -> None:
        if held_out.relative < self.score.relative:
            self.score, self._best = held_out, (problem, theta)
        if score.relative < (self._closest[0] if self._closest else math.inf):
            self._closest = score.relative, problem, theta
        seconds = time.process_time() - self._began_cpu
        self.history.append(Iteration(self._done, seconds, score.mse, held_out.mse))
        self.watch(self)

    def _out_of_time(self, seconds: float) -> bool:
        """In any process, since all must stop together."""
        return devices.in_any_process(time.monotonic() - self._began > seconds)

    def _reason_to_stop(
        self,
        problem: Problem,
        errors: list[float],
        bests: list[float],
        budget: int,
        tolerance: float,
    ) -> Stop | None:
        if not math.isfinite(errors[-1]):
            return "diverged"
        if max(errors[-1], bests[-1]) < (thresholds.EXACT * np.finfo(problem.dtype).eps) ** 2:
            return "exact"
        if self.max_seconds is not None and self._out_of_time(self.max_seconds):
            return "time"
        if len(bests) > budget:
            return "iterations"
        if tolerance and len(errors) > 5 and errors[-1] > (1 - tolerance) * errors[-6]:
            return "stalled"
        patience = thresholds.PATIENCE_IF_COSTLY if problem.costly else thresholds.PATIENCE
        patience = max(patience, len(bests) // 3)
        if len(bests) > patience and bests[-1] > thresholds.PROGRESS * bests[-1 - patience]:
            return "stalled"
        return None


def affordable_iterations(problem: Problem) -> int:
    """The default number of iterations. It goes by size, not time, so a seed fixes the result."""
    if problem.start.size > thresholds.MAX_SECOND_ORDER_WEIGHTS:
        return thresholds.FIRST_ORDER_ITERATIONS
    # A problem a hundred times as costly gets a tenth of the iterations.
    bounds = thresholds.FEWEST_ITERATIONS, thresholds.MOST_ITERATIONS
    return int(np.clip(3e7 / math.sqrt(operations(problem)), *bounds))


def operations(problem: Problem) -> int:
    """Roughly, those of one iteration of Levenberg–Marquardt."""
    rows, weights = len(problem) * (problem.errors + problem.penalties), problem.start.size
    return rows * weights * (weights + (200_000 if problem.costly else 400)) + weights**3


def blas_threads(problem: Problem) -> threadpool_limits:
    """One for small matrices, where more only spin, and would make sums depend on the machine."""
    return threadpool_limits(1 if problem.start.size < 1000 else None, user_api="blas")


on_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")
"""The same, as a decorator. On a busy machine, spinning threads take a hundred times as long."""
