"""Learn a damped oscillator, read its damping, run far past the data, and then drive it.

After the demonstrator of phlearn (Eidnes and others). Writes oscillator_demonstrator.png.
"""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from scipy.integrate import solve_ivp

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

# Thirty free runs of ten seconds. No force acts in any of them.
system = sz.system("forced_oscillator", amplitude=0.0)
data = system.trajectories(system.sample_states(30, region="ring"), dt=0.1, steps=100)
model = sz.fit(sz.create("phnn", dim=2, rest=[0, 0]), data, iterations=20).model
print(f"damping {model.dissipation([0, 0])[1, 1]:.6f}, where the truth is 0.3")

start, times = [1.0, 0.0], 0.1 * np.arange(501)
forces = {
    "no force": lambda x, t: 0.0,
    "the new force 0.5 sin(πt/2)": lambda x, t: 0.5 * jnp.sin(jnp.pi * t / 2),
}
figure, axes = plt.subplots(2, 2, figsize=(11, 6), sharex=True, layout="constrained")
for (name, force), (motion, powers) in zip(forces.items(), axes.T, strict=True):
    driven = model.with_force(force)
    path = sz.simulate(driven, start, steps=500)
    budget = driven.energy_budget(path, times)

    def true_field(t, x, force=force):
        return [x[1], -x[0] - 0.3 * x[1] + float(force(x, t))]

    truth = solve_ivp(true_field, (0, 50), start, "DOP853", times, rtol=1e-10, atol=1e-12).y.T
    print(f"MSE to t = 50 with {name}: {np.mean((path - truth) ** 2):.1e}")

    motion.plot(times, truth[:, 0], color="0.75", linewidth=4, label="truth")
    motion.plot(times, path[:, 0], label="model")
    motion.set(title=f"With {name}", ylabel="q")
    powers.plot(times, budget.supplied, label="supplied")
    powers.plot(times, budget.dissipated, label="dissipated")
    powers.set(xlabel="t", ylabel="power")
for each in axes[:, 0]:
    each.legend()
figure.savefig("oscillator_demonstrator.png")
