"""An FMU in PyFMI, which is on conda-forge. It prints the state after each step.

sympzoo export phnn.damped_oscillator --dt 0.1 -o oscillator.fmu
python pyfmi_host.py oscillator.fmu CS 300 1.0 0.0

With ME in place of CS, PyFMI's own solver integrates the model's vector field.
"""

import contextlib
import sys

import numpy as np
import pyfmi


def main(path, kind, steps, *start):
    plant = pyfmi.load_fmu(path, kind=kind)
    states = list(plant.get_output_list())
    plant.set(states, [float(each) for each in start])
    options = plant.simulate_options()
    options["ncp"] = int(steps)
    if kind == "ME":
        options["CVode_options"].update(rtol=1e-12, atol=1e-13, verbosity=50)
        options["with_jacobian"] = True  # from the FMU's directional derivatives
    with contextlib.redirect_stdout(sys.stderr):
        final_time = int(steps) * plant.get_default_experiment_step()
        result = plant.simulate(final_time=final_time, options=options)
    np.savetxt(sys.stdout, np.transpose([result[name][1:] for name in states]), delimiter=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
