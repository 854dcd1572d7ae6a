import pytest

import sympzoo as sz
from sympzoo.training import search, snapshots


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
    with pytest.raises(sz.SympzooError, match="no snapshot of this model, data and seed"):
        sz.fit(model, data, seed=1, snapshots=folder)
