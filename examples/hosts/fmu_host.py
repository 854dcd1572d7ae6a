"""A PHNN's FMU in closed loop with a PID controller, in FMPy. It prints the state after each step.

sympzoo export phnn.damped_oscillator --dt 0.1 -o oscillator.fmu
python fmu_host.py oscillator.fmu 300 1.0 0.0
"""

import sys
import tempfile

import fmpy

TARGET = 0.5


class Controller:
    """Brings the position to TARGET, with a force that saturates."""

    def __init__(self, dt):
        self.dt, self.integral = dt, 0.0

    def force(self, position, momentum):
        self.integral += self.dt * (TARGET - position)
        return max(-0.9, min(0.9, 1.5 * (TARGET - position) + 0.8 * self.integral - 2 * momentum))


def main(path, steps, *start):
    description = fmpy.read_model_description(path)
    states, inputs = (
        [each.valueReference for each in description.modelVariables if each.causality == causality]
        for causality in ("output", "input")
    )
    dt = float(description.defaultExperiment.stepSize)
    with tempfile.TemporaryDirectory() as folder:
        plant = fmpy.instantiate_fmu(fmpy.extract(path, folder), description)
        plant.setupExperiment(startTime=0.0)
        plant.setReal(states, [float(each) for each in start])
        plant.enterInitializationMode()
        plant.exitInitializationMode()
        controller = Controller(dt)
        for step in range(int(steps)):
            plant.setReal(inputs, [controller.force(*plant.getReal(states))])
            plant.doStep(step * dt, dt)
            print(*plant.getReal(states), sep=",")
        plant.terminate()
        plant.freeInstance()


if __name__ == "__main__":
    main(*sys.argv[1:])
