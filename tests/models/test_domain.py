import itertools

import jax
import numpy as np
import pytest
from support import assert_close

import sympzoo as sz
from sympzoo.models.cards.domain import Domain
from sympzoo.models.cards.limits import ExpectedError
from sympzoo.models.cards.shapes import Box, Ellipsoid, PolynomialRegion
from sympzoo.models.pair import Drive
from sympzoo.models.running import guard


def ring(width):
    """|q² + p² − 1| ≤ width."""
    axes = np.array([[-1, 0, 0, 1, 0, 1]]) / width
    return PolynomialRegion(centre=(0.0, 0.0), scale=(1.0, 1.0), degree=2).with_axes(axes)


@pytest.mark.parametrize(("degree", "circles"), [(1, ()), (3, ()), (6, ()), (4, (1,))])
def test_monomials_come_in_the_order_that_saved_cards_rely_on(degree, circles):
    region = PolynomialRegion(centre=(1, 0, 0), scale=(2, 1, -1), circles=circles, degree=degree)
    x = np.random.default_rng(0).normal(size=(2, 5, 3))
    a, b, c = (x[..., 0] - 1) / 2, x[..., 1], -x[..., 2]
    z = [a, np.sin(b), c, np.cos(b)] if circles else [a, b, c]
    expected = [
        np.prod([np.ones_like(a), *factors], axis=0)
        for size in range(degree + 1)
        for factors in itertools.combinations_with_replacement(z, size)
    ]
    for monomials in (region.monomials, jax.jit(region.monomials)):
        assert_close(monomials(x), np.stack(expected, axis=-1), rtol=1e-13)


def test_samples_find_a_ring_that_chance_would_miss():
    domain = Domain(Box(intervals=((-2, 2), (-2, 2))), (ring(1e-6),))
    x = domain.sample(1000, np.random.default_rng(0))
    heights = (np.sum(x**2, axis=1) - 1) / 1e-6
    assert len(x) == 1000 and np.abs(heights).max() <= 1
    assert_close(heights.std(), 3**-0.5, rtol=0.15)


def test_an_empty_domain_has_no_samples():
    domain = Domain(Box(intervals=((2, 3), (2, 3))), (ring(0.1),))
    assert domain.sample(10, np.random.default_rng(0)).shape == (0, 2)


def test_the_interval_of_an_angle_repeats_after_every_turn():
    domain = Domain(Box(intervals=((2.5, 3.5), (-1, 1))), angles=(0,))
    x = np.array([[3.0, 0], [-3.0, 0], [3 + 8 * np.pi, 0], [0.0, 0], [3.0, 2 * np.pi]])
    assert domain.contains(x).tolist() == [True, True, True, False, False]


def test_limits_in_other_units_admit_the_same_steps():
    limits = sz.Limits(
        dt=(0.1, 0.3),
        states=((-1.0, 0.8), (-0.7, 2.0)),
        shapes=(ring(0.6), Ellipsoid(centre=(0.2, 0.0), axes=((0.9, 0.3),))),
        inputs=((0.0, 1.0),),
        time=(-0.5, 1.0),
        error=ExpectedError(typical=(1.0, 1.0), worst=(2.0, 3.0), method=""),
    )
    state, time, inputs = np.array([-3.0, 0.5]), 7.0, np.array([-2.0])
    converted = limits.in_units(state, time, inputs)
    before, after = (
        sz.create("phnn", 2, inputs=1).with_limits(e).card for e in (limits, converted)
    )
    rng = np.random.default_rng(0)
    x, u, t, dt = (rng.uniform(-1.2, 1.2, (50_000, *shape)) for shape in ((2,), (1,), (), ()))
    expected = guard.inside(before, x, dt, Drive(t, u))
    assert expected.sum() > 100
    assert (
        guard.inside(after, state * x, time * dt, Drive(time * t, inputs * u)) == expected
    ).all()
    assert converted.error.worst == (6.0, 1.5)


@pytest.mark.parametrize(
    "limits",
    [
        sz.Limits(shapes=(ring(1.0),)),
        sz.Limits(shapes=(PolynomialRegion(centre=(0,) * 4, scale=(1,) * 4, degree=16),)),
        sz.Limits(angles=(4,)),
    ],
)
def test_limits_for_another_model_are_refused(limits):
    with pytest.raises(sz.SympzooError, match="do not describe 4 states"):
        sz.create("p_sympnet", 4).with_limits(limits)
