import json
import pickle
import shutil
from pathlib import Path

import pytest

import gkat
from gkat.atomic import write_folder
from gkat.data import demo
from gkat.runs.folder import FILES


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    accounts, transfers = demo.generate(6, seed=0)
    accounts.write_csv(folder / "n.csv")
    transfers.write_csv(folder / "e.csv")
    return gkat.read(nodes=folder / "n.csv", edges=folder / "e.csv", target=["status"])


@pytest.fixture(scope="module")
def model(data):
    return gkat.fit(data, epochs=2, settings={"label_inputs": True}, progress=False)


@pytest.fixture
def run(model, tmp_path):
    model.save(tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit_config(run, **changes):
    config = json.loads((run / "config.json").read_text()) | changes
    (run / "config.json").write_text(json.dumps(config, sort_keys=True))


def test_a_loaded_run_saves_whole_even_after_its_folder_is_gone(run, tmp_path):
    original, loaded = contents(run), gkat.load(run)
    shutil.rmtree(run)
    loaded.save(tmp_path / "copy")
    assert contents(tmp_path / "copy") == original
    assert set(original) == {n for n in FILES if "gkat-" not in n} - {"trials.csv", "folds.csv"}
    assert json.loads(original["config.json"])["format_version"] == 7


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(model, run):
    original = contents(run)
    (run / "notes.txt").write_bytes(b"mine")
    (run / "config.json").write_bytes(b"")
    with pytest.raises(gkat.InputError, match="already holds a run"):
        model.save(run)
    model.save(run, overwrite=True)
    assert contents(run) == original | {"notes.txt": b"mine"}


def test_another_programs_files_are_never_replaced(model, tmp_path):
    theirs = {"config.json": b'{"format_version": 1}', "model.safetensors": b"theirs"}
    write_folder(tmp_path, theirs)
    with pytest.raises(gkat.InputError, match="not part of a gkat run"):
        model.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == theirs


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes()[:-20]),
        lambda path: path.write_bytes(path.read_bytes()[:-9] + b"x" + path.read_bytes()[-8:]),
        lambda path: path.write_bytes(b"[]"),
    ],
    ids=["missing", "truncated", "one byte", "other JSON"],
)
def test_a_damaged_file_is_named(run, name, damage):
    damage(run / name)
    with pytest.raises(gkat.InputError, match=name):
        gkat.load(run)


def test_a_newer_format_asks_for_an_upgrade(run):
    edit_config(run, format_version=8)
    with pytest.raises(gkat.InputError, match=r"format_version 8.*Upgrade"):
        gkat.load(run)


def test_the_config_may_be_reformatted_but_not_changed(model, run):
    edit_config(run)
    assert gkat.load(run).metrics == model.metrics
    edit_config(run, seed=1)
    with pytest.raises(gkat.InputError, match="was edited"):
        gkat.load(run)


def test_a_pickle_is_never_opened(run, tmp_path):
    class Witness:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    (run / "model.safetensors").write_bytes(pickle.dumps(Witness()))
    with pytest.raises(gkat.InputError, match=r"model\.safetensors"):
        gkat.load(run)
    assert not (tmp_path / "unpickled").exists()


def test_scores_and_predictions_are_not_needed_to_predict(model, data, run, tmp_path):
    (run / "predictions.csv").unlink()
    (run / "metrics.json").write_text("{}")
    loaded = gkat.load(run)
    assert loaded.predict(data).equals(model.predict(data))
    for use in (lambda: loaded.metrics, lambda: loaded.save(tmp_path / "copy")):
        with pytest.raises(gkat.InputError, match=r"metrics\.json was missing or edited"):
            use()


def test_a_replaced_run_leaves_no_labels_behind_and_takes_no_file_of_the_users(data, run):
    (run / "trials.csv").write_bytes(b"patient,dose\n")
    gkat.fit(data, epochs=1, settings={"label_inputs": False}, progress=False).save(run, True)
    assert not (run / "known_labels.json").exists()
    assert (run / "trials.csv").read_bytes() == b"patient,dose\n"


def test_without_its_labels_a_run_predicts_only_when_told_to(model, data, run, tmp_path):
    (run / "known_labels.json").unlink()
    loaded = gkat.load(run)
    assert loaded.predict(data, "none").equals(model.predict(data, "none"))
    for use in (lambda: loaded.predict(data), lambda: loaded.save(tmp_path / "copy")):
        with pytest.raises(gkat.InputError, match=r"known_labels\.json was missing or edited"):
            use()
