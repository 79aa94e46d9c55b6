"""What is too large is refused before memory is spent, and the limits are as documented."""

import bz2
import gzip
import io
import lzma
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from gkat.data import limits
from gkat.errors import InputError
from gkat.io import read
from gkat.io.tables.unpack import read_bytes
from tests.io.saving import as_parquet, as_workbook, as_zip, load, stored

MB = 10**6


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 50 * MB)


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "ALLOWANCE", MB // 10)
    monkeypatch.setattr(limits, "ARRAY_ALLOWANCE", MB // 10)
    monkeypatch.setattr(limits, "RATIO", 20)


def test_the_page_states_the_limits():
    page = (Path(__file__).parents[2] / "docs" / "data.md").read_text()
    for limit in limits.NODES, limits.EDGES, limits.COLUMNS, limits.FEATURES, limits.CLASSES:
        assert f"| {limit:,} |" in page
    assert f"{limits.ALLOWANCE // MB} MB plus {limits.RATIO} times" in page


def test_real_use_is_within_the_limits(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 16_000 * MB)
    limits.check_graph_size(10 * MB, 100 * MB, "g")
    limits.check_table_size(20_000, 20_000, "t", "nodes")
    limits.check_unpacked(10_000 * MB, 1_000 * MB, "f", "")
    with pytest.raises(InputError, match=r"400,000,000 nodes, .* 102\.4 GB .* is 16 GB"):
        limits.check_graph_size(400 * MB, 0, "g")
    with pytest.raises(InputError, match="5,000,000,000 edges, and the limit is"):
        limits.check_graph_size(2, 5000 * MB, "g")
    with pytest.raises(InputError, match="200,000 classes, and the limit is"):
        limits.check_classes(200_000, MB, "the target")


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALLOWANCE", 80 * MB)
    piece = gzip.compress(bytes(MB))
    path = stored(piece * 10_000, tmp_path / "10GB.gz")
    tracemalloc.start()
    with pytest.raises(InputError, match=r"unpacks to more than the limit.* unpack it first"):
        read(edges=path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * MB
    assert read_bytes(stored(piece * 50, path)) == bytes(50 * MB)


ROWS = b"1,2\n" * (MB // 4)


@pytest.mark.parametrize(
    "save",
    [
        lambda: gzip.compress(ROWS),
        lambda: bz2.compress(bytes(MB), 1),
        lambda: lzma.compress(ROWS, preset=0),
        lambda: as_zip({"t.csv": ROWS}),
        lambda: as_zip({"t.csv.gz": gzip.compress(ROWS)}),
        lambda: as_workbook(Sheet1=[[f"{i}" + "a" * 30_000] for i in range(30)]),
    ],
    ids=["gzip", "bzip2", "xz", "zip", "gzip in zip", "xlsx"],
)
def test_a_table_that_unpacks_too_far(tmp_path, small_allowance, save):
    with pytest.raises(InputError, match="table unpacks to more than the limit"):
        load(save(), tmp_path)


def test_an_archive_that_unpacks_too_far(tmp_path, small_allowance):
    np.savez_compressed(tmp_path / "g.npz", edges=np.zeros((MB // 16, 2), int))
    stored(as_zip({"S_A.txt": ROWS, "S_graph_indicator.txt": "1\n1\n"}), tmp_path / "S.zip")
    for name in "g.npz", "S.zip":
        with pytest.raises(InputError, match=f"{name} unpacks to more than the limit"):
            read(tmp_path / name)


@pytest.mark.parametrize("separator", [b",", b"\t", b" "])
def test_a_line_of_a_million_columns(tmp_path, separator):
    with pytest.raises(InputError, match=r"line 2 has .* columns, and the limit is 100,000"):
        load(b"Title\n" + separator.join([b"1"] * MB), tmp_path)


def test_rows_that_cannot_fit(tmp_path, small_machine):
    frame = pl.select(id=pl.repeat(1, MB // 4))
    for content in b"id\n" + b"1\n" * (MB // 4), as_parquet(frame), frame:
        with pytest.raises(InputError, match=r"250,00. nodes, which takes at least 64 MB"):
            load(content, tmp_path)


def test_a_parquet_file_that_declares_billions_of_rows(tmp_path):
    raw = as_parquet({"id": [1, 2, 3]})
    start = -8 - int.from_bytes(raw[-8:-4], "little")
    # The footer's counts of 3 become 2 ** 30.
    rest, footer = raw[:start], raw[start:-8].replace(b"\x16\x06", b"\x16\x80\x80\x80\x80\x08")
    with pytest.raises(InputError, match="1,073,741,824 nodes, and the limit is"):
        load(rest + footer + len(footer).to_bytes(4, "little") + b"PAR1", tmp_path)


def test_a_stray_cell_in_the_corner_of_a_sheet(tmp_path):
    book = as_workbook(lambda sheet: sheet.write("XFD100000", 1), Sheet1=[["id"], [1]])
    with pytest.raises(InputError, match="Delete any stray cell"):
        load(book, tmp_path)


WIDE = {"attr_data": [1], "attr_indices": [0], "attr_indptr": [0, 1, 1], "attr_shape": [2, 10**12]}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edges": [[0, 10**12]]}, "name node 1,000,000,000,000, has .* the limit"),
        ({"edges": [[0, 1e30]]}, "nodes, and the limit"),
        ({"x": np.zeros((10**10, 0))}, "10,000,000,000 nodes, and the limit"),
        (WIDE, "1,000,000,000,000 features, and the limit"),
    ],
)
def test_an_npz_that_implies_too_much(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", **{"edges": [[0, 1]]} | arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "g.npz")


def test_an_array_that_declares_more_than_it_holds(tmp_path):
    header = {"descr": "<i8", "fortran_order": False, "shape": (10**10, 2)}
    np.lib.format.write_array_header_1_0(out := io.BytesIO(), header)
    with pytest.raises(InputError, match="declares the shape"):
        read(stored(as_zip({"edges.npy": out.getvalue()}), tmp_path / "g.npz"))


def test_a_tu_set_that_names_a_huge_graph(tmp_path):
    files = {"S_A.txt": "1, 2\n", "S_graph_indicator.txt": f"1\n{10**12}\n"}
    with pytest.raises(InputError, match="line 2: there is no graph"):
        read(stored(as_zip(files), tmp_path / "S.zip"))


def test_a_huge_feature_id_is_one_column(tables):
    data = tables(edges="source,target\na,b\n", features=f'{{"a": [{10**12}], "b": [1, 2]}}')
    assert data.nodes.matrix.shape == (2, 3)
