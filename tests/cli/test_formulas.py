"""No CSV file that gkat writes holds a cell that a spreadsheet would run."""

import csv
import io
from pathlib import Path

import polars as pl
import pytest

import gkat as library
from gkat.io.writing import csv_bytes
from tests.noting import noted

ACTIVE = ["=1+1", "=", "=A1", "@SUM(A1)", "-2+3", "+cmd|' /C x'!A0", "\t=1", "\r=1", "-1\n=2"]
PLAIN = ["-5", "+1.5e-3", "-.5", "@alice", "@zoë_2", "-", "+", "a=b", "'=1", "007", 'a,"b"']
DATA = "--nodes n.csv --edges e.csv"
IDS = ["=1+1", "@SUM(A1)", "-5", "@alice", "e"]


def cells(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def ids_in(path):
    return [row[0] for row in cells(Path(path).read_bytes())]


@pytest.fixture
def tables(gkat):
    labels = ["=2+2", "b", "=2+2", "b", "b"]
    pl.DataFrame({"id": IDS, "=y": labels}).write_csv("n.csv")
    pl.DataFrame({"source": IDS[:-1], "target": IDS[1:]}).write_csv("e.csv")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_cells_and_names(dtype):
    texts = pl.Series([*ACTIVE, *PLAIN, None], dtype=dtype)
    table = pl.DataFrame({"=a": texts, "'=a": -1.5})
    content, (note,) = noted(csv_bytes, table)
    assert cells(content) == [
        ["'=a", "'=a"],
        *([text, "-1.5"] for text in [*("'" + text for text in ACTIVE), *PLAIN, ""]),
    ]
    assert "10 such cells" in note
    assert table["=a"].to_list() == texts.to_list()
    assert noted(csv_bytes, table, raw=True) == (table.write_csv().encode(), [])


def test_other_tables_are_written_as_they_are():
    table = pl.DataFrame(dict.fromkeys(PLAIN, PLAIN))
    assert noted(csv_bytes, table) == (table.write_csv().encode(), [])


def test_each_command(gkat, tables):
    guarded = ["id", "'=1+1", "'@SUM(A1)", *IDS[2:]]
    assert gkat(f"train {DATA} --target =y --epochs 1 --out run").status == 0
    header, *rows = cells(Path("run/predictions.csv").read_bytes())
    assert header == ["id", "'=y_pred", "'=y_prob_=2+2", "'=y_prob_b"]
    assert {row[1] for row in rows} <= {"'=2+2", "b"}
    assert ids_in("run/predictions.csv") == guarded
    for command in ("predict", "embed"):
        assert "apostrophe" in gkat(f"{command} run {DATA} --out {command}.csv").out
        assert ids_in(f"{command}.csv") == guarded
        assert "apostrophe" not in gkat(f"{command} run {DATA} --out raw.csv --raw --overwrite").out
        assert ids_in("raw.csv") == ["id", *IDS]
    gkat(f"embed run {DATA} --out embed.parquet")
    assert pl.read_parquet("embed.parquet")["id"].to_list() == IDS
    table = library.load("run").predict(library.read(nodes="n.csv", edges="e.csv"))
    assert (table["id"].to_list(), table.columns[1]) == (IDS, "=y_pred")


@pytest.mark.parametrize("command", ["train", "tune --trials 1"])
def test_training_says_so_and_takes_raw(gkat, tables, command):
    line = f"{command} {DATA} --target =y --epochs 1 --set attention=1 --out run --overwrite"
    assert "apostrophe" in gkat(line).out
    assert "apostrophe" in library.load("run").metrics["notes"][-1]
    assert "apostrophe" not in gkat(line, "--raw").out
    assert ids_in("run/predictions.csv") == ["id", *IDS]
