"""`track`, and the blocks and layouts in which many states run."""

import jax
import numpy as np
import pytest
from support import assert_close, random_model, random_states
from typer.testing import CliRunner

import sympzoo as sz
from sympzoo.cli import app
from sympzoo.data.ensemble import read_ensemble
from sympzoo.models.pair import Drive
from sympzoo.models.running import blocks, rollout
from sympzoo.models.running.layer_loop import laid_out_for
from sympzoo.models.weights import assign


@pytest.fixture(scope="module")
def flight():
    """The flow of H = p²/2, in which q grows by p at each step, until it is beyond 10."""
    model = sz.create("p_sympnet", 2, layers=1, degree=3)
    assign(model.directions, [0.0, 1.0])
    assign(model.slopes, [0.0, 1.0, 0.0])
    return model.with_card(dt=1.0, limits=sz.Limits(dt=(1.0, 1.0), states=((-10.0, 10.0), None)))


@pytest.fixture
def small_blocks(monkeypatch):
    """Three calls of two blocks of 16 for 70 states, and legs of five steps."""
    monkeypatch.setattr(blocks, "block_size", lambda model: 16)
    monkeypatch.setattr(blocks, "_BLOCKS_IN_A_CALL", 2)
    monkeypatch.setattr(rollout, "STEPS_IN_A_LEG", 5)


@pytest.mark.parametrize("batch", [(), (0,), (3,), (70,), (7, 10)])
@pytest.mark.parametrize("every", [None, 2, 12])
def test_each_state_runs_until_it_leaves_the_limits(flight, small_blocks, batch, every):
    speed = np.random.default_rng(0).integers(1, 32, batch) / 8
    run = sz.track(flight, np.stack([0 * speed, speed], -1), steps=24, every=every)
    survived = np.minimum(24, np.floor(10 / speed) + 1)
    np.testing.assert_array_equal(run.survived, survived)
    assert_close(run.final, np.stack([survived * speed, speed], -1))
    if every:
        steps = np.arange(0, 25, every).reshape(-1, *[1] * len(batch))
        expected = np.where(steps <= survived, steps * speed, np.nan)
        assert_close(run.path[..., 0], expected, equal_nan=True)
    else:
        assert run.path is None


def test_a_state_that_overflows_spoils_no_other(flight):
    run = sz.track(flight, [[0, 1e308], [0, 1]], steps=5, extrapolate=True)
    assert run.survived.tolist() == [1, 5]
    assert_close(run.final, [[1e308, 1e308], [5, 1]])


def test_lost_states_cost_nothing_more(flight):
    assert (sz.track(flight, np.ones((1000, 2)), steps=10**15).survived == 10).all()


def test_it_runs_under_jit(flight):
    run = jax.jit(lambda x: sz.track(flight, x, steps=8, every=4))(np.array([[0, 1.0], [0, 3]]))
    assert run.survived.tolist() == [8, 4]
    assert_close(run.path[..., 0], [[0, 0], [4, 12], [8, np.nan]], equal_nan=True)


def test_a_step_that_no_state_may_take_is_an_error(flight):
    with pytest.raises(sz.OutsideLimitsError, match=r"dt = 0.5"):
        sz.track(flight, np.zeros((3, 2)), 0.5, steps=4)
    assert sz.track(flight, [0, 0], [1.0, 0.5], steps=4).survived.tolist() == [4, 0]


def test_each_state_has_its_own_step_time_inputs_and_parameters(small_blocks):
    def force(x, t, *, push):
        return push * jax.numpy.sin(t)

    options = {"force": force, "parameters": {"push": 1.0}, "integrator": "rk4"}
    model = random_model("phnn", 2, inputs=1, smooth_inputs=True, **options)
    x, u = random_states(7, 10, 2), random_states(7, 7, 1, 1, seed=1)
    dt, t0, push = 0.1 + random_states(10) / 9, random_states(7, 1), random_states(7, 10, seed=2)
    run = sz.track(model, x, dt, steps=6, t0=t0, u=u, parameters={"push": push})
    for i in range(6):
        x = model(x, dt, t=t0 + i * dt, u=u[i], u_next=u[i + 1], parameters={"push": push})
    assert_close(run.final, x, atol=1e-14)


@pytest.mark.parametrize("k", [0.3, np.linspace(0, 1, 70)], ids=["shared", "one for each"])
def test_weights_may_be_a_series_in_a_parameter(small_blocks, k):
    model = random_model("p_sympnet", 2, layers=3, parameters={"k": (0.0, 1.0)}, series={"k": 2})
    x, given = random_states(70, 2), {"parameters": {"k": k}}
    expected = model(model(x, 0.1, **given), 0.1, **given)
    assert np.abs(expected - model(model(x, 0.1), 0.1)).max() > 1e-4
    assert_close(sz.track(model, x, 0.1, steps=2, **given).final, expected, atol=1e-14)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("p_sympnet", {"symmetric": True}),
        ("p_sympnet", {"even": True, "rest": [0, 0, 0, 0]}),
        ("p_sympnet", {"bounded": True}),
        ("volnet", {}),
        ("fourier_sympnet", {}),
        ("g_sympnet", {}),
    ],
)
def test_layers_laid_out_for_a_platform_take_the_same_step(architecture, options, platform):
    model = random_model(architecture, layers=2, **options)
    step = jax.vmap(lambda x, dt: model.advance(x, dt, Drive()))
    x, dt = random_states(5, 4), 0.1 + random_states(5) / 9

    def both(x, dt):
        with laid_out_for(platform):
            laid_out = step(x, dt)
        return laid_out, step(x, dt)

    assert_close(*jax.jit(both)(x, dt), atol=1e-13)


def test_the_command_writes_each_states_end_and_count(flight, tmp_path):
    sz.save(flight, tmp_path / "flight")
    (tmp_path / "beam.csv").write_text("p1;q1\n1;0\n4;0,5\n")
    arguments = ["track", tmp_path / "flight", tmp_path / "beam.csv", "--steps", 5]
    run = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert run.stdout.splitlines() == ["q1,p1,survived", "5.0,1.0,5", "12.5,4.0,3"]
    assert "1 of 2 states" in run.stderr


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "inf"])
def test_a_state_with_no_value_is_named_without_offering_to_take_it_as_missing(tmp_path, cell):
    (tmp_path / "beam.csv").write_text(f"q,p\n1,0\n{cell},2\n3,4\n")
    with pytest.raises(sz.SympzooError, match=r"line 3: q has no value\.$"):
        read_ensemble(tmp_path / "beam.csv", ["q", "p"])
