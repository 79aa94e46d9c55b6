"""Holding an edge table that was read without the model to the columns of training."""

from dataclasses import replace

import numpy as np

from gkat.data.dataset import Dataset, EdgeRoles
from gkat.data.names import find, find_endpoints, side
from gkat.data.origin import shown
from gkat.errors import InputError
from gkat.notes import note


def align(data: Dataset, trained: EdgeRoles | None) -> Dataset:
    """`data` with its edges running as in training, unless the user has named their ends."""
    roles, named = data.edge_roles, data.named_roles
    if trained is None or roles is None or not data.edge_index.size:
        return data
    if named.weight is None and trained.weight and find(trained.weight, data.edge_columns.columns):
        raise InputError(
            f"The model takes its edge weights from column {shown(trained.weight)}. "
            f"Pass edge_weight={trained.weight!r} to gkat.read."
        )
    if named.source or named.target:
        return data
    old, new = ([ends.source or "", ends.target or ""] for ends in (trained, roles))
    found = [find(name, [*new, *data.edge_columns.columns]) for name in old]
    if all(found) and set(found) != set(new):
        raise InputError(
            f"The model's edges run from column {shown(old[0])} to column {shown(old[1])}. "
            f"Pass edge_source={old[0]!r} and edge_target={old[1]!r} to gkat.read."
        )
    if not data.directed:
        return data
    if found == new[::-1]:
        return _reversed(data)
    if find_endpoints(new) is None and (found[0] == new[1] or found[1] == new[0]):
        return _reversed(data)
    if not any(found) and find_endpoints(new) is None and not any(map(side, new)):
        note(
            f"The model's edges run from column {shown(old[0])} to column {shown(old[1])}; "
            f"these are taken to run from {shown(new[0])} to {shown(new[1])}."
        )
    return data


def _reversed(data: Dataset) -> Dataset:
    # In the readers' order, so that sums round as they do on a file that needs no turning.
    order = np.lexsort(data.edge_index)
    return replace(
        data,
        edge_index=data.edge_index[::-1].take(order, axis=1),
        edge_weight=None if data.edge_weight is None else data.edge_weight[order],
        edge_count=None if data.edge_count is None else data.edge_count[order],
        edge_columns=data.edge_columns[order] if data.edge_columns.width else data.edge_columns,
        edge_origin=data.edge_origin.take(order),
    )
