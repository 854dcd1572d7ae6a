"""What a symmetry or a known energy gains: Kepler's orbits, a long chain, and a small unknown term.

python benchmarks/symmetry.py [kepler] [chain] [known]
"""

import ctypes
import dataclasses
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import sympzoo as sz
from sympzoo.export.compiler import compile_c
from sympzoo.export.timing import NATIVE, CompiledLoop, best_seconds
from sympzoo.models.integrators.splitting import drifts_and_kicks

jax.config.update("jax_enable_x64", True)

TEST_SEED = 2027
TIMED_STEPS = 300

# Yoshida's method as one would write it for this chain: one vectorised loop for each force.
YOSHIDA_IN_C = """
static double tension(double d) { return d + d * d * d; }

static void stage(int n, double kick, double drift, double *restrict q, double *restrict p,
                  double *restrict q_next)
{
    q[-1] = q[n - 1], q[n] = q[0];
    for (int i = 0; i < n; i++) {
        p[i] += kick * (tension(q[i + 1] - q[i]) - tension(q[i] - q[i - 1]));
        q_next[i] = q[i] + drift * p[i];
    }
}

void run(int n, int count, const double *kicks, const double *drifts, int steps, double *x)
{
    static double buffers[2][4096 + 16] __attribute__((aligned(64)));
    double *q = buffers[0] + 8, *spare = buffers[1] + 8, *p = x + n, *old;
    for (int i = 0; i < n; i++) q[i] = x[i];
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < n; i++) q[i] += drifts[0] * p[i];
        for (int k = 0; k < count; k++, old = q, q = spare, spare = old)
            stage(n, kicks[k], drifts[k + 1], q, p, spare);
    }
    for (int i = 0; i < n; i++) x[i] = q[i];
}
"""


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def fitted(model, data):
    begun = time.process_time()
    model = sz.fit(model, data).model
    print(f"  fitted to {len(data)} pairs in {time.process_time() - begun:.0f} CPU s")
    return model


def energy_drift(system, path):
    """The worst error of the energy, and its RMS in the last tenth over that in the first."""
    errors = (system.energy(path) - system.energy(path[0]))[1:]
    tenth = len(errors) // 10
    return f"{np.abs(errors).max():.1e}, drift {rms(errors[-tenth:]) / rms(errors[:tenth]):.2f}"


def kepler():
    system = sz.system("kepler")
    model = fitted(sz.create("radial_sympnet", 4), system.sample(1000))
    score = sz.evaluate(model, system.sample(5000, seed=TEST_SEED))
    print(f"  one step: RMS {score.rms:.1e}, worst {score.worst:.1e}")
    # The slowest of the orbits goes round 10,000 times.
    starts = system.sample_states(20, seed=TEST_SEED)
    path = np.asarray(sz.simulate(model, starts, steps=170_000, every=17))
    momentum = path[..., 0] * path[..., 3] - path[..., 1] * path[..., 2]
    print(f"  10,000 orbits: L within {np.abs(momentum - momentum[0]).max():.1e}", end="")
    print(f", energy within {energy_drift(system, path)}")


@partial(jax.jit, static_argnums=(1, 2))
def yoshida_in_jax(x, substeps, steps):
    drifts, kicks = (0.5 * each for each in drifts_and_kicks(6, substeps))

    def stage(state, shares):
        q, p = state
        behind, ahead = q - jnp.roll(q, 1), jnp.roll(q, -1) - q
        p += shares[0] * (ahead + ahead**3 - behind - behind**3)
        return (q + shares[1] * p, p), None

    def step(_, state):
        return jax.lax.scan(
            stage, (state[0] + drifts[0] * state[1], state[1]), (kicks, drifts[1:])
        )[0]

    return jnp.concatenate(jax.lax.fori_loop(0, steps, step, tuple(jnp.split(x, 2))))


def yoshida_in_c(x, substeps, steps):
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "yoshida.c"), Path(folder, "yoshida.so")
        source.write_text(YOSHIDA_IN_C)
        compile_c([source], library, "-shared", "-fPIC", *NATIVE)
        run = ctypes.CDLL(str(library)).run
    drifts, kicks = (0.5 * each for each in drifts_and_kicks(6, substeps))

    def advanced():
        state = x.copy()
        run(len(x) // 2, len(kicks), kicks.ctypes, drifts.ctypes, steps, state.ctypes)
        return state

    return advanced


def simulated(model, x, **options):
    return np.asarray(sz.simulate(model, x, steps=TIMED_STEPS, every=TIMED_STEPS, **options))


def chain():
    short = fitted(sz.create("chain_sympnet", 32), sz.system("fpu_ring").sample(300))
    model, test = short.resized(8192), sz.system("fpu_ring", sites=4096).sample(20, seed=TEST_SEED)
    score, x, x_next = sz.evaluate(model, test), test.pairs().x[0], test.pairs().x_next[0]
    print(f"  on 4,096 sites: RMS {score.rms:.1e}, worst {score.worst:.1e}")

    # The peer's error falls with the sixth power of its step, which may be of any length.
    substeps = 5
    error = rms(yoshida_in_jax(x, substeps, 1) - x_next)
    more = (error / rms(model(x) - x_next)) ** (1 / 6)
    print(f"  Yoshida 6 needs {7 * substeps * more:.0f} forces for that error")
    in_c = yoshida_in_c(x, substeps, TIMED_STEPS)
    assert rms(yoshida_in_c(x, substeps, 1)() - x_next) < 1.001 * error
    guarded, bare = (CompiledLoop(model, flags=NATIVE, guard=each) for each in (True, False))
    assert rms(guarded(x, TIMED_STEPS) - simulated(model, x)[-1]) < 1e-9
    for name, runs in {
        "JAX": [
            partial(simulated, model, x),
            partial(simulated, model, x, extrapolate=True),
            lambda: np.asarray(yoshida_in_jax(x, substeps, TIMED_STEPS)),
        ],
        "C": [partial(guarded, x, TIMED_STEPS), partial(bare, x, TIMED_STEPS), in_c],
    }.items():
        ours, unguarded, peer = 1e9 * best_seconds(runs, 7) / (4096 * TIMED_STEPS) * [1, 1, more]
        print(
            f"  {name}, ns for a site and a step: {ours:.1f}, unguarded {unguarded:.1f}, "
            f"Yoshida 6 {peer:.1f}; {peer / ours:.1f}x and {peer / unguarded:.1f}x"
        )

    lengths = np.array([256, 1024, 4096, 16_384])
    starts = [sz.system("fpu_ring", sites=n).sample_states(1, seed=TEST_SEED)[0] for n in lengths]
    runs = [partial(simulated, short.resized(len(x)), x, extrapolate=True) for x in starts]
    costs = 1e9 * best_seconds(runs, 5) / (lengths * TIMED_STEPS)
    print(f"  unguarded JAX on {lengths} sites: {costs.round(1)} ns for a site and a step")


def known():
    for name in "double_pendulum", "henon_heiles":
        truth = sz.system(name)
        states = truth.sample_states(2000)
        # A coupling that the known H lacks, whose field is 1% of the known field.
        extra = dataclasses.replace(truth, hamiltonian=unknown_term)
        size = 0.01 * rms(truth.vector_field(states)) / rms(extra.vector_field(states))
        system = dataclasses.replace(
            truth, hamiltonian=lambda x, h=truth.hamiltonian, c=size: h(x) + c * unknown_term(x)
        )
        data, test = system.sample(100, 0.1), system.sample(2000, 0.1, seed=TEST_SEED)
        energy = [partial(known_energy, truth.hamiltonian), "network"]
        model = fitted(sz.create("hnn", 4, energy=energy), data)
        mse = sz.evaluate(model, test).mse
        print(f"  {name}: MSE {mse:.1e} with the known H")
        for peer in "hnn", "p_sympnet":
            other = sz.evaluate(fitted(sz.create(peer, 4), data), test).mse
            print(f"  {peer} alone: {other:.1e}, {other / mse:.3g}x")
        starts = 0.8 * system.sample_states(4, seed=TEST_SEED)
        path = np.asarray(sz.simulate(model, starts, steps=100_000, every=100))
        print(f"  100,000 steps: energy within {energy_drift(system, path)}")


def known_energy(hamiltonian, x):
    return hamiltonian(x)


def unknown_term(x):
    return jnp.cos(2 * x[0] - x[1]) + x[1] ** 2 * jnp.sin(x[0]) + x[0] * x[1] * x[2] ** 2


if __name__ == "__main__":
    for part in kepler, chain, known:
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            print(part.__name__)
            part()
