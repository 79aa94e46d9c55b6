"""The schema and the timeline, in `inspect` and in the report."""

import json
import re

import polars as pl
import pytest

import gkat
from gkat.cli import main
from gkat.data.summary import summarise
from gkat.data.temporal.durations import round_durations, spelt_duration
from gkat.report.temporal import diagrams
from gkat.report.temporal.drawing import summary_lines
from tests.temporal.cards import QUICK, make_messages, make_tables


def summary_of(**changes):
    return summarise(gkat.read(**make_tables() | changes), 0)


def drawn(summary, encoding="utf-8"):
    return "\n".join(summary_lines(summary, encoding))


@pytest.fixture(scope="module")
def summary():
    return summary_of(target="stolen", label_delay="7d")


def test_the_summary_has_the_tables_and_no_graph_facts(summary):
    tables = {own["name"]: own for own in json.loads(json.dumps(summary))["tables"]}
    assert (tables["charges"]["rows"], tables["charges"]["time"]) == (1200, "time")
    assert [key["table"] for key in tables["charges"]["keys"]] == ["cards", "shops"]
    roles = {own["name"]: own["role"] for own in summary["columns"] if own["table"] == "charges"}
    assert roles == {"card_id": "key", "shop_id": "key", "amount": "input", "time": "time"}
    assert not {"edges", "isolated_nodes", "degrees"} & set(summary)
    assert summary["warnings"] == []


def test_the_timeline_accounts_for_every_row(summary):
    line = summary["timeline"]
    assert {own["name"]: sum(own["counts"]) for own in line["tables"]}["charges"] == 1200
    assert sum(own["rows"] + own["late"] for own in line["parts"]) == 240
    assert [own["late"] > 0 for own in line["parts"]] == [True, True, False]
    assert [own["time"] for own in line["cuts"]] == [own["first"] for own in line["parts"][1:]]


@pytest.mark.parametrize(("encoding", "cut", "arrow"), [("utf-8", "│", "─►"), ("ascii", "|", "->")])
def test_the_cuts_run_straight_through_the_lanes(summary, encoding, cut, arrow):
    text = drawn(summary, encoding)
    lanes = text[text.index("\nTime ") + 1 :].split("\n\n")[0].splitlines()[:-1]
    places = {tuple(i for i, c in enumerate(lane) if c == cut) for lane in lanes}
    assert (len(lanes), len(places), len(min(places))) == (6, 1, 2)
    assert f"shop_id {arrow} shops" in text and "left out for the label delay" in text
    assert text.isascii() == (encoding == "ascii")


def test_inspect_needs_no_target(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables = make_tables()
    tables["edges"]["charges"].rename({"amount": "\x1b[31mred"}).write_csv("charges.csv")
    tables["examples"].drop("stolen").write_csv("checks.csv")
    with pytest.raises(SystemExit) as stop:
        main(["inspect", "--edges", "charges.csv", "--examples", "checks.csv"])
    out = capsys.readouterr().out
    assert stop.value.code == 0 and "There is no target" in out and "█" in out
    assert re.search(r"\\x1b\[31mred +charges +input +number", out) and "\x1b" not in out


def test_a_table_is_dated_by_the_nodes_that_it_names():
    tables = make_tables()
    charges = tables["edges"]["charges"].with_row_index("order_id")
    orders = {"orders": charges.select("order_id", "time")}
    found = summary_of(nodes=tables["nodes"] | orders, edges={"charges": charges.drop("time")})
    assert re.search(r"charges +1,200 +events +that of orders", drawn(found))
    boxes = {own.name: own for own in diagrams.schema(found).boxes}
    assert boxes["orders"].x > boxes["charges"].x


def test_a_stray_date_does_not_squeeze_the_axis():
    charges = make_tables()["edges"]["charges"]
    charges[0, "time"] = "1900-01-01T00:00"
    line = summary_of(edges={"charges": charges})["timeline"]
    assert line["first"] > "2025" and line["tables"][0]["earlier"] >= 1


def test_parts_that_overlap_have_no_cuts():
    split = pl.Series("split", ["train", "train", "val", "test"] * 60)
    found = summary_of(examples=make_tables()["examples"].with_columns(split), target="stolen")
    assert found["timeline"]["cuts"] == [] and "so there are no cuts" in drawn(found)


def test_durations_read_in_their_own_unit():
    spelt = [spelt_duration(days, True) for days in (1 / 24, 0.25, 30, 547.5)]
    assert spelt == ["1 hour", "6 hours", "30 days", "1.5 years"]
    for dated in (True, False):
        for low, high in ((1, 1), (1e-9, 1e-8), (0.3, 400), (1e6, 1e7)):
            ticks = round_durations(low, high, dated, most=4)
            assert ticks == sorted(set(ticks)) and ticks[0] <= low <= high <= ticks[-1]


def test_the_report_shows_the_tables_the_decay_and_the_windows(tmp_path):
    tables = make_tables()
    tables["edges"] = {"<i>charges": tables["edges"]["charges"]}
    model = gkat.fit(gkat.read(**tables, target="stolen"), model="gkat", settings={"epochs": 1})
    model.save(tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert (page.count('class="arrow"'), page.count('class="cut"')) == (3, 2)
    assert "&lt;i&gt;charges" in page and "<i>charges" not in page
    (kernel,) = model._run.model.members[0].kernels().values()
    for tau in kernel.time_constants().tolist():
        assert f"<b>{spelt_duration(tau, True)}</b>" in page
    for window in model._run.config.windows:
        assert f"<code>{spelt_duration(window, True)}</code>" in page
    assert "sees no edges" not in page and "isolated" not in page


def test_links_in_time_are_shown_as_such(tmp_path):
    data = gkat.read(edges=make_messages(), task="links", edge_time="time")
    assert "240 links, each at its time" in drawn(summarise(data, 0))
    settings = {name: QUICK[name] for name in ("rounds", "forest")}
    gkat.fit(data, model="trees", settings=settings).save(tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert "<em>Edge bank</em>" in page and "no decay to learn" in page
    assert "--interval" not in page and "Hard negatives" not in page
