import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

TABLES = "--nodes nodes.csv --edges edges.csv"
FLAGS = (
    "--target status --id account --ignore country --ignore weight --directed "
    "--task classification --split-column part --unknown-nodes drop"
)


def change(path, how):
    how(pl.read_csv(path)).write_csv(path)


@pytest.fixture
def expected(gkat):
    """The predictions of a run on tables that cannot be read without its flags."""
    part = pl.Series("part", ["train", "val", "test"] * 24)
    change("nodes.csv", lambda t: t.with_columns(part).with_row_index("id"))
    stray = pl.DataFrame({"source": ["A00000"], "target": ["nobody"]})
    change("edges.csv", lambda t: t.vstack(stray).with_columns(weight=-1))
    done = gkat(f"train {TABLES} {FLAGS} --epochs 2 --set label_inputs=true --out run")
    assert done.status == 0, done.err
    return Path("run/predictions.csv").read_bytes()


def test_a_new_process_repeats_the_predictions_without_the_flags(expected):
    command = f"-m gkat predict run {TABLES} --out p.csv"
    subprocess.run([sys.executable, *command.split()], check=True, capture_output=True)
    assert Path("p.csv").read_bytes() == expected


def test_the_training_flags_work_with_or_without_their_columns(gkat, expected):
    assert gkat(f"predict run {TABLES} {FLAGS} --out a.csv").status == 0
    change("nodes.csv", lambda t: t.select("balance", "kind", "account", extra=1))
    change("edges.csv", lambda t: t.drop("weight"))
    assert gkat(f"predict run {TABLES} {FLAGS} --out b.csv").status == 0
    assert gkat(f"predict run {TABLES} --out c.csv").status == 0
    assert {Path(f"{name}.csv").read_bytes() for name in "abc"} == {expected}


def test_an_unseen_category_is_noted_and_a_missing_column_named(gkat, expected):
    change("nodes.csv", lambda t: t.with_columns(pl.col("kind").replace("employer", "bank")))
    done = gkat(f"predict run {TABLES} --out a.csv")
    assert done.status == 0
    assert "'kind'" in done.out
    change("nodes.csv", lambda t: t.drop("balance"))
    done = gkat(f"predict run {TABLES} --out b.csv")
    assert (done.status, Path("b.csv").exists()) == (2, False)
    assert "'balance'" in done.err


def test_inputs_and_the_run_are_never_written_over(gkat, expected):
    for out in ("nodes.csv", "run/../edges.csv", "run/predictions.csv", "run/config.json", "run"):
        before = {path: path.read_bytes() for path in Path().rglob("*.*")}
        done = gkat(f"predict run {TABLES} --overwrite --out {out}")
        assert done.status == 2
        assert out in done.err
        assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_an_existing_output_needs_overwrite(gkat, expected):
    Path("p.csv").write_text("mine")
    assert "--overwrite" in gkat(f"predict run {TABLES} --out p.csv").err
    assert Path("p.csv").read_text() == "mine"
    assert gkat(f"predict run {TABLES} --out p.csv --overwrite").status == 0
    assert Path("p.csv").read_bytes() == expected


def test_a_missing_run_and_another_target_are_named(gkat, expected):
    assert "absent does not exist" in gkat(f"predict absent {TABLES} --out p.csv").err
    assert "predicts 'status'" in gkat(f"predict run {TABLES} --target kind --out p.csv").err


def test_edge_columns_keep_their_roles_wherever_they_stand(gkat):
    fee = pl.int_range(pl.len()) / 7
    change(
        "edges.csv", lambda t: t.select(seller="target", buyer="source", agent="source", fee=fee)
    )
    roles = "--edge-source buyer --edge-target seller --edge-weight fee --ignore agent"
    done = gkat(f"train {TABLES} {roles} --target status --directed --epochs 2 --out run")
    assert done.status == 0, done.err

    def predict(flags=""):
        done = gkat(f"predict run {TABLES} {flags} --out p.csv --overwrite")
        assert done.status == 0, done.err
        return Path("p.csv").read_bytes()

    expected = Path("run/predictions.csv").read_bytes()
    assert predict() == expected
    change("edges.csv", lambda t: t.select("fee", "agent", "buyer", "seller"))
    assert predict() == expected
    assert predict("--edge-source seller") != expected
    change("edges.csv", lambda t: t.select("fee", dst="seller", src="buyer"))
    assert predict() == expected
    Path("edges.csv").write_text("seller,agent,buyer,fee\n")
    assert predict().count(b"\n") == expected.count(b"\n")
