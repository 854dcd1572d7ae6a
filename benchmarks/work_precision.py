"""Work against precision: pretrained steps beside classical integrators, all as exported C.

python benchmarks/work_precision.py docs/images/work_precision.png
"""

import sys

import jax
import numpy as np
from matplotlib.figure import Figure

import sympzoo as sz
from sympzoo.analysis.classical import integrators
from sympzoo.export.timing import CompiledLoop, best_seconds

jax.config.update("jax_enable_x64", True)

SPAN, STATES, SEED = 20.0, 50, 2027
STEP_COUNTS = (10, 14, 20, 28, 40, 56, 80, 112, 160, 240, 320, 640, 1280, 2560)
SYSTEMS = {"pendulum": True, "henon_heiles": True, "double_pendulum": False}  # Is it separable?
SMALLEST_ERROR = 1e-11


def curve(loops, x, truth):
    """The RMS error at the end, and the µs for a unit of time, for each count of steps."""
    points = []
    for count, loop in loops:
        with np.errstate(over="ignore"):
            error = np.sqrt(np.mean((loop(x, count, SPAN / count) - truth) ** 2))
        if error < 0.3:
            seconds = best_seconds([lambda: loop(x, count, SPAN / count)], rounds=5)  # noqa: B023
            points.append((error, 1e6 * seconds[0] / (STATES * SPAN)))
        if error < SMALLEST_ERROR:
            break
    return np.reshape(points, (-1, 2))


def cost_at(error, points):
    """By interpolation. A method that is always more accurate gets the cost of its longest step."""
    errors, costs = np.log(points[np.argsort(points[:, 0])]).T
    return np.exp(np.interp(np.log(error), errors, costs, left=np.inf))


def compare(name, axes):
    system = sz.system(name)
    x = system.sample_states(STATES, seed=SEED, region="orbits")
    truth, classical = system.flow(x, SPAN), {}
    for label, model in integrators(system, separable=SYSTEMS[name]).items():
        loop = CompiledLoop(model)
        classical[label] = curve([(count, loop) for count in STEP_COUNTS], x, truth)
        axes.loglog(*classical[label].T, ".--" if label == "DOP853" else ".-", label=label, lw=1)
    for tag, marker in (("", "o"), (".long", "*")):
        model = sz.load(f"p_sympnet.{name}{tag}")
        loop = CompiledLoop(model, dt=model.card.dt, guard=False)
        ((error, cost),) = curve([(round(SPAN / model.card.dt), loop)], x, truth)
        axes.loglog(error, cost, marker, color="black", ms=9, label=f"p_sympnet.<system>{tag}")
        costs = {label: cost_at(error, points) for label, points in classical.items()}
        general = costs.pop("DOP853")
        best = min(costs, key=costs.get)
        print(
            f"| p_sympnet.{name}{tag} | {error:.1e} | {cost:.2f} | {best} | {costs[best]:.2f} "
            f"| {costs[best] / cost:.2f}x | {general:.2f} | {general / cost:.2f}x |",
            flush=True,
        )
    axes.set(title=name, xlabel=f"RMS error at t = {SPAN:g}", xlim=(SMALLEST_ERROR, 0.3))
    axes.grid(alpha=0.3)


def main(picture):
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    panels = figure.subplots(1, len(SYSTEMS), sharey=True)
    print("| Model | Error | µs | Best symplectic | its µs | Ratio | DOP853's µs | Ratio |")
    for name, axes in zip(SYSTEMS, panels, strict=True):
        compare(name, axes)
    panels[0].set_ylabel("µs for a unit of time")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(sys.argv[1])
