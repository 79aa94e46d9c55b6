"""A molecule's row: RDKit's descriptors, counts of its fragments, and any other inputs."""

from collections.abc import Iterator

import numpy as np

from gkat.data.preprocessing.matrices import side_by_side
from gkat.loaders.memory import Memory
from gkat.models.memo import Memo
from gkat.models.trees.config import TreesConfig
from gkat.models.trees.of_graphs import commonest, graph_means
from gkat.models.trees.table import Block, Features, Matrix, Rows, as_array
from gkat.tasks import Task

_COUNTED, _INPUTS = 1024, 256
_described = Memo()


class MoleculeFeatures(Features):
    def __init__(self, task: Task, config: TreesConfig, memory: Memory) -> None:
        from gkat.data.chem.descriptors import SCALARS, describe

        super().__init__(task, config, memory)
        smiles, matrix = task.data.smiles, task.encoder.matrix
        assert smiles is not None and matrix is not None
        self.descriptors, counts = _described.get(task.data, lambda: describe(smiles))
        inputs = graph_means(self.data, self.data.x[:, matrix.width :])
        # Linear at first and logarithmic far out, since the descriptors have no common scale.
        squeezed = 10 * np.arcsinh(self.descriptors[:, :SCALARS] / 10)
        self._own = side_by_side(inputs, counts, squeezed, self.data.rare)
        self.inputs, self.counts = inputs.shape[1], counts.shape[1]

    def own(self, rows: Rows) -> Matrix:
        return self._own[rows]

    def choose(self, sample: Matrix, importance: np.ndarray) -> np.ndarray:
        inputs = np.argsort(-importance[: self.inputs], kind="stable")[:_INPUTS]
        filled = (sample != 0).sum(axis=0)[self.inputs :][: self.counts]
        return np.concatenate([inputs, self.inputs + commonest(filled, _COUNTED)])

    def plain(self, columns: np.ndarray) -> Iterator[Block]:
        yield self.descriptors.__getitem__
        yield lambda rows: as_array(self.own(rows)[:, columns])
