"""Parquet's rarer types, and columns that cannot be used."""

import struct
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from gkat import InputError, fit
from gkat.data import Encoder
from gkat.io import read

FILES = Path(__file__).parent / "parquet"
IDS = ["00000000-0000-0000-0000-000000000001", "f47ac10b-58cc-4372-a567-0e02b2c3d479"]
EDGES = pl.DataFrame({"source": [0, 1], "target": [1, 2]})
POINTS = [struct.pack("<BIdd", 1, 1, x, 2.0) for x in range(3)]
ODD = {
    "holds binary data": POINTS,
    "row 2: column 'odd' holds 1 number, but other rows hold 2": [[1.0, 2.0], [1.0], [3.0, 4.0]],
    "binary data": [[point] for point in POINTS],
}


def nodes(odd):
    return {"id": [0, 1, 2], "odd": odd, "size": [0.5, 1.5, 0.1], "y": ["a", "b", "a"]}


@pytest.mark.parametrize("writer", ["duckdb", "duckdb-field-ids", "pyarrow"])
def test_uuids_match_text_json_is_text_and_intervals_are_seconds(files, writer):
    (edges,) = files(edges=f"source,target\n{IDS[1]},{IDS[0]}\n")
    data = read(nodes=FILES / f"{writer}.parquet", edges=edges, directed=True)
    assert data.ids.to_list() == IDS
    assert data.edge_index.tolist() == [[1], [0]]
    assert data.nodes.columns.rows() == [('{"a":1}', 32 * 86_400 + 1.5, 1), ('["é"]', None, 2)]
    assert data.notes == ()


def test_text_of_sixteen_bytes_is_no_uuid():
    data = read(nodes=pl.DataFrame(nodes([b'{"kind": "shop"}'] * 3)), edges=EDGES)
    assert data.nodes.columns["odd"][0] == '{"kind": "shop"}'


def test_an_unknown_type_is_not_called_damage():
    with pytest.raises(InputError, match=r"such as VARIANT\. Export it with that column cast"):
        read(nodes=FILES / "duckdb-variant.parquet", edges=EDGES)


@pytest.mark.parametrize("ignore", [(), "odd"])
@pytest.mark.parametrize("cause", ODD)
def test_an_odd_column_is_left_out_with_a_note(tmp_path, cause, ignore):
    pl.DataFrame(nodes(ODD[cause])).write_parquet(path := tmp_path / "nodes.parquet")
    for table in (path, pd.DataFrame(nodes(ODD[cause]))):
        data = read(nodes=table, edges=EDGES, target="y", ignore=ignore)
        assert [column.name for column in Encoder.fit(data, 0)[0].node_columns] == ["size"]
        assert ignore or table is not path or cause in data.notes[0]


def test_a_model_that_takes_the_column_refuses_it():
    data = read(nodes=pl.DataFrame(nodes([0.3, 0.1, 0.7])), edges=EDGES, target="y")
    model = fit(data, epochs=1, settings={"layers": 1, "attention": 1}, progress=False)
    with pytest.raises(InputError, match=r"'odd' holds binary data\. To use it, convert it"):
        model.predict(read(nodes=pl.DataFrame(nodes(POINTS)), edges=EDGES))


@pytest.mark.parametrize("option", ["target", "id", "split_by", "split_column"])
def test_asking_for_it_is_refused_and_text_will_do(option):
    with pytest.raises(InputError, match=r"'odd' holds binary data\. To use it, convert it"):
        read(nodes=pl.DataFrame(nodes(POINTS)), edges=EDGES, **{option: "odd"})
    text = ["train", "val", "test"] if option == "split_column" else ["0", "1", "2"]
    value = "group:odd" if option == "split_by" else "odd"
    assert read(nodes=pl.DataFrame(nodes(text)), edges=EDGES, **{option: value}).num_nodes == 3


@pytest.mark.parametrize("column", ["id", "source"])
def test_so_is_an_inferred_role(column):
    tables = {"nodes": pl.DataFrame(nodes([7, 8, 9])), "edges": EDGES}
    role = "nodes" if column == "id" else "edges"
    tables[role] = tables[role].with_columns(pl.Series(column, POINTS[: len(tables[role])]))
    with pytest.raises(InputError, match=f"'{column}' holds binary data"):
        read(**tables)
