import dataclasses

import pytest

import sympzoo as sz
from sympzoo.training import snapshots
from sympzoo.training.solvers import search


class Killed(BaseException):
    pass


def test_a_killed_fit_goes_on_from_its_snapshot(tmp_path, monkeypatch):
    model, data = sz.create("p_sympnet", 2, layers=6), sz.system("pendulum").sample(100, 0.1)
    folder, record, errors = tmp_path / "snapshots", search.Search._record, []

    def record_then_die(self, *arguments):
        if len(self.history) == 21:
            patch.setattr(snapshots, "SECONDS_BETWEEN_SNAPSHOTS", 0)
        record(self, *arguments)
        errors.append(self.score.mse)
        if len(self.history) == 22:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(search.Search, "_record", record_then_die)
        sz.fit(model, data, iterations=30, snapshots=folder)

    resumed = sz.fit(model, data, iterations=30, snapshots=folder)
    assert resumed.history[0].validation_mse == pytest.approx(errors[-1])
    assert len(resumed.history) == 10


def pushed(strength=1.0):
    return sz.create("phnn", 2, energy="quadratic", inputs=1, force=lambda x, t: strength * x[0])


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    pairs = sz.system("damped_oscillator").sample(20, 0.1).pairs()
    data = sz.Dataset.from_pairs(pairs.x, pairs.x_next, 0.1, u=0.01 * pairs.x[:, 0])
    job = {"model": pushed(), "data": data, "snapshots": tmp_path_factory.mktemp("fit") / "kept"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots, "SECONDS_BETWEEN_SNAPSHOTS", 0)
        sz.fit(**job, iterations=0)
    return job


@pytest.mark.parametrize("column", ["t", "x", "dt", "u"])
def test_a_snapshot_is_refused_for_other_data(snapshot, column):
    data = dataclasses.replace(snapshot["data"], **{column: 2 * getattr(snapshot["data"], column)})
    with pytest.raises(sz.SympzooError, match="differs in its data"):
        sz.fit(**snapshot | {"data": data})


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda: {"seed": 1}, "seed"),
        (lambda: {"penalty": 0.5}, "penalty"),
        (lambda: {"validation": 0.3}, "validation"),
        (lambda: {"window": 1}, "window"),
        (lambda: {"freeze": "damping"}, "frozen"),
        (lambda: {"model": pushed(2.0)}, "given functions"),
        (lambda: {"model": pushed().with_integrator("rk4")}, "model"),
    ],
)
def test_a_snapshot_is_refused_for_another_fit(snapshot, change, name):
    with pytest.raises(sz.SympzooError, match=f"differs in its {name}"):
        sz.fit(**snapshot | change())


def test_a_snapshot_goes_on_with_a_larger_budget(snapshot):
    assert sz.fit(**snapshot | {"model": pushed()}, iterations=1).history[-1].number == 1
