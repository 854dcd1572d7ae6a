"""A time loop with only numpy and onnxruntime, which lets out the pendulum's string as it swings.

It prints the state after each step.

sympzoo export p_sympnet.pendulum --dt 0.1 --parameter length -o pendulum.onnx
python onnx_host.py pendulum.onnx 1000 1.0 0.0
"""

import sys

import numpy as np
import onnxruntime

path, steps, *start = sys.argv[1:]
session = onnxruntime.InferenceSession(path)

x = np.array([start], np.float64)
for length in np.linspace(1.0, 2.0, int(steps)):
    (x,) = session.run(["x_next"], {"x": x, "parameters": np.array([[length]])})
    if np.isnan(x).any():
        sys.exit("The state left the model's limits.")
    print(*x[0], sep=",")
