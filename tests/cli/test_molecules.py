import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import gkat as library

FLAGS = "--smiles structure --id code --target y --input heat --ignore memo --split-by scaffold"


@pytest.fixture
def trained(gkat):
    rings = [f"{tail}C1{'C' * size}N1" for size in range(1, 6) for tail in ("", "O", "CC")]
    smiles = ["CCO", "C1CC", None, "C", "[Na+].[Cl-]", "CC(=O)Oc1ccccc1", *rings]
    table = pl.DataFrame({"structure": smiles}).with_row_index("row")
    table.select(
        "structure",
        code=pl.format("m{}", "row"),
        y=pl.col("row") / 3,
        heat=pl.col("row") % 4 * 10,
        memo=pl.lit("x"),
    ).write_csv("m.csv")
    done = gkat(f"train m.csv {FLAGS} --epochs 1 --out run")
    assert done.status == 0, done.err
    return done


def predict(gkat, text):
    Path("new.csv").write_text(text)
    done = gkat("predict run new.csv --overwrite --out p.csv")
    assert done.status == 0, done.err
    return pl.read_csv("p.csv")


def test_bad_rows_are_named_unscored_and_predicted_empty(gkat, trained):
    assert "m.csv, line 3" in trained.out and "m.csv, line 4" in trained.out
    table = pl.read_csv("run/predictions.csv")
    assert table["code"].to_list() == [f"m{i}" for i in range(21)]
    assert table["y_pred"].is_null().arg_true().to_list() == [1, 2]
    assert any(
        "Split by scaffold" in n for n in json.loads(Path("run/metrics.json").read_text())["notes"]
    )
    for flags in ("", FLAGS):
        assert gkat(f"predict run m.csv {flags} --overwrite --out p.csv").status == 0
        assert Path("p.csv").read_bytes() == Path("run/predictions.csv").read_bytes()


def test_a_new_table_needs_only_molecules_and_inputs(gkat, trained):
    text = "heat,SMILES\n10,c1ccccc1OC(C)=O\n10,C1CC\n10,CC(=O)Oc1ccccc1\n30,CC(=O)Oc1ccccc1\n"
    table = predict(gkat, text)
    one, bad, same, warmer = table["y_pred"]
    assert table["SMILES"][0] == "c1ccccc1OC(C)=O" and bad is None
    assert one == pytest.approx(same, abs=1e-5) and abs(one - warmer) > 1e-4
    assert one == pytest.approx(pl.read_csv("run/predictions.csv")["y_pred"][5], abs=1e-5)

    assert predict(gkat, "structure,heat\nC,1\n")["y_pred"].is_finite().to_list() == [True]
    assert predict(gkat, "structure,heat\nC1CC,1\n")["y_pred"].to_list() == [None]
    Path("new.csv").write_text("structure\nC\n")
    done = gkat("predict run new.csv --out q.csv")
    assert done.status == 2 and "'heat'" in done.err


def test_python_predicts_from_a_path_or_from_what_was_read(trained):
    model, expected = library.load("run"), pl.read_csv("run/predictions.csv")["y_pred"].to_list()
    with pytest.warns(UserWarning, match="m.csv, line 3"):
        assert model.predict("m.csv")["y_pred"].to_list() == pytest.approx(expected)
    data = library.read("m.csv", smiles="structure")
    assert model.predict(data)["y_pred"].to_list() == pytest.approx(expected)


def test_only_a_table_of_smiles_loads_rdkit():
    code = "import sys, gkat.data; sys.exit('rdkit' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
