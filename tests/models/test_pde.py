"""The models on a grid: what holds for all weights, and the stiff steps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from support import assert_close, random_model, random_states, randomized

import sympzoo as sz
from sympzoo.models.pde import stencils
from sympzoo.models.pde.stiff import stiff_step
from sympzoo.models.weights import assign

POINTS, DT = 12, 0.02
seeds = st.integers(0, 2**16)


def matrix(taps, points=POINTS):
    reach = len(taps) // 2
    return sum(tap * np.roll(np.eye(points), j - reach, 1) for j, tap in enumerate(np.array(taps)))


def pde(seed=0, **options):
    return randomized(sz.create("pde_phnn", POINTS, **options), seed, size=0.1)


@pytest.mark.parametrize("points", [1, 7, 64])
@pytest.mark.parametrize("taps", [[2.0], [-900.0, 1801, -900], [3.0, -9, 15, -11, 4]])
def test_cyclic_reduction_inverts_a_stencil(taps, points):
    u = random_states(points)
    solve = jax.jit(
        lambda u: stencils.apply_factors(stencils.inverse_factors(np.array(taps), 11), u)
    )
    assert_close(solve(u), np.linalg.solve(matrix(taps, points), u), atol=1e-12)


@pytest.mark.parametrize("damping", ["learned", "conserving"])
@given(seed=seeds)
def test_operators_have_their_symmetry_and_sign(damping, seed):
    model = sz.create("pde_phnn", POINTS, inertia="learned", damping=damping, reach=2)
    inertia, structure, loss = map(matrix, randomized(model, seed, size=2.0).stencils())
    assert (inertia == inertia.T).all() and np.linalg.eigvalsh(inertia).min() > 0
    assert (structure == -structure.T).all()
    assert (loss == loss.T).all() and np.linalg.eigvalsh(loss).min() > -1e-12


@pytest.mark.parametrize("architecture", ["pde_phnn", "pde_baseline"])
@given(seed=seeds, shift=st.integers(1, POINTS - 1))
def test_a_step_commutes_with_shifts(architecture, seed, shift):
    model = randomized(sz.create(architecture, POINTS, force=["u", "t"]), seed, size=0.1)
    u = random_states(POINTS, seed=seed)
    moved = model(np.roll(u, shift), DT, t=0.3)
    assert_close(moved, np.roll(model(u, DT, t=0.3), shift), atol=1e-13)
    assert np.abs(moved - np.roll(u, shift)).max() > 1e-5


@given(seed=seeds)
def test_mass_is_kept_where_the_operators_keep_it(seed):
    model = pde(seed, inertia="learned", damping="conserving")
    path = np.asarray(sz.simulate(model, random_states(POINTS, seed=seed), DT / 10, steps=20))
    assert np.ptp(path.sum(1)) < 1e-12 < np.ptp(path[:, 0])


@given(seed=seeds)
def test_long_steps_keep_a_quartic_energy(seed):
    model = pde(seed, inertia="learned", damping=None, width=0)
    u = random_states(POINTS, seed=seed)
    assert abs(model.energy(model(u, 0.3)) - model.energy(u)) < 1e-13


@given(seed=seeds)
def test_long_steps_lower_a_quartic_potential(seed):
    model = pde(seed, structure=None, width=0)
    u = random_states(POINTS, seed=seed)
    assert model.potential(model(u, 0.05)) < model.potential(u)


@given(seed=seeds)
def test_the_budgets_follow_the_equation(seed):
    model = pde(seed, inertia=[-4, 9, -4], structure=[-3, 0, 3], force=["u", "x"], width=1)
    assign(model.scaling.scale, 3.0), assign(model.scaling.rate, 0.7)
    u = random_states(POINTS, seed=seed)
    inertia, structure, loss = map(matrix, model.stencils())
    dh, dv = (np.asarray(jax.grad(f)(u)) for f in (model.energy, model.potential))
    parts = np.linalg.solve(inertia, np.stack([structure @ dh, loss @ dv, model.force(u)], 1))
    speed = parts @ [1, -1, 1]
    assert_close(model.vector_field(u), speed, atol=1e-10)
    energy, potential = model.energy_budget(u), model.potential_budget(u)
    for budget, gradient in (energy, dh), (potential, dv):
        assert_close(budget[1:], [gradient @ speed, *gradient @ parts], atol=1e-9)
    assert abs(energy.exchanged) < 1e-10 and potential.dissipated >= 0


def linear_step(taps, stages):
    taps = jnp.array(taps)

    def step(u, h):
        field = lambda z, share: stencils.apply(taps, z)  # noqa: E731
        return stiff_step(field, jnp.ones(1), taps, u, h, stages=stages)

    return jax.jit(step)


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_stiff_steps_have_their_order_and_stay_stable(stages):
    taps, u = [0.5, -2.0, 1.5], random_states(POINTS)
    step = linear_step(taps, stages)
    long, short = (np.abs(step(u, h) - expm(h * matrix(taps)) @ u).max() for h in (0.06, 0.03))
    assert np.log2(long / short) == pytest.approx(2 * stages + 1, abs=0.25)
    # 50 times the longest stable Euler step.
    assert np.linalg.norm(step(u, 25.0)) < np.linalg.norm(u)


def test_a_step_takes_memory_and_work_in_proportion_to_the_grid():
    def cost(points):
        model = sz.create("pde_phnn", points, inertia="learned", width=0, degree=2)
        compiled = jax.jit(lambda u: model(u, DT)).lower(np.zeros(points)).compile()
        return np.array(
            [compiled.cost_analysis()["flops"], compiled.memory_analysis().temp_size_in_bytes]
        )

    assert (cost(2048) < 10 * cost(256)).all()


def test_a_learned_force_repeats_on_a_longer_grid():
    model, u = pde(force=["x"]), random_states(POINTS)
    longer = model.with_points(2 * POINTS)
    assert_close(longer.force(np.tile(u, 2)), np.tile(model.force(u), 2), atol=1e-14)
    with pytest.raises(sz.SympzooError, match="repeats every 12 points"):
        model.with_points(POINTS + 1)


def test_a_new_force_is_in_the_users_units():
    model, u = pde(inertia=[5.0], spacing=0.5, force=["t"]), random_states(POINTS)
    assign(model.scaling.scale, 3.0), assign(model.scaling.shift, 1.0)
    forced = model.with_force(lambda u, x, t: u * x + t).vector_field(u, 2.0)
    push = (u * 0.5 * np.arange(POINTS) + 2.0) / 5.0
    assert_close(forced - model.with_force(None).vector_field(u), push, atol=1e-13)


@pytest.mark.parametrize("rest", [None, 0.2])
def test_a_constant_force_is_settled_without_changing_the_motion(rest):
    model, u = pde(structure=None, force=["x"], rest=rest, width=0), random_states(3, POINTS)
    settled = model.settled(sz.Dataset.from_pairs(u, u, DT).pairs())
    assert_close(settled.vector_field(u), model.vector_field(u), atol=1e-13)
    if rest is None:
        assert abs(settled.force(u).mean()) < 1e-14
    else:
        assert np.abs(settled.with_force(None).vector_field(np.full(POINTS, rest))).max() < 1e-14


@pytest.mark.parametrize(("times", "limited"), [([0, 1, 2], True), (range(0, 100, 7), False)])
def test_a_periodic_force_has_no_time_limit_once_a_period_is_seen(times, limited):
    assert pde(force=["t"], force_period=10).covers_all_times(np.array(times)) != limited


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inertia": [1, 1, 1]}, "positive definite"),
        ({"inertia": [0.1, 1, 0.2]}, "symmetric"),
        ({"structure": [1, 0, 1]}, "skew"),
        ({"damping": [1, -2, 1]}, "semi-definite"),
        ({"damping": [1, 1]}, "odd number"),
        ({"force": ["y"]}, "force"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sz.SympzooError, match=message):
        random_model("pde_phnn", **options)
