"""Models saved by earlier versions, which must load and step as they did then.

Never rewrite a fixture. To add one for a new architecture or format: python tests/test_fixtures.py
"""

import json

import jax
import pytest
from support import ROOT, assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.cards.card import FORMAT_VERSION

FIXTURES = ROOT / "tests" / "fixtures"
CURRENT = FIXTURES / f"format-{FORMAT_VERSION}"


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*/step.json")), ids=lambda p: p.parent.name
)
def test_a_saved_model_still_takes_the_same_step(path):
    step = json.loads(path.read_text())
    result = sz.load(path.parent)(step["x"], step["dt"], t=0.0, u=step.get("u"))
    assert_close(result, step["x_next"], atol=1e-13)


def test_every_architecture_has_a_fixture():
    assert {folder.name for folder in FIXTURES.glob("*/*")} >= set(sz.list_architectures())


def test_a_fitted_model_keeps_its_limits_parameters_and_outputs():
    ring = sz.load(FIXTURES / "format-2" / "one_orbit")
    with pytest.raises(sz.OutsideLimitsError):
        ring([0.0, 0.0])
    box = sz.load(FIXTURES / "format-2" / "grey_box").with_parameters(k=3.0)
    assert_close(box.output([0.5, 0.0]), [1.5], atol=1e-15)


def others():
    """Models whose cards hold what those of new architectures lack, each with a step's start."""
    orbit = sz.system("pendulum").trajectories([[1.0, 0.0]], 0.1, steps=200)
    terms = {"energy": "(p^2 + k*q^2)/2", "output": "k*q", "friction": "coulomb"}
    return {
        "one_orbit": (sz.fit(sz.create("p_sympnet", 2, layers=6), orbit).model, [1.0, 0.0], None),
        "family": (sz.load("pendulum").with_parameters(length=0.3), [1.0, 0.0], None),
        "grey_box": (sz.create("phnn", 2, inputs=1, parameters={"k": 2}, **terms), [1, 1], [0.5]),
    }


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    CURRENT.mkdir(exist_ok=True)
    blank = {n: (random_model(n), random_states(4).tolist(), None) for n in sz.list_architectures()}
    for name, (model, x, u) in (blank | others()).items():
        if not any(FIXTURES.glob(f"*/{name}")):
            dt = model.card.dt or 0.013
            step = {"x": x, "dt": dt, "u": u, "x_next": model(x, dt, t=0.0, u=u).tolist()}
            (sz.save(model, CURRENT / name) / "step.json").write_text(json.dumps(step) + "\n")
