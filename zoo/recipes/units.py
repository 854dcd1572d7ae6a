"""The dimensional analysis of the systems whose checkpoints take their constants as parameters."""

from sympzoo.models.cards.parameters import Parameter, Powers, Ratio, Similarity, quotient
from sympzoo.models.model import Model
from sympzoo.systems.system import System

_PENDULUM_TIME = {"length": 0.5, "gravity": -0.5}
_DOUBLE_PENDULUM_ACTION = {"mass1": 0.5, "mass2": 0.5, "length1": 1.5, "gravity": 0.5}
# The outer arm swings further when it is light or short. This unit takes most of that out.
_OUTER_ANGLE = {"mass1": 0.25, "mass2": -0.25, "length1": 0.5, "length2": -0.5}
_ORBITAL_MOMENTUM = {"attraction": 0.5, "mass": 0.5, "semi_major_axis": -0.5}
_SPRING: tuple[Powers, Powers] = {}, {"mass": 0.5, "stiffness": 0.5}
_SPRING_TIME = {"mass": 0.5, "stiffness": -0.5}
# Twice the damping ratio. A learned R is a square, so its weights are linear in the root of this.
_DAMPING = Ratio(powers={"damping": 1, "mass": -0.5, "stiffness": -0.5}, low=0, high=2, root=2)

# Each ratio begins with a parameter of its own, to which it is equal while the others are one.
SIMILARITIES = {
    "pendulum": Similarity(
        states=({}, {"mass": 1, "length": 1.5, "gravity": 0.5}), time=_PENDULUM_TIME
    ),
    "henon_heiles": Similarity(states=({"coupling": -1.0},) * 4, time={}),
    "fpu": Similarity(states=({"hardening": -0.5},) * 8, time={}),
    "fpu_ring": Similarity(states=({"hardening": -0.5},) * 32, time={}),
    "kepler": Similarity(
        states=(*[{"semi_major_axis": 1.0}] * 2, *[_ORBITAL_MOMENTUM] * 2),
        time={"semi_major_axis": 1.5, "mass": 0.5, "attraction": -0.5},
    ),
    "double_pendulum": Similarity(
        states=(
            {},
            _OUTER_ANGLE,
            _DOUBLE_PENDULUM_ACTION,
            quotient(_DOUBLE_PENDULUM_ACTION, _OUTER_ANGLE),
        ),
        time={"length1": 0.5, "gravity": -0.5},
        ratios={
            "mass_ratio": Ratio(powers={"mass2": 1, "mass1": -1}, low=0.5, high=2, root=10),
            "length_ratio": Ratio(powers={"length2": 1, "length1": -1}, low=0.5, high=2, root=10),
        },
    ),
    "damped_oscillator": Similarity(
        states=_SPRING,
        time=_SPRING_TIME,
        inputs=({"stiffness": 1},),
        ratios={"relative_damping": _DAMPING},
    ),
    "forced_oscillator": Similarity(
        states=_SPRING,
        time=_SPRING_TIME,
        ratios={
            "relative_damping": _DAMPING,
            "static_stretch": Ratio(powers={"amplitude": 1, "stiffness": -1}, low=0, high=2),
            "frequency_ratio": Ratio(powers={"frequency": 1} | _SPRING_TIME, low=0.5, high=4),
        },
    ),
}

_SIGNED, _MAY_BE_ZERO = {"coupling"}, {"damping", "amplitude"}


def with_units(model: Model, similarity: Similarity, truth: System) -> Model:
    """A model of the system at its present constants, as one of any that the similarity allows."""
    parameters = {
        name: Parameter(
            value=value, low=None if name in _SIGNED else 0.0, nonzero=name not in _MAY_BE_ZERO
        )
        for name, value in truth.parameters.items()
    }
    return model.with_card(parameters=parameters, similarity=similarity)
