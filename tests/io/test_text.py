"""However a table was saved or typed, it reads like the clean one or gets a message."""

import bz2
import contextlib
import csv
import gzip
import io
import lzma

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import Encoder
from gkat.data.origin import Origin
from gkat.data.parse.dates import parse_dates
from gkat.data.parse.numbers import require_numbers
from gkat.errors import InputError
from gkat.io import read
from gkat.io.source import table_source
from gkat.io.tables.decode import decode
from gkat.io.tables.table import read_table

NODES = "id,size,kind\na,1.5,x\nZoë,2.25,y\n007,1200,x\n7,-4,y\n"
EDGES = "source,target,weight\na,Zoë,0.5\nZoë,007,2\n007,7,1200.25\n"

SAVED = {
    "semicolons": lambda t: t.replace(",", ";"),
    "decimal comma": lambda t: t.replace(",", ";").replace(".", ","),
    "tabs": lambda t: t.replace(",", "\t"),
    "bars": lambda t: t.replace(",", "|"),
    "aligned with spaces": lambda t: t.replace(",", "   "),
    "single spaces": lambda t: t.replace(",", " "),
    "padding": lambda t: t.replace(",", " , "),
    "padded quotes": lambda t: "\n".join('"' + r.replace(",", '" , "') + '"' for r in t.split()),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "bom": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16 without a mark": lambda t: t.encode("utf-16-be"),
    "windows-1252": lambda t: t.encode("cp1252"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "bzip2": lambda t: bz2.compress(t.encode(), 1),
    "xz": lambda t: lzma.compress(t.encode(), preset=0),
    "plain comments": lambda t: t.replace("\n", "\n# a, b\n%c\n"),
    "title": lambda t: "Export of 3 May\n\n" + t,
    "spreadsheet title": lambda t: "Export,,\nBy,Ann,\n,,\n" + t,
    "group names": lambda t: "Keys,Keys,Values\n" + t,
    "sep line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "comments": lambda t: "# a, b\n" + t.replace("\n", "\n# it's \"odd, no, yes\n"),
    "header in a comment": lambda t: "# " + t,
    "empty rows": lambda t: t.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "header in capitals": lambda t: t.split()[0].upper() + t[t.index("\n") :],
    "header twice": lambda t: t + t.split()[0],
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_saved_table_reads_like_the_clean_one(tables, save):
    data = tables(save(NODES), save(EDGES), target="kind")
    assert data.ids.to_list() == ["a", "Zoë", "007", "7"]
    assert data.targets.to_series().to_list() == list("xyxy")
    (size,) = data.nodes.columns
    assert require_numbers(size, data.nodes.origin).to_list() == [1.5, 2.25, 1200, -4]
    assert data.edge_index[:, :3].tolist() == [[0, 1, 2], [1, 2, 3]]
    assert data.edge_weight[:3].tolist() == [0.5, 2, 1200.25]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("", "is empty"),
        ("id,a\n", "no rows"),
        ("sep=;\n", "no rows"),
        ("id,^a$\n1,2\n", "line 1: a column cannot be named"),
        ("id,a,a\n1,2,3\n", "line 1: 2 columns are named 'a'"),
        ("id,a\n1,2\n\n2,3,4\n3,5\n", "line 4: the row has 3 cells"),
        ("id,a,b\n1,2,3\n2,3\n3,4,5\n", "line 3: the row has 2 cells"),
        ('id,a\n1,x\n2,"y\n3,z\n', "line 3: a quoted cell is not closed"),
        ('Title\n\nid,a\n1,"two\nlines"\n\n1,z\n', "line 7: the id '1'.* line 4"),
        ('id,a\n1,"two\n# lines"\n# note\n1,z\n', "line 5: the id '1'.* line 2"),
        ("id,a\n1,2\nTotal,2\n", "line 3: 'Total' is a row of totals"),
        ("id,a\n1,Москва\n".encode("cp1251"), "line 2: the text is not UTF-8"),
        (b"PK\x03\x04rest", "damaged"),
        (b"%PDF-1.7", "a PDF"),
        ("id,a\n1,東京、\n".encode("shift_jis"), "line 2: the text is not UTF-8"),
        ("id,a\n1,x\n".encode("utf-16")[:-1], "line 1: the text is not UTF-8"),
        ("id a\n1 2\n\n# note\n2\n3 4\n", "line 5: the row has 1 cell"),
        ("id a b\n1 2 3\n2  3\n3 4 5\n", "line 3: the row has 2 cells"),
        (gzip.compress(NODES.encode(), mtime=0)[:-9], "damaged"),
    ],
)
def test_a_bad_table_is_named_with_its_physical_line(tables, nodes, message):
    with pytest.raises(InputError, match=f"nodes.csv.*{message}"):
        tables(nodes)


NAMES = ["Hélène", "l’été", "Größe", "Núñez", "¿Qué?", "Conceição", "Ærø", "Þórður", "ÅÄÖ", "7"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
@given(st.lists(st.sampled_from(NAMES), min_size=2, max_size=6), st.sampled_from(",;\t"))
def test_a_short_file_of_names_keeps_its_accents(encoding, names, separator):
    text = separator.join(names)
    assert decode(text.encode(encoding), "f").decode() == text


@pytest.mark.parametrize("name", ["O’Neil", "José"])
def test_a_cell_that_names_an_encoding_does_not_set_it(tables, name):
    data = tables(edges=f"source,target,content\n{name},b,text/html; charset=windows-1252\n")
    assert data.ids.to_list() == [name, "b"]


def test_ids_may_start_with_a_hash(tables):
    data = tables(edges="source,target\n#a,#b\n# a comment\n#b,c\n")
    assert (data.ids.to_list(), data.num_edges) == (["#a", "#b", "c"], 2)


@pytest.mark.parametrize("gap", ["\t", " ", "   "])
def test_an_edge_list_as_snap_ships_it(tables, monkeypatch, gap):
    monkeypatch.setattr("gkat.io.tables.decode._BLOCK", 7)
    top = "# Undirected graph: a.txt\n# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\n"
    text = top + "0 1\n1 20\n\n# more\n20 007\n".replace(" ", gap).replace(f"#{gap}", "# ")
    data = tables(edges=gzip.compress(text.encode()))
    assert (data.ids.to_list(), data.num_edges) == (["0", "1", "20", "007"], 3)
    with pytest.raises(InputError, match="line 9: the row has 1 cell"):
        tables(edges=text + "5\n")


def test_a_value_that_is_a_usual_name_is_not_a_header(tables):
    data = tables("account,language\nu1,en\nu2,id\nu3,de\n", "from,to\nu1,u2\n")
    assert data.ids.to_list() == ["u1", "u2", "u3"]


cells = st.text('ab7 0,;"\n\t|é中=<', min_size=1, max_size=6).filter(lambda t: t == t.strip())


@given(
    st.lists(st.tuples(cells, cells), min_size=2, max_size=8, unique_by=lambda row: row[0]),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_cells_survive_a_round_trip(tables, rows, separator, quoting, encoding):
    def save(lines):
        csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerows(lines)
        return out.getvalue().encode(encoding)

    data = tables(save([("id", "text"), *rows]), save([("from", "to"), (rows[0][0], rows[-1][0])]))
    assert list(zip(data.ids, data.nodes.columns["text"], strict=True)) == rows
    assert data.edge_index[:, 0].tolist() == [0, len(rows) - 1]


@given(st.booleans(), st.integers(0, 55), st.integers(0, 9), st.binary(max_size=3))
def test_damage_gives_data_or_a_message(tables, in_nodes, start, length, junk):
    files = [NODES.encode(), EDGES.encode()]
    raw = files[not in_nodes]
    files[not in_nodes] = raw[:start] + junk + raw[start + length :]
    with contextlib.suppress(InputError):
        data = tables(*files, target="kind")
        assert np.isfinite(Encoder.fit(data, 0)[0].transform(data).x).all()


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "(3)", "4-", "−5", "１２", "1e3"], ",", [1234.5, -3, -4, -5, 12, 1000]),
        (["1.234,5", "1\u00a0234,5", "1.234"], ";", [1234.5, 1234.5, 1234]),
        (["1,234", "12"], ",", [1234, 12]),
        (["1.234", "2.345"], ";", [1.234, 2.345]),
        (["$5", "7 €", "50%"], ",", [5, 7, 0.5]),
        (["n/a", "#DIV/0!", "inf", None, "1"], ",", [None, None, None, None, 1]),
    ],
)
def test_numbers_as_people_write_them(cells, separator, expected):
    assert require_numbers(pl.Series(cells), Origin(separator=separator)).to_list() == expected


@pytest.mark.parametrize("value", ["1,234", "1.234"])
def test_an_ambiguous_number_is_refused(value):
    with pytest.raises(InputError, match=r"f, line 3: .* decimal mark or a thousands"):
        require_numbers(pl.Series(["12", value]), Origin("f", np.array([2, 3]), ";"))


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *((t, 0) for t in ("2024-01-31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024")),
        ("January 31, 2024", 0),
        ("2024-01-31T08:00:00+02:00", 6),
        ("1/31/2024 6:00 PM", 18),
    ],
)
def test_dates_as_people_write_them(text, hours):
    days, _ = parse_dates(pl.Series([text, None]), Origin())
    assert days.to_list() == [19753 + hours / 24, None]


def test_an_ambiguous_date_needs_a_known_order():
    with pytest.raises(InputError, match="day or the month"):
        parse_dates(pl.Series(["01/02/1970"]), Origin())
    assert parse_dates(pl.Series(["01/02/1970"]), Origin(), day_first=True)[0][0] == 31


@given(st.lists(st.sampled_from(['a,"b\nc"', "d, e ", "", 'f,"g""h"', '5",i', ",j"]), min_size=1))
def test_blocks_read_like_the_whole(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("blocks") / "t.csv"
    path.write_text("\n".join(["x,y", "k,l", *rows]))
    tables = []
    for size in 1 << 20, 3:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("gkat.io.tables.delimited._BLOCK", size)
            tables.append(read_table(table_source(path, "nodes"), lambda row: "x" in row))
    whole, parts = ((table.frame.rows(), table.origin.lines.tolist()) for table in tables)
    assert parts == whole
    assert len(whole[0]) == 1 + sum(map(bool, rows))


def test_an_id_that_starts_like_bzip2_is_text(tmp_path):
    (tmp_path / "edges.txt").write_text("BZh9x b\nb c\nc BZh9x\n")
    assert read(edges=tmp_path / "edges.txt").ids.to_list() == ["BZh9x", "b", "c"]
