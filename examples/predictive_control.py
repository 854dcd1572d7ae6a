"""Steer the true oscillator to a moving target, by planning through the learned model in CasADi.

Needs `pip install casadi`. Writes predictive_control.png.
"""

import casadi
import jax
import matplotlib.pyplot as plt
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)
DT, HORIZON, STEPS, LARGEST_INPUT = 0.1, 20, 200, 1.0

plant = sz.system("damped_oscillator")
step = sz.export.to_casadi(sz.load("phnn.damped_oscillator"), dt=DT)
times = DT * np.arange(STEPS + HORIZON + 1)
targets = np.where(times < 10, 0.6, -0.3)

problem = casadi.Opti()
path, plan = problem.variable(2, HORIZON + 1), problem.variable(1, HORIZON)
start, wanted = problem.parameter(2), problem.parameter(1, HORIZON)
problem.minimize(casadi.sumsqr(path[0, 1:] - wanted) + 0.1 * casadi.sumsqr(casadi.diff(plan)))
problem.subject_to(path[:, 0] == start)
problem.subject_to(path[:, 1:] == step.map(HORIZON)(path[:, :-1], plan))
problem.subject_to(problem.bounded(-LARGEST_INPUT, plan, LARGEST_INPUT))
problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes"})
best_input = problem.to_function("best_input", [start, wanted], [plan[0]])

states, inputs = [np.array([-1.5, 0.0])], []
for index in range(STEPS):
    inputs.append(float(best_input(states[-1], targets[index + 1 : index + 1 + HORIZON])))
    states.append(np.asarray(plant.flow(states[-1], DT, u=inputs[-1:])))

positions = np.array(states)[:, 0]
print(f"distance from the target at the end: {abs(positions[-1] - targets[STEPS]):.1e}")

figure, (motion, effort) = plt.subplots(2, sharex=True, layout="constrained")
motion.plot(times[: STEPS + 1], targets[: STEPS + 1], "--", color="0.5", label="target")
motion.plot(times[: STEPS + 1], positions, label="true oscillator")
motion.set(ylabel="q")
motion.legend()
effort.step(times[:STEPS], inputs, where="post")
effort.set(xlabel="t", ylabel="u")
figure.savefig("predictive_control.png")
