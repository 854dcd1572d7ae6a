"""The pretrained pseudo-Hamiltonian networks, and their unstructured baselines."""

from pathlib import Path
from typing import Any

import numpy as np

from sympzoo.factory import system
from sympzoo.models.cards.limits import Limits
from sympzoo.models.model import Model
from sympzoo.models.pair import Drive
from sympzoo.models.running.rollout import rollout
from sympzoo.recipes.figures import no_input
from sympzoo.recipes.recipe import LIMITS_SEED, TEST_SEED, Recipe
from sympzoo.simulation import simulate

ORDER_SIX = {"scheme": "symmetric6", "integrator": "gauss6"}
_LONG_RUN = 100_000


class DampedRecipe(Recipe, frozen=True, kw_only=True):
    """For a system whose energy changes, so that runs leave the region they start in."""

    def states_to_hold(self, model: Model) -> np.ndarray:
        """The first swings of runs from all over the system's first region."""
        starts = self.truth.sample_states(4000, seed=LIMITS_SEED)
        quick = model.with_integrator("rk4")  # type: ignore[attr-defined]
        dt, u = float(np.max(self.dt)), no_input(model)
        return np.concatenate(simulate(quick, starts, dt, steps=12, u=u, extrapolate=True))

    def measure(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        measured = super().measure(model, data_folder)
        if (model.card.limits or Limits()).time:
            return measured
        starts = self.truth.sample_states(self.long_run_states, seed=TEST_SEED)
        x, dt, start = model.arguments(starts, None, Drive(0.0, no_input(model)))
        if start.u is not None:
            start = start._replace(u=start.u[None])
        run = rollout(model, x, dt, start, steps=_LONG_RUN, every=_LONG_RUN)
        return measured | {"long_run_steps": float(np.min(run.taken))}


def _hnn(name: str, target: float, *, recommended: bool = False, **options: Any) -> Recipe:
    return Recipe(
        architecture="hnn",
        system=name,
        options=ORDER_SIX | options,
        region="orbits",
        pairs=600,
        dt=(0.0, 0.25),
        fit={"iterations": 60},
        recommended=recommended,
        target=target,
        long_run_steps=_LONG_RUN,
    )


def _oscillator(architecture: str, name: str, **options: Any) -> Recipe:
    return DampedRecipe(
        architecture=architecture,
        system=name,
        options=options,
        pairs=600,
        dt=(0.0, 0.1),
        fit={"iterations": 40},
    )


def _tanks(architecture: str, iterations: int, **options: Any) -> Recipe:
    return DampedRecipe(
        architecture=architecture,
        system="tanks",
        options=ORDER_SIX | options,
        region="visited",
        pairs=1500,
        dt=0.01,
        fit={"iterations": iterations},
        recommended=architecture == "phnn",
        long_run_states=3,
    )


_AT_REST: dict[str, Any] = {"rest": [0, 0], "width": 4}
_PIPES = {"damping_on": [0, 1, 2, 3, 4], "rest": [0] * 9, "width": 2}

RECIPES = [
    _hnn("pendulum", 1e-8, angles=[0], width=4),
    _hnn("henon_heiles", 1e-8, energy="polynomial"),
    _hnn(
        "double_pendulum",
        1e-6,
        recommended=True,
        **{"mass": "network", "momenta": True, "angles": [0, 1], "energy": "quadratic", "width": 1},
    ),
    _oscillator("phnn_full", "damped_oscillator", inputs=1, force_width=4, **_AT_REST),
    _oscillator("neural_ode", "damped_oscillator", inputs=1, width=8),
    _oscillator("phnn_full", "forced_oscillator", force="periodic", **_AT_REST),
    _oscillator("neural_ode", "forced_oscillator", time="separate"),
    _tanks(
        "phnn",
        60,
        structure=system("tanks").structure.tolist(),  # type: ignore[attr-defined]
        **_PIPES | {"force": "local", "force_on": [5, 6, 7, 8], "force_width": 16},
    ),
    _tanks("phnn_full", 70, force_on=[8], force_width=4, **_PIPES | {"width": 1}),
    _tanks("neural_ode", 100, activation="softplus", width=8),
]
