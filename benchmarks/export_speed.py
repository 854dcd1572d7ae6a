"""The cost of a step: beside strupnet's in onnxruntime, in `simulate`, and in C.

python benchmarks/export_speed.py --peer-python PYTHON_WITH_STRUPNET_AND_ONNXSCRIPT
"""

import argparse
import functools
import json
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np
import onnx

import sympzoo as sz
from sympzoo.export.graph import count_nodes
from sympzoo.export.onnx_file import onnx_session
from sympzoo.export.timing import CompiledLoop, best_seconds
from sympzoo.training.limits.enclosing import convex_domain

jax.config.update("jax_enable_x64", True)

PEER = Path(__file__).parent / "peers" / "strupnet_export.py"
DT, LOOP_STEPS = 0.1, 20_000
STATES = np.random.default_rng(0).uniform(-0.2, 0.2, (1000, 4))
CASES = {
    "P": {"layers": 8, "degree": 3},
    **{method: {"layers": 8, "width": 8} for method in ("R", "GR", "G", "H")},
    "LA": {"layers": 8, "sublayers": 3},
}
PRETRAINED = [
    "p_sympnet.pendulum",
    "p_sympnet.henon_heiles",
    "p_sympnet.double_pendulum",
    "p_sympnet.henon_heiles.long",
    "g_sympnet.henon_heiles",
    "hnn.pendulum",
]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def caller(path, x):
    return functools.partial(onnx_session(path.read_bytes()).run, None, {"x": x})


def nodes(path):
    return count_nodes(onnx.load(path).graph)


def against_peer(method, folder, eager, compiled):
    model = sz.create(f"{method.lower()}_sympnet", dim=4, **CASES[method])
    around = convex_domain(5 * STATES)
    guarded = model.with_limits(sz.Limits(states=around.box.intervals, shapes=around.shapes))
    theirs, ours, with_guard = paths = [folder / f"{n}.onnx" for n in (method, "ours", "guarded")]
    sz.export.to_onnx(model, ours, dt=DT, overwrite=True)
    sz.export.to_onnx(guarded, with_guard, dt=DT, overwrite=True)
    cells = [method, f"{nodes(theirs)}, {nodes(ours)}, {nodes(with_guard)}"]
    for batch in (1, 1000):
        times = 1e6 * best_seconds([caller(path, STATES[:batch]) for path in paths], rounds=40)
        cells += [", ".join(f"{each:.1f}" for each in times), f"{times[0] / times[2]:.1f}x"]
    # Short steps cost the same, and keep an untrained model from overflowing.
    run = functools.partial(sz.simulate, guarded, STATES[0], 1e-6, steps=LOOP_STEPS)
    seconds = best_seconds([run], rounds=5)[0] / LOOP_STEPS
    loops = f"{1e6 * eager:.0f}, {1e6 * compiled:.0f}, {1e6 * seconds:.2f}"
    row(*cells, loops, f"{min(eager, compiled) / seconds:.0f}x")


def c_against_onnx(name, folder):
    model, path = sz.load(name), folder / "pretrained.onnx"
    x = sz.system(model.card.system).sample_states(1, region="orbits")
    sz.export.to_onnx(model, path, dt=model.card.dt, overwrite=True)
    loop = CompiledLoop(model, dt=model.card.dt)
    assert np.isfinite(loop(x, 1000)).all()
    in_onnx, in_c = 1e6 * best_seconds([caller(path, x), lambda: loop(x, 1000)]) / [1, 1000]
    row(name, nodes(path), f"{in_onnx:.1f}", f"{in_c:.3f}", f"{in_onnx / in_c:.0f}x")


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    options = json.dumps(CASES).replace('"degree"', '"max_degree"')
    subprocess.check_call([parser.parse_args().peer_python, PEER, folder, options])
    loops = json.loads((folder / "loops.json").read_text())
    print("Times are in µs a step. Each triple is strupnet, sympzoo, sympzoo with the guard.")
    loop = "Eager, torch.compile, simulate"
    row("Model", "Nodes", "Batch 1", "Ratio", "Batch 1,000", "Ratio", loop, "Ratio")
    for method in CASES:
        against_peer(method, folder, *loops[method])
    row("Model, with its guard", "Nodes", "ONNX", "C", "Ratio")
    for name in PRETRAINED:
        c_against_onnx(name, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
