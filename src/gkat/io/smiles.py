"""A graph for each row of a table of SMILES, or each record of an SDF file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges
from gkat.data.endpoints import names_endpoints
from gkat.data.names import (
    ID_LIKE,
    blanked,
    check_roles,
    find,
    find_any,
    only,
    require,
    without,
    words,
)
from gkat.data.origin import Origin
from gkat.data.parse.text import spell
from gkat.data.schema import Schema, SmilesSpec
from gkat.data.splits import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.molecule_files import (
    Molecules,
    is_plain_smi,
    is_sdf,
    looks_like_smiles,
    need_rdkit,
    read_plain_smi,
    read_sdf,
)
from gkat.io.options import OF_ROWS, Options
from gkat.io.relational.infer import coverage, read_cells
from gkat.io.source import Source, is_table, preview, table_source
from gkat.io.tables.rows import Table
from gkat.notes import collect_notes, note
from gkat.words import counted, listed, shown

_SMILES = ("smiles", "canonicalsmiles", "isomericsmiles", "smilesstring", "smi")
_IDS = ("id", "molid", "moleculeid", "compoundid", "cmpdid", "cid")
_NAMES = ("name", "molname", "moleculename", "compoundname", "compound", "molecule", "title")
_NAMED_ROWS = 20


@dataclass(frozen=True)
class _Roles:
    smiles: str
    id: str | None
    targets: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    split: list[str] = field(default_factory=list)
    """The column that gives the split, if there is one."""
    ignored: list[str] = field(default_factory=list)


def accepts(options: Options, schema: Schema | None) -> bool:
    """A lone table is one of SMILES, unless it plainly lists edges."""
    beside = options.nodes, options.graphs, options.features
    if options.path is None or any(given is not None for given in beside):
        return False
    source = table_source(options.path, "molecules")
    if is_sdf(seen := preview(source.path)):
        return True
    if source.path and not (is_table(source.path) or options.smiles or schema):
        raise InputError(
            f"{source} is not GraphML, GEXF, GML, Pajek, SIF, Matrix Market, an .npz, a TU or OGB "
            "set, SDF or a table, to judge by its name. Pass tables with --edges and --nodes, or "
            "name a column with --smiles."
        )
    if schema and (schema.molecules or schema.relation):
        return schema.molecules is not None
    if options.smiles or options.edge_source or options.edge_target or options.edge_weight:
        return options.smiles is not None
    if is_plain_smi(seen):
        return True
    try:
        with collect_notes():
            table = read_cells(source, _SMILES, names_endpoints)
    except InputError:
        return True
    frame = table.frame.head(100_000)
    if table.has_header:
        return find_any(_SMILES, frame.columns) is not None
    if any(map(_says_smiles, frame.row(0))) or (
        options.target and any(map(looks_like_smiles, frame))
    ):
        return True
    return frame.width < 2 or coverage(frame.to_series(0), frame.to_series(1).drop_nulls()) == 0


def read(options: Options, schema: Schema | None) -> Dataset:
    source = table_source(options.path, "molecules")
    options.allow([*OF_ROWS, "--smiles", "--input"], f"{source}, taken for a table of SMILES")
    if schema and schema.molecules:
        molecules, roles = _apply(source, options, schema.molecules, schema.target.columns)
    else:
        molecules, roles = _infer(source, options)
    return _assemble(molecules, roles, options)


def _infer(source: Source, options: Options) -> tuple[Molecules, _Roles]:
    molecules = _read(source, options, _SMILES, [*options.label_columns, *options.inputs])
    table, smiles = molecules.table, molecules.smiles
    frame, origin, by = table.frame, table.origin, options.split_by

    def columns(option: str, names: Sequence[str | None]) -> list[str]:
        found = (require(n, frame.columns, option, origin.name) for n in names if n is not None)
        return list(dict.fromkeys(found))

    targets, inputs = columns("--target", options.target), columns("--input", options.inputs)
    split = columns("--split-column", [options.split_column])
    ignored = columns("--ignore", options.ignore)
    split += columns("--split-by", [by.column] if by and not by.scaffold else [])
    taken = [smiles, *targets, *inputs, *split]
    id = _choose_id(molecules, taken, options)
    roles = [*taken, *(name for name in ignored if name != id)]
    roles += [id] if id not in (None, smiles) else []
    kinds = "the SMILES, the id, a target, an input, the split column and an ignored column"
    check_roles(roles, origin.name, kinds)
    spare = [name for name in frame.columns if name not in roles]
    if not (split or by):
        split = list(filter(None, [find_split_column(only(frame, spare))]))
    if targets and (unused := [name for name in spare if name not in split]):
        note(f"Not used: {listed(unused)}. Pass --input COLUMN to make one an input.")
    return molecules, _Roles(smiles, id, targets, inputs, split, ignored)


def _apply(
    source: Source, options: Options, spec: SmilesSpec, targets: Sequence[str]
) -> tuple[Molecules, _Roles]:
    """All other columns are spare: the encoder picks its inputs from among them."""
    molecules = _read(source, options, [spec.smiles, *_SMILES], targets)
    smiles, columns = molecules.smiles, molecules.table.frame.columns
    if smiles == spec.smiles and not molecules.table.has_header:  # Laid out as in training.
        molecules = replace(molecules, name=None)
    stored = None if options.id or not spec.id else find(spec.id, columns)
    return molecules, _Roles(smiles, stored or _choose_id(molecules, [smiles], options))


def _assemble(molecules: Molecules, roles: _Roles, options: Options) -> Dataset:
    frame, origin, by = molecules.table.frame, molecules.table.origin, options.split_by
    need_rdkit(origin.name)
    from gkat.data.chem.features import VERSION, featurise

    rows = _Rows(spell(frame[roles.smiles]), by_scaffold=by is not None and by.scaffold)
    features = featurise(rows)
    rows.faults |= molecules.faults
    unreadable = np.isin(np.arange(frame.height), list(rows.faults))
    if roles.targets and unreadable.all():
        raise origin.error(
            0,
            f"{rows.faults[0]}, and no other row of column {shown(roles.smiles)} holds a molecule. "
            "Name the column of SMILES with --smiles.",
        )
    _note_faults(rows.faults, origin)
    if roles.targets and (repeats := frame.height - len(rows.faults) - len(rows.seen)):
        leak = "" if roles.split or by else " A random split may put one in two parts."
        note(f"{origin.name} repeats an earlier molecule in {counted(repeats, 'row')}.{leak}")

    # A row that is left out must not sway the encoders, or stop them with a bad cell.
    kept = pl.DataFrame([blanked(column, unreadable) for column in frame])
    split: dict[str, Any] = {}
    if rows.by_scaffold:
        split = {"groups": pl.Series("scaffold", rows.scaffolds, pl.String)}
    elif roles.split:
        column = kept[roles.split[0]]
        split = by.fields(column, origin) if by else {"split": split_from_column(column, origin)}
    role = "time" if "timeline" in split else "group" if "groups" in split else "split"
    left_out = dict.fromkeys(roles.split, role) | dict.fromkeys(roles.ignored, "ignored")
    taken = [roles.smiles, *roles.targets, *roles.inputs, *roles.split]
    graphs = GraphTable(
        spell(frame[roles.id or roles.smiles]),
        batch=np.repeat(np.flatnonzero(~unreadable), features.sizes),
        columns=only(kept, roles.inputs),
        origin=origin,
        spare=without(kept, taken),
        unreadable=unreadable if rows.faults else None,
        smiles=rows.cells,
    )
    atoms, bonds = (np.hstack(list(blocks.values())) for blocks in (features.atoms, features.bonds))
    edges = Edges.distinct(np.hstack([features.pairs, features.pairs[::-1]]), Origin(origin.name))
    spec = SmilesSpec(roles.smiles, roles.id, VERSION)
    return Dataset.of(
        options.schema(molecules=spec, left_out={"graph": left_out}),
        NodeTable(row_numbers(len(atoms)), origin=Origin(origin.name), matrix=atoms),
        replace(edges, matrix=np.vstack([bonds, bonds])),
        graphs,
        targets=only(kept, roles.targets),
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


def _read(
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
        elif smiles or any(map(_says_smiles, top)):
            table = table.with_header()
    columns = table.frame.columns
    column = require(smiles, columns, "--smiles", name) if smiles else find_any(usual, columns)
    if table.frame.is_empty() and column:
        raise InputError(f"{name} has a header and no rows.")
    return Molecules(table, column or _find_smiles(table, top))


def _says_smiles(name: object) -> bool:
    return any("smiles" in word for word in words(str(name)))


def _find_smiles(table: Table, top: Sequence[str]) -> str:
    """The only column whose name says SMILES and whose cells bear that out."""
    name = table.origin.name
    likely = [column.name for column in table.frame if looks_like_smiles(column)]
    named = [column for column in likely if _says_smiles(column)]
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


def _choose_id(molecules: Molecules, taken: list[str], options: Options) -> str | None:
    frame = molecules.table.frame
    if options.id:
        return require(options.id[0], frame.columns, "--id", molecules.table.origin.name)
    free = [name for name in frame.columns if name not in taken]
    if usual := find_any(_IDS, free):
        return usual
    likely = [name for name in free if ID_LIKE.search(name) or "chemblid" in name.casefold()]
    likely += [column for name in _NAMES if (column := find(name, free))]
    likely += [name for name in free if name == molecules.name]
    # An `assay_id` says where a row came from, not which row it is.
    enough = 0.9 * frame[molecules.smiles].drop_nulls().n_unique()
    return next((name for name in likely if frame[name].drop_nulls().n_unique() >= enough), None)


def _note_faults(faults: dict[int, str], origin: Origin) -> None:
    rows = list(faults)
    for row in rows[:_NAMED_ROWS]:
        cause = f"{faults[row]}. The row is left out, and its prediction is empty."
        note(str(origin.error(row, cause)))
    if rest := rows[_NAMED_ROWS:]:
        assert origin.lines is not None
        lines = ", ".join(map(str, origin.lines[rest[:100]])) + (", ..." if rest[100:] else "")
        note(
            f"{origin.name}: the same goes for {counted(len(rest), 'more row')} "
            f"({origin.unit} {lines})."
        )
