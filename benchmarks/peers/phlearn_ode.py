"""Train and run phlearn with the network and optimiser of its example script.

Usage: python phlearn_ode.py DATA.npz RESULT.json EPOCHS
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from phlearn import phnns

torch.set_num_threads(1)
torch.manual_seed(0)
data, epochs = np.load(sys.argv[1]), int(sys.argv[3])
dim, dt, of_time = data["x"].shape[1], float(data["dt"]), bool(data["force_of_time"])
x, x_next, t = (torch.tensor(data[key], dtype=torch.float32) for key in ("x", "x_next", "t"))
t = t[:, None]
pairs = (x, x_next, t, t + dt, torch.full_like(t, dt), torch.zeros_like(x)), (x_next - x) / dt

began = time.process_time()
damping = phnns.R_estimator(data["damped"])
model = phnns.PseudoHamiltonianNN(
    dim,
    data["structure"],
    hamiltonian_est=phnns.HamiltonianNN(dim, 100),
    dissipation_est=damping,
    external_forces_est=phnns.ExternalForcesNN(
        dim, 1, 100, of_time, not of_time, external_forces_filter=np.eye(dim)[-1]
    ),
)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-4)
phnns.train(
    model, str(data["scheme"]), pairs, optimizer, epochs=epochs, batch_size=32, verbose=False
)
training_seconds = time.process_time() - began

runs = data["runs"]
times = dt * np.arange(runs.shape[1])
began = time.process_time()
paths = np.stack([model.simulate_trajectory("rk4", times, x0=run[0])[0] for run in runs])
result = {
    "seconds": training_seconds,
    "step_seconds": (time.process_time() - began) / runs[:, 1:, 0].size,
    "mse": float(np.mean((paths - runs) ** 2)),
    "damping": damping.get_parameters().tolist(),
}
Path(sys.argv[2]).write_text(json.dumps(result))
