"""The run folders of each released format open whole, and do what they did. Never write them again.

`tests/stored/write.py` stores those of a new format. Only public interfaces are used here.
"""

import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gkat
from tests.stored.case import Case, command, counting_steps, flags

STORED = Path(__file__).parent / "stored"
FOLDERS = sorted(STORED.glob("format-*/*/"))
EXPLAINED = [own for own in FOLDERS if own.name in ("molecules", "paper", "multi-scale", "edges")]
# Processors round differently, and training carries that further than one prediction does.
PREDICTED, TRAINED = 2e-5, 5e-4

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def stored(wanted=lambda case: True):
    folders = [folder for folder in FOLDERS if wanted(Case.load(folder))]
    assert folders
    names = [f"{folder.parent.name}/{folder.name}" for folder in folders]
    return pytest.mark.parametrize("case", folders, ids=names, indirect=True)


@pytest.fixture
def case(request, tmp_path, monkeypatch):
    """The tests work in a copy, so that nothing can write to the stored folder."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "case"))
    return Case.load(".")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def read_json(path):
    return json.loads(Path(path).read_bytes())


def expected(name):
    return pl.read_parquet(f"expected/{name}.parquet")


def as_csv(table):
    return pl.read_csv(io.StringIO(table.write_csv()))


def assert_close(found, wanted, tolerance=PREDICTED):
    assert_frame_equal(found, wanted, abs_tol=tolerance, rel_tol=tolerance)


def by_node(explanation):
    """Rounding may swap nodes of equal weight."""
    return explanation.sort(explanation.columns[0])


def curves(metrics):
    """The learning curve of each model, as one table."""
    members = metrics.get("members", [metrics])
    return pl.concat(
        pl.DataFrame(member["history"]).with_columns(best=member["best_epoch"])
        for member in members
    )


@stored()
def test_it_predicts_embeds_and_explains_as_it_did(case):
    before = contents("run")
    model = gkat.load("run")
    assert model.settings.items() >= case.recorded["settings"].items()
    tables = case.tables(model)
    if case.node is not None:
        explanation = tables.pop("explain")
        assert explanation["weight"].abs().is_sorted(descending=True)
        assert_close(by_node(explanation), by_node(expected("explain")))
    for name, table in tables.items():
        assert_close(table, expected(name))
    assert contents("run") == before


@stored(lambda case: case.has_files and case.node is not None)
def test_the_commands_need_only_the_files(case, capsys):
    before, files = contents("run"), flags(case.files)
    jobs = {"predict": ("predict", files + flags(case.asked)), "embed": ("embed", files)}
    if case.new:
        jobs["predict-new"] = "predict", flags(case.new | case.asked)
    for name, (verb, words) in jobs.items():
        assert command(verb, "run", *words, "--out", f"{name}.csv") == 0
        assert_close(pl.read_csv(f"{name}.csv"), as_csv(expected(name)))

    capsys.readouterr()
    asked = {"top": 2, "json": True, "out": "picture.svg", "attention": True}
    named = ["--pair", *case.node] if isinstance(case.node, list) else ["--node", case.node]
    assert command("explain", "run", *files, *named, *flags(asked)) == 0
    nodes = json.loads(capsys.readouterr().out)["nodes"]
    weights = expected("explain")["weight"].head(2).to_list()
    assert [node["weight"] for node in nodes] == pytest.approx(weights, abs=PREDICTED)
    assert contents("run") == before


@pytest.mark.parametrize(
    "case", EXPLAINED, ids=lambda own: str(own.relative_to(STORED)), indirect=True
)
def test_it_gives_effects(case):
    effects = gkat.load("run").effects(case.data(), case.node)
    assert effects["effect"].abs().is_sorted(descending=True) and effects["effect"][0] != 0


def is_divisible(case):
    """Only the default model and kernel have this path, and not with types."""
    settings = case.recorded["settings"]
    return "fanout" in settings and not settings.get("typed") and "kernel" not in (case.fit or {})


@stored(is_divisible)
def test_it_predicts_the_same_layer_by_layer(case):
    """No graph fits in so little memory."""
    model = gkat.load("run", memory="1MB")
    assert_close(model.predict(case.data(), **case.asked), expected("predict"))


@stored(lambda case: not case.stop_at)
def test_saving_it_again_loses_nothing(case):
    model = gkat.load("run")
    model.save("again")
    again, old, new = gkat.load("again"), contents("run"), contents("again")
    assert again.metrics == model.metrics == read_json("run/metrics.json")
    assert again.settings == model.settings
    for name in old.keys() & {"predictions.csv", "trials.csv", "report.html"}:
        assert new[name] == old[name], name
    predictions = again.predict(case.data(), **case.asked)
    assert_close(predictions, expected("predict"))
    if not case.asked:
        assert_close(as_csv(predictions), pl.read_csv("run/predictions.csv"))
    if case.new:
        assert_close(again.predict(case.new_data(), **case.asked), expected("predict-new"))


@stored(lambda case: case.fit and not case.stop_at and not case.tuned)
def test_resuming_a_finished_run_does_nothing(case, capsys):
    before = contents("run")
    with counting_steps() as steps:
        assert case.train_in_python("run", resume=True).metrics == read_json("run/metrics.json")
        assert "\nDone " in capsys.readouterr().out
        if case.has_files:
            assert case.train_by_command("run", resume=True) == 0
            assert "\nDone " in capsys.readouterr().out
    assert not steps
    assert contents("run") == before


@stored(lambda case: case.stop_at)
@pytest.mark.parametrize("way", [Case.train_in_python, Case.train_by_command])
def test_a_stopped_run_resumes_to_the_same_end(case, way):
    with counting_steps() as steps:
        way(case, "run", resume=True)
    assert len(steps) == case.recorded["steps"]  # Starting afresh would take more.
    assert not Path("run/checkpoint.safetensors").exists()
    wanted = pl.read_csv("expected/resumed-predictions.csv")
    assert_close(pl.read_csv("run/predictions.csv"), wanted, TRAINED)
    assert_close(as_csv(gkat.load("run").predict(case.data())), wanted, TRAINED)
    history = curves(read_json("expected/resumed-metrics.json"))
    assert_close(curves(gkat.load("run").metrics), history, TRAINED)


@stored(lambda case: case.tuned)
def test_a_search_goes_on_from_its_trials(case):
    def durations():
        """These tell a trial that was kept from one that was run again."""
        lines = Path("run/search.jsonl").read_bytes().splitlines()[1:]
        return [json.loads(line)["seconds"] for line in lines]

    earlier, seconds = pl.read_csv("run/trials.csv"), durations()
    case.train("run", resume=True, trials=len(earlier) + 1)
    trials = pl.read_csv("run/trials.csv")
    assert_frame_equal(trials[:-1], earlier)
    assert trials["state"][-1] == "complete"
    assert durations()[:-1] == seconds
    best = min(gkat.load("run").metrics["history"]["error"])
    assert best == pytest.approx(trials["val_error"].min(), abs=TRAINED)
