"""A graph for each row of a table of SMILES, or each record of an SDF file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gkat.data.dataset import Dataset, GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges
from gkat.data.endpoints import names_endpoints
from gkat.data.ids import coverage
from gkat.data.names import (
    ID_LIKE,
    IDS,
    blanked,
    check_roles,
    expanded,
    find,
    find_any,
    found,
    only,
    require,
    without,
)
from gkat.data.origin import Origin
from gkat.data.pairs import LINKS
from gkat.data.parse.text import spell
from gkat.data.schema import Schema, SmilesSpec
from gkat.data.split_columns import find_split_column, split_from_column
from gkat.errors import InputError
from gkat.io.molecule_files import (
    Molecules,
    is_plain_smi,
    is_sdf,
    looks_like_smiles,
    need_rdkit,
)
from gkat.io.options import OF_ROWS, Options
from gkat.io.relational.edge_forms import is_cytoscape
from gkat.io.relational.infer import read_cells
from gkat.io.relational.neo4j import is_neo4j_export
from gkat.io.smiles_table import read_molecules, says_smiles
from gkat.io.source import Source, is_table, preview, table_source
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
    if options.task == LINKS and not options.smiles:
        return False
    if source.path and not (is_table(source.path) or options.smiles or schema):
        raise InputError(
            f"{source} is not GraphML, GEXF, GML, Pajek, SIF, Matrix Market, an .npz, a TU or OGB "
            "set, SDF or a table, to judge by its name. Pass tables with --edges and --nodes, or "
            "name a column with --smiles."
        )
    if schema and (schema.molecules or schema.relation):
        return schema.molecules is not None
    if (
        options.smiles
        or options.edge_source
        or options.edge_target
        or options.edge_weight
        or options.bipartite
    ):
        return options.smiles is not None
    if is_plain_smi(seen) or is_neo4j_export(source.path):
        return is_plain_smi(seen)
    try:
        with collect_notes():
            table = read_cells(
                source, _SMILES, lambda row: names_endpoints(row) or is_cytoscape(row)
            )
    except InputError:
        return True
    frame = table.frame.head(100_000)
    if table.has_header:
        return find_any(_SMILES, frame.columns) is not None
    if any(map(says_smiles, frame.row(0))) or frame.width < 2:
        return True
    linked = coverage(frame.to_series(0), frame.to_series(1).drop_nulls()) > 0
    if any(map(looks_like_smiles, frame)):
        return bool(options.target) or not linked
    of_nodes = find_any([*IDS, "name"], list(filter(None, frame.row(0)))) is not None
    return not linked and (bool(options.target) or of_nodes)


def read(options: Options, schema: Schema | None) -> Dataset:
    source = table_source(options.path, "molecules")
    options.allow([*OF_ROWS, "--smiles", "--input"], f"{source}, taken for a table of SMILES")
    if schema and schema.molecules:
        molecules, roles = _apply(source, options, schema.molecules, schema.target.columns)
    else:
        molecules, roles = _infer(source, options)
    return _assemble(molecules, roles, options)


def as_trained(data: Dataset, schema: Schema) -> Dataset:
    """A model that predates stereo groups gets each racemate as the enantiomer that is drawn."""
    spec, graphs = schema.molecules, data.graphs
    if not spec or spec.stereo_groups or not graphs or graphs.smiles is None:
        return data
    if not graphs.smiles.str.contains("|", literal=True).any():
        return data
    rows = _Rows(graphs.smiles, by_scaffold=False, stereo_groups=False)
    nodes, edges, batch = _graphs(rows, graphs.origin)
    return replace(data, nodes=nodes, edges=edges, graphs=replace(graphs, batch=batch))


def _infer(source: Source, options: Options) -> tuple[Molecules, _Roles]:
    molecules = read_molecules(source, options, _SMILES, [*options.label_columns, *options.inputs])
    table, smiles = molecules.table, molecules.smiles
    frame, origin, by = table.frame, table.origin, options.split_by

    def columns(option: str, names: Sequence[str | None]) -> list[str]:
        each = (require(n, frame.columns, option, origin.name) for n in names if n is not None)
        return list(dict.fromkeys(each))

    inputs, others = columns("--input", options.inputs), options.named_columns
    free = without(frame, [smiles, *found([*others, *_IDS, "split"], frame.columns)]).columns
    targets = columns("--target", expanded(options.target, free))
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
    molecules = read_molecules(source, options, [spec.smiles, *_SMILES], targets)
    smiles, columns = molecules.smiles, molecules.table.frame.columns
    if smiles == spec.smiles and not molecules.table.has_header:  # Laid out as in training.
        molecules = replace(molecules, name=None)
    stored = None if options.id or not spec.id else find(spec.id, columns)
    return molecules, _Roles(smiles, stored or _choose_id(molecules, [smiles], options))


def _assemble(molecules: Molecules, roles: _Roles, options: Options) -> Dataset:
    frame, origin, by = molecules.table.frame, molecules.table.origin, options.split_by
    need_rdkit(origin.name)
    from gkat.data.chem.features import VERSION

    rows = _Rows(spell(frame[roles.smiles]), by_scaffold=by is not None and by.scaffold)
    nodes, edges, batch = _graphs(rows, origin)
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
    ids = spell(frame[roles.id or roles.smiles])
    if (ids != ids.str.normalize("NFC")).any():
        note(f"{origin.name} has ids with decomposed accents (NFD). They are kept as typed.")
    graphs = GraphTable(
        ids,
        batch=batch,
        columns=only(kept, roles.inputs),
        origin=origin,
        spare=without(kept, taken),
        unreadable=unreadable if rows.faults else None,
        smiles=rows.cells,
    )
    spec = SmilesSpec(roles.smiles, roles.id, VERSION, stereo_groups=True)
    return Dataset.of(
        options.schema(molecules=spec, left_out={"graph": left_out}),
        nodes,
        edges,
        graphs,
        targets=only(kept, roles.targets),
        **split,
    )


def _graphs(rows: "_Rows", origin: Origin) -> tuple[NodeTable, Edges, np.ndarray]:
    """The atoms, the bonds, and each atom's row."""
    from gkat.data.chem.features import featurise

    features = featurise(rows)
    atoms, bonds = (np.hstack(list(blocks.values())) for blocks in (features.atoms, features.bonds))
    edges = Edges.distinct(np.hstack([features.pairs, features.pairs[::-1]]), Origin(origin.name))
    readable = np.setdiff1d(np.arange(len(rows.cells)), list(rows.faults))
    return (
        NodeTable(row_numbers(len(atoms)), origin=Origin(origin.name), matrix=atoms),
        replace(edges, matrix=np.vstack([bonds, bonds])),
        np.repeat(readable, features.sizes),
    )


class _Rows:
    """Yields one molecule at a time: RDKit's objects take far more memory than their features."""

    def __init__(self, cells: pl.Series, by_scaffold: bool, stereo_groups: bool = True) -> None:
        self.cells, self.by_scaffold, self.stereo_groups = cells, by_scaffold, stereo_groups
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
                molecule, canonical = parse(text, self.stereo_groups)
            except SmilesError as error:
                self.faults[row] = f"the SMILES {shown(text)} {error}"
                continue
            self.seen.add(canonical)
            if self.by_scaffold:
                self.scaffolds[row] = scaffold(molecule)
            yield molecule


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
