"""Find which of four tanks leaks, and by what law, knowing only how the pipes are laid.

Writes leaking_tank.png.
"""

import jax
import matplotlib.pyplot as plt
import numpy as np

import sympzoo as sz

jax.config.update("jax_enable_x64", True)
PIPES, TANKS = [0, 1, 2, 3, 4], [5, 6, 7, 8]

system = sz.system("tanks", leaks={2: 10.0})
data = system.trajectories(system.sample_states(20), steps=50)

# Any pipe may have friction, and any tank may lose water at a rate that its level sets.
model = sz.create(
    "phnn",
    dim=9,
    energy="quadratic",
    structure=system.structure,
    damping_on=PIPES,
    force="local",
    force_on=TANKS,
    rest=[0] * 9,
)
model = sz.fit(model, data, iterations=30).model

friction = np.diag(model.dissipation(np.zeros(9)))[PIPES]
outflow = np.asarray(model.force(data.x))[:, TANKS]
sizes = np.sqrt(np.mean(outflow**2, axis=0))
print("friction of each pipe:", friction.round(4))
print("RMS leak of each tank:", sizes.round(3))
print(f"Tank {sizes.argmax() + 1} leaks.")

figure, axes = plt.subplots(layout="constrained")
for tank, levels in enumerate(data.x[:, TANKS].T):
    order = levels.argsort()
    axes.plot(levels[order], outflow[order, tank], label=f"tank {tank + 1}")
axes.set(xlabel="volume in the tank", ylabel="learned inflow from outside")
axes.legend()
figure.savefig("leaking_tank.png")
