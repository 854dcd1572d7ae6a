import numpy as np

import sympzoo as sz
from sympzoo.models import guard
from sympzoo.models.limits import Ellipsoid
from sympzoo.models.pair import Drive
from sympzoo.training.trimming import probes_within, without


def test_a_cut_lies_halfway_from_the_data_to_a_bad_state():
    disc = sz.Limits(ellipsoids=(Ellipsoid.of(np.array([5.0, 0.0]), np.eye(2) / 10),))
    square = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) + np.array([5.0, 0.0])
    in_a_hole, outside = [5.1, 0.0], [10.0, 0.5]
    limits = without(disc, np.array([in_a_hole, outside]), keeping=square)
    card = sz.create("p_sympnet", 2).with_limits(limits).card
    states = np.array([[7.99, 3.0], [8.01, 3.0], [-4.9, 0.0], in_a_hole])
    assert guard.inside(card, states, None, Drive()).tolist() == [True, False, True, True]


def test_no_state_within_the_limits_of_a_fit_takes_a_wild_step():
    system = sz.system("double_pendulum")
    data = system.sample(500, 0.1)
    model = sz.fit(sz.create("p_sympnet", 4), data, iterations=200).model
    limits, pairs = model.card.limits, data.pairs()
    uncut = model.with_limits(sz.Limits(states=limits.states, ellipsoids=limits.ellipsoids[:1]))

    def worst(model):
        x = probes_within(model.card, pairs.x, seed=1)
        return np.abs(model(x, 0.1) - system.flow(x, 0.1)).max()

    longest_move = np.abs(pairs.x_next - pairs.x).max()
    assert worst(model) < longest_move < worst(uncut) / 3
    assert sz.evaluate(model, data).outside == 0


def test_a_tame_model_keeps_its_one_ellipsoid():
    data = sz.system("henon_heiles").sample(200, 0.1)
    model = sz.fit(sz.create("p_sympnet", 4, layers=8, degree=3), data, iterations=30).model
    assert len(model.card.limits.ellipsoids) == 1
