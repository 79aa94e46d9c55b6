import itertools
import json
import sys
from pathlib import Path

import polars as pl
import pytest

import gkat as library
from gkat.models.gkat import GKATConfig
from gkat.models.trees.config import TreesConfig
from gkat.runs import fit, tune
from gkat.runs.job import Job

pytest.importorskip("optuna")

TABLES = "--nodes nodes.csv --edges edges.csv"
FLAGS = f"{TABLES} --target status --epochs 2 --set layers=1"
TUNE = f"tune {FLAGS} --out run"


@pytest.fixture(autouse=True)
def space(monkeypatch):
    space = {"lr": [1e-6, 0.002, 0.02], "dropout": [0.0, 0.1], "layers": [2, 3], "batch_size": [8]}
    monkeypatch.setattr(GKATConfig, "search_space", lambda config: space)
    return space


@pytest.fixture
def trainings(monkeypatch):
    """The networks' configs trained so far. `fail[n]` is raised in place of the nth training."""
    # With one config to start from, every training is a trial.
    monkeypatch.setattr(fit, "_select", lambda job: (job.candidates[0], None, None))

    class Trainings(list):
        def train(self, *args):
            if not isinstance(args[1], GKATConfig):
                return train(*args)
            self.append(args[1])
            if error := self.fail.get(len(self)):
                raise error
            return train(*args)

    seen, train = Trainings(), Job.train
    seen.fail = {}
    monkeypatch.setattr(Job, "train", lambda *args: seen.train(*args))
    return seen


def contents(folder, but="search.jsonl"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != but}


def change(path, how):
    how(pl.read_csv(path)).write_csv(path)


def test_the_best_trial_becomes_an_ordinary_run(gkat, monkeypatch):
    scored, score = [], fit._score
    monkeypatch.setattr(fit, "_score", lambda *args: scored.append(1) or score(*args))
    done = gkat(f"{TUNE} --trials 4")
    assert (done.status, done.err, len(scored)) == (0, "", 1)
    trials, model = pl.read_csv("run/trials.csv"), library.load("run")
    assert trials.columns == [
        "trial",
        "state",
        "val_error",
        "epochs_run",
        "lr",
        "dropout",
        "trees_val_error",
        *TreesConfig().search_space(),
        "reason",
    ]
    best = trials.sort("val_error").row(0, named=True)
    assert min(model.metrics["history"]["error"]) == best["val_error"]
    listed = Path("run/report.html").read_text("utf-8").split('class="trials"')[1].splitlines()[2]
    assert f"{best['trial']}</th><td>complete</td><td>{best['val_error']:.4f}" in listed
    assert (model.settings["lr"], model.settings["layers"]) == (best["lr"], 1)
    of_trees = trials.sort("trees_val_error", "trial").select(list(TreesConfig().search_space()))
    assert model.settings.items() >= of_trees.row(0, named=True).items()
    assert of_trees.n_unique() == 4
    assert gkat(f"predict run {TABLES} --out p.csv").status == 0
    assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()

    data = library.read(nodes="nodes.csv", edges="edges.csv", target="status")
    options = {"epochs": 2, "settings": {"layers": 1}, "progress": False}
    assert min(library.fit(data, **options).metrics["history"]["error"]) == trials["val_error"][0]
    assert library.fit(data, settings=model.settings, progress=False).metrics == model.metrics
    library.tune(data, trials=4, out="python", **options)
    for name in ("trials.csv", "model.safetensors"):
        assert contents("python")[name] == contents("run")[name]


def test_the_trees_are_tuned_on_when_the_network_is_fixed(gkat, trainings):
    assert gkat(f"{TUNE} --trials 3 --set lr=0.1 --set dropout=0").status == 0
    trials = pl.read_csv("run/trials.csv")
    assert (len(trainings), trials["val_error"].n_unique()) == (1, 1)
    assert trials.select(list(TreesConfig().search_space())).n_unique() == 3


def test_test_labels_steer_nothing(gkat):
    part = pl.Series(["train", "val", "test"] * 24)
    for label in ("clean", "suspect"):
        status = pl.when(part == "test").then(pl.lit(label)).otherwise("status")
        change("nodes.csv", lambda t, status=status: t.with_columns(split=part, status=status))
        assert gkat(f"tune {FLAGS} --trials 3 --out {label}").status == 0
    for name in ("trials.csv", "predictions.csv"):
        assert contents("clean")[name] == contents("suspect")[name]


def test_the_search_starts_from_the_config_that_training_picks(gkat):
    assert gkat(f"tune {TABLES} --target status --epochs 2 --trials 1 --out tuned").status == 0
    done = gkat(f"train {TABLES} --target status --epochs 2 --out plain")
    assert done.out.count("\nTry ") > 1
    assert contents("tuned")["predictions.csv"] == contents("plain")["predictions.csv"]


def test_a_broken_search_resumes_to_the_same_files(gkat, trainings):
    trainings.fail[4] = KeyboardInterrupt
    assert gkat(f"{TUNE} --trials 7 --resume").status == 130
    assert "--resume" in gkat(f"{TUNE} --trials 7").err
    done = gkat(f"{TUNE} --trials 7 --resume")
    assert ("resumed after 3 trials" in done.out, done.out.count("\nTrial ")) == (True, 4)
    assert gkat(f"tune {FLAGS} --trials 7 --out whole").status == 0
    assert contents("run") == contents("whole")
    # With nothing left to try, the best trial is trained again.
    assert gkat(f"{TUNE} --trials 7 --resume").status == 0
    assert contents("run") == contents("whole")


def test_resuming_after_a_change_is_refused_by_name(gkat):
    assert gkat(f"{TUNE} --trials 1").status == 0
    before = contents("run", but=None)

    def refusal(flags=""):
        done = gkat(f"{TUNE} --resume {flags}")
        assert (done.status, contents("run", but=None)) == (2, before)
        return done.err

    assert "seed was 0 and is 1" in refusal("--seed 1")
    assert "heads was not set and is 2" in refusal("--set heads=2")
    assert "data: features." in refusal("--ignore balance")
    change("edges.csv", lambda t: t[1:])
    assert "data: edges." in refusal()
    before["search.jsonl"] = before["search.jsonl"].splitlines()[0]
    Path("run/search.jsonl").write_bytes(before["search.jsonl"])
    assert "truncated or edited" in refusal()
    assert gkat(f"{TUNE} --trials 1 --overwrite").status == 0


def test_nothing_is_replaced_unasked(gkat):
    assert gkat(f"{TUNE} --trials 1").status == 0
    assert gkat(f"train {FLAGS} --out run --overwrite").status == 0
    before = contents("run")
    assert "trials.csv" not in before
    assert "already holds a run" in gkat(f"{TUNE} --resume").err
    Path("run/search.jsonl").unlink()
    assert "already holds a run" in gkat(f"{TUNE} --resume").err
    for name in ("trials.csv", "search.jsonl"):
        Path("run", name).write_text("mine")
        assert name in gkat(f"{TUNE} --overwrite").err
        assert Path("run", name).read_text() == "mine"
        Path("run", name).unlink()
    assert contents("run") == before


def test_a_diverging_or_hopeless_trial_is_skipped(gkat, trainings, monkeypatch):
    trainings.fail[1] = library.InputError("Training diverged")
    monkeypatch.setattr(tune, "should_prune", lambda errors, earlier, warmup: len(earlier) == 2)
    assert gkat(f"{TUNE} --trials 3 --ensemble 2").status == 0
    trials = pl.read_csv("run/trials.csv").select("state", "epochs_run", "reason").rows()
    assert trials == [
        ("failed", 0, "Training diverged"),
        ("complete", 2, None),
        ("pruned", 1, None),
    ]
    assert (len(trainings), trainings[3].lr) == (4, trainings[1].lr)
    assert "status_std" in pl.read_csv("run/predictions.csv")
    assert 'title="Training diverged">failed' in Path("run/report.html").read_text("utf-8")


def test_a_search_in_which_everything_fails_says_why_and_leaves_nothing(gkat, trainings):
    trainings.fail = dict.fromkeys(range(99), library.InputError("Training diverged"))
    done = gkat(f"{TUNE} --time 2h")
    assert (done.status, len(trainings), Path("run").exists()) == (2, tune.MOST_FAILURES, False)
    assert "Training diverged" in done.err


def test_time_ends_the_search_but_never_its_first_trial(gkat, monkeypatch):
    monkeypatch.setattr(tune, "monotonic", itertools.count(step=60).__next__)
    assert gkat(f"{TUNE} --time 1s").status == 0
    assert json.loads(Path("run/metrics.json").read_text())["epochs"] == 2
    # The first trial took three minutes of this clock and its trees one more, and they count.
    assert "Trial   2" not in gkat(f"{TUNE} --time 4m --resume").out
    assert "dropped: the time is up" in gkat(f"{TUNE} --time 6m --resume").out
    assert len(pl.read_csv("run/trials.csv")) == 1


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("--trials 0", "trials must be"),
        ("--time soon", "'soon'"),
        ("--set lr=0.1 --set dropout=0 --model gkat", "Every setting that tuning varies is fixed"),
    ],
)
def test_bad_input_is_named(gkat, more, named):
    done = gkat(f"{TUNE} {more}")
    assert (done.status, named in done.err, Path("run").exists()) == (2, True, False)


def test_tuning_needs_validation_rows_and_optuna(gkat, monkeypatch):
    status = pl.Series(["a", "b", *[None] * 70])
    change("nodes.csv", lambda t: t.with_columns(status=status))
    assert "validation rows, and there are none" in gkat(TUNE).err
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "gkat[tune]" in gkat(TUNE).err
