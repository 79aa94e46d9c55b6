import sys
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

from gkat.data import TRAIN, UNUSED, Encoder
from gkat.data.chem.features import VERSION, featurise
from gkat.data.chem.smiles import parse
from gkat.errors import InputError
from gkat.io import read
from tests.datasets import through_json
from tests.noting import noted

TABLE = """smiles,y,heat,solvent
CCO,0.5,20,water
C1CC,oops,hot,tar
,2.5,,
C,3.5,30,oil
[Na+].[Cl-],4.5,40,water
c1ccccc1,1.5,30,oil
"""


@pytest.fixture
def table(tmp_path):
    def write_and_read(text, name="m.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return read(tmp_path / name, **options)

    return write_and_read


def features(smiles):
    return featurise([parse(smiles)[0]])


def test_bad_rows_are_named_and_keep_their_place(table, capfd):
    data = table(TABLE, target="y")
    assert data.ids.to_list() == ["CCO", "C1CC", None, "C", "[Na+].[Cl-]", "c1ccccc1"]
    assert np.bincount(data.batch).tolist() == [3, 0, 0, 1, 2, 6]
    assert data.unreadable.tolist() == [False, True, True, False, False, False]
    assert data.num_edges == 8
    notes = "\n".join(data.notes)
    assert "m.csv, line 3: the SMILES 'C1CC' does not parse" in notes
    assert "m.csv, line 4: the SMILES is empty" in notes
    assert ((Encoder.fit(data, 0)[1] == UNUSED) == data.unreadable).all()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("CC O", "does not parse"),
        ("CCé", "has a character"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("C" * 5001, "longer than"),
    ],
    ids=lambda text: text[:16],
)
def test_no_part_of_a_bad_smiles_is_taken_for_the_molecule(table, text, cause):
    data = table(f"smiles,y\n{text},1\n")
    assert data.num_nodes == 0 and cause in data.notes[0]


def test_many_bad_rows_share_a_note(table):
    notes = table("smiles\n" + "x\n" * 23).notes
    assert len(notes) == 21 and "3 more rows (line 22, 23, 24)" in notes[-1]


@pytest.mark.parametrize("empty", ["", '""', "  "])
def test_a_lone_column_keeps_its_empty_cells(table, empty):
    data = table(f"smiles\nCCO\n{empty}\n# a comment\nC1CC\nC\n\n\n")
    assert data.ids.to_list() == ["CCO", None, "C1CC", "C"]
    assert "line 3" in data.notes[1] and "line 5" in data.notes[2]


@pytest.mark.parametrize(
    "spellings",
    [
        ["CC(=O)Oc1ccccc1", "c1ccccc1OC(C)=O", "C1=CC=CC=C1OC(=O)C([H])([H])[H]"],
        ["CCO", "[OH:1][CH2:3][CH3:2]", "OCC"],
        ["[Na+].[Cl-]", "[Cl-].[Na+]"],
        [
            "C/C=C/[C@H](N)C(=O)O",
            *Chem.MolToRandomSmilesVect(parse("C/C=C/[C@H](N)C(=O)O")[0], 5, 1),
        ],
    ],
)
def test_spellings_give_one_graph(table, spellings):
    one, *others = (table(f"smiles\n{text}\n") for text in spellings)
    assert one.num_nodes
    for other in others:
        for name in ("nodes.matrix", "edge_index", "edges.matrix"):
            assert np.array_equal(*map(attrgetter(name), (one, other)))


def test_stereoisomers_differ():
    hands = [features(f"N[C{tag}H](C)C(=O)O").atoms["chirality"].sum(0) for tag in ("@", "@@")]
    assert np.array_equal(hands, [[1, 0], [0, 1]])  # D-alanine is R, and L-alanine S.
    sides = [features(text).bonds["stereo"].sum(0) for text in ("C/C=C\\C", "C/C=C/C", "CC=CC")]
    assert np.array_equal(sides, [[1, 0], [0, 1], [0, 0]])


def test_version_1_of_the_features():
    """Stored models rest on these columns. Whoever changes them raises the version."""
    molecule = parse("OC1CC1c1ccncc1")[0]
    found = featurise([molecule])
    assert VERSION == 1
    totals = np.hstack(list(found.atoms.values())).sum(0)
    assert totals[:27].nonzero()[0].tolist() == [3, 4, 5] and totals[3:6].tolist() == [8, 1, 1]
    assert totals[27:62].tolist() == [
        *(0, 0, 2, 5, 3, 0),  # degree
        *(0, 0, 0, 0),  # charge
        *(2, 7, 1, 0, 0),  # hydrogens
        *(0, 0, 6, 4, 0, 0),  # hybridisation
        *(0, 0, 6, 0, 1, 2, 9, 0),  # R, S, aromatic, radical, donor, acceptor, rings
        *(3, 0, 0, 6, 0, 0),  # ring sizes
    ]
    assert totals[62:] == pytest.approx([1.26, 0.43, 5.55, 1.66, 5.86, -2.66], abs=0.01)
    assert totals[65] * 20 == pytest.approx(rdMolDescriptors.CalcTPSA(molecule))
    assert np.hstack(list(found.bonds.values())).sum(0).tolist() == [5, 0, 0, 6, 0, 6, 9, 0, 0]


@pytest.mark.parametrize("text", ["[U+6]", "Cl[Pt](Cl)(N)N", "C[Se]C", "*C", "[H][H]", "N->[Cu]"])
def test_odd_atoms_have_small_finite_features(table, text):
    data = table(f"smiles\n{text}\n")
    assert data.nodes.matrix.dtype == data.edges.matrix.dtype == np.float32
    assert np.abs(data.nodes.matrix).max() <= 5
    assert (data.edges.matrix[:, :5].sum(1) == 1).all()


def test_each_edge_carries_its_own_bond(table):
    data = table("smiles\nCC=O\nx\nCC#N\n")
    degree = data.nodes.matrix[:, 27:33].argmax(1)
    orders = data.edges.matrix[:, :3].argmax(1) + 1
    found = sorted(zip(*degree[data.edge_index], orders, strict=True))
    once = [(4, 3, 1), (3, 1, 2), (4, 2, 1), (2, 1, 3)]
    assert found == sorted(once + [(b, a, order) for a, b, order in once])


def test_other_columns_are_inputs_only_if_asked(table):
    plain = table(TABLE, target="y")
    assert "'heat', 'solvent'" in plain.notes[0]
    atoms = Encoder.fit(plain, 0)[0].transform(plain).x
    assert np.array_equal(atoms, plain.nodes.matrix)

    data = table(TABLE, target="y", inputs=["Solvent", "heat"])
    encoder = through_json(Encoder.fit(data, 0)[0])
    x = encoder.transform(data).x
    rows = np.array([[-(2**0.5), 0, 1], [0, 1, 0], [2**0.5, 0, 1], [0, 1, 0]])
    assert np.allclose(x, np.hstack([atoms, rows.repeat([3, 1, 2, 6], axis=0)]))
    assert np.array_equal(encoder.transform(plain).x, x)
    with pytest.raises(InputError, match="needs the input column 'heat'"):
        encoder.transform(table("smiles,solvent\nC,oil\n"))
    with pytest.raises(InputError, match="line 3: column 'heat'"):
        encoder.transform(table("smiles,solvent,heat\nC,oil,1\nCC,oil,hot\n"))


def test_an_input_that_copies_the_target_is_left_out(table):
    text = "smiles,y,again\n" + "".join(f"{'C' * i},{i}.5,{i}.5\n" for i in range(1, 9))
    (encoder, _), notes = noted(Encoder.fit, table(text, target="y", inputs="again"), 0)
    assert not encoder.graph_columns and "copy of the target" in notes[0]


@pytest.mark.parametrize(
    ("header", "options", "name"),
    [
        (" SMILES ,Compound ID,b", {}, "Compound ID"),
        ("canonical_smiles,name,assay_id", {}, "name"),
        ("smiles,acid,assay_id", {}, "smiles"),
        ("smiles,name,b", {"inputs": "name"}, "smiles"),
        ("smiles,id,b", {"id": "smiles"}, "smiles"),
        ("structure,a,b", {"smiles": "Structure", "id": "B"}, "b"),
    ],
)
def test_the_smiles_and_id_columns(table, header, options, name):
    data = table(f"{header}\nOCC,007,1\nC,7,1\nN,NA,1\n", **options)
    assert (data.ids.name, data.num_nodes) == (name, 5)
    assert data.ids[0] in ("OCC", "007", "1")


def test_a_first_row_that_repeats_a_value_is_no_header(table):
    with pytest.raises(InputError, match=r"first row is 'CCO', '1', '1'.*without a header"):
        table("CCO,1,1\nCC,0,1\n")


def test_a_file_without_a_header(table):
    data = table("CCO ethanol\nC#N cyanide\n", "m.smi", smiles="column_1", id="column_2")
    assert (data.ids.to_list(), data.num_nodes) == (["ethanol", "cyanide"], 5)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("name,size\na,1\n", {}, "no column of SMILES.*--smiles.*--edges"),
        ("smiles,y\n", {}, "a header and no rows"),
        ("smiles,y\nx,1\n", {"target": "y"}, "line 2.*no other row"),
        (TABLE, {"smiles": "smile"}, "Did you mean 'smiles'"),
        (TABLE, {"inputs": "heet"}, "--input. Did you mean 'heat'"),
        (TABLE, {"target": "y", "inputs": "y"}, "'y' can be only one"),
        (TABLE, {"directed": True}, "--directed does not apply"),
        (TABLE, {"split_by": "year"}, "no column 'year' for --split-by"),
        (TABLE, {"split_by": "scaffold", "split_column": "y"}, "Pass one"),
        (TABLE, {}, "--target: it has 'y', 'heat', 'solvent'"),
        ("smiles,y\nC,.5\nCC,.7\n", {"target": "y", "split_by": "scaffold"}, "same scaffold"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(table, text, options, message):
    with pytest.raises(InputError, match=message):
        Encoder.fit(table(text, **options), 0)


def test_the_options_apply_to_smiles_alone(tables):
    for options in ({"smiles": "s"}, {"inputs": "s"}, {"split_by": "scaffold"}):
        with pytest.raises(InputError, match="only to a table of SMILES"):
            tables(edges="source,target\na,b\n", **options)


def test_without_rdkit(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(InputError, match=r"needs RDKit.*chem extra"):
        table(TABLE)


def test_a_model_takes_only_the_features_that_it_was_trained_on(table):
    data = table(TABLE, target="y")
    encoder = Encoder.fit(data, 0)[0]
    later = replace(data.schema, molecules=replace(data.schema.molecules, version=2))
    plain = replace(data.schema, molecules=None)
    with pytest.raises(InputError, match="version 1 of the atom and bond features"):
        encoder.transform(replace(data, schema=later))
    with pytest.raises(InputError, match="trained on molecules"):
        encoder.transform(replace(data, schema=plain))
    with pytest.raises(InputError, match="not trained on one"):
        replace(encoder, schema=plain).transform(data)


def test_a_scaffold_stays_in_one_part_and_overrules_a_split_column(table):
    rings = [f"C1{'C' * size}{atom}1" for size in range(1, 6) for atom in "CN"]
    rows = [f"{tail}{ring},{len(tail)}.5,train\n" for ring in rings for tail in ("", "OC", "F")]
    text = "smiles,y,split\n" + "".join(rows)
    assert (table(text).split == TRAIN).all()
    split = Encoder.fit(table(text, target="y", split_by="scaffold"), 0)[1].reshape(10, 3)
    assert (split == split[:, :1]).all()
    assert np.bincount(split[:, 0]).tolist() == [6, 2, 2]
