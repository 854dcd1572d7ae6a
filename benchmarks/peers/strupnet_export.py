"""Export strupnet's models with torch.onnx, at a fixed step, and time a loop over each.

Run by export_speed.py, in a Python that has strupnet and onnxscript.
"""

import functools
import json
import sys
import time
from pathlib import Path

import strupnet
import torch

DT, LOOP_STEPS = 0.1, 500


class FixedStep(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return self.model(x, DT)


@torch.no_grad()
def loop_seconds(step):
    """For one step of one state. The first of the runs may compile."""
    times = []
    for _ in range(5):
        x, begun = torch.full((1, 4), 0.1), time.process_time()
        for _ in range(LOOP_STEPS):
            x = step(x)
        times.append(time.process_time() - begun)
    return min(times) / LOOP_STEPS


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
        if method == "GR":
            freeze_bases(step.model)
        torch.compiler.reset()
        seconds[method] = loop_seconds(step), loop_seconds(torch.compile(step))
        torch.onnx.export(
            step,
            (torch.zeros(5, 4),),
            folder / f"{method}.onnx",
            input_names=["x"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            external_data=False,
            verbose=False,
        )
    (folder / "loops.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
