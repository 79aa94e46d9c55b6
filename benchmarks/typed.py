"""Node classification on ACM and DBLP: gkat's defaults against PyG's HGT and `to_hetero` SAGE.

All models get the same `HeteroData`, splits and seeds. Each peer first tries the settings of
`SEARCH` on one split, and then runs with those of the best validation accuracy.
"""

import itertools
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from scipy.sparse import coo_array, csr_array
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import HeteroData
from torch_geometric.nn import HGTConv, SAGEConv, to_hetero
from torch_geometric.transforms import ToUndirected

import gkat
from benchmarks.accuracy.sparse import Sparse
from benchmarks.accuracy.stopping import train_until_stalled
from benchmarks.common import data_parser, kept_results, markdown, mean_and_spread
from gkat.nn.dropout import dropout

RESULTS = Path(__file__).with_suffix(".jsonl")
TYPES = {"p": "paper", "a": "author", "s": "subject", "c": "venue", "t": "term"}
LABELLED = {"acm": "paper", "dblp": "author"}
LABELS, SEARCHED_ON = (20, 40, 60), 40
SEARCH = [
    {"layers": layers, "ids": ids, **rates}
    for (layers, ids), rates in itertools.product(
        ((2, True), (2, False), (3, True)),
        (
            {"dropout": 0.2, "lr": 0.005, "weight_decay": 1e-3},
            {"dropout": 0.6, "lr": 0.01, "weight_decay": 5e-3},
        ),
    )
] + [{"layers": n, "ids": True, "dropout": 0.6, "lr": 0.01, "weight_decay": 0.0} for n in (2, 3)]
"""With `ids`, each node of a type without features has its own learned vector."""
CHANNELS, HEADS, EPOCHS = 64, 2, 200
STOPPING = SimpleNamespace(every=2, patience=30)


def load(folder, name, labels):
    stored, data = np.load(folder / "typed" / f"{name}.npz"), HeteroData()
    for key in (key for key in stored if key.startswith("edges_")):
        source, target = (TYPES[letter] for letter in key[-2:])
        index = torch.tensor(stored[key].T).long()
        data[source, f"has_{target}", target].edge_index = index
        for own, side in zip((source, target), index, strict=True):
            data[own].num_nodes = max(data[own].get("num_nodes", 0), int(side.max()) + 1)
    for letter, own in TYPES.items():
        if f"x_{letter}_data" in stored:
            parts = tuple(stored[f"x_{letter}_{part}"] for part in ("data", "indices", "indptr"))
            x = csr_array(parts, tuple(stored[f"x_{letter}_shape"])).tocoo()
            index = np.stack([x.row, x.col])
            x = torch.sparse_coo_tensor(index, x.data, x.shape, check_invariants=True)
            data[own].x = x.coalesce()
    store = data[LABELLED[name]]
    store.y = torch.tensor(stored["y"]).long()
    for part in ("train", "val", "test"):
        store[f"{part}_mask"] = torch.tensor(
            np.isin(range(len(store.y)), stored[f"{part}_{labels}"])
        )
    return ToUndirected()(data)


class Input(nn.Module):
    """Of one node type. Rows of features are scaled to a mean square length of 1."""

    def __init__(self, store, ids, dropout):
        super().__init__()
        self.size, self.dropout, self.x = store.num_nodes, dropout, None
        rows = self.size if ids else 1
        if "x" in store:
            values = store.x.values() * self.size**0.5 / store.x.values().norm()
            self.x = Sparse(coo_array((values.numpy(), store.x.indices().numpy()), store.x.shape))
            rows = store.x.shape[1]
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, CHANNELS)))
        self.bias = nn.Parameter(torch.zeros(CHANNELS))

    def forward(self):
        if self.x is None:
            return F.relu(self.weight + self.bias).expand(self.size, -1)
        values = dropout(self.x.values, self.dropout, self.training)
        return F.relu(self.x.times(self.weight, values) + self.bias)


class Sage(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = SAGEConv((CHANNELS, CHANNELS), CHANNELS)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


class HeteroSage(nn.Module):
    """The activation stays outside, as `to_hetero` wants it to apply to every node type."""

    def __init__(self, metadata):
        super().__init__()
        self.conv = to_hetero(Sage(), metadata)

    def forward(self, x, edge_index):
        return {name: h.relu() for name, h in self.conv(x, edge_index).items() if h is not None}


PEERS = {
    "HGT": lambda metadata: HGTConv(CHANNELS, CHANNELS, metadata, HEADS),
    "SAGE": HeteroSage,
}
MODELS = ["gkat", *PEERS]


class Peer(nn.Module):
    def __init__(self, model, data, labelled, layers, ids, dropout):
        super().__init__()
        self.labelled, self.dropout = labelled, dropout
        self.edges, self.convs, needed = [], nn.ModuleList(), {labelled}
        for _ in range(layers):  # From the last, each without the edges that reach no output.
            edges = {key: own for key, own in data.edge_index_dict.items() if key[2] in needed}
            needed |= {key[0] for key in edges}
            self.edges.insert(0, edges)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There exist node types")
                self.convs.insert(0, PEERS[model]((sorted(needed), list(edges))))
        self.inputs = nn.ModuleDict({t: Input(own, ids, dropout) for t, own in data.node_items()})
        self.head = nn.Linear(CHANNELS, int(data[labelled].y.max()) + 1)

    def forward(self):
        h = {name: own() for name, own in self.inputs.items()}
        for conv, edges in zip(self.convs, self.edges, strict=True):
            used = sorted({name for key in edges for name in key[::2]})
            h = conv({name: self.dropped(h[name]) for name in used}, edges)
        return self.head(self.dropped(h[self.labelled]))

    def dropped(self, h):
        return dropout(h, self.dropout, self.training)


def run_peer(model, data, labelled, seed, lr, weight_decay, **shape):
    torch.manual_seed(seed)
    network, store = Peer(model, data, labelled, **shape), data[labelled]
    optimizer = torch.optim.Adam(network.parameters(), lr, weight_decay=weight_decay)

    def step(_):
        optimizer.zero_grad()
        F.cross_entropy(network()[store.train_mask], store.y[store.train_mask]).backward()
        optimizer.step()

    @torch.no_grad()
    def validate():
        return accuracy(network().argmax(1), store, "val")

    stopped = train_until_stalled(network, step, validate, EPOCHS, STOPPING, float("inf"))
    return network().argmax(1), stopped.course()


def run_ours(data, labelled, seed):
    fitted = gkat.fit(data, seed=seed, device="cpu", progress=False)
    table = fitted.predict(data)
    classes = table.filter(table["node table"] == labelled)["label_pred"].cast(int).to_numpy()
    alone = {name: own["test"]["accuracy"] for name, own in fitted.metrics["blend"].items()}
    return torch.tensor(classes), {"alone": alone, "typed": fitted.settings["typed"]}


def accuracy(classes, store, part):
    return float((classes == store.y)[store[f"{part}_mask"]].double().mean())


def run(folder, name, model, labels, seed, trial=None):
    data, start = load(folder, name, labels), time.process_time()
    if model in PEERS:
        classes, more = run_peer(model, data, LABELLED[name], seed, **SEARCH[trial])
    else:
        classes, more = run_ours(data, LABELLED[name], seed)
    scores = {part: accuracy(classes, data[LABELLED[name]], part) for part in ("val", "test")}
    return scores | more | {"seconds": round(time.process_time() - start, 1)}


def trials(name, model):
    return [(name, model, SEARCHED_ON, 0, trial) for trial in range(len(SEARCH))]


def jobs(results, name, model, labels, seeds):
    """A peer's are those of its best trial, and none until its search is complete."""
    if model not in PEERS:
        return [(name, model, labels, seed) for seed in range(seeds)]
    if not all(job in results for job in trials(name, model)):
        return []
    best = max(trials(name, model), key=lambda job: results[job]["val"])[-1]
    return [(name, model, labels, seed, best) for seed in range(seeds)]


def table(results, seeds):
    yield markdown(["data", "labels a class", *MODELS, *(f"lead over {peer}" for peer in PEERS)])
    for name, labels in itertools.product(LABELLED, LABELS):
        tests = {}
        for model in MODELS:
            own = jobs(results, name, model, labels, seeds)
            tests[model] = {job[3]: results[job]["test"] for job in own if job in results}
        cells = [mean_and_spread(list(own.values())) if own else "" for own in tests.values()]
        for peer in PEERS:
            leads = [tests["gkat"][s] - tests[peer][s] for s in tests["gkat"] if s in tests[peer]]
            cells.append(mean_and_spread(leads) if leads else "")
        yield markdown([name.upper(), labels, *cells], rule=False)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(LABELLED), default=list(LABELLED))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--labels", nargs="+", type=int, choices=LABELS, default=LABELS)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--table", action="store_true", help="run nothing")
    options = parser.parse_args()
    how = {"file": options.results, "workers": 1, "pool_of": ThreadPoolExecutor}
    finish = partial(kept_results, partial(run, options.data), **how)
    asked = [] if options.table else list(itertools.product(options.rows, options.models))
    results = finish(
        [job for name, model in asked if model in PEERS for job in trials(name, model)]
    )
    each = itertools.product(asked, options.labels)
    runs = [job for pair, labels in each for job in jobs(results, *pair, labels, options.seeds)]
    print("\n".join(table(finish(sorted(runs, key=lambda job: job[3])), options.seeds)))


if __name__ == "__main__":
    main()
