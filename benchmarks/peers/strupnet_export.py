"""Export strupnet's models with torch.onnx, at a fixed step, and time its eager loop.

Run by export_speed.py, in a Python that has strupnet and onnxscript.
"""

import functools
import json
import sys
import time
from pathlib import Path

import strupnet
import torch

DT, EAGER_STEPS = 0.1, 500


class FixedStep(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x, DT)


@torch.no_grad()
def eager_seconds(step):
    x, begun = torch.full((1, 4), 0.1), time.process_time()
    for _ in range(EAGER_STEPS):
        x = step(x)
    return (time.process_time() - begun) / EAGER_STEPS


@torch.no_grad()
def freeze_bases(model):
    """torch.onnx writes GR's identity matrix in float32, which makes the graph invalid."""
    for layer in model.layers_list:
        layer.get_basis = functools.partial(tuple, layer.get_basis())


def main(folder, cases):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    seconds = {}
    for method, options in cases.items():
        step = FixedStep(strupnet.SympNet(dim=2, method=method, **options)).eval()
        seconds[method] = min(eager_seconds(step) for _ in range(3))
        if method == "GR":
            freeze_bases(step.model)
        torch.onnx.export(
            step,
            (torch.zeros(5, 4),),
            folder / f"{method}.onnx",
            input_names=["x"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            external_data=False,
            verbose=False,
        )
    (folder / "eager.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
