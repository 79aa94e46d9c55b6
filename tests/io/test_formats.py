"""The same table reads alike in every format, and a damaged file gives a message."""

import bz2
import contextlib
import csv
import datetime as dt
import io
import lzma
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gkat.data import Encoder
from gkat.data.parse.dates import parse_dates
from gkat.data.parse.numbers import require_numbers
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io import read
from gkat.io.source import is_table
from tests.io.saving import FORMATS, as_csv, as_parquet, as_zip, cells, load, stored

NODES = {
    "id": [7, 8, 9, 10],
    "code": ["007", "7", "NA", "Zoë"],
    "size": [1.234, None, 12.0, -0.1],
    "open": [True, False, None, True],
    "day": [dt.date(2024, 1, d) for d in (1, 2, 13, 31)],
    "seen": [dt.datetime(2024, 1, 2, h, 30) for h in (0, 8, 16, 23)],
    "kind": [0, 1, None, 1],
}
EDGES = {"source": [7, 8, 9], "target": [8, 9, 10], "weight": [0.5, 2.0, 1.234]}


def encoded(folder, save):
    nodes, edges = stored(save(NODES), folder / "nodes"), stored(save(EDGES), folder / "edges")
    data = read(nodes=nodes, edges=edges, target="kind")
    arrays = data.edge_index, data.edge_weight, Encoder.fit(data, 0)[0].transform(data).x
    return [
        data.ids.to_list(),
        spell(data.targets["kind"]).to_list(),
        *(array.tolist() for array in arrays),
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_graph_of_the_csv(tmp_path, name):
    assert encoded(tmp_path, FORMATS[name]) == encoded(tmp_path, as_csv)


texts = st.text('ab7 0,;"\n\t|é中=<', min_size=1, max_size=6).filter(lambda t: t == t.strip())
rows = st.tuples(
    texts,
    st.none() | st.integers(-(10**14), 10**14),
    # The writer of workbooks keeps 16 digits.
    st.none() | st.floats(-1e12, 1e12, allow_subnormal=False).map(lambda x: float(f"{x:.15g}")),
    st.none() | st.booleans(),
    st.none() | st.dates(dt.date(1901, 1, 1), dt.date(2200, 1, 1)),
)


@settings(max_examples=6)
@given(
    st.lists(rows, min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_cells_survive_every_format(tmp_path_factory, rows, separator, quoting, encoding):
    folder = tmp_path_factory.getbasetemp()
    names = ["id", "whole", "number", "flag", "day"]
    columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    saved = {name: save(columns) for name, save in FORMATS.items()}
    saved["csv"] = as_csv(columns, encoding, delimiter=separator, quoting=quoting)
    for name, content in saved.items():
        found = cells(load(content, folder))
        assert list(found) == names, name
        assert [c and float(c) for c in found["number"]] == columns["number"], name
        for key in "id", "whole", "flag", "day":
            expected = [None if v is None else str(v).lower() for v in columns[key]]
            assert [c and c.lower() for c in found[key]] == expected, name


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_come_back_exactly(values):
    table = load(pl.DataFrame({"x": values}))
    assert require_numbers(table.frame["x"], table.origin).to_list() == values


@pytest.mark.parametrize("name", ["parquet", "xlsx", "pandas", "pandas objects"])
def test_a_decimal_comma_in_text_leaves_typed_numbers_alone(tmp_path, name):
    table = load(FORMATS[name]({"id": ["1,5", "1,234"], "x": [1.234, 12.0]}), tmp_path)
    values = [require_numbers(column, table.origin).to_list() for column in table.frame]
    assert values == [[1.5, 1.234], [1.234, 12]]


@pytest.mark.parametrize("name", ["pandas", "pandas objects", "parquet"])
def test_times_with_a_zone(tmp_path, name):
    zone = dt.timezone(dt.timedelta(hours=2))
    table = load(FORMATS[name]({"t": [dt.datetime(1970, 1, 2, 8, tzinfo=zone)]}), tmp_path)
    assert parse_dates(table.frame["t"], table.origin)[0].to_list() == [1.25]


@pytest.mark.parametrize(("name", "row"), [("parquet", 2), ("pandas", 2), ("xlsx", 3)])
def test_a_message_names_the_row(tmp_path, name, row):
    edges = stored(FORMATS[name](EDGES | {"weight": [1, -1, 1]}), tmp_path / "edges")
    with pytest.raises(InputError, match=f"edges, row {row}: the weight is '-1'"):
        read(edges=edges)


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    edges = pl.DataFrame(EDGES)
    for row, name in enumerate(["kind=a%20b/part-2", "kind=a%20b/part-10", "kind=c/part-0"]):
        edges[row].write_parquet(tmp_path / f"{name}.parquet", mkdir=True)
    stored(b"", tmp_path / "_SUCCESS")
    stored(b"", tmp_path / "._part-0.parquet")
    data, whole = (
        read(tmp_path),
        read(edges=edges.with_columns(kind=pl.Series(["a b", "a b", "c"]))),
    )
    assert data.ids.equals(whole.ids)
    assert data.edges.merged.columns.equals(whole.edges.merged.columns)
    assert data.edge_weight.tolist() == whole.edge_weight.tolist()

    stored(as_parquet(NODES), tmp_path / "nodes.parquet")
    with pytest.raises(InputError, match="not parts of one table"):
        read(edges=tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="deleted rows"):
        read(edges=tmp_path)


def test_a_zip_of_two_tables_lists_them(tmp_path):
    with pytest.raises(InputError, match=r"holds 'a\.csv', 'b\.csv'"):
        load(as_zip({"a.csv": "id\n1", "b.csv": "id\n2"}), tmp_path)


def test_which_files_are_tables(tmp_path):
    tables = ["a.CSV", "a.edges", "a.content", "a.parquet", "a.xlsx", "a.txt.gz", "a.gz"]
    others = ["a.npz", "a.graphml", "a.gml.gz", "a.mtx", "missing.zip"]
    assert [name for name in tables + others if is_table(tmp_path / name)] == tables
    assert is_table(f"{stored(b'', tmp_path / 'b.xlsx')}:Nodes")
    for members, expected in (["t.csv"], True), (["S_A.txt", "S_x.txt"], False), (["g.gml"], False):
        path = stored(as_zip(dict.fromkeys(members, "")), tmp_path / "a.zip")
        assert is_table(path) == expected


def as_npz():
    np.savez_compressed(out := io.BytesIO(), edges=[[0, 1], [1, 2]], y=[0, 1, 0], x=np.eye(3))
    return out.getvalue()


WHOLE = {
    **{f"t.{name}": lambda n=name: FORMATS[n](NODES) for name in ("gzip", "parquet", "xlsx")},
    "t.zipped": lambda: FORMATS["zip"](NODES),
    "t.plain-parquet": lambda: as_parquet(NODES, compression="uncompressed"),
    "t.bz2": lambda: bz2.compress(as_csv(NODES), 1),
    "t.xz": lambda: lzma.compress(as_csv(NODES), preset=0),
    "g.npz": as_npz,
    "s.zip": lambda: as_zip({"S_A.txt": "1, 2\n", "S_graph_indicator.txt": "1\n1\n"}),
}


def damaged(raw, rng):
    start = rng.randrange(len(raw))
    if rng.random() < 0.2:
        return raw[:start]
    junk = rng.randbytes(rng.randint(1, 3))
    return raw[:start] + junk + raw[start + rng.choice([len(junk)] * 4 + [0, 9]) :]


@pytest.mark.parametrize("name", WHOLE)
def test_a_damaged_file_gives_data_or_a_message(tmp_path, name):
    def attempt(raw):
        return load(raw, tmp_path) if name[0] == "t" else read(stored(raw, tmp_path / name))

    raw, rng = WHOLE[name](), random.Random(0)
    attempt(raw)
    with pytest.raises(InputError):
        attempt(raw[: len(raw) // 2])
    for _ in range(20):
        with contextlib.suppress(InputError):
            attempt(damaged(raw, rng))
