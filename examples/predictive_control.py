"""Steer the true oscillator to a moving target, by planning through the learned model.

Writes predictive_control.png.
"""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import sympzoo as sz

jax.config.update("jax_enable_x64", True)
DT, HORIZON, STEPS, LARGEST_INPUT = 0.1, 20, 200, 1.0

plant, model = sz.system("damped_oscillator"), sz.load("phnn.damped_oscillator")
times = DT * np.arange(STEPS + HORIZON + 1)
targets = np.where(times < 10, 0.6, -0.3)


@jax.jit
@jax.value_and_grad
def cost(plan, x, wanted):
    path = sz.simulate(model, x, DT, steps=HORIZON, u=plan[:, None])
    return jnp.sum((path[1:, 0] - wanted) ** 2) + 0.1 * jnp.sum(jnp.diff(plan) ** 2)


states, inputs, plan = [np.array([-1.5, 0.0])], [], np.zeros(HORIZON)
for step in range(STEPS):
    wanted = targets[step + 1 : step + 1 + HORIZON]
    bounds = [(-LARGEST_INPUT, LARGEST_INPUT)] * HORIZON
    plan = minimize(cost, plan, (states[-1], wanted), jac=True, bounds=bounds, tol=1e-7).x
    inputs.append(plan[0])
    states.append(plant.flow(states[-1], DT, u=plan[:1]))
    plan = np.append(plan[1:], plan[-1])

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
