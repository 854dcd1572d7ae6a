"""The pretrained models. `sympzoo verify` and `sympzoo parity` sweep the weights of them all."""

import runpy

import pytest
from support import ROOT

import sympzoo as sz
from sympzoo import catalogue
from sympzoo.recipes.building import disagreements, find_recipes, is_built

RECIPES = find_recipes()
RECOMMENDED = [recipe for recipe in RECIPES if recipe.recommended and not recipe.missing(None)]


def test_every_checkpoint_comes_from_its_recipe():
    assert sorted(recipe.name for recipe in RECIPES) == sorted(sz.list_models())
    assert [recipe.name for recipe in RECIPES if not is_built(recipe, catalogue.ROOT)] == []


def test_each_system_has_one_recommended_model():
    assert sorted(recipe.system for recipe in RECOMMENDED) == sorted(sz.list_systems())


def test_the_checkpoints_are_under_ten_megabytes():
    assert sum(path.stat().st_size for path in catalogue.ROOT.rglob("*") if path.is_file()) < 1e7


@pytest.mark.parametrize("recipe", RECOMMENDED, ids=lambda recipe: recipe.name)
def test_a_recommended_model_has_the_one_step_error_on_its_card(recipe):
    assert disagreements(recipe, catalogue.ROOT, quick=True) == []


@pytest.mark.parametrize(
    "name", [recipe.name for recipe in RECIPES if recipe.long_run_steps == 1_000_000]
)
def test_the_proven_integrators_meet_their_targets(name):
    card = catalogue.read_card(catalogue.folder_of(name))
    errors, target = card.errors, card.recipe["target"]
    assert errors.get("one_step_relative", errors["one_step_rms"]) <= target
    assert errors["long_run_steps"] == 1_000_000
    if sz.system(card.system).period:  # A drive changes the energy, but must not make it drift.
        assert 0.9 < errors["energy_drift"] < 1.1
    else:
        assert errors["energy_error"] < 100 * target


def test_no_guard_lets_through_far_more_than_the_worst_error_of_its_region():
    cards = {name: catalogue.read_card(catalogue.folder_of(name)) for name in sz.list_models()}
    ratios = {
        name: card.errors.get("worst_within_guard", 0) / card.errors["one_step_worst"]
        for name, card in cards.items()
        if "one_step_worst" in card.errors
    }
    over = {name for name in ratios if ratios[name] > 10}
    assert over == {"p_sympnet.double_pendulum.family", "radial_sympnet.kepler"}  # As documented.


def test_the_table_of_models_is_current():
    table = runpy.run_path(ROOT / "docs" / "model_table.py")["table"]()
    assert (ROOT / "docs" / "reference" / "pretrained.md").read_text("utf-8").endswith(table)


def test_fine_tuning_beats_starting_afresh():
    changed = sz.system("double_pendulum", gravity=1.1)
    pretrained = sz.load("p_sympnet.double_pendulum")
    data, test = changed.sample(50, 0.1), changed.sample(1000, 0.1, seed=1)
    fresh = sz.create("p_sympnet", **pretrained.card.settings)
    tuned, afresh = (sz.evaluate(sz.fit(m, data).model, test).mse for m in (pretrained, fresh))
    assert tuned < afresh / 100


def test_a_loaded_model_trains_in_the_users_own_loop():
    example = runpy.run_path(str(ROOT / "examples" / "own_training_loop.py"))
    assert example["after"] < example["before"] / 10
    assert example["model"].card.errors == {}
