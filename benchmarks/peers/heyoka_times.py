"""heyoka's cost at a given error. It needs only numpy and heyoka, and prints JSON.

python heyoka_times.py SYSTEM STATES.npz
"""

import json
import sys
import time

import heyoka as hy
import numpy as np

BATCH_SIZES = 8, 16, 32, 64
TIMED_SPAN = 2000.0
"""So long that calling it from Python costs nothing beside the integration."""


def equations(name):
    if name == "pendulum":
        q, p = hy.make_vars("q", "p")
        return [(q, p), (p, -hy.sin(q))]
    q1, q2, p1, p2 = hy.make_vars("q1", "q2", "p1", "p2")
    if name == "henon_heiles":
        return [(q1, p1), (q2, p2), (p1, -q1 - 2 * q1 * q2), (p2, q2**2 - q2 - q1**2)]
    # Hamilton's equations, arranged by hand so that the terms are shared.
    sine, cosine = hy.sin(q1 - q2), hy.cos(q1 - q2)
    inertia = 1 + sine**2
    speed1, speed2 = (p1 - p2 * cosine) / inertia, (2 * p2 - p1 * cosine) / inertia
    coupling = speed1 * speed2 * sine
    forces = -2 * hy.sin(q1) - coupling, coupling - hy.sin(q2)
    return list(zip((q1, q2, p1, p2), (speed1, speed2, *forces), strict=True))


def integrator(system, order, size):
    """Its tolerance only chooses the order. It runs with its fastest settings."""
    options = {"tol": np.exp(2.5 - 2 * order), "fast_math": True, "force_avx512": True}
    if size == 1:
        return hy.taylor_adaptive(system, np.zeros(len(system)), **options)
    return hy.taylor_adaptive_batch(system, np.zeros((len(system), size)), **options)


def final_states(solver, x, span):
    size, ends = solver.state.size // x.shape[1], []
    for batch in x.reshape(-1, size, x.shape[1]):
        solver.state[:] = batch.T.reshape(solver.state.shape)
        if size == 1:
            solver.time = 0.0
        else:
            solver.set_time(0.0)
        solver.propagate_until(span)
        ends.append(solver.state.T.reshape(batch.shape).copy())
    return np.concatenate(ends)


def nanoseconds(solver, x):
    """For one state and one unit of time."""

    def once():
        begun = time.process_time()
        final_states(solver, x, TIMED_SPAN)
        return time.process_time() - begun

    return 1e9 * min(once() for _ in range(5)) / (len(x) * TIMED_SPAN)


def main(name, path):
    system, given, errors = equations(name), np.load(path), {}
    x, target = given["x"], float(given["error"])
    for order in range(3, 21):
        ends = final_states(integrator(system, order, 1), x, float(given["span"]))
        errors[order] = np.sqrt(np.mean((ends - given["truth"]) ** 2))
        if errors[order] <= target:
            break
    else:
        sys.exit(f"No order reaches {target:.1e}, so these are not the equations of {name}.")
    # The two orders around the target, and the cost between them.
    orders, costs = list(errors)[:-3:-1], {}
    for size in (1, *BATCH_SIZES):
        times = [nanoseconds(integrator(system, order, size), x[:64]) for order in orders]
        reached = np.log([errors[order] for order in orders])
        costs[size] = float(np.exp(np.interp(np.log(target), reached, np.log(times))))
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
