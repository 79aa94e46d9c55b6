import shlex
from importlib import import_module
from pathlib import Path

import networkx as nx
import polars as pl
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from gkat.data import demo


def test_the_label_follows_the_graph_and_not_the_columns():
    accounts, transfers = demo.generate(100, seed=0)
    kind = dict(accounts.select("account", "kind").rows())
    companies = {name for name in kind if kind[name] != "person"}
    paths = nx.multi_source_dijkstra_path(nx.Graph(transfers.rows()), companies)
    people = accounts.drop_nulls()
    for name, status in people.select("account", "status").rows():
        assert (status == "suspect") == (kind[paths[name][0]] == "shell company")
    assert sum(len(paths[name]) > 2 for name in people["account"]) > 0.8 * len(people)
    x = people.select("kind", "country", "balance").to_dummies(["kind", "country"]).to_numpy()
    forest = RandomForestClassifier(20, random_state=0)
    assert cross_val_score(forest, x, people["status"].to_numpy(), cv=3).mean() < 0.55


def test_the_demo_runs_twice_and_its_commands_can_be_pasted(gkat, monkeypatch):
    monkeypatch.setattr(import_module("gkat.cli.demo"), "EPOCHS", 2)
    assert gkat("demo --out", "my [demo]").status == 0
    Path("my [demo]/accounts.csv").write_text("mine")
    done = gkat("demo --out", "my [demo]")
    assert Path("my [demo]/accounts.csv").read_text() == "mine"

    predictions = Path("my [demo]-2/new_predictions.csv")
    before = predictions.read_bytes()
    answers = pl.read_csv(predictions.with_name("new_answers.csv").read_bytes())
    both = answers.join(pl.read_csv(before), on="account")
    accuracy = (both["status"] == both["status_pred"]).mean()
    assert done.out.endswith(f"accuracy {accuracy:.4f} (majority class 0.5000)\n")
    assert f"Open {predictions.parent / 'run' / 'report.html'} in a browser" in done.out

    predictions.unlink()
    for line in done.out.splitlines():
        if line.startswith("$ "):
            assert gkat("", *shlex.split(line.split("-m gkat ")[1])).status == 0
    assert predictions.read_bytes() == before
