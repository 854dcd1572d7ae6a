"""Load a model by name, export its step, and run the file for many steps without JAX."""

import tempfile
from pathlib import Path

import jax
import numpy as np
import onnxruntime

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

NAME, STEPS = "p_sympnet.henon_heiles", 100_000

model, system = sz.load(NAME), sz.system("henon_heiles")
print(f"Loaded {NAME}. Exporting it, which takes a few seconds...")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "step.onnx")
    print(sz.export.to_onnx(model, path, dt=model.card.dt))
    session = onnxruntime.InferenceSession(path)

states = [np.array([[0.1, 0.1, 0.3, 0.2]])]
for _ in range(STEPS):
    states += session.run(None, {"x": states[-1]})

energy = system.energy(np.concatenate(states))
errors = np.abs(energy - energy[0])
print(f"\nIn onnxruntime, with steps of {model.card.dt} from an energy of {energy[0]:.4f}:")
for steps in (10, 100, 1000, 10_000, STEPS):
    print(f"  largest energy error in {steps:>7,} steps: {errors[: steps + 1].max():.1e}")
if not errors.max() < 1e-6:
    raise SystemExit("The energy was not kept.")
