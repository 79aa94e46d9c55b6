"""Two networks for links, on PyG's GCN. They share only the split and the scoring with gkat."""

import time
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

import gkat
from gkat.data import TEST, VAL, Encoder
from gkat.tasks import task_type
from gkat.tasks.pairs.exam import Exam

CHANNELS, PATIENCE = 128, 8  # looks at validation
RATES = (0.01, 0.003)
_LARGE, _BATCH = 100_000, 16_384  # links


class Graph:
    def __init__(self, links, size):
        both = np.hstack([links, links[::-1]])
        self.matrix = sparse.csr_array((np.ones(both.shape[1], "f4"), tuple(both)), (size, size))
        index, weight = gcn_norm(torch.tensor(both), num_nodes=size)
        self.normalised = to_torch_csr_tensor(index, weight, size)


class GCN(nn.Module):
    """Two layers and a dot product. Nodes without features get a learned vector."""

    def __init__(self, x):
        super().__init__()
        self.x = x
        self.first = nn.Parameter(nn.init.xavier_uniform_(torch.empty(x.shape[1], CHANNELS)))
        self.convs = nn.ModuleList(GCNConv(CHANNELS, CHANNELS, normalize=False) for _ in range(2))

    def inputs(self):
        kept = F.dropout(self.x.values(), 0.5 * (self.x._nnz() > len(self.x)), self.training)
        return torch.sparse_coo_tensor(self.x.indices(), kept, self.x.shape) @ self.first

    def encode(self, graph):
        h = F.relu(self.convs[0](self.inputs(), graph.normalised))
        return self.convs[1](F.dropout(h, 0.3, self.training), graph.normalised)

    def score(self, h, graph, pairs):
        return (h.index_select(0, pairs[0]) * h.index_select(0, pairs[1])).sum(1)


class NCN(GCN):
    """Wang, Yang and Zhang (2024): the pair's product beside the sum over its common neighbours."""

    def __init__(self, x):
        super().__init__(x)
        self.norm = nn.LayerNorm(CHANNELS)
        self.of_pair, self.of_common, self.out = (_mlp(out) for out in (CHANNELS, CHANNELS, 1))

    def encode(self, graph):
        h = self.inputs()
        return F.dropout(self.norm(h + self.convs[0](h, graph.normalised)), 0.1, self.training)

    def score(self, h, graph, pairs):
        common = graph.matrix[pairs[0].numpy()].multiply(graph.matrix[pairs[1].numpy()]).tocsr()
        lists = (torch.tensor(own).long() for own in (common.indices, common.indptr[:-1]))
        pooled = F.embedding_bag(next(lists), h, next(lists), mode="sum")
        product = h.index_select(0, pairs[0]) * h.index_select(0, pairs[1])
        return self.out(self.of_pair(product) + self.of_common(pooled))[:, 0]


def _mlp(out):
    hidden = nn.Linear(CHANNELS, CHANNELS), nn.LayerNorm(CHANNELS), nn.Dropout(0.1), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(CHANNELS, out))


PEERS = {"gcn": GCN, "ncn": NCN}


def run_peer(name, row, flags, seed):
    """Each score is that of the rate and the epoch that are best at it on validation."""
    data = gkat.read(**flags)
    encoder, split = Encoder.fit(data, seed)
    parts = task_type(data.schema).of(data, encoder).for_training(split, seed)[0].parts
    val, test = (_exam(parts.held_out(part), seed, row) for part in (VAL, TEST))
    whole, start, best = val.part.graph, time.process_time(), {}
    x = sparse.coo_array(whole.x if whole.x.shape[1] else sparse.eye_array(whole.size), dtype="f4")
    x = torch.sparse_coo_tensor(np.stack([x.row, x.col]), x.data, x.shape).coalesce()
    rates = RATES[: 1 if whole.index.shape[1] > _LARGE else None]
    for rate in rates:
        torch.manual_seed(seed)
        _train(PEERS[name](x), rate, val, row.seconds / len(rates), (row.metric, "hard_mrr"), best)
    seconds, model = time.process_time() - start, PEERS[name](x)
    scores = {}
    for metric, (_, state) in best.items():
        model.load_state_dict(state)
        scores[metric] = _scores(model, test)[metric]
    return {"val": {k: v[0] for k, v in best.items()}, "test": scores, "seconds": seconds}


def _exam(part, seed, row):
    """Without the candidates, unless recall is wanted."""
    exam = Exam.of(part, seed)
    kept = exam.link | exam.hard | row.metric.startswith("recall")
    lists = {name: getattr(exam, name)[kept] for name in ("link", "hard", "candidate", "proposed")}
    return replace(exam, listed=exam.listed[:, kept], **lists)


def _train(model, rate, val, seconds, metrics, best):
    """A step's positives are taken out of its graph. Time spent on validation is not counted."""
    whole, optimiser = val.part.graph, torch.optim.Adam(model.parameters(), rate)
    links, rng = whole.index, np.random.default_rng(0)
    sides = [np.flatnonzero(side) for side in whole.domain.sides]
    large, own, waited, spent = links.shape[1] > _LARGE, dict.fromkeys(metrics, -1), 0, 0
    while waited < PATIENCE and spent < seconds:
        start = time.process_time()
        for _ in range(3 if large else 10):
            hidden = rng.random(links.shape[1]) < 0.2
            graph, positives = Graph(links[:, ~hidden], whole.size), links[:, hidden]
            for part in np.array_split(
                rng.permutation(positives, axis=1), hidden.sum() // _BATCH + 1, 1
            ):
                negatives = np.stack([rng.choice(side, part.shape[1]) for side in sides])
                pairs = torch.tensor(np.hstack([part, negatives]))
                scores = model.train().score(model.encode(graph), graph, pairs)
                y = (torch.arange(len(scores)) < part.shape[1]).float()
                optimiser.zero_grad()
                F.binary_cross_entropy_with_logits(scores, y).backward()
                optimiser.step()
        spent, waited = spent + time.process_time() - start, waited + 1
        for metric, score in _scores(model, val).items():
            if metric in metrics and score > own[metric]:
                own[metric], waited = score, 0
            if metric in metrics and score > best.get(metric, [-1])[0]:
                best[metric] = score, {k: v.clone() for k, v in model.state_dict().items()}


@torch.no_grad()
def _scores(model, exam):
    graph = Graph(exam.part.graph.index, exam.part.graph.size)
    h, pairs = model.eval().encode(graph), torch.tensor(exam.pairs)
    values = torch.cat([model.score(h, graph, part) for part in pairs.split(_BATCH, 1)])
    return exam.scores(values.numpy(), baseline=True)
