"""SDF, headerless SMILES files, racemates and salts."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rdkit import Chem

import gkat
from gkat import InputError, read
from gkat.data.chem.smiles import parse, scaffold, written_atoms


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def record(structure, title="", **properties):
    block = Chem.MolToMolBlock(Chem.MolFromSmiles(structure, sanitize=False))
    fields = "".join(f">  <{name}>  (1)\n{value}\n\n" for name, value in properties.items())
    return f"{title}{block}{fields}$$$$\n"


def test_unreadable_records_are_named_and_keep_their_place(file, capfd):
    broken = record("CCC", "cut", y=3).replace("  3  2", "  9  2")
    records = [record("CCO", "a", y=1, note="x\ny"), record("CN(C)(C)(C)C", "b", y=2), broken]
    data = read(file("m.sdf", "".join([*records, record("CCN", "d")])), target="y")
    assert data.ids.to_list() == ["a", "b", "cut", "d"]
    assert data.unreadable.tolist() == [False, True, True, False]
    assert data.targets["y"].to_list() == ["1", None, None, None]
    assert data.row_columns["note"][0] == "x\ny"
    line = records[0].count("\n") + 1
    assert any(f"line {line}: the record is no valid molecule" in note for note in data.notes)
    assert not capfd.readouterr().err


def test_the_structure_counts_and_not_a_property_called_smiles(file):
    path = file("m.mol", record("CCO", smiles="C", name="ethanol").removesuffix("$$$$\n"))
    assert (read(path).num_nodes, read(path).ids.to_list()) == (3, ["ethanol"])
    assert read(path, smiles="smiles").num_nodes == 1
    with pytest.raises(InputError, match="Pass it alone"):
        read(edges=path)


def test_a_model_from_an_sdf_predicts_alike_on_every_form(file):
    rows = [("C" * (i + 1) + "O", f"m{i}") for i in range(8)]
    sdf = file("m.sdf", "".join(record(*row, y=i / 3) for i, row in enumerate(rows)))
    model = gkat.fit(sdf, target="y", settings={"epochs": 1}, progress=False)
    wanted = model.predict(sdf)
    for given in (
        file("m.smi", "\n".join(map(" ".join, rows))),
        pl.DataFrame(rows, ["smiles", "name"], orient="row"),
    ):
        assert np.array_equal(model.predict(given), wanted)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("CCO\tethanol\nCCN\tethylamine\nCCCl\tchloroethane\n", "ethanol,ethylamine,chloroethane"),
        ("CCO ethanol\nCC(=O)O acetic acid\nCCN a\nCCCl b\n", "ethanol,acetic acid,a,b"),
        ("C[C@H](N)O |&1:1| an amine\nCCO ethanol\n", "an amine,ethanol"),
        ("CCO\nCCN\n", "CCO,CCN"),
        ("SMILES Name\nCCO ethanol\n", "ethanol"),
        ("#smiles y name\nCCO 1.5 ethanol\n", "ethanol"),
        ("# smiles y name\nCCO 1.5 ethanol\n", "ethanol"),
    ],
)
def test_a_smi_file_needs_no_header(file, text, ids):
    data = read(file("m.smi", text))
    assert data.ids.to_list() == ids.split(",") and data.unreadable is None


@pytest.mark.parametrize("options", [{}, {"target": "synergy"}])
def test_two_columns_of_smiles_need_a_choice(file, options):
    path = file(
        "pairs.csv", "drug a smiles,drug b smiles,synergy\nCCO,CCN,1\nCCO,CCCl,0\nCCN,C,1\n"
    )
    with pytest.raises(InputError, match=r"--smiles 'drug a smiles'.*--edges"):
        read(path, **options)
    assert read(path, smiles="drug b smiles", **options).smiles.to_list() == ["CCN", "CCCl", "C"]
    assert read(edges=path, edge_source="drug a smiles", edge_target="drug b smiles").num_edges == 3


def test_a_column_of_smiles_under_another_name(file):
    assert read(file("m.csv", "mol_smiles,y\nCCO,1\nCCN,2\n")).num_rows == 2
    with pytest.raises(InputError, match=r"--smiles.*'structure'"):
        read(file("m.csv", "structure,y\nCCO,1\nCCN,2\n"), target="y")


@pytest.mark.parametrize(
    ("top", "end", "rows", "note"),
    [
        (",,mg/L\n", "", 2, "line 2: the row holds units"),
        ("(text),-,[log M]\n", "Total,,3\n", 2, "line 5: the row holds totals"),
        ("lost,,NA\n", "sum,C,3\n", 4, "line 2: the SMILES is empty"),
        ("", "e\u0301,C,3\n", 3, "decomposed accents"),
    ],
)
def test_units_and_totals_are_no_molecules(file, top, end, rows, note):
    data = read(file("m.csv", f"name,smiles,y\n{top}a,CCO,1\nb,CCN,2\n{end}"), target="y")
    assert data.num_rows == rows and any(note in each for each in data.notes)


def atoms(text):
    return read(pl.DataFrame({"smiles": [text]})).nodes.matrix.tolist()


@pytest.mark.parametrize(
    ("drawn", "mirrored"),
    [
        ("C[C@H](N)O |&1:1|", "C[C@@H](N)O |&1:1|"),
        ("C[C@H](N)O |r|", "O[C@H](N)C |o2:1|"),
        ("C[C@H](N)[C@H](C)O |&1:1,3|", "C[C@@H](N)[C@@H](C)O |&2:1,3|"),
        ("C[C@H](N)[C@H](C)O |a:1,&1:3|", "C[C@H](N)[C@@H](C)O |&1:3|"),
    ],
)
def test_a_racemate_is_its_mirror_image_and_neither_enantiomer(drawn, mirrored):
    assert parse(drawn)[1] == parse(mirrored)[1] and atoms(drawn) == atoms(mirrored)
    assert atoms(drawn) not in (atoms(drawn.split()[0]), atoms(mirrored.split()[0]))
    assert written_atoms(mirrored)[1] == [atom.GetSymbol() for atom in parse(drawn)[0].GetAtoms()]


@pytest.mark.parametrize("format", [1, 2])
def test_a_stored_run_takes_a_racemate_as_it_is_drawn(format):
    folder = Path(__file__).parents[1] / "stored" / f"format-{format}" / "molecules"
    model = gkat.load(next(folder.rglob("config.json")).parent)
    drawn = ["C[C@H](N)O", "C[C@@H](N)[C@@H](C)O"]
    inputs = {column.name: [None, None] for column in model._run.encoder.graph_columns}
    plain = pl.DataFrame({"smiles": drawn} | inputs)
    marked = plain.with_columns(pl.col("smiles") + pl.Series([" |&1:1|", " |&1:1,3|"]))
    for given in marked, read(marked):
        assert model.predict(given)[:, 1:].equals(model.predict(plain)[:, 1:])


def test_racemic_diastereomers_differ_and_an_sdf_keeps_them(file):
    syn, anti = "C[C@H](N)[C@H](C)O |&1:1,3|", "C[C@H](N)[C@@H](C)O |&1:1,3|"
    assert atoms(syn) != atoms(anti)
    path = file("m.mol", Chem.MolToV3KMolBlock(Chem.MolFromSmiles(syn)))
    assert read(path).nodes.matrix.tolist() == atoms(syn)


@pytest.mark.parametrize(
    ("free", "salt"),
    [
        ("NC1CCCCC1", "NC1CCCCC1.Cc1ccc(cc1)S(=O)(=O)O"),
        ("C1CCNCC1", "Cc1ccc(cc1)S(=O)(=O)[O-].C1CC[NH2+]CC1"),
        ("CCN", "CCN.Cc1ccc(cc1)S(=O)(=O)O"),
        ("c1ccncc1", "c1cc[nH+]cc1.[Cl-].O"),
        ("OC(=O)c1ccccc1", "[Na+].[O-]C(=O)c1ccccc1"),
        ("Nc1ccncc1", "Nc1ccncc1.Nc1ccncc1.C1COCCO1"),
    ],
)
def test_a_salt_or_solvate_has_the_scaffold_of_its_parent(free, salt):
    assert scaffold(parse(salt)[0]) == scaffold(parse(free)[0])
