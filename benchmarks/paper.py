"""The SympNet paper's experiments on a reduced grid, with their figures in docs/images/.

    python benchmarks/paper.py --work FOLDER

The data is the paper's: states uniform in [−½, ½], one exact step each. Every fit is `sz.fit` with
a cap on its iterations, scored on 2,000 fresh states. Fits are kept in the work folder, so a run
resumes.
"""

import argparse
import functools
import json
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx
from matplotlib.figure import Figure
from recovery import TABLES, table

import sympzoo as sz
from sympzoo.models.weights import named_arrays

jax.config.update("jax_enable_x64", True)

IMAGES = Path(__file__).parent.parent / "docs" / "images"


class Case(NamedTuple):
    system: str
    dt: float
    pairs: int
    iterations: int = 100

    def __str__(self):
        return f"{self.system}, h = {self.dt:g}"


SKEW = Case("skew_oscillator", 0.1, 100)
HENON, PENDULUM = Case("henon_heiles_paper", 0.01, 100), Case("double_pendulum", 0.1, 400)
DENSE, WAVE = Case("dense_linear", 0.1, 100, 30), Case("wave_paper", 0.1, 200, 10)
CASES = (
    HENON,
    Case("henon_heiles_paper", 0.1, 200),
    Case("fpu", 0.01, 400, 50),
    DENSE,
    PENDULUM,
    Case("double_pendulum", 1.0, 400),
)
# Layers, and then the degree, the width or the sublayers.
GRID = {
    "P": ("degree", (8, 3), (24, 4)),
    "R": ("width", (8, 4), (24, 4)),
    "GR": ("width", (4, 4), (8, 8)),
    "G": ("width", (4, 4), (8, 8)),
    "H": ("width", (4, 4), (8, 8)),
    "LA": ("sublayers", (4, 3), (12, 3)),
}
DENSE_GRID = {"P": (20, 2), "R": (24, 4), "GR": (2, 8), "G": (4, 12), "H": (4, 12), "LA": (3, 3)}
LAYER_SWEEPS = {DENSE: (10, 16, 19, 20, 24, 30), WAVE: (60, 99, 100, 140)}


def sizes(case, method):
    return [DENSE_GRID[method]] if case == DENSE else GRID[method][1:]


@functools.cache
def data(case):
    draw = functools.partial(sz.system(case.system).sample, dt=case.dt, region="cube")
    return draw(case.pairs, seed=0), draw(2000, seed=1)


def layer_by_layer(model, x):
    """The state after each shear of one step, the start included."""
    shift, scale, rate = model.scaling.on_host()
    path = [(x - shift) / scale]
    for shear, share in model.shears():
        path.append(path[-1] + share * model.card.dt * rate * np.asarray(shear.field(path[-1])))
    return np.array(path) * scale + shift


def detour(path):
    """The length of the way through the layers, over that of the step."""
    return np.linalg.norm(np.diff(path, axis=0), axis=1).sum() / np.linalg.norm(path[-1] - path[0])


def fitted(work, case, method, size):
    """The figures of one fit, whose model is saved under "folder"."""
    folder = work / "-".join(map(str, (case.system, case.dt, method, *size)))
    record = Path(f"{folder}.json")
    if not record.exists():
        train, test = data(case)
        options = {"layers": size[0], GRID[method][0]: size[1]}
        begun = time.process_time()
        model = sz.create(f"{method.lower()}_sympnet", train.dim, linear_part=False, **options)
        result = sz.fit(model, train, iterations=case.iterations)
        model, seconds = result.model, time.process_time() - begun
        weights = np.abs(np.concatenate([*named_arrays(model, nnx.Param).values()], axis=None))
        figures = {
            "seconds": seconds,
            "train": min(result.history, key=lambda row: row.validation_mse).training_mse,
            "test": sz.evaluate(model, test).mse,
            "weights": [weights.mean(), weights.max()],
            "detour": np.median([detour(layer_by_layer(model, x)) for x in test.pairs().x[:9]]),
        }
        if case == SKEW:
            sz.save(model, folder, overwrite=True)
        record.write_text(json.dumps(figures))
        jax.clear_caches()
    return json.loads(record.read_text()) | {"folder": folder}


def largest(fit, case, method):
    """The largest size, which is chosen beforehand and not by its test error."""
    return fit(case, method, sizes(case, method)[-1])


def toy_example(fit, figure):
    """§1.1: the way through the layers, and the sum of their Hamiltonians."""
    system, (left, right) = sz.system(SKEW.system), figure.subplots(1, 2)
    exact = system.trajectories([0.3, 0.2], SKEW.dt, steps=4).x
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 61)] * 2), axis=-1)
    contours = functools.partial(right.contour, *grid.T.swapaxes(1, 2), levels=[0.02, 0.08, 0.18])
    for method, size, colour in (("P", (4, 2), "C0"), ("G", (4, 8), "C3")):
        result = fit(SKEW, method, size)
        print(f"{SKEW}: {method} test MSE {result['test']:.1e}, detour {result['detour']:.1f}")
        model = sz.load(result["folder"])
        path = np.concatenate([layer_by_layer(model, x) for x in exact[:-1]])
        left.plot(*path.T, f"{colour}.-", label=method, linewidth=0.8)
        shift, scale, rate = model.scaling.on_host()
        z = (np.vstack([[0, 0], *grid]) - shift) / scale
        total = sum(jax.vmap(shear.hamiltonian)(z) for shear, _ in model.shears())
        contours((total[1:] - total[0]).reshape(61, 61) * rate * scale.prod(), colors=colour)
    left.plot(*exact.T, "kx", markersize=9, label="exact")
    contours(system.energy(grid), colors="k", linestyles="--")
    left.set(title="Four steps, layer by layer", xlabel="q", ylabel="p")
    right.set(title="Sum of the layers' Hamiltonians; dashed: H", xlabel="q", ylabel="p")
    left.legend()


def errors(fit, figure):
    """§4.2–4.4: errors against training time."""
    print("| Test MSE of the larger size |", " | ".join(GRID), "|")
    for case, ax in zip(CASES, figure.subplots(2, 3).flat, strict=True):
        for i, method in enumerate(GRID):
            results = [fit(case, method, size) for size in sizes(case, method)]
            seconds, train, test = ([r[k] for r in results] for k in ("seconds", "train", "test"))
            ax.semilogy(seconds, test, f"C{i}o", label=method)
            ax.semilogy(seconds, train, f"C{i}x")
        ax.set(title=str(case), xlabel="CPU seconds", ylabel="MSE")
        print(f"| {case} |", *(f"{largest(fit, case, m)['test']:.0e} |" for m in GRID), flush=True)
    handles = ax.get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=6, title="● test, × training")


def linear(fit, figure):
    """§4.3: the layers that a linear map needs."""
    for (case, counts), ax in zip(LAYER_SWEEPS.items(), figure.subplots(1, 2), strict=True):
        test = [fit(case, "P", (layers, 2))["test"] for layers in counts]
        ax.semilogy(counts, test, "o-")
        ax.set(title=str(case), xlabel="layers of degree 2", ylabel="test MSE")
        print(case, *(f"{n} layers: {mse:.0e};" for n, mse in zip(counts, test, strict=True)))


def weights(fit, figure):
    """§4.5: the size of the weights, and of the detour that the layers make."""
    columns = figure.subplots(2, 3, sharex=True, sharey="row").T
    for case, (top, bottom) in zip((PENDULUM, DENSE, HENON), columns, strict=True):
        results = [largest(fit, case, method) for method in GRID]
        mean, most = np.transpose([result["weights"] for result in results])
        top.errorbar(list(GRID), mean, [0 * mean, most - mean], fmt="o")
        top.set(title=str(case), yscale="log", ylabel="|weight|: mean to largest")
        bottom.bar(list(GRID), [result["detour"] for result in results])
        bottom.set(yscale="log", ylim=(1, 2000), ylabel="way through the layers / step")
        for method, result, peak in zip(GRID, results, most, strict=True):
            print(f"{case}: {method} largest weight {peak:.1f}, detour {result['detour']:.1f}")


def recovery(_, figure):
    """§5: the error of the recovered coefficients."""
    for (name, case), ax in zip(TABLES.items(), figure.subplots(1, 2), strict=True):
        ax.semilogy(case["orders"], np.array(table(name, seed=0))[:, 1], "o-", label="sympzoo")
        ax.semilogy(case["paper"], "s--", label="the paper")
        ax.set(title=name, xlabel="order", ylabel="mean coefficient error")
        ax.legend()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    work = parser.parse_args().work
    work.mkdir(exist_ok=True)
    IMAGES.mkdir(exist_ok=True)
    for section in (toy_example, errors, linear, weights, recovery):
        figure = Figure(
            (11, 6.5) if section in (errors, weights) else (9, 3.6), layout="constrained"
        )
        section(functools.partial(fitted, work), figure)
        figure.savefig(IMAGES / f"paper_{section.__name__}.png", dpi=90)


if __name__ == "__main__":
    main()
