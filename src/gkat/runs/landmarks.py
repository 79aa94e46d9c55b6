"""The rows of a table that `--knn` has linked, kept so that new rows find their neighbours."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from scipy.sparse import csr_array, vstack
from scipy.spatial import KDTree
from torch import Tensor

from gkat.data.dataset import NodeTable
from gkat.data.ids import rows_of
from gkat.data.nearest import edges_between, nearest_edges
from gkat.tasks import Task
from gkat.training.state import prefixed

PREFIX = "landmarks."
_SPARSE = "data", "indices", "indptr"


@dataclass(frozen=True, eq=False, repr=False)
class Landmarks:
    ids: pl.Series
    places: np.ndarray
    x: csr_array
    rare: csr_array

    @staticmethod
    def of(task: Task) -> "Landmarks | None":
        """Only a table has any. Another PyG `Data` is another cloud of points."""
        data, nodes = task.encoded, task.data.nodes
        if nodes.places is None or not task.data.schema.nodes:
            return None
        rare = csr_array((data.num_nodes, 0), dtype=np.float32) if data.rare is None else data.rare
        return Landmarks(nodes.ids, nodes.places, csr_array(data.x), rare)

    def around(self, task: Task) -> tuple[Task, np.ndarray]:
        """The task on these rows and its own together, and where its own stand in that."""
        new, spec, count = Landmarks.of(task), task.encoder.schema.knn, len(self.ids)
        assert new is not None and spec is not None and task.data.schema.knn is not None
        links = nearest_edges(self.places, self.ids, spec).merged.index
        lengths = np.linalg.norm(np.subtract(*self.places[links]), axis=1)
        near, reach = np.quantile(lengths if len(lengths) else [0.0], [0.1, 0.99])
        numbered = spec.numbered or task.data.schema.knn.numbered
        rows = self._by_values(new) if numbered else self._by_id(new, near)
        added = np.flatnonzero(rows < 0)
        rows[added] = count + np.arange(len(added))
        taken = np.arange(count + len(added))
        taken[rows] = count + np.arange(len(rows))  # A row that is given again has its new values.

        ids, names = self.ids, new.ids.gather(added)
        while names.is_in(ids.implode()).any():
            names = "new " + names
        ids, places = pl.concat([ids, names]), np.vstack([self.places, new.places])[taken]
        x, rare = (
            csr_array(vstack(own))[taken] for own in ((self.x, new.x), (self.rare, new.rare))
        )
        nodes = NodeTable(ids.alias(task.data.ids.name), places=places)
        pairs = nearest_edges(places, ids, spec).merged.index
        pairs = np.hstack([pairs, _lifelines(places, count, -(-spec.neighbours // 2), reach)])
        data = replace(task.data, nodes=nodes, edges=edges_between(pairs, places, spec))
        encoded = replace(
            task.encoder.with_edges(task.encoded, data),
            x=x.toarray() if isinstance(task.encoded.x, np.ndarray) else x,
            rare=None if task.encoded.rare is None else rare,
            y=np.full((len(ids), task.y.shape[1]), np.nan),
            num_nodes=len(ids),
            num_rows=len(ids),
        )
        return replace(task, data=data, encoded=encoded), rows

    def _by_id(self, new: "Landmarks", near: float) -> np.ndarray:
        """Which of these each new row is, or -1. An id that lies elsewhere is another row's."""
        found = rows_of([new.ids], self.ids)[0].astype(np.int64)
        moved = np.linalg.norm(new.places - self.places[found], axis=1) > near
        return np.where(moved, -1, found)

    def _by_values(self, new: "Landmarks") -> np.ndarray:
        """As `_by_id`, where the ids only count the rows."""
        old, rows = self._keys(), new._keys()
        found = np.full(rows.height, -1)
        for keys in (["place", "inputs", "id"], ["place", "inputs"], ["place", "id"]):
            # Rows that are alike pair off in their order.
            turn = pl.int_range(pl.len()).over(keys).alias("turn")
            pairs = rows.with_columns(turn).join(old.with_columns(turn), [*keys, "turn"])
            found[pairs["row"]] = pairs["row_right"]
            rows = rows.filter(~pl.col("row").is_in(pairs["row"].implode()))
            old = old.filter(~pl.col("row").is_in(pairs["row_right"].implode()))
        return found

    def _keys(self) -> pl.DataFrame:
        """In single precision, since another machine's sine may differ in the last bit."""
        places = pl.DataFrame(self.places.astype(np.float32), orient="row").hash_rows()
        inputs = (self.x @ np.random.default_rng(0).random(self.x.shape[1])).round(4)
        return pl.DataFrame({"place": places, "id": self.ids, "inputs": inputs}).with_row_index(
            "row"
        )

    def state(self) -> dict[str, Tensor]:
        ids = np.frombuffer(json.dumps(self.ids.to_list()).encode(), np.uint8)
        arrays = {"ids": ids, "places": self.places}
        for name, matrix in (("x", self.x), ("rare", self.rare)):
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in _SPARSE}
            arrays[f"{name}.shape"] = np.array(matrix.shape)
        return {PREFIX + name: torch.tensor(array) for name, array in arrays.items()}

    @staticmethod
    def from_state(state: Mapping[str, Tensor]) -> "Landmarks | None":
        if not (arrays := {name: own.numpy() for name, own in prefixed(state, PREFIX).items()}):
            return None
        x, rare = (
            csr_array(
                tuple(arrays[f"{name}.{part}"] for part in _SPARSE), tuple(arrays[f"{name}.shape"])
            )
            for name in ("x", "rare")
        )
        ids = pl.Series(json.loads(arrays["ids"].tobytes()), dtype=pl.String)
        return Landmarks(ids, arrays["places"], x, rare)


def _lifelines(places: np.ndarray, stored: int, count: int, reach: float) -> np.ndarray:
    """[2, E] from each new row to the nearest stored ones within reach, which have the labels.

    A dense batch of new rows would otherwise be linked only to itself.
    """
    placed = np.flatnonzero(~np.isnan(places).any(axis=1))
    old, new = placed[placed < stored], placed[placed >= stored]
    distances, found = KDTree(places[old]).query(places[new], range(1, count + 1))
    rows, columns = np.nonzero(distances <= reach)
    return np.stack([new[rows], old[found[rows, columns]]])
