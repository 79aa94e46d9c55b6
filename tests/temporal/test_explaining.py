"""What a prediction as of a time owes to earlier events."""

import json

import numpy as np
import polars as pl
import pytest

import gkat
from gkat.cli import main
from gkat.errors import InputError
from gkat.tasks.temporal.surroundings import surroundings
from tests.temporal.cards import BURST, CHARGES, QUICK, make_messages, make_tables

STOLEN = "K117"


@pytest.fixture(scope="module", autouse=True)
def few_measurements():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gkat.explain.temporal.effects._BUDGET", 12)
        yield


@pytest.fixture(scope="module")
def data():
    return gkat.read(**make_tables(), target="stolen", label_delay="2d")


@pytest.fixture(scope="module")
def model(data):
    return gkat.fit(data, settings=QUICK)


@pytest.fixture(scope="module")
def effects(model, data):
    return model.effects(data, STOLEN)


def test_a_burst_is_found_as_the_cause(effects):
    burst = effects.row(by_predicate=pl.col("id") == f"charges: a burst of {BURST}", named=True)
    assert burst["without"] < 0.5 and burst["effect"] > 1
    assert burst["effect"] > effects.filter(pl.col("kind") != "events")["effect"].max()
    assert "cards.limit" in effects.filter(kind="column")["id"]


def test_an_effect_is_that_of_deleting_the_row_from_the_file(model, effects):
    event, tables = effects.filter(kind="event", type="charges").row(0, named=True), make_tables()
    charges, row = tables["edges"]["charges"], int(event["id"].split(":")[1]) - 1
    assert charges["card_id"][row] == STOLEN and charges["shop_id"][row] in event["about"]
    tables["edges"] = {"charges": charges.filter(pl.int_range(pl.len()) != row)}
    again = model.predict(gkat.read(**tables, target="stolen", label_delay="2d"))
    latest = again.filter(card_id=STOLEN).sort("time")["stolen_prob_1"][-1]
    assert event["without"] == pytest.approx(latest, abs=1e-5)


def test_the_surroundings_are_few_and_give_the_same_prediction(model, data):
    run, whole = model._run, model._inputs(data, "auto").task
    expected = run.model.predict(whole, None, run.memory).means[0]
    for row in (0, 60, 117, 239):
        part = surroundings(whole.part_for(np.array([row]), None)[0])[0]
        assert part.extent < whole.extent / 2
        found = run.model.predict(part, None, run.memory).means[0]
        np.testing.assert_allclose(found[0], expected[row], atol=1e-5)


def test_attention_goes_to_earlier_events_alone(model, data):
    table, asked = model.explain(data, "K60"), "2025-04-30"
    assert table["weight"].sum() == pytest.approx(1, abs=1e-5)
    assert table.filter(hops=0)["node"].to_list() == ["cards:K60"]
    assert table.filter(pl.col("node").str.starts_with("charges"), hops=1).height == CHARGES
    assert 2 in table["hops"] and table["time"].max() < asked


def test_a_node_without_an_example_is_refused(model, data):
    with pytest.raises(InputError, match=r"No example of .* 'k117'. Did you mean 'K117'"):
        model.effects(data, "k117")
    with pytest.raises(InputError, match="does not predict for pairs"):
        model.effects(data, ("K1", "K2"))


def test_the_command_explains_the_latest_example(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables = make_tables()
    for name, table in (tables["nodes"] | tables["edges"] | {"checks": tables["examples"]}).items():
        table.write_csv(f"{name}.csv")
    model.save("run")
    files = "--nodes cards.csv --nodes shops.csv --edges charges.csv --examples checks.csv"
    with pytest.raises(SystemExit) as stop:
        main(f"explain run {files} --node {STOLEN} --json --out why.svg".split())
    found = json.loads(capsys.readouterr().out)
    assert (stop.value.code, found["id"], found["time"]) == (0, STOLEN, "2025-06-26")
    assert "the latest of its 2 examples" in found["meaning"]
    sizes = [abs(own["effect"]) for own in found["effects"]]
    assert sizes == sorted(sizes, reverse=True) and found["nodes"][0]["heads"]
    assert "before 2025-06-26" in (tmp_path / "why.svg").read_text("utf-8")


def test_a_pair_owes_most_to_its_own_earlier_links():
    data = gkat.read(edges=make_messages(), task="links", edge_time="time")
    model = gkat.fit(data, model="trees", settings={"rounds": 40, "forest": 10})
    effects = model.effects(data, (3, 4))
    own = effects.filter(pl.col("id").str.ends_with("with source 3 and target 4")).row(
        0, named=True
    )
    predicted = model.predict(data, pairs=[(3, 4)])["link_prob"][0]
    odds = np.log(own["without"] / (1 - own["without"])) + own["effect"]
    assert 1 / (1 + np.exp(-odds)) == pytest.approx(predicted, abs=1e-5)
    assert own["without"] < 0.5 < predicted
    with pytest.raises(InputError, match="no attention"):
        model.explain(data, (3, 4))
