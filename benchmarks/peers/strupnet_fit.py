"""Train one strupnet model by the paper's protocol, and print its best test MSE and when it came.

Run by strupnet_training.py, in a Python that has strupnet. Testing is kept off the clock.
"""

import json
import sys
import time

import numpy as np
import strupnet
import torch

TEST_EVERY = 100


def main(data_file, options, epochs):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    data = np.load(data_file)
    freedoms, dt = data["x"].shape[1] // 2, torch.tensor([float(data["dt"])])
    # strupnet's state is (p, q).
    x, x_next, test, test_next = (
        torch.tensor(np.roll(data[name], freedoms, axis=1))
        for name in ("x", "x_next", "test", "test_next")
    )
    model = strupnet.SympNet(dim=freedoms, **options)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002)
    seconds, curve = 0.0, []
    for _ in range(epochs // TEST_EVERY):
        begun = time.process_time()
        for _ in range(TEST_EVERY):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(x, dt), x_next).backward()
            optimizer.step()
        seconds += time.process_time() - begun
        curve.append((torch.mean((model(test, dt) - test_next) ** 2).item(), seconds))
    best, seconds_to_best = min(curve)
    print(json.dumps({"mse": best, "seconds": seconds_to_best, "total_seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3]))
