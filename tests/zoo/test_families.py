"""The pretrained families, in other units and at other constants than they were trained at."""

import jax
import numpy as np
import pytest
import sympy
from scipy.special import ellipk
from support import assert_close
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo import catalogue
from sympzoo.cli import app

SI = {"length": 0.3, "mass": 0.2, "gravity": 9.81}
CONSTANTS = {"pendulum": SI, "henon_heiles": {"coupling": -2.5}, "fpu": {"hardening": 7.0}}


@pytest.mark.parametrize("system", CONSTANTS)
def test_every_checkpoint_of_a_system_that_only_rescales_takes_its_constants(system):
    for name in sz.list_models(f"*.{system}") + sz.list_models(f"*.{system}.*"):
        card = catalogue.read_card(catalogue.folder_of(name))
        assert card.parameters.keys() == CONSTANTS[system].keys(), name


@pytest.mark.parametrize(
    "name", ["p_sympnet.pendulum", "hnn.pendulum", "p_sympnet.henon_heiles", "g_sympnet.fpu"]
)
def test_other_constants_are_as_accurate_as_the_card_says(name):
    model = sz.load(name)
    constants = CONSTANTS[model.card.system]
    truth, scaled = sz.system(model.card.system, **constants), model.with_parameters(**constants)
    x, dt = truth.sample_states(20, seed=5), scaled.card.dt
    end = truth.flow(x, dt)
    assert (np.abs(scaled(x) - end) <= scaled.card.limits.error.worst).all()
    assert_close(model(x, dt, parameters=constants), scaled(x), atol=1e-13)


def test_a_pendulum_in_si_units_has_its_period_its_energy_and_its_limits():
    model = sz.load("pendulum").with_parameters(**SI)
    unit = np.sqrt(0.3 / 9.81)
    period = 4 * unit * ellipk(np.sin(0.75) ** 2)
    assert_close(sz.simulate(model, [1.5, 0], period / 8, steps=8)[-1], [1.5, 0], atol=1e-7)
    assert_close(model.card.limits.dt, [0, unit], atol=1e-15)
    energy = sz.recover_hamiltonian(model, order=2, dt=unit / 100)
    q, p = sympy.symbols("q p")
    assert float(energy.coeff(q, 2).subs(p, 0)) == pytest.approx(0.2 * 9.81 * 0.3 / 2, rel=1e-3)
    with pytest.raises(sz.OutsideLimitsError, match=r"p = 0\.5 "):
        model([0.0, 0.5])


def test_the_derivative_by_a_parameter_is_that_of_small_swings():
    model = sz.load("pendulum")
    slope = jax.grad(lambda g: model([1e-4, 0], 0.5, parameters={"gravity": g})[0])(1.0)
    assert float(slope) == pytest.approx(-1e-4 * 0.25 * np.sin(0.5), rel=1e-5)


def test_an_oscillator_has_the_damping_and_the_drive_that_it_is_given():
    constants = {"mass": 2.0, "stiffness": 50.0, "damping": 12.0, "amplitude": 70, "frequency": 9}
    model = sz.load("forced_oscillator").with_parameters(**constants)
    assert model.dissipation([0, 0])[1, 1] == pytest.approx(12, rel=1e-10)
    assert model.force_period() == pytest.approx(2 * np.pi / 9, rel=1e-10)
    truth = sz.system("forced_oscillator", **constants).flow([1.0, 3.0], 0.02, t=40.0)
    assert_close(model([1.0, 3.0], t=40.0), truth, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("pendulum", {"mass": -1.0}, r"mass = -1 is outside the model's limits \(above 0\)"),
        ("henon_heiles", {"coupling": 0.0}, "any value but 0"),
        ("damped_oscillator", {"damping": 2.1}, r"damping / mass\^0.5 / stiffness\^0.5 = 2.1"),
    ],
)
def test_a_constant_out_of_range_is_refused_or_gives_nan(name, values, message):
    model = sz.load(name)
    x, u = np.full(model.dim, 0.1), np.zeros(1) if model.input_count else None
    with pytest.raises(sz.OutsideLimitsError, match=message):
        model.with_parameters(**values)
    with pytest.raises(sz.OutsideLimitsError, match=message):
        model(x, u=u, parameters=values)
    assert np.isnan(jax.jit(lambda values: model(x, u=u, parameters=values))(values)).all()


def test_the_family_finds_a_double_pendulums_ratios_from_fifty_pairs():
    family = sz.load("p_sympnet.double_pendulum.family")
    truth = sz.system("double_pendulum", mass2=0.6, length2=1.7)
    data = truth.sample(50, 0.1, region="orbits_low")
    model = sz.fit(family, data, estimate=["mass2", "length2"], freeze="*").model
    assert model.parameters == pytest.approx(truth.parameters, rel=1e-3)
    assert model.card.similarity == family.card.similarity


def test_a_fine_tuned_checkpoint_may_break_the_symmetries_and_is_no_family():
    lopsided = sz.System(
        state_names=("q", "p"),
        hamiltonian=lambda x: x @ x / 2 + 0.1 * x[0] ** 3 + 0.1 * x[1] ** 3,
        regions={"box": sz.Box(-1, 1)},
    )
    result = sz.fit(sz.load("pendulum"), lopsided.sample(200, 0.25), iterations=30)
    assert result.validation_mse < 1e-10
    assert not result.model.card.series
    with pytest.raises(sz.OutsideLimitsError, match="only 1"):
        result.model.with_parameters(length=2.0)


def test_list_and_info_show_the_parameters():
    listed = CliRunner().invoke(app, ["list", "p_sympnet.pendulum"]).stdout
    assert "takes gravity, mass, length" in listed
    assert "1 (above 0)" in CliRunner().invoke(app, ["info", "pendulum"]).stdout
