"""The examples' labels that a run keeps, as inputs of the examples that come after them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np
import polars as pl

from gkat.data import Dataset
from gkat.data.names import find
from gkat.data.temporal.tables import NEVER
from gkat.io.temporal.from_examples import labels_of
from gkat.training.callbacks import Callbacks
from gkat.words import counted


@dataclass(frozen=True, eq=False, repr=False)
class PastLabels:
    table: pl.DataFrame
    """As `dated_labels` gives it."""

    @staticmethod
    def of(data: Dataset) -> "PastLabels | None":
        labels = data.examples.labels if data.examples else None
        return None if labels is None else PastLabels(labels)

    def given_to(self, data: Dataset, mode: str, callbacks: Callbacks) -> Dataset:
        """With "all", the data's own labels join them, and replace those of the same example."""
        spec, labels = data.schema.temporal, self.table.clear() if mode == "none" else self.table
        assert data.examples is not None and spec is not None and spec.label_delay is not None
        if mode == "all":
            own = labels_of(data)
            own = own.rename({n: find(n, labels.columns) or n for n in own.columns[2:]})
            kept = labels.join(own, on=labels.columns[:2], how="anti")
            labels = pl.concat([kept, own], how="diagonal")
        examples = data.examples.with_labels(labels, spec.label_delay)
        used = counted(int((examples.tables[-1].time < NEVER).sum()), "label")
        callbacks.on_stage("Labels", f"{used} of these nodes, each an input once it is known")
        return replace(data, examples=examples)

    def state(self) -> dict[str, np.ndarray]:
        self.table.write_parquet(content := BytesIO())
        return {"parquet": np.frombuffer(content.getvalue(), np.uint8)}

    @staticmethod
    def from_state(state: Mapping[str, np.ndarray]) -> "PastLabels":
        return PastLabels(pl.read_parquet(BytesIO(state["parquet"].tobytes())))
