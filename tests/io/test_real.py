"""Public data sets read with their published counts."""

import shutil

import pytest
from scipy.sparse import issparse

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read


@pytest.mark.parametrize(
    ("path", "rows", "edges", "widths"),
    [
        ("nodes/cora.npz", 2708, 5278, (1433, 0)),
        ("nodes/minesweeper.npz", 10000, 39402, (7, 0)),
        ("nodes/amazon_photo.npz", 7650, 119081, (745, 0)),
        ("graphs/MUTAG.zip", 188, 3721, (7, 4)),
        ("graphs/PROTEINS.zip", 1113, 81044, (4, 0)),
        ("graphs/IMDB-BINARY.zip", 1000, 96531, (0, 0)),
    ],
)
def test_archives(real_data, path, rows, edges, widths):
    data = read(real_data / path)
    encoder = Encoder.fit(data, 0)[0]
    assert (data.num_rows, data.num_edges, data.edge_weight) == (rows, edges, None)
    assert (encoder.node_width, encoder.edge_width) == widths


@pytest.mark.parametrize(
    ("folder", "options", "counts", "columns"),
    [
        ("facebook_page_page", {"target": "page_type"}, (22470, 170823), ["page_name"]),
        ("lastfm_asia", {"target": "target"}, (7624, 27806), []),
        ("political_books", {"target": "political_ideology"}, (105, 441), ["Label"]),
        (
            "twitch_ENGB",
            {"target": "mature", "id": "new_id"},
            (7126, 35324),
            ["days", "partner", "views"],
        ),
    ],
)
def test_tables(real_data, folder, options, counts, columns):
    edges, nodes = sorted((real_data / "tables" / folder).glob("*.csv"))
    features = next(edges.parent.glob("*.json"), None)
    data = read(edges=edges, nodes=nodes, features=features, **options)
    encoder = Encoder.fit(data, 0)[0]
    assert (data.num_nodes, data.num_edges) == counts
    assert [column.name for column in encoder.node_columns] == columns
    assert issparse(encoder.without_text().transform(data).x) == (features is not None)


def test_twitch_names_the_id_that_its_edges_use(real_data):
    folder = real_data / "tables/twitch_ENGB"
    with pytest.raises(InputError, match="--id new_id"):
        read(edges=folder / "ENGB_edges.csv", nodes=folder / "ENGB_target.csv")


@pytest.mark.parametrize(
    ("file", "target", "id", "rows"),
    [
        ("delaney-processed.csv", "measured log solubility in mols per litre", "Compound ID", 1128),
        ("BBBP.csv", "BBBP", "smiles", 2050),
    ],
)
def test_molecules(real_data, file, target, id, rows):
    data = read(real_data / "molecules" / file, target=target, split_by="scaffold")
    encoder, split = Encoder.fit(data, 0)
    assert (data.ids.name, data.num_rows) == (id, rows)
    assert (encoder.node_width, encoder.edge_width) == (68, 9)
    assert [(split == part).mean() for part in range(3)] == pytest.approx([0.6, 0.2, 0.2], abs=0.01)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("formats/political-books-network.graphml", (105, 441)),
        ("formats/polbooks.gml", (105, 441)),
        ("formats/lesmis.gml", (77, 254)),
        ("formats/dwt_592.mtx", (592, 2256)),
        ("large/com-dblp.ungraph.txt.gz", (317080, 1049866)),
    ],
)
def test_graph_files(real_data, file, counts):
    data = read(real_data / file)
    assert (data.num_nodes, data.num_edges) == counts


def test_the_linqs_tables(real_data, tmp_path):
    shutil.unpack_archive(real_data / "formats/cora_linqs.zip", tmp_path)
    cites, content = (next(tmp_path.rglob(f"cora.{end}")) for end in ("cites", "content"))
    data = read(edges=cites, nodes=content, target="column_1435")
    encoder = Encoder.fit(data, 0)[0]
    assert (data.num_nodes, data.num_edges, len(encoder.targets[0].classes)) == (2708, 5278, 7)
    assert (encoder.matrix.width, encoder.node_columns) == (1432, [])  # One word never occurs.
