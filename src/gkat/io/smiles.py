"""A graph for each row of a table of SMILES."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, Molecules
from gkat.data.names import ID_LIKE, find, find_any, listed, only, require
from gkat.data.origin import Origin, counted, shown
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.options import Options
from gkat.io.source import Source
from gkat.io.tables.table import Table, read_table
from gkat.notes import note

SMILES = ("smiles", "canonicalsmiles", "isomericsmiles", "smilesstring", "smi")
_IDS = ("id", "molid", "moleculeid", "compoundid", "cmpdid", "cid")
_NAMES = ("name", "molname", "moleculename", "compoundname", "compound", "molecule", "title")
_NAMED_ROWS = 20


def read_molecules(source: Source, options: Options) -> Dataset:
    """A model's own columns are preferred where the table has them."""
    smiles, id = options.smiles, options.id[0] if options.id else None
    trained = options.trained.molecules if options.trained else None
    by_scaffold = options.split_by is not None and options.split_by.scaffold
    by = None if by_scaffold else options.split_by
    # The encoder picks its inputs from the table, and passes over every other column.
    given, ignore = ((), ()) if trained else (options.inputs, options.ignore)
    usual = [*([trained.smiles] if trained else []), *SMILES]
    known = [*usual, *options.label_columns, *given, *filter(None, (smiles, id))]
    table = read_table(source, lambda cells: find_any(known, cells) is not None, blanks=True)
    table, smiles = _settle_smiles(table, smiles, usual)
    frame, origin = table.frame, table.origin

    def columns(option: str, names: Sequence[str | None]) -> list[str]:
        found = (require(n, frame.columns, option, origin.name) for n in names if n is not None)
        return list(dict.fromkeys(found))

    targets, inputs = columns("--target", options.target), columns("--input", given)
    parts, ignored = columns("--split-column", [options.split_column]), columns("--ignore", ignore)
    parts += columns("--split-by", [by.column] if by else [])
    taken = [smiles, *targets, *inputs, *parts]
    if id is not None:
        id = require(id, frame.columns, "--id", origin.name)
    else:
        id = _choose_id(frame, smiles, taken, trained)
    roles = [*taken, *(name for name in ignored if name != id)]
    roles += [id] if id not in (None, smiles) else []
    if twice := [name for name in roles if roles.count(name) > 1]:
        raise InputError(
            f"{origin.name}: column {shown(twice[0])} can be only one of the SMILES, the id, "
            "a target, an input, the split column and an ignored column."
        )
    spare = [name for name in frame.columns if name not in roles]
    if not (parts or by_scaffold or trained):
        parts = list(filter(None, [find_split_column(only(frame, spare))]))
    if targets and (unused := [name for name in spare if name not in parts]):
        note(f"Not used: {listed(unused)}. Pass --input COLUMN to make one an input.")

    _need_rdkit(origin)
    from gkat.data.chem.features import VERSION, featurise

    rows = _Rows(frame[smiles], by_scaffold)
    features = featurise(rows)
    unreadable = np.isin(np.arange(frame.height), list(rows.faults))
    if targets and unreadable.all():
        raise origin.error(
            0,
            f"{rows.faults[0]}, and no other row of column {shown(smiles)} holds a molecule. "
            "Name the column of SMILES with --smiles.",
        )
    _note_faults(rows.faults, origin)
    if targets and (repeats := frame.height - len(rows.faults) - len(rows.seen)):
        leak = "" if parts or by_scaffold else " A random split may put one in two parts."
        note(f"{origin.name} repeats an earlier molecule in {counted(repeats, 'row')}.{leak}")

    # A row that is left out must not sway the encoders, or stop them with a bad cell.
    kept = pl.DataFrame([column.clone().scatter(list(rows.faults), None) for column in frame])
    split: dict[str, Any] = {}
    if by is not None:
        split = by.fields(kept[parts[0]], origin)
    elif parts:
        split = {"split": split_from_column(kept[parts[0]], origin)}
    elif by_scaffold:
        split = {"groups": pl.Series("scaffold", rows.scaffolds, pl.String)}
    role = "time" if "timeline" in split else "group" if "groups" in split else "split"
    bonds = np.hstack(list(features.bonds.values()))
    return Dataset(
        int(features.sizes.sum()),
        np.hstack([features.ends, features.ends[::-1]]),
        frame[id or smiles],
        targets=only(kept, targets),
        node_matrix=np.hstack(list(features.atoms.values())),
        edge_matrix=np.vstack([bonds, bonds]),
        batch=np.repeat(np.flatnonzero(~unreadable), features.sizes),
        graph_columns=only(kept, inputs),
        spare_columns=only(kept, [n for n in frame.columns if n not in (*taken, *parts)]),
        task=options.task,
        node_origin=Origin(origin.name),
        edge_origin=Origin(origin.name),
        graph_origin=origin,
        unreadable=unreadable if rows.faults else None,
        molecules=Molecules(smiles, id, VERSION),
        smiles=frame[smiles],
        left_out=(
            *(("graph", name, role) for name in parts),
            *(("graph", name, "ignored") for name in ignored),
        ),
        **split,
    )


class _Rows:
    """Yields one molecule at a time: RDKit's objects take far more memory than their features."""

    def __init__(self, cells: pl.Series, by_scaffold: bool) -> None:
        self.cells, self.by_scaffold = cells, by_scaffold
        self.faults: dict[int, str] = {}
        self.seen: set[str] = set()
        self.scaffolds: list[str | None] = [None] * len(cells)

    def __iter__(self) -> Iterator[Any]:
        from gkat.data.chem.smiles import SmilesError, parse, scaffold

        for row, text in enumerate(self.cells):
            if text is None:
                self.faults[row] = "the SMILES is empty"
                continue
            try:
                molecule, canonical = parse(text)
            except SmilesError as error:
                self.faults[row] = f"the SMILES {shown(text)} {error}"
                continue
            self.seen.add(canonical)
            if self.by_scaffold:
                self.scaffolds[row] = scaffold(molecule)
            yield molecule


def _need_rdkit(origin: Origin) -> None:
    try:
        import_module("rdkit.Chem")
    except ImportError as error:
        raise InputError(
            f"{origin.name} is a table of SMILES, and reading one needs RDKit ({error}). "
            "Install gkat with its chem extra, or run: pip install rdkit"
        ) from None


def _settle_smiles(table: Table, smiles: str | None, usual: list[str]) -> tuple[Table, str]:
    """Decide on the header and the column of SMILES."""
    name, top = table.origin.name, table.frame.columns
    if not table.has_header:
        top = [cell for cell in table.frame.row(0) if cell]
        if find_any([smiles] if smiles else usual, table.frame.columns):
            note(f"{name} has no header, so its columns are column_1, column_2, ...")
        elif smiles:
            table = table.with_header()
    columns = table.frame.columns
    column = require(smiles, columns, "--smiles", name) if smiles else find_any(usual, columns)
    if column is None:
        raise InputError(
            f"{name} has no column of SMILES: its first row is {listed(top)}. Name one with "
            "--smiles (without a header, as column_1, column_2, ...). "
            "Pass the tables of a graph with --edges and --nodes."
        )
    if table.frame.is_empty():
        raise InputError(f"{name} has a header and no rows.")
    return table, column


def _choose_id(
    frame: pl.DataFrame, smiles: str, taken: list[str], trained: Molecules | None
) -> str | None:
    if trained and trained.id and (own := find(trained.id, frame.columns)):
        return own
    free = [name for name in frame.columns if name not in taken]
    if usual := find_any(_IDS, free):
        return usual
    likely = [name for name in free if ID_LIKE.search(name) or "chemblid" in name.casefold()]
    likely += [column for name in _NAMES if (column := find(name, free))]
    # An `assay_id` says where a row came from, not which row it is.
    enough = 0.9 * frame[smiles].drop_nulls().n_unique()
    return next((name for name in likely if frame[name].drop_nulls().n_unique() >= enough), None)


def _note_faults(faults: dict[int, str], origin: Origin) -> None:
    rows = list(faults)
    for row in rows[:_NAMED_ROWS]:
        cause = f"{faults[row]}. The row is left out, and its prediction is empty."
        note(str(origin.error(row, cause)))
    if rest := rows[_NAMED_ROWS:]:
        assert origin.lines is not None
        lines = ", ".join(map(str, origin.lines[rest[:100]])) + ", ..." * (len(rest) > 100)
        note(
            f"{origin.name}: the same goes for {counted(len(rest), 'more row')} "
            f"({origin.unit} {lines})."
        )
