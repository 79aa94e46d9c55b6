"""Applying a stored schema to new tables. Only what they name differently is inferred."""

from collections.abc import Sequence
from dataclasses import replace

from gkat.data.names import find, find_any, fold, found, only
from gkat.data.schema import EdgeSpec, Schema
from gkat.io.options import Options
from gkat.io.relational.infer import Inference, Pair, RowColumns, Specs
from gkat.io.tables.table import Table


class Application(Inference):
    def __init__(self, options: Options, schema: Schema) -> None:
        super().__init__(replace(options, ignore=(*schema.ignore, *options.ignore)))
        self.schema, self.labels = schema, schema.target.columns
        stored = [spec.id for spec in schema.nodes.values()] or [schema.id_name]
        self.ids += [schema.id, stored]
        # New tables need not have the columns that training left out.
        self.required = {"--id": tuple(n for n in options.id if not find_any(stored, [n]))}
        self.has_graphs |= schema.graph_column is not None
        self.graph_id = schema.id_name

    def graph_names(self, graphs: Table | None = None) -> list[str]:
        stored = None if self.options.graph_column else self.schema.graph_column
        return [*filter(None, [stored]), *super().graph_names(graphs)]

    def known_pairs(self, columns: Sequence[str]) -> list[Pair]:
        return [*filter(None, [self.stored_pair(columns)]), *super().known_pairs(columns)]

    def stored_pair(self, columns: Sequence[str]) -> Pair | None:
        return _pair(self._relation(columns), columns)

    def oriented(self, pair: Pair, columns: Sequence[str]) -> Pair:
        """One name from training is enough to tell the direction."""
        spec, (source, target) = self._relation(columns), pair
        crossed = (spec.target, source), (spec.source, target)
        return (target, source) if any(old and find(old, [new]) for old, new in crossed) else pair

    def weight(self, columns: Sequence[str]) -> str | None:
        name = self._relation(columns).weight
        return name and find(name, columns)

    def is_edge_input(self, name: str) -> bool:
        inputs = self.schema.edge_inputs
        return inputs is None or find_any(inputs, [name]) is not None

    def node_types(self, tables: Specs, apart: bool) -> tuple[list[str], bool]:
        return _closest(tables, self.schema.nodes)

    def relations(self, tables: Specs) -> tuple[list[str], bool]:
        return _closest(tables, self.schema.edges)

    def row_columns(self, table: Table, id: str) -> RowColumns:
        """No label is read, so no fault in one stops a prediction."""
        ignored = found(self.options.ignore, table.frame.columns, [id])
        inputs = [name for name in table.frame.columns if name not in (id, *ignored)]
        return RowColumns(only(table.frame, inputs), dict.fromkeys(ignored, "ignored"))

    def _relation(self, columns: Sequence[str]) -> EdgeSpec:
        """The first whose source and target are among the columns, or else the first."""
        specs = [*self.schema.edges.values(), EdgeSpec([])]
        return next((spec for spec in specs if _pair(spec, columns)), specs[0])


def _pair(spec: EdgeSpec, columns: Sequence[str]) -> Pair | None:
    source, target = (name and find(name, columns) for name in (spec.source, spec.target))
    return (source, target) if source and target and source != target else None


def _closest(tables: Specs, stored: Specs) -> tuple[list[str], bool]:
    """The table of training that each new one is, whatever its file is called now."""
    names = list(stored or tables)

    def fit(old: str, new: str) -> tuple[float, bool, bool]:
        a, b = (set(map(fold, spec.columns)) for spec in (stored[old], tables[new]))
        same_place = names.index(old) == list(tables).index(new)
        return len(a & b) / len(a | b), fold(old) in fold(new), same_place

    if len(stored) < 2:
        return names[:1] * len(tables), False
    return [max(names, key=lambda old: fit(old, new)) for new in tables], True


def roles_for(options: Options, schema: Schema | None) -> Inference:
    return Inference(options) if schema is None else Application(options, schema)
