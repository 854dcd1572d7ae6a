"""Export the models, run each host, and compare its path with JAX's.

    python examples/hosts/check.py FOLDER [HOST ...]

FOLDER receives the files. The C++ host needs onnxruntime's headers and library under $ORT, and
the web host needs npm and Chromium. $PYFMI is a conda environment with PyFMI, which brings the FMI
standard's headers too. The Windows library needs ziglang and Wine.
"""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

import fmpy
import jax
import numpy as np
from fmu_host import TARGET, Controller

import sympzoo as sz

jax.config.update("jax_enable_x64", True)

HERE = Path(__file__).resolve().parent
DT, STEPS, START, TOLERANCE = 0.1, 1000, (1.0, 0.0), 1e-9
PENDULUM, PLANT = sz.load("p_sympnet.pendulum"), sz.load("phnn.damped_oscillator")
PLATFORMS = "linux64", "aarch64-linux", "win64", "darwin64", "aarch64-darwin"
ZIG = sys.executable, "-m", "ziglang", "cc"
export = functools.partial(sz.export.to_file, overwrite=True)


def printed_path(*command):
    text = subprocess.check_output([*command, str(STEPS), *map(str, START)], text=True)
    return np.loadtxt(text.splitlines(), delimiter=",")


def pendulum_error(*command, pendulum=PENDULUM):
    return np.abs(printed_path(*command) - sz.simulate(pendulum, START, DT, steps=STEPS)[1:]).max()


def python():
    export(PENDULUM, "pendulum.onnx", dt=DT, parameters=["length"])
    path = [START]
    for length in np.linspace(1, 2, STEPS):
        path.append(PENDULUM(path[-1], DT, parameters={"length": length}))
    found = printed_path(sys.executable, HERE / "onnx_host.py", "pendulum.onnx")
    return np.abs(found - np.array(path[1:])).max()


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
    export(PLANT, "oscillator.fmu", dt=DT)
    controller, path = Controller(DT), [np.array(START)]
    for _ in range(STEPS):
        path.append(np.asarray(PLANT(path[-1], DT, u=[controller.force(*path[-1])])))
    found = printed_path(sys.executable, HERE / "fmu_host.py", "oscillator.fmu")
    return max(np.abs(found - path[1:]).max(), abs(found[-1, 0] - TARGET))


def plant_error(*command, plant=PLANT):
    expected = sz.simulate(plant, START, DT, steps=STEPS, u=[0.0])[1:]
    return np.abs(printed_path(*command) - expected).max()


def pyfmi():
    """Default runs, and then co-simulation and Model Exchange against JAX."""
    python, host = Path(os.environ["PYFMI"], "bin", "python"), HERE / "pyfmi_host.py"
    export(PLANT, "oscillator.fmu", dt=DT)
    export(PENDULUM, "pendulum.fmu")
    runs = [("oscillator.fmu", "auto"), ("oscillator.fmu", "ME"), ("pendulum.fmu", "auto")]
    script = f"import pyfmi\nfor path, kind in {runs}: pyfmi.load_fmu(path, kind=kind).simulate()"
    subprocess.run([python, "-c", script], check=True, stdout=subprocess.DEVNULL)
    exact = PLANT.with_integrator("gauss4", substeps=16)
    return max(
        plant_error(python, host, "oscillator.fmu", "CS"),
        plant_error(python, host, "oscillator.fmu", "ME", plant=exact),
    )


def unpacked(model, name, **options):
    """The FMU's folder and its GUID."""
    export(model, f"{name}.fmu", dt=DT, **options)
    ZipFile(f"{name}.fmu").extractall(name)
    return Path(name), fmpy.read_model_description(name).guid


def linked():
    """The sources of two FMUs in one program, under the standard's own headers."""
    (plant, guid), (other, _) = unpacked(PLANT, "oscillator"), unpacked(PENDULUM, "pendulum")
    cc = "cc", "-std=c99", "-O2", "-Wall", "-pedantic", "-Werror", fmi_headers()
    subprocess.check_call([*cc, "-DFMI2_FUNCTION_PREFIX=oscillator_", "-c", HERE / "fmu_host.c"])
    sources = *plant.glob("sources/*.c"), *other.glob("sources/*.c")
    subprocess.check_call([*cc, "-Wextra", "fmu_host.o", *sources, "-lm", "-o", "fmu_host"])
    return plant_error("./fmu_host", guid)


def windows():
    """Builds for every platform. The export itself runs the library for Linux."""
    plant, guid = unpacked(PLANT, "oscillator", platforms=PLATFORMS)
    library = shutil.copy(plant / "binaries" / "win64" / "oscillator.dll", ".")
    flags = "-target", "x86_64-windows-gnu", fmi_headers()
    subprocess.check_call([*ZIG, *flags, HERE / "fmu_host.c", library, "-o", "fmu_host.exe"])
    return plant_error("wine", "fmu_host.exe", guid)


def zig():
    """An export on a machine that has no compiler but Zig's."""
    with mock.patch.dict(os.environ, PATH="", CC=""):
        export(PENDULUM, "pendulum.c", dt=DT)
    subprocess.check_call([*ZIG, "-I.", HERE / "c_host.c", "pendulum.c", "-o", "c_host"])
    return pendulum_error("./c_host")


def fmi_headers():
    return f"-I{os.environ['PYFMI']}/include/FMI2"


def web():
    shutil.copytree(HERE / "web", ".", dirs_exist_ok=True)
    subprocess.check_call(["npm", "install", "--silent", "--ignore-scripts"])
    export(PENDULUM, "pendulum.onnx", parameters=["length"])
    handler = http.server.SimpleHTTPRequestHandler
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, longer = f"http://127.0.0.1:{server.server_port}", PENDULUM.with_parameters(length=1.4)
        return pendulum_error("node", "in_chromium.js", url, pendulum=longer)


def main(folder, *names):
    Path(folder).mkdir(exist_ok=True)
    os.chdir(folder)
    hosts = {
        host.__name__: host for host in (python, cpp, c, fmu, pyfmi, linked, windows, zig, web)
    }
    for name in names or hosts:
        error = hosts[name]()
        print(f"{name:<7} differs from JAX by {error:.1e} over {STEPS} steps", flush=True)
        if not error < TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
