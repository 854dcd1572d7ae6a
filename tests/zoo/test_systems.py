import numpy as np
import pytest
from scipy.special import ellipj
from support import assert_close

import sympzoo as sz

HAMILTONIAN = [
    "skew_oscillator",
    "pendulum",
    "double_mass_spring",
    "henon_heiles",
    "henon_heiles_paper",
    "fpu",
    "double_pendulum",
    "dense_linear",
    "wave",
    "wave_paper",
]


def test_the_pendulum_follows_jacobis_elliptic_functions():
    k, t = np.array([0.1, 0.5, 0.84]), 0.9
    sn, cn, *_ = ellipj(t, k**2)
    end = sz.system("pendulum").flow(np.stack([0 * k, 2 * k], axis=1), t)
    assert_close(end.T, [2 * np.arcsin(k * sn), 2 * k * cn], atol=1e-14)


@pytest.mark.parametrize(
    ("name", "x", "energy"),
    [
        ("skew_oscillator", [1, 2], 5.5),
        ("double_mass_spring", [1, 2, 3, 4], 14.7),
        ("henon_heiles", [1, 3, 0, 2], 1.0),
        ("henon_heiles_paper", [1, 3, 0, 2], 37.0),
        ("fpu", [0, 0, 0, 2, 1, 0, 0, 0], 12.5),
        ("double_pendulum", [np.pi / 2, 0, 2, 1], 0.5),
        ("wave", [1] * 100, 26.0),
        ("wave_paper", [1] * 100, 24.0),
    ],
)
def test_energies_worked_out_on_paper(name, x, energy):
    assert sz.system(name).energy(x) == pytest.approx(energy)


@pytest.mark.parametrize("name", HAMILTONIAN)
def test_samples_keep_their_energy(name):
    system = sz.system(name)
    for region in system.regions:
        pairs = system.sample(20, (0.05, 0.2), region=region).pairs()
        before, after = system.energy(pairs.x), system.energy(pairs.x_next)
        assert_close(after, before, rtol=1e-14, atol=2e-14)
        assert np.abs(pairs.x_next - pairs.x).max() > 0.01


def test_an_energy_well_is_filled_to_its_edge():
    swings = np.abs(sz.system("pendulum").sample_states(5000)[:, 0])
    assert 1.97 < swings.max() <= 2


def test_an_unknown_parameter_or_region_is_named():
    with pytest.raises(sz.SympzooError, match="Did you mean gravity"):
        sz.system("pendulum", gravty=2)
    with pytest.raises(sz.SympzooError, match="Unknown region 'orbits'"):
        sz.system("dense_linear").sample(5, region="orbits")
