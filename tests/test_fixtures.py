"""Models saved by earlier versions, which must load and step as they did then.

Never rewrite a fixture. To add one for a new architecture or format: python tests/test_fixtures.py
"""

import json

import jax
import pytest
from support import ROOT, assert_close, random_model, random_states

import sympzoo as sz
from sympzoo.models.card import FORMAT_VERSION

FIXTURES = ROOT / "tests" / "fixtures"
CURRENT = FIXTURES / f"format-{FORMAT_VERSION}"


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*/step.json")), ids=lambda p: p.parent.name
)
def test_a_saved_model_still_takes_the_same_step(path):
    step = json.loads(path.read_text())
    result = sz.load(path.parent)(step["x"], step["dt"], t=0.0)
    assert_close(result, step["x_next"], atol=1e-13)


def test_every_architecture_has_a_fixture():
    assert {folder.name for folder in FIXTURES.glob("*/*")} >= set(sz.list_architectures())


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    CURRENT.mkdir(exist_ok=True)
    for name in sz.list_architectures():
        if not any(FIXTURES.glob(f"*/{name}")):
            model, x = random_model(name), random_states(4)
            step = {"x": x.tolist(), "dt": 0.013, "x_next": model(x, 0.013, t=0.0).tolist()}
            (sz.save(model, CURRENT / name) / "step.json").write_text(json.dumps(step) + "\n")
