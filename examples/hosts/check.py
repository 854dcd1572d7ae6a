"""Export the models, run each host, and compare its path with JAX's.

    python examples/hosts/check.py FOLDER [HOST ...]

FOLDER receives the files. The C++ host needs onnxruntime's headers and library under $ORT, and
the web host needs npm and Chromium.
"""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
from fmu_host import TARGET, Controller

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

HERE = Path(__file__).resolve().parent
DT, STEPS, START, TOLERANCE = 0.1, 1000, (1.0, 0.0), 1e-9
PENDULUM = sz.load("p_sympnet.pendulum")
export = functools.partial(sz.export.to_file, overwrite=True)


def printed_path(*command):
    text = subprocess.check_output([*command, str(STEPS), *map(str, START)], text=True)
    return np.loadtxt(text.splitlines(), delimiter=",")


def pendulum_error(*command):
    return np.abs(printed_path(*command) - sz.simulate(PENDULUM, START, DT, steps=STEPS)[1:]).max()


def python():
    export(PENDULUM, "pendulum.onnx", dt=DT)
    return pendulum_error(sys.executable, HERE / "onnx_host.py", "pendulum.onnx")


def cpp():
    export(PENDULUM, "pendulum.onnx", dt=DT)
    ort = Path(os.environ["ORT"])
    headers = next(ort.glob("include/**/onnxruntime_cxx_api.h")).parent
    flags = f"-I{headers}", f"-L{ort}/lib", f"-Wl,-rpath,{ort}/lib", "-lonnxruntime"
    subprocess.check_call(["c++", "-std=c++17", HERE / "onnx_host.cpp", *flags, "-o", "onnx_host"])
    return pendulum_error("./onnx_host", "pendulum.onnx")


def c():
    export(PENDULUM, "pendulum.c", dt=DT)
    flags = "-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."
    subprocess.check_call(["cc", *flags, HERE / "c_host.c", "pendulum.c", "-lm", "-o", "c_host"])
    return pendulum_error("./c_host")


def fmu():
    plant = sz.load("phnn.damped_oscillator")
    export(plant, "oscillator.fmu", dt=DT)
    controller, path = Controller(DT), [np.array(START)]
    for _ in range(STEPS):
        path.append(np.asarray(plant(path[-1], DT, u=[controller.force(*path[-1])])))
    found = printed_path(sys.executable, HERE / "fmu_host.py", "oscillator.fmu")
    return max(np.abs(found - path[1:]).max(), abs(found[-1, 0] - TARGET))


def web():
    shutil.copytree(HERE / "web", ".", dirs_exist_ok=True)
    subprocess.check_call(["npm", "install", "--silent", "--ignore-scripts"])
    export(PENDULUM, "pendulum.onnx")
    handler = http.server.SimpleHTTPRequestHandler
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return pendulum_error("node", "in_chromium.js", f"http://127.0.0.1:{server.server_port}")


def main(folder, *names):
    Path(folder).mkdir(exist_ok=True)
    os.chdir(folder)
    hosts = {host.__name__: host for host in (python, cpp, c, fmu, web)}
    for name in names or hosts:
        error = hosts[name]()
        print(f"{name:<7} differs from JAX by {error:.1e} over {STEPS} steps", flush=True)
        if not error < TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
