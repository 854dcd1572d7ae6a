"""The main job on measurements: fine-tune the pretrained pendulum, export it, and forecast."""

import numpy as np
import onnxruntime
from support import SHARED_DATA, needs_shared_data
from typer.testing import CliRunner

from sympzoo.cli import app

RIG = SHARED_DATA / "pendulum_rig"


@needs_shared_data
def test_onnxruntime_alone_forecasts_a_real_pendulum(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = str(RIG / "single_train.csv")
    for command in (
        ["fit", "p_sympnet.pendulum", data, "--state", "theta,omega", "-o", "rig"],
        ["export", "rig", "-o", "rig.onnx"],
    ):
        assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0

    # Nine forecasts of two seconds, each from one measured state.
    table = np.genfromtxt(RIG / "single_validation.csv", delimiter=",", names=True)
    measured, starts = np.column_stack([table["theta"], table["omega"]]), np.arange(0, 1601, 200)
    session, x, errors = onnxruntime.InferenceSession("rig.onnx"), measured[starts], []
    for step in range(1, 201):
        (x,) = session.run(None, {"x": x})
        errors.append(x[:, 0] - measured[starts + step, 0])
    rmse = np.sqrt(np.mean(np.square(errors)))
    print(f"angle RMSE {rmse:.4f} rad")
    assert rmse <= 0.03
