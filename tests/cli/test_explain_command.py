import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gkat as library
from gkat.report.lettering import drawable
from gkat.report.picture_files import free_picture

IDS = ["007", "$\\bad{x}$", "../a/b", "\x1b[31m<b>", "漢字\U0010fffd", "long" * 80, "Zoë", "alpha"]
IDS += [f"n{i}" for i in range(12)]
SMILES = ["OC(=O)c1ccncc1", "C1CC", "CCO", "OCC", "[Na+].[Cl-]", "[H]OC([2H])F", "ClCCN", "CS"]
SMILES += ["C" * size for size in range(1, 5)]
SMALL = {"epochs": 1, "progress": False, "settings": {"channels": 8, "layers": 1, "attention": 1}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("explain")
    pl.DataFrame({"id": IDS, "y": ["$a$", "b"] * 10}).write_csv(home / "n.csv")
    pl.DataFrame({"source": [IDS[i // 4] for i in range(19)], "target": IDS[1:]}).write_csv(
        home / "e.csv"
    )
    data = library.read(nodes=home / "n.csv", edges=home / "e.csv", target="y", directed=True)
    library.fit(data, kernel="complete", **SMALL).save(home / "run")
    return home


@pytest.fixture
def nodes(gkat, home):
    given = home / "run", "--nodes", home / "n.csv", "--edges", home / "e.csv"
    return lambda line, *more: gkat(line, *given, *more)


@pytest.fixture(scope="module")
def molecules(home):
    pytest.importorskip("rdkit")
    pl.DataFrame({"smiles": SMILES, "y": np.arange(12) / 7}).write_csv(home / "m.csv")
    model = library.fit(home / "m.csv", target="y", **SMALL)
    model.save(home / "chem")
    return model, library.read(home / "m.csv")


def test_it_prints_the_prediction_and_a_table_and_draws_any_text(nodes, home, recwarn):
    Path("explain-a-b.png").write_text("mine")
    done = nodes("explain --top 19", "--node", "../a/b")
    row = pl.read_csv(home / "run/predictions.csv").row(2, named=True)
    assert f"y: {row['y_pred']}, with probability {row['y_prob_' + row['y_pred']]:.3f}" in done.out
    assert "attention   hops" in done.out and "(1 more)" in done.out
    assert "\\x1b[31m<b>" in done.out and "\x1b" not in done.out
    assert done.out.endswith("Saved   explain-a-b.2.png\n")
    assert Path("explain-a-b.2.png").read_bytes().startswith(b"\x89PNG")
    assert Path("explain-a-b.png").read_text() == "mine"
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_json_is_alone_on_standard_output_and_holds_each_head(nodes, home):
    record = json.loads(nodes("explain --json --out x.SVG --node 007").out)
    assert record["prediction"]["id"] == "007" and record["kind"] == "attention"
    hops = {node["node"]: node["hops"] for node in record["nodes"]}
    assert [hops[name] for name in IDS] == [0] + [1] * 4 + [2] * 15
    assert sum(node["heads"]["head_4"] for node in record["nodes"]) == pytest.approx(1)
    assert "<svg" in Path(record["picture"]).read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain --node 7", "No node has the id '7'. Did you mean '007'?"),
        ("explain --node alpah", "Did you mean 'alpha'?"),
        ("explain --node \udcff", "The ids begin with '007'"),
        ("explain --node n1 --out x.jpg", "End its name with .png, .svg or .pdf"),
        ("explain --node n1 --out old.png", "old.png exists"),
        ("embed --out x.npy", "End --out with .csv or .parquet"),
        ("embed --out nodes.csv", "nodes.csv exists"),
        ("embed --out x.csv --level graph", "no embedding of a whole graph"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(nodes, line, message):
    Path("old.png").touch()
    before, done = sorted(Path().iterdir()), nodes(line)
    assert done.status == 2 and message in done.err
    assert sorted(Path().iterdir()) == before


def test_embeddings_are_the_same_in_both_formats_and_spare_the_inputs(nodes, home):
    assert "20 rows of 8 values" in nodes("embed --out e.csv").out
    assert nodes("embed --out e.parquet").status == 0
    table = pl.read_parquet("e.parquet")
    assert table["id"].to_list() == IDS and table.equals(pl.read_csv("e.csv", schema=table.schema))
    assert "never written over" in nodes("embed --overwrite", "--out", home / "n.csv").err


@pytest.mark.parametrize("name", ["", "..", "-rf", "漢字", "a\\b:c*", "x" * 999])
def test_any_id_gives_a_plain_file_name(gkat, name):
    free_picture(name).touch(exist_ok=False)
    path = free_picture(name)
    assert not path.exists() and str(path) == path.name and len(path.name) < 80
    assert path.name.replace("-", "").replace(".", "").isalnum() and path.name.isascii()


def test_lettering_shortens_in_the_middle_and_escapes_what_no_font_has():
    assert drawable("account-000000123", 9) == "acco…0123"
    assert drawable("Zoë\n\U0010fffd", 9) == "Zoë\\n\\U0010fffd"


def test_atoms_are_numbered_as_the_user_wrote_them(molecules, tmp_path):
    model, data = molecules
    by_file = model.explain(data, "ClCCN").sort("atom")
    by_hand = model.explain(data, "NCCCl", plot=tmp_path / "m.pdf").sort("atom")
    assert by_file["element"].to_list() == ["Cl", "C", "C", "N"]
    assert by_hand.drop("atom").equals(by_file.drop("atom").reverse())
    assert by_file["weight"].n_unique() == 4 and by_file["weight"].sum() == pytest.approx(1)
    assert (tmp_path / "m.pdf").read_bytes().startswith(b"%PDF")
    assert model.explain(data, "C(O)C").sort("atom")["element"].to_list() == ["C", "O", "C"]


@pytest.mark.parametrize(
    "text", [*SMILES[2:], "O[CH2:7]c1ccncc1", "[H]/N=C(/C)C", "F/C=C\\[C@H](N)O"]
)
def test_each_atom_of_the_model_is_the_written_one(molecules, text):
    from gkat.data.chem.smiles import as_written, parse, written_atoms

    seen, written, (places, elements) = parse(text)[0], as_written(text), written_atoms(text)
    assert elements == [atom.GetSymbol() for atom in seen.GetAtoms()]
    for bond in seen.GetBonds():
        ends = places[bond.GetBeginAtomIdx()], places[bond.GetEndAtomIdx()]
        assert written.GetBondBetweenAtoms(*ends).GetBondType() == bond.GetBondType()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("C1CC", "line 3: the SMILES 'C1CC' does not parse"),
        ("CC(O", r"The SMILES 'CC\(O' does not parse. Did you mean 'CCO'"),
    ],
)
def test_a_molecule_that_cannot_be_explained_is_named(molecules, name, message):
    with pytest.raises(library.InputError, match=message):
        molecules[0].explain(molecules[1], name)


def test_a_repeated_id_is_refused_with_its_lines(molecules, gkat, home):
    Path("new.csv").write_text("id,smiles\na,CCO\nb,CCN\na,CCS\n")
    done = gkat("explain --graph a", home / "chem", "new.csv")
    assert done.status == 2 and "'a' names 2 rows of new.csv (lines 2, 4)" in done.err


def test_a_molecule_with_an_id_is_found_by_either(molecules, tmp_path):
    (tmp_path / "new.csv").write_text("id,smiles\nx,CS\namine,NCC\nx,CCCl\ny,SC\n")
    model, data = molecules[0], library.read(tmp_path / "new.csv")
    assert model.explain(data, "amine").sort("atom")["element"].to_list() == ["N", "C", "C"]
    assert model.explain(data, "CCN").sort("atom")["element"].to_list() == ["C", "C", "N"]
    assert model.explain(data, "SC").equals(model.explain(data, "y"))
    assert model.embed(data, level="node").row(2)[:3] == ("amine", 0, "N")
    with pytest.raises(library.InputError, match=r"SMILES it does not parse\. Did you mean 'am"):
        model.explain(data, "amin")
    with pytest.raises(library.InputError, match="or name the molecule by its SMILES"):
        model.explain(data, "x")


def test_an_unreadable_row_keeps_its_place_among_the_embeddings(molecules):
    model, data = molecules
    table, atoms = model.embed(data), model.embed(data, level="node")
    assert table["smiles"].to_list() == SMILES
    assert table["embedding_0"].is_null().arg_true().to_list() == [1]
    assert atoms.row(9) == ("C1CC", *[None] * 10)
    one, other = (atoms.filter(smiles=text) for text in ("CCO", "OCC"))
    assert other["atom", "element"].rows() == [(0, "O"), (1, "C"), (2, "C")]
    assert np.allclose(one[:, 3:].to_numpy(), other[::-1, 3:].to_numpy(), atol=1e-6)
