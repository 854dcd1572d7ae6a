"""Models of the multi-arm pendulum rig, fitted to its builders' measurements."""

from pathlib import Path

import numpy as np

from sympzoo.data.csv import read_csv
from sympzoo.data.dataset import Dataset
from sympzoo.factory import create
from sympzoo.models.model import Model
from sympzoo.recipes.recipe import Recipe
from sympzoo.training.fitting import fit
from sympzoo.training.limits.builder import fit_limits
from sympzoo.training.scoring.evaluation import evaluate
from sympzoo.training.scoring.forecasting import forecast

FORECAST_SECONDS = 2.0
_USUAL_WINDOW = 400  # About what `fit` chooses for a noisy recording.


class RigRecipe(Recipe, frozen=True, kw_only=True):
    """Its data folder holds `pendulum_rig/<arms>_train.csv` and `<arms>_validation.csv`."""

    arms: str
    target: float | None = None
    credit: str = (
        "Measured by K. Kaheman, U. Fasel, J. J. Bramburger, B. Strom, J. N. Kutz and "
        "S. L. Brunton, The Experimental Multi-Arm Pendulum on a Cart, arXiv:2205.06231. "
        "Data: github.com/dynamicslab/MultiArm-Pendulum, MIT licence, (c) 2022 dynamicslab."
    )

    def file(self, data_folder: Path | None, part: str) -> Path:
        return Path(data_folder or "", "pendulum_rig", f"{self.arms}_{part}.csv")

    def missing(self, data_folder: Path | None) -> str | None:
        for part in ("train", "validation"):
            if data_folder is None or not self.file(data_folder, part).is_file():
                return f"it needs {self.file(None, part)}, in a folder given with `data=`"
        return None

    def train(self, data_folder: Path | None) -> Model:
        data = read_csv(self.file(data_folder, "train"))
        return fit(create(self.architecture, data.dim, **self.options), data, **self.fit).model

    def limited(self, model: Model, data_folder: Path | None) -> Model:
        data = read_csv(self.file(data_folder, "train"))
        return fit_limits(model, data, window=self.fit.get("window", _USUAL_WINDOW))

    def measure_one_step(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        """The one-step error includes the noise of both measured rows."""
        return {"one_step_rms": evaluate(model, read_csv(self.file(data_folder, "validation"))).rms}

    def measure(self, model: Model, data_folder: Path | None) -> dict[str, float]:
        error = angle_rmse(model, read_csv(self.file(data_folder, "validation")))
        return self.measure_one_step(model, data_folder) | {"angle_rmse_of_2_s_forecasts": error}


def angle_rmse(model: Model, data: Dataset, warmup: int = 1) -> float:
    """The error of the angles, pooled over as many whole 2 s forecasts as follow the warm-up."""
    steps = round(FORECAST_SECONDS / data.dt[0])
    whole = data.only([slice(0, warmup + (len(data.t) - warmup) // steps * steps)])
    rmse = forecast(model, whole, steps=steps, warmup=warmup).rmse[: model.dim // 2]
    return float(np.sqrt(np.mean(rmse**2)))


RECIPES = [
    RigRecipe(
        architecture="phnn",
        system="single_pendulum_rig",
        arms="single",
        dt=0.01,
        options={"angles": [0], "width": 8, "damping": "network", "integrator": "rk4"},
        recommended=True,
    ),
    RigRecipe(
        architecture="phnn",
        system="double_pendulum_rig",
        arms="double",
        dt=0.005,
        options={
            "angles": [0, 1],
            "mass": "network",
            "width": 2,
            "energy": "quadratic",
            "damping": "constant",
            "integrator": "rk4",
        },
        fit={"window": 400},
        recommended=True,
    ),
]
