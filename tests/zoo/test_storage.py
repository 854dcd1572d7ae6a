import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_model

import sympzoo as sz
from sympzoo import storage
from sympzoo.models import Model
from sympzoo.models.weights import assign, weights_hash


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model = random_model("p_sympnet", 2, layers=2)
    limits = sz.Limits(dt=(0.1, 0.1), states=((-1.0, 1.0), None))
    model = model.with_card(dt=0.1, limits=limits, errors={"rms": 1e-3})
    model = model.with_card(weights_hash=weights_hash(model))
    return sz.save(model, tmp_path_factory.mktemp("original") / "model")


@pytest.fixture
def saved(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "model"))


def edit_card(folder, **changes):
    card = folder / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))


def test_figures_are_dropped_when_the_weights_change(saved):
    model = sz.load(saved)
    assert model.card.errors == {"rms": 1e-3}
    assign(model.slopes, 0.5)
    assert model.card.errors == {}
    assert sz.load(sz.save(model, saved, overwrite=True)).card.errors == {}
    assert len(list(saved.glob("weights-*"))) == 1


def test_nothing_is_replaced_unasked(saved, tmp_path):
    model = sz.load(saved)
    with pytest.raises(sz.SympzooError, match="already exists"):
        sz.save(model, saved)
    with pytest.raises(sz.SympzooError, match="not a saved model"):
        sz.save(model, tmp_path, overwrite=True)


@pytest.mark.parametrize("failing_rename", [1, 2])
@pytest.mark.parametrize("replacing", [True, False])
def test_a_save_that_fails_leaves_what_was_there(saved, monkeypatch, failing_rename, replacing):
    before, rename, calls = weights_hash(sz.load(saved)), Path.replace, []

    def full_disk(source, target):
        calls.append(target)
        if len(calls) == failing_rename:
            raise OSError("No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(OSError, match="No space"):
        sz.save(random_model("g_sympnet"), saved if replacing else saved / "../new", overwrite=True)
    assert weights_hash(sz.load(saved)) == before
    assert [path.name for path in saved.parent.iterdir()] == ["model"]


def test_a_kill_at_any_rename_or_removal_leaves_the_old_model_or_the_new(saved, monkeypatch):
    old, new, moments = sz.load(saved), random_model("g_sympnet"), []

    def watched(function):
        def call(*arguments, **options):
            moments.append(shutil.copytree(saved, saved.with_name(f"moment{len(moments)}")))
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", watched(Path.replace))
        patch.setattr(shutil, "rmtree", watched(shutil.rmtree))
        sz.save(new, saved, overwrite=True)
    assert {weights_hash(sz.load(each)) for each in moments} == set(map(weights_hash, (old, new)))


@pytest.mark.parametrize("overwrite", [True, False])
def test_saves_at_once_leave_one_whole_model(tmp_path, overwrite):
    models, folder = [random_model("p_sympnet", 2, seed, layers=1) for seed in range(4)], tmp_path
    with ThreadPoolExecutor(4) as pool:
        saves = [pool.submit(sz.save, m, folder / "model", overwrite=overwrite) for m in models]
    errors = [each.exception() for each in saves]
    winners = [weights_hash(m) for m, error in zip(models, errors, strict=True) if not error]
    assert len(winners) == (4 if overwrite else 1)
    assert all("already exists" in str(error) for error in filter(None, errors))
    assert weights_hash(sz.load(folder / "model")) in winners


def test_a_save_waits_for_another_process(saved):
    hold = "import filelock, sys\nwith filelock.FileLock(sys.argv[1]): print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    new = random_model("p_sympnet", 2, layers=1)
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([sys.executable, "-c", hold, saved / storage.LOCK_FILE], **pipes) as other,
    ):
        other.stdout.readline()
        save = pool.submit(sz.save, new, saved, overwrite=True)
        with pytest.raises(TimeoutError):
            save.result(timeout=1)
        other.communicate(b"\n")
    assert weights_hash(sz.load(save.result())) == weights_hash(new)


def test_a_load_that_a_save_overtakes_gives_the_new_model(saved, monkeypatch):
    new, read_card = random_model("g_sympnet"), storage.read_card

    def overtaken(folder):
        card = read_card(folder)
        monkeypatch.undo()
        sz.save(new, saved, overwrite=True)
        return card

    monkeypatch.setattr(storage, "read_card", overtaken)
    assert weights_hash(sz.load(saved)) == weights_hash(new)


class WithStockLayer(Model):
    def __init__(self, config, *, draw):
        super().__init__(config, draw=draw)
        self.layer = nnx.Linear(config.dim, config.dim, rngs=nnx.Rngs(0))
        self.order = nnx.Variable(jax.numpy.arange(config.dim, dtype="int32"))

    def step(self, z, h, drive):
        return z + h * self.layer(z)[self.order[...]]


def test_each_array_keeps_its_dtype(tmp_path, monkeypatch):
    monkeypatch.setattr(storage.ARCHITECTURES, "entries", dict(storage.ARCHITECTURES.entries))
    sz.register_architecture("stock", WithStockLayer, "a stock layer")
    model = random_model("stock", 2)
    assert weights_hash(sz.load(sz.save(model, tmp_path / "model"))) == weights_hash(model)
    wide = sz.load(tmp_path / "model", dtype="float64")
    assert (wide.layer.kernel.dtype, wide.order.dtype) == (np.float64, np.int32)

    model.layer = nnx.Linear(2, 2, param_dtype=np.float16, rngs=nnx.Rngs(0))
    with pytest.raises(sz.SympzooError, match="is float16"):
        sz.save(model, tmp_path / "half")


def test_an_export_to_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def half_copy(source, target):
        Path(target).write_bytes(Path(source).read_bytes()[:100])
        raise OSError("No space left on device")

    (path := tmp_path / "step.onnx").write_text("old")
    monkeypatch.setattr(shutil, "copyfile", half_copy)
    with pytest.raises(OSError, match="No space"):
        sz.export.to_onnx(random_model("p_sympnet", 2, layers=1), path, dt=0.1, overwrite=True)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_float64_weights_are_narrowed_only_on_request(saved):
    with jax.enable_x64(False):
        with pytest.raises(sz.SympzooError, match="jax_enable_x64"):
            sz.load(saved)
        model = sz.load(saved, dtype="float32")
    assert model.dtype == np.float32
    assert model.card.errors == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3, "novelty": 1}, "format 3.*Upgrade"),
        ({"novelty": 1}, "unknown field `novelty`"),
        ({"architecture": "os:system"}, "Unknown architecture"),
        ({"settings": {"dim": 2, "layers": 3}}, r"directions has shape \(2, 2\), not \(3, 2\)"),
        ({"settings": {"dim": 2, "layers": 10**9}}, "<= 8192"),
        ({"weights_hash": "../../elsewhere"}, "no valid weights_hash"),
        ({"state_names": ["q"]}, "2 different state names"),
        ({"limits": {"states": [None] * 3}}, "do not describe 2 states"),
    ],
)
def test_a_wrong_card_is_named(saved, changes, message):
    edit_card(saved, **changes)
    with pytest.raises(sz.SympzooError, match=message):
        sz.load(saved)


@pytest.mark.parametrize("damage", ["truncate", "delete", "swap", "link"])
def test_damaged_weights_are_refused(saved, tmp_path, damage):
    (weights,) = saved.glob("weights-*")
    chunk = weights / "scaling.shift" / "0"
    if damage == "truncate":
        chunk.write_bytes(chunk.read_bytes()[:5])
    elif damage == "delete":
        (weights / "slopes" / "0.0").unlink()
    elif damage == "swap":
        shutil.copy(weights / "scaling.scale" / "0", chunk)
    else:
        chunk.symlink_to(chunk.rename(tmp_path / "outside"))
    with pytest.raises(sz.SympzooError, match="damaged"):
        sz.load(saved)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=5,
)


@settings(max_examples=120)
@given(choice=st.data(), value=json_values)
def test_any_edit_of_a_card_loads_or_gives_a_clear_error(original, tmp_path, choice, value):
    folder = Path(shutil.copytree(original, tmp_path / "fuzzed", dirs_exist_ok=True))
    card = json.loads((folder / "card.json").read_text())
    part = choice.draw(st.sampled_from([card, card["settings"], card["limits"]]))
    part[choice.draw(st.sampled_from(sorted(part)))] = value
    text = json.dumps(card).encode()
    (folder / "card.json").write_bytes(text[: choice.draw(st.sampled_from([None, None, 50]))])
    try:
        assert weights_hash(sz.load(folder)) == weights_hash(sz.load(original))
    except sz.SympzooError as error:
        assert len(str(error)) > 20
