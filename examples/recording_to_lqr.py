"""From a recording to a controller: an LQR with an extended Kalman filter on the exported step.

Only the position of a stiffening spring is measured, with noise. Writes recording_to_lqr.png.
"""

import tempfile
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
from scipy.linalg import solve_continuous_are
from scipy.optimize import least_squares

import sympzoo as sz

jax.config.update("jax_enable_x64", True)
DT, NOISE, TARGET, STEPS = 0.05, 0.005, 0.5, 200
rng = np.random.default_rng(0)


def true_field(x, u):
    return np.array([x[1], u - x[0] - 0.8 * x[0] ** 3 - 0.1 * x[1]])


def true_step(x, u, parts=10):
    for _ in range(parts):
        x = x + DT / parts * true_field(x + DT / parts / 2 * true_field(x, u), u)
    return x


# A stand-in for a lab's file, which `sz.read_csv(file, inputs="u", outputs="y")` would read.
forces, states = rng.uniform(-1.5, 1.5, 200).repeat(15), [np.zeros(2)]
for force in forces[:-1]:
    states.append(true_step(states[-1], force))
positions = np.array(states)[:, 0] + NOISE * rng.normal(size=len(forces))
data = sz.Dataset.from_trajectories(DT * np.arange(len(forces)), None, forces, y=positions)

# `sz.identify(data)` would search for a structure, which takes some minutes.
terms = {"mass": "constant", "energy": "polynomial", "output": "q", "integrator": "rk4"}
result = sz.fit(sz.create("phnn", 2, inputs=1, **terms), data)
print(sz.report(result))
model = result.model


# The state and the force at which the output rests on the target, and the LQR about them.
def imbalance(point):
    x, u = point[:-1], point[-1:]
    return np.append(model.vector_field(x, u=u), model.output(x, u) - TARGET)


*rest, holding_force = least_squares(imbalance, np.zeros(model.dim + 1)).x
A, B, C, _ = plant = sz.linearize(model, rest, holding_force)
gain = B.T @ solve_continuous_are(A, B, 4 * C.T @ C, np.eye(1))
print("poles:", plant.poles.round(3), "closed loop:", np.linalg.eigvals(A - B @ gain).round(3))

with tempfile.TemporaryDirectory() as folder:
    sz.export.to_onnx(model, path := Path(folder, "step.onnx"), jacobian=True)
    session = onnxruntime.InferenceSession(path)

# From here on the controller needs only numpy and onnxruntime.
x, estimate, covariance, log = np.array([0.1, 0.0]), np.zeros(model.dim), np.eye(model.dim), []
for _ in range(STEPS):
    measured = x[0] + NOISE * rng.normal()
    correction = covariance @ C.T / (C @ covariance @ C.T + NOISE**2)
    estimate = estimate + correction @ (measured - TARGET - C @ (estimate - rest))
    covariance = covariance - correction @ C @ covariance
    u = np.clip(holding_force - gain @ (estimate - rest), -1.5, 1.5)
    log.append([x[0], measured, u[0]])

    feed = {"x": estimate[None], "u": u[None]}
    (estimate,), (jacobian,) = session.run(["x_next", "jacobian"], feed)
    covariance = jacobian @ covariance @ jacobian.T + 1e-7 * np.eye(model.dim)
    x = true_step(x, u[0])

print(f"distance from the target at the end: {abs(x[0] - TARGET):.1e}")
if not abs(x[0] - TARGET) < 2 * NOISE:
    raise SystemExit("The target was not reached.")

times, (true, measured, inputs) = DT * np.arange(STEPS), np.transpose(log)
figure, (motion, effort) = plt.subplots(2, sharex=True, layout="constrained")
motion.axhline(TARGET, linestyle="--", color="0.5", label="target")
motion.plot(times, measured, ".", markersize=3, label="measured")
motion.plot(times, true, label="true position")
motion.set(ylabel="y")
motion.legend()
effort.step(times, inputs, where="post")
effort.set(xlabel="t", ylabel="u")
figure.savefig("recording_to_lqr.png")
