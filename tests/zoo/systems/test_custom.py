import numpy as np
import pytest
from support import assert_close

import sympzoo as sz
from sympzoo.systems import properties
from sympzoo.systems.custom import CustomSystem

PLANE = "(p1^2 + p2^2)/2 + (q1^2 + q2^2)^2"


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("p^2/2 + q^4 + 1e-10*q^5", {}, {"separable", "reversible"}),
        ("p^2/2 + q^4 + 1e-10*p^3", {}, {"separable"}),
        ("p^2/2 + q^4 + a*q^3", {"parameters": {"a": (-1, 1)}}, {"separable", "reversible"}),
        ("p^2/2 + q^2*sin(t)", {"period": 2 * np.pi}, {"separable", "linear", "even"}),
        ("p^2*(2 + cos(t)) + q^4", {"period": 2 * np.pi}, {"reversible", "even"}),
        (PLANE, {}, {"separable", "reversible", "even", "isotropic"}),
        (f"{PLANE} + q1*p2 - q2*p1", {}, {"even"}),  # A mirror would reverse the magnetic field.
    ],
)
def test_a_property_is_found_only_where_it_holds_exactly(formula, options, expected):
    probes = CustomSystem(formula, sz.Box(-1, 1), **options).probes
    names = ("separable", "reversible", "linear", "isotropic")
    found = {name for name in names if getattr(properties, f"is_{name}")(*probes)}
    if properties.centre_of_symmetry(*probes) is not None:
        found.add("even")
    assert found == expected


def test_the_centre_of_a_symmetry_is_found_if_it_lies_amid_the_region():
    def centre(formula, region):
        return properties.centre_of_symmetry(*CustomSystem(formula, region).probes)

    assert_close(centre("(p + 2)^2 - cos(q - 1)", sz.Well(1.0)), [1, -2], atol=1e-14)
    assert centre("p^2 + (q^2 - 1)^2", sz.Well(0.5, rest=[1, 0])) is None


def test_orbits_hold_what_lies_between_the_examples_and_little_else():
    data = sz.system("pendulum").trajectories([[0.5, 0.0], [1.5, 0.0]], steps=3)
    # The columns of a recording are taken by their names.
    swapped = sz.Dataset.from_pairs(
        *(x[:, ::-1] for x in data.pairs()[:2]), 0.1, state_names=["p", "q"]
    )
    system = CustomSystem("p^2/2 - cos(q)", sz.Orbits(swapped)).member()
    amplitudes = np.sort(np.arccos(-system.energy(system.sample_states(4000))))
    assert_close(amplitudes[[0, -1]], [0.5, 1.5], atol=0.05)
    assert np.diff(amplitudes).max() < 0.05
