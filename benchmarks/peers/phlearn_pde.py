"""Train phlearn on a PDE for a span of CPU time: `phlearn_pde.py DATA.npz SCHEME SECONDS`.

The network, the optimiser and the batch size are those of phlearn's PDE examples, in float64. It
prints the best of four scorings, which are off the clock.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from phlearn import phnns
from scipy.integrate import solve_ivp

SCORINGS = 4


def training_set(data: dict[str, np.ndarray]) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
    x, x_next = (torch.tensor(data[name][:, None]) for name in ("x", "x_next"))
    dt = torch.full((len(x), 1, 1), float(data["dt"]))
    slopes = torch.tensor((data["x_next"] - data["x"])[:, None] / data["dt"])
    return (x, x_next, 0 * dt, dt, dt, 0 * x, 0 * x), slopes


def run_mse(model: torch.nn.Module, runs: np.ndarray, dt: float) -> float:
    """Solve the learned equation from the start of every run at once."""
    points = runs.shape[-1]
    inverse = np.linalg.inv(model.lhs(torch.eye(points)[:, None]).detach().numpy()[:, 0])

    def field(t: float, u: np.ndarray) -> np.ndarray:
        right = model.x_dot(torch.tensor(u.reshape(-1, 1, points)), None)
        return (right.detach().numpy() @ inverse).ravel()

    times = dt * np.arange(len(runs))
    path = solve_ivp(field, times[[0, -1]], runs[0].ravel(), t_eval=times, rtol=1e-5, atol=1e-6)
    return float(np.mean((path.y.T.reshape(runs.shape) - runs) ** 2)) if path.success else np.inf


def main(data_file: Path, scheme: str, seconds: float) -> None:
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    torch.manual_seed(0)
    data = dict(np.load(data_file))
    pairs = training_set(data)
    model = phnns.PseudoHamiltonianPDENN(data["x"].shape[1], data["kernel_sizes"].tolist()).double()
    for module in model.modules():  # Its stencils are made with no way to pass this on.
        module.ttype = torch.float64
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-4)
    spent, epochs, history = 0.0, 0, []
    for scoring in range(1, SCORINGS + 1):
        while spent < seconds * scoring / SCORINGS:
            start = time.process_time()
            phnns.train(model, scheme, pairs, optimizer, epochs=2, batch_size=32, verbose=False)
            spent, epochs = spent + time.process_time() - start, epochs + 2
        mse = run_mse(model, data["runs"], float(data["dt"]))
        history.append({"seconds": spent, "epochs": epochs, "mse": mse})
    print("\n" + json.dumps(min(history, key=lambda scoring: scoring["mse"])))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
