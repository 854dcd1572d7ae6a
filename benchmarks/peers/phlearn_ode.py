"""Train and run phlearn with the network and optimiser of its example script.

Usage: python phlearn_ode.py DATA.npz EPOCHS

It has float64 and its symmetric scheme of order four. It prints the best of ten scorings, which are
off the clock.
"""

import json
import sys
import time

import numpy as np
import torch
from phlearn import phnns

SCORINGS, FLOAT = 10, torch.float64

torch.set_num_threads(1)
torch.set_default_dtype(FLOAT)
torch.manual_seed(0)
data, epochs = np.load(sys.argv[1]), int(sys.argv[2])
dim, dt, of_time = data["x"].shape[1], float(data["dt"]), bool(data["force_of_time"])
x, x_next, t, runs = (torch.tensor(data[key]) for key in ("x", "x_next", "t", "runs"))
t, times = t[:, None], dt * np.arange(runs.shape[1])
pairs = (x, x_next, t, t + dt, torch.full_like(t, dt), torch.zeros_like(x)), (x_next - x) / dt

damping = phnns.R_estimator(data["damped"], FLOAT)
force = phnns.ExternalForcesNN(dim, 1, 100, of_time, not of_time, np.eye(dim)[-1], FLOAT)
model = phnns.PseudoHamiltonianNN(
    dim,
    data["structure"],
    hamiltonian_est=phnns.HamiltonianNN(dim, 100),
    dissipation_est=damping,
    external_forces_est=force,
    ttype=FLOAT,
)
free_gradient = model.dH


def gradient_with_rest(x):
    """Zero at the origin. One more row in the batch costs next to nothing."""
    gradients = free_gradient(torch.cat([x, torch.zeros(1, dim)]))
    return gradients[:-1] - gradients[-1]


def run_mse():
    """All runs at once, by the RK4 step of `simulate_trajectory`."""
    path = [runs[:, 0]]
    for now in torch.tensor(times[:-1]).reshape(-1, 1, 1).expand(-1, len(runs), 1):
        slope = model.time_derivative("rk4", path[-1], path[-1], now, now, dt, None)
        path.append(path[-1] + dt * slope.detach())
    return float(torch.mean((torch.stack(path, 1) - runs) ** 2))


if data["rests_at_zero"]:
    model.dH = gradient_with_rest
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-4)
spent, scorings = 0.0, []
for _ in range(SCORINGS):
    began = time.process_time()
    options = {"epochs": epochs // SCORINGS, "batch_size": 32, "verbose": False}
    phnns.train(model, "srk4", pairs, optimizer, **options)
    spent += time.process_time() - began
    found = damping.get_parameters().tolist()
    scorings.append({"mse": run_mse(), "seconds": spent, "damping": found})

model.eval()
began = time.process_time()
model.simulate_trajectory("rk4", times, x0=runs[0, 0])
result = {"step_seconds": (time.process_time() - began) / (len(times) - 1), "in_all": spent}
print("\n" + json.dumps(result | min(scorings, key=lambda each: each["mse"])))
