"""Finding the column of SMILES in a table, and the rows that are molecules."""

from collections.abc import Sequence

import polars as pl

from gkat.data.names import find_any, require, words
from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.io.molecule_files import (
    Molecules,
    is_plain_smi,
    is_sdf,
    looks_like_smiles,
    read_plain_smi,
    read_sdf,
)
from gkat.io.options import Options
from gkat.io.relational.infer import read_cells
from gkat.io.source import Source, preview
from gkat.io.tables.rows import Table
from gkat.notes import note
from gkat.words import listed, shown

_TOTAL = r"(?i)^(?:(?:grand )?totals?|sum|mean|average):?$"
_NO_UNIT = r"^(?:[-–—]|\(.*\)|\[[-\s]*\])$"


def read_molecules(
    source: Source, options: Options, usual: Sequence[str], others: Sequence[str]
) -> Molecules:
    seen = preview(source.path)
    if source.path is None or not (is_sdf(seen) or is_plain_smi(seen)):
        return _read_table(source, options, usual, others)
    molecules = (read_sdf if is_sdf(seen) else read_plain_smi)(source.path)
    if options.smiles is None:
        return molecules
    column = require(options.smiles, molecules.table.frame.columns, "--smiles", source.name)
    return Molecules(
        molecules.table, column, faults=molecules.faults if column == molecules.smiles else {}
    )


def _read_table(
    source: Source, options: Options, usual: Sequence[str], others: Sequence[str]
) -> Molecules:
    """These names, `usual` or not, show a header."""
    smiles = options.smiles
    known = [*usual, *others, *filter(None, [smiles, *options.id[:1]])]
    table = read_cells(source, known, blanks=True)
    name, top = table.origin.name, table.frame.columns
    if not table.has_header:
        top = [cell for cell in table.frame.row(0) if cell]
        if find_any([smiles] if smiles else usual, table.frame.columns):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
        elif smiles or any(map(says_smiles, top)):
            table = table.with_header()
    columns = table.frame.columns
    column = require(smiles, columns, "--smiles", name) if smiles else find_any(usual, columns)
    if table.frame.is_empty() and column:
        raise InputError(f"{name} has a header and no rows.")
    column = column or _find_smiles(table, top)
    return Molecules(_without_margins(table, column), column)


def _without_margins(table: Table, smiles: str) -> Table:
    """Without a row of units below the header, or of totals at the end."""
    frame, dropped = table.frame, {}
    if frame.height < 3 or frame.width < 2:
        return table
    if table.has_header and _starts_with_units(frame, smiles):
        dropped[0] = "units"
    last = {column.name: spell(column.tail(1)) for column in frame}
    totals = [name for name, cell in last.items() if cell.str.contains(_TOTAL).any()]
    if totals and (smiles in totals or last[smiles].has_nulls()):
        dropped[frame.height - 1] = "totals"
    for row, kind in dropped.items():
        note(str(table.origin.error(row, f"the row holds {kind}, not a molecule, and is skipped.")))
    return table.filter(~pl.int_range(frame.height, eager=True).is_in(list(dropped)))


def _starts_with_units(frame: pl.DataFrame, smiles: str) -> bool:
    """Its first row has words over columns of numbers, and neither a SMILES nor a name."""
    units = False
    for column in map(spell, frame.head(1000)):
        top, below = column.head(1), column.slice(1).drop_nulls()
        numbers = 2 * below.str.contains(r"^[-+<>]?[\d.,]+(?:[eE][-+]?\d+)?$").sum() > len(below)
        if top.has_nulls():
            continue
        if (
            numbers
            and column.name != smiles
            and not top.str.contains(r"^[-+<>]?[.,]?\d[\d.,]*$").any()
        ):
            units = True
        elif not top.str.contains(_NO_UNIT).any():
            return False
    return units


def says_smiles(name: object) -> bool:
    return any("smiles" in word for word in words(str(name)))


def _find_smiles(table: Table, top: Sequence[str]) -> str:
    """The only column whose name says SMILES and whose cells bear that out."""
    name = table.origin.name
    likely = [column.name for column in table.frame if looks_like_smiles(column)]
    named = [column for column in likely if says_smiles(column)]
    if len(named) == 1:
        note(f"Column {shown(named[0])} is taken as the SMILES. Pass --smiles to name another.")
        return named[0]
    if len(likely) > 1:
        raise InputError(
            f"{name} has SMILES in the columns {listed(likely)}, but a row is one molecule. Name "
            f"its column with --smiles, as in --smiles {shown(likely[0])}. If each row is an edge "
            "between two molecules, pass --edges, --edge-source and --edge-target."
        )
    hint = f", perhaps {shown(likely[0])}" if likely and table.has_header else ""
    raise InputError(
        f"{name} has no column of SMILES by a usual name: its first row is {listed(top)}. Name one "
        f"with --smiles{hint} (without a header, as column_1, column_2, ...). "
        "Pass the tables of a graph with --edges and --nodes."
    )
