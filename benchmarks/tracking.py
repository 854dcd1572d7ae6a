"""A million states in `track`, and the cost of large fits.

    taskset -c 0 python benchmarks/tracking.py cpu compiling    # beside our own C, on one core
    pip install ".[cuda]" diffrax && python benchmarks/tracking.py gpu iteration

`gpu` runs on JAX's default device. Its CUDA kernel needs nvcc and a GPU, and is otherwise left out.
"""

import ctypes
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from many_states import SPAN, SYSTEMS

import sympzoo as sz
from sympzoo.export.timing import NATIVE, CompiledLoop
from sympzoo.models.canonical import apply_j

jax.config.update("jax_enable_x64", True)

MANY, FEW, STEPS = 1_000_000, 10_000, 200

# The same layers with no guard: a thread for each state, which stays in registers.
KERNEL = """
__constant__ double w[LAYERS][4] = {%s}, v[LAYERS][4] = {%s}, slopes[LAYERS][TERMS] = {%s};

__global__ void steps(int count, int taken, double *x)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    double z[4] = {x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]};
    while (taken--)
#pragma unroll
        for (int k = 0; k < LAYERS; k++) {
            double s = 0, force = 0;
            for (int j = 0; j < 4; j++) s += w[k][j] * z[j];
            for (int j = TERMS - 1; j >= 0; j--) force = force * s + slopes[k][j];
            for (int j = 0; j < 4; j++) z[j] += force * v[k][j];
        }
    for (int j = 0; j < 4; j++) x[4 * i + j] = z[j];
}

extern "C" void run(int count, int taken, double *x)
{
    double *there;
    cudaMalloc(&there, 32 * count);
    cudaMemcpy(there, x, 32 * count, cudaMemcpyHostToDevice);
    steps<<<(count + 255) / 256, 256>>>(count, taken, there);
    cudaMemcpy(x, there, 32 * count, cudaMemcpyDeviceToHost);
    cudaFree(there);
}
"""


def nanoseconds(run, state_steps):
    """On the wall clock, for one state and one unit of time: the best of three calls."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        jax.block_until_ready(run())
        times.append(time.perf_counter() - began)
    return 1e9 * min(times) / state_steps


def long_model(name):
    """The model, and states whose orbits stay within its limits."""
    model = sz.load(f"p_sympnet.{name}.long")
    x = sz.system(name).sample_states(FEW, seed=2027, region="orbits")
    return model, np.resize(x[sz.track(model, x, steps=STEPS).survived == STEPS], (MANY, model.dim))


def cpu():
    print("| System | `track`, 10,000 states | 1,000,000 | Ratio | C | Ratio |")
    for name in SYSTEMS:
        (model, x), steps = long_model(name), round(SPAN)
        few, many = (
            nanoseconds(partial(sz.track, model, x[:count], steps=steps), count * steps)
            for count in (FEW, MANY)
        )
        loop = CompiledLoop(model, flags=NATIVE, steps=steps)
        in_c = nanoseconds(partial(loop.batch, x, 1), MANY * steps)
        cells = f"{few:.1f} | {many:.1f} | {many / few:.2f} | {in_c:.1f} | {many / in_c:.1f}"
        print(f"| `{name}` | {cells} |", flush=True)


def dopri8(system, x, substeps, span):
    import diffrax

    field = diffrax.ODETerm(lambda t, x, _: apply_j(jax.grad(system.hamiltonian)(x)))
    solve = partial(diffrax.diffeqsolve, field, diffrax.Dopri8(), 0.0, span, 1 / substeps)
    return partial(jax.jit(jax.vmap(lambda start: solve(start).ys[0])), jnp.asarray(x))


def cuda_kernel(model, x):
    (ridges,), (shift, scale, rate) = model.stacks(), model.scaling.on_host()
    tables = (ridges.w, rate * model.card.dt * ridges.v, ridges.slopes)
    source = KERNEL % tuple(", ".join(map(repr, np.ravel(each).tolist())) for each in tables)
    sizes = "-DLAYERS={} -DTERMS={}".format(*ridges.slopes.shape).split()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "steps.cu").write_text(source)
        flags = ["-O3", "-arch=native", "-shared", "-Xcompiler", "-fPIC", *sizes]
        subprocess.check_call(["nvcc", *flags, "steps.cu", "-o", "steps.so"], cwd=folder)
        library = ctypes.CDLL(str(Path(folder, "steps.so")))
    z = (x - shift) / scale
    library.run(len(z), 1, z.ctypes)
    assert np.allclose(z[:100] * scale + shift, model(x[:100]), rtol=0, atol=1e-12)
    return partial(library.run, len(z), STEPS, z.ctypes)


def gpu():
    on_gpu = jax.default_backend() == "gpu"
    (model, x), system = long_model("henon_heiles"), sz.system("henon_heiles")
    x, truth = x if on_gpu else x[:FEW], system.flow(x[:256], SPAN)
    error = np.std(sz.track(model, x[:256], steps=round(SPAN)).final - truth)
    ours = nanoseconds(partial(sz.track, model, x, steps=STEPS), len(x) * STEPS)
    print(f"`track` on {jax.devices()[0]}: {ours:.3g} ns, with an error of {error:.1e} at t = 20")
    # The peer's error falls with the eighth power of its step, which may be of any length.
    fewer = (np.std(dopri8(system, x[:256], 2, SPAN)() - truth) / error) ** (1 / 8)
    peer = fewer * nanoseconds(dopri8(system, x, 2, SPAN), len(x) * SPAN)
    print(f"diffrax's Dopri8 at that error: {peer:.3g} ns, {peer / ours:.1f} times as long")
    if on_gpu and shutil.which("nvcc"):
        plain = nanoseconds(cuda_kernel(model, x), len(x) * STEPS)
        print(f"A plain CUDA kernel: {plain:.3g} ns; `track` takes {ours / plain:.1f} times that")


def iteration():
    data = sz.system("fpu").sample(8000)
    model = sz.create("p_sympnet", 8, layers=200, degree=6)
    took = []
    for iterations in (1, 1, 4):  # The first compiles.
        began = time.perf_counter()
        sz.fit(model, data, iterations=iterations, validation=0, keep_outliers=True)
        took.append(time.perf_counter() - began)
    print(f"An iteration at 2,800 weights and 8,000 pairs: {(took[2] - took[1]) / 3:.2f} s")


def compiling():
    spent = []

    def count(event, seconds, **_):
        if event.endswith(("backend_compile_duration", "to_mlir_module_duration")):
            spent.append(seconds)

    jax.monitoring.register_event_duration_secs_listener(count)
    system = sz.system("fpu", masses=3)
    data = system.trajectories(system.sample_states(8), 0.05, steps=200)
    for integrator in ("gauss4", "rk4"):
        model, began = sz.create("phnn", 6, mass="network", integrator=integrator), time.time()
        spent.clear()
        sz.fit(model, data, window=20, iterations=4)
        print(
            f"A window fit of six states with a learned mass, by {integrator}: "
            f"{sum(spent):.0f} s compiling, of {time.time() - began:.0f} s for four iterations"
        )


if __name__ == "__main__":
    for part in cpu, gpu, iteration, compiling:
        if part.__name__ in (sys.argv[1:] or ["cpu", "compiling"]):
            part()
