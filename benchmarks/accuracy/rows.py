"""The table's rows: the data, the splits, and the metric.

`ROWS[name].load(folder, run)` gives the data of one run. Where that brings no split,
`Encoder.fit(data, run)` draws the 60/20/20 that `gkat.fit(data, seed=run)` trains on.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import gkat
from gkat import synthetic
from gkat.data import TEST, TRAIN, UNUSED, VAL, Dataset
from gkat.data.dataset import GraphTable, NodeTable, row_numbers
from gkat.data.edges import Edges

RUNS = 3
ERRORS = ("rmse", "mae")


@dataclass(frozen=True)
class Row:
    name: str
    kind: str
    """Nodes, graphs or molecules: this decides who the peers are."""
    read: Callable[[Path, int], Dataset]
    metric: str = "accuracy"
    published: float | None = None
    """The best published figure, in the metric's own units."""
    runs: int = RUNS

    def load(self, folder, run):
        return self.read(Path(folder), run)

    @property
    def sign(self):
        """A score times this is better the higher it is."""
        return -1 if self.metric in ERRORS else 1

    def scores(self, metrics):
        """This row's metric on validation and on test, if it is among gkat's own."""
        return {part: metrics[part].get(self.metric) for part in ("val", "test")}


def _as_stored(name, folder, run):
    return gkat.read(folder / "nodes" / f"{name}.npz")


def _numbered_split(name, folder, run):
    return gkat.read(folder / "nodes" / f"{name}.npz", split=run)


def _lastfm(folder, run):
    tables = folder / "tables" / "lastfm_asia"
    return gkat.read(
        edges=tables / "lastfm_asia_edges.csv",
        nodes=tables / "lastfm_asia_target.csv",
        target="target",
    )


def _facebook(folder, run):
    tables = folder / "tables" / "facebook_page_page"
    return gkat.read(
        edges=tables / "facebook_edges.csv",
        nodes=tables / "facebook_target.csv",
        features=tables / "facebook.json",
        target="page_type",
        ignore=["facebook_id", "page_name"],
    )


def _tables(name, nodes, edges, target, folder, run):
    place = folder / "tables" / name
    return gkat.read(nodes=place / nodes, edges=place / edges, target=target)


def county(target, folder, run):
    place = folder / "tables" / "us_county"
    nodes, own = pl.read_csv(place / "nodes_2016.csv"), pl.col(target)
    nodes = nodes.with_columns((own - own.mean()) / own.std())
    return gkat.read(nodes=nodes, edges=place / "edges.csv", target=target)


def _fold(name, folder, run):
    folds = json.loads((folder / "graphs" / "folds" / f"{name}_splits.json").read_text())
    return with_fold(gkat.read(folder / "graphs" / f"{name}.zip"), folds[run])


def with_fold(data, fold):
    """`data` split as one fold of Errica et al. (2020) says."""
    inner = fold["model_selection"][0]
    split = np.full(data.num_rows, UNUSED)
    for part, rows in ((TRAIN, inner["train"]), (VAL, inner["validation"]), (TEST, fold["test"])):
        split[rows] = part
    # The folds are stratified to within one graph, which another order of graphs would undo.
    labels = data.targets[:, 0].to_numpy()
    due = {c: (labels == c).mean() * len(fold["test"]) for c in np.unique(labels)}
    uneven = any(abs((labels[split == TEST] == c).sum() - due[c]) > 1 for c in due)
    if uneven or (split == UNUSED).any():
        raise ValueError("The fold does not fit these graphs, or their order.")
    return replace(data, split=split)


def _induced_cycles(folder, run):
    ours = synthetic.induced_cycles(seed=run)
    theirs = gkat.read(folder / "graphs" / "INDUCED_CYCLE.zip")
    held_out = ours.num_rows // 4
    sizes = [ours.num_rows - held_out, held_out, theirs.num_rows]
    batch = np.concatenate([ours.batch, theirs.batch + ours.num_rows])
    return Dataset.of(
        ours.schema,
        NodeTable(row_numbers(len(batch))),
        Edges.distinct(np.hstack([ours.edge_index, theirs.edge_index + ours.num_nodes])),
        GraphTable(row_numbers(sum(sizes)), batch),
        targets=pl.concat([ours.targets, theirs.targets.cast(pl.Int64)]),
        split=np.repeat([TRAIN, VAL, TEST], sizes),
    )


def _molecules(file, target, folder, run, **options):
    # The SMILES serve as ids, which is where chemprop gets them from.
    return gkat.read(folder / "molecules" / file, target=target, id="smiles", **options)


def _admet(name, folder, run):
    """TDC's test rows. A fifth of the others is drawn for validation."""
    place = folder / "molecules" / "admet" / name
    parts = [
        pl.read_csv(place / f"{file}.csv.gz", infer_schema=False).select(
            "Y", smiles="Drug", split=pl.lit(part)
        )
        for file, part in (("train_val", "train"), ("test", "test"))
    ]
    return gkat.read(pl.concat(parts), target="Y", id="smiles")


california = partial(_tables, "california_housing", "nodes.csv.gz", "edges.csv.gz", "value")
_fraud = partial(_tables, "amazon_fraud", "nodes.csv.gz", "edges.csv.gz", "fraud")
_cora_text = partial(_tables, "cora_text", "nodes.csv.gz", "edges.csv", "label")
_peptides = partial(_molecules, "peptides_func.csv.gz", [f"y{i}" for i in range(10)])
_hiv = partial(_molecules, "hiv.csv.gz", "HIV_active")
_esol = partial(_molecules, "delaney-processed.csv", "measured log solubility in mols per litre")
_bbbp = partial(_molecules, "BBBP.csv", "BBBP", split_by="scaffold")

ROWS = {
    row.name: row
    for row in (
        Row("cora", "nodes", partial(_as_stored, "cora"), "accuracy", 0.855),
        Row("citeseer", "nodes", partial(_as_stored, "citeseer"), "accuracy", 0.754),
        Row("photo", "nodes", partial(_as_stored, "amazon_photo"), "accuracy", 0.968),
        Row("minesweeper", "nodes", partial(_numbered_split, "minesweeper"), "auc", 0.979),
        Row("tolokers", "nodes", partial(_numbered_split, "tolokers"), "auc", 0.859),
        Row(
            "chameleon",
            "nodes",
            partial(_numbered_split, "chameleon_filtered"),
            "accuracy",
            0.463,
        ),
        Row("lastfm", "nodes", _lastfm),
        Row("facebook", "nodes", _facebook),
        Row("california", "nodes", california, "rmse"),
        *(
            Row(f"county-{target}", "nodes", partial(county, target), "rmse")
            for target in ("election", "income", "unemployment")
        ),
        Row("pasadena", "nodes", partial(_as_stored, "pasadena")),
        Row("amazon-fraud", "nodes", _fraud, "auc"),
        Row("cora-text", "nodes", _cora_text),
        Row("nci1", "graphs", partial(_fold, "NCI1"), "accuracy", 0.8),
        Row("proteins", "graphs", partial(_fold, "PROTEINS"), "accuracy", 0.758),
        Row("imdb-binary", "graphs", partial(_fold, "IMDB-BINARY"), "accuracy", 0.712),
        Row("induced-cycles", "graphs", _induced_cycles),
        Row("esol", "molecules", _esol, "rmse"),
        Row("lipophilicity", "molecules", partial(_molecules, "Lipophilicity.csv", "exp"), "rmse"),
        Row("bbbp", "molecules", _bbbp, "auc"),
        Row("caco2", "molecules", partial(_admet, "caco2_wang"), "mae", 0.276),
        Row("herg", "molecules", partial(_admet, "herg"), "auc", 0.88),
        Row("dili", "molecules", partial(_admet, "dili"), "auc", 0.925),
        Row("half-life", "molecules", partial(_admet, "half_life_obach"), "spearman", 0.562),
        Row("bbb", "molecules", partial(_admet, "bbb_martins"), "auc", 0.916),
        Row("logd", "molecules", partial(_admet, "lipophilicity_astrazeneca"), "mae", 0.467),
        Row("ames", "molecules", partial(_admet, "ames"), "auc", 0.871),
        Row("ld50", "molecules", partial(_admet, "ld50_zhu"), "mae", 0.552),
        Row("zinc", "molecules", partial(_molecules, "zinc12k.csv.gz", "y"), "mae", None, 1),
        Row("peptides", "molecules", _peptides, "ap", 0.726, 1),
        Row("hiv", "molecules", _hiv, "auc", 0.804, 1),
    )
}
