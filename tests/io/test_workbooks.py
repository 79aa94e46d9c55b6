"""A sheet reads like the CSV that it would export, and its messages give its own rows."""

import pytest

from gkat.errors import InputError
from tests.io.saving import as_workbook, as_zip, cells, load
from tests.noting import noted

HEAD, ROWS = ["id", "size"], [["007", 1.5], [7, 2]]
CLEAN = {"id": ["007", "7"], "size": ["1.5", "2"]}


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ([HEAD, *ROWS], [2, 3]),
        ([["Export of 3 May"], [], HEAD, ROWS[0], [" "], [], ROWS[1]], [4, 7]),
        ([[], ["Title"], *([None, a, None, b] for a, b in [HEAD, *ROWS])], [4, 5]),
        ([["# made", "by"], HEAD, ROWS[0], ["# a note"], ROWS[1]], [3, 5]),
        ([["# id", "size"], *ROWS], [2, 3]),
        ([[" id ", "size"], ROWS[0], HEAD, ROWS[1]], [2, 4]),
    ],
)
def test_titles_gaps_and_comments_are_skipped(tmp_path, rows, lines):
    table = load(as_workbook(Sheet1=rows), tmp_path)
    assert (cells(table), table.origin.lines.tolist()) == (CLEAN, lines)


def test_a_sheet_without_a_header(tmp_path):
    table = load(as_workbook(Sheet1=[["Title"], *ROWS]), tmp_path)
    assert not table.has_header
    assert cells(table) == {"column_1": CLEAN["id"], "column_2": CLEAN["size"]}


def test_errors_formulas_and_merged_cells(tmp_path):
    def edit(sheet):
        sheet.write_formula("B2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("B3", "=1+2", None, 3)
        sheet.merge_range("C2:C3", "both")

    table = load(as_workbook(edit, Sheet1=[[*HEAD, "group"], *ROWS]), tmp_path)
    assert cells(table) == CLEAN | {"size": [None, "3"], "group": ["both", "both"]}


def test_an_empty_cell_of_a_single_column_can_stay(tmp_path):
    book = as_workbook(Sheet1=[["id"], ["C"], [], ["# note"], ["N"]])
    assert cells(load(book, tmp_path, blanks=True)) == {"id": ["C", None, "N"]}


def test_which_sheet_is_read(tmp_path):
    book = as_workbook(**{"Empty": [], "Node list": [HEAD, *ROWS], "Links": [["source"], [1]]})
    assert cells(load(book, tmp_path)) == CLEAN
    assert load(book, tmp_path, "edges").origin.name.endswith("table:Links")
    assert cells(load(book, tmp_path, sheet="links")) == {"source": ["1"]}
    assert (
        cells(load(as_workbook(A=[], Notes=[["Hello"]], B=[HEAD, *ROWS]), tmp_path, "graphs"))
        == CLEAN
    )
    with pytest.raises(InputError, match=r"sheets 'Node list', 'Links'\. .*table:Node list"):
        load(book, tmp_path, "graphs")
    with pytest.raises(InputError, match=r"no sheet 'Other'\. Its sheets are 'Empty', 'Node"):
        load(book, tmp_path, sheet="Other")
    with pytest.raises(InputError, match="table:Empty has no rows"):
        load(book, tmp_path, sheet="Empty")
    with pytest.raises(InputError, match="not a workbook"):
        load(b"id\n1\n", tmp_path, sheet="Nodes")


def test_ids_that_a_spreadsheet_has_rounded(tmp_path):
    rounded = 4111111111111110
    with pytest.raises(InputError, match=r"row 3: '4111111111111110' .* Format the column as text"):
        load(as_workbook(Sheet1=[HEAD, [1, 1], [rounded, 1]]), tmp_path)
    _, notes = noted(load, as_workbook(Sheet1=[HEAD, [1, rounded]]), tmp_path)
    assert "'size' has more digits" in notes[0]
    for exact in str(rounded), rounded + 1:
        assert cells(load(as_workbook(Sheet1=[["id"], [exact]]), tmp_path)) == {"id": [str(exact)]}


def test_opendocument(tmp_path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    rows = (f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in [HEAD, *ROWS])
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f'<table:table table:name="A">{"".join(rows)}</table:table>',
    }
    assert cells(load(as_zip(members), tmp_path)) == CLEAN
