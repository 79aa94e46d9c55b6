"""PyG's TGN (Rossi et al. 2020), on the links and the non-links that gkat was given."""

import numpy as np
import polars as pl
import torch
from sklearn.metrics import average_precision_score
from torch import nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

WIDTH, BATCH, NEIGHBOURS, EPOCHS, PATIENCE = 100, 200, 10, 50, 5


class TGN(nn.Module):
    def __init__(self, nodes, times):
        super().__init__()
        message, self.times = IdentityMessage(1, WIDTH, WIDTH), times
        self.memory = TGNMemory(nodes, 1, WIDTH, WIDTH, message, LastAggregator())
        self.conv = TransformerConv(WIDTH, WIDTH // 2, 2, dropout=0.1, edge_dim=WIDTH)
        self.head = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        self.recent, self.place = LastNeighborLoader(nodes, NEIGHBOURS), torch.zeros(nodes).long()

    def forward(self, source, target, other, time):
        """[2, B] logits, of the links and the non-links. It then takes the links in."""
        nodes, edges, events = self.recent(torch.cat([source, target, other]).unique())
        self.place[nodes] = torch.arange(len(nodes))
        states, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[edges[0]] - self.times[events]).float())
        h = self.conv(states, edges, ages)
        pairs = [
            torch.cat([h[self.place[source]], h[self.place[own]]], 1) for own in (target, other)
        ]
        self.memory.update_state(source, target, time, torch.zeros(len(time), 1))
        self.recent.insert(source, target)
        return self.head(torch.stack(pairs))[..., 0]


def average_precision(table, seed):
    """On test, at the best epoch on validation. `table` is a run's split.csv."""
    torch.manual_seed(seed)
    links, others = table.filter(link=1), table.filter(link=0)
    given = links["source"], links["target"], others["target"], links["time"] - links["time"].min()
    columns = [own.cast(pl.Int64).to_torch() for own in given]
    model, parts = TGN(int(torch.stack(columns[:3]).max()) + 1, columns[3]), links["split"]
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)

    def passed(part):
        source, target, other, time = (own[(parts == part).to_torch()] for own in columns)
        if training := part == "train":
            pool = target.unique()
            other = pool[torch.randint(len(pool), target.shape)]
        model.train(training)
        each = []
        for batch in zip(*(own.split(BATCH) for own in (source, target, other, time)), strict=True):
            with torch.set_grad_enabled(training):
                logits = model(*batch)
            if training:
                optimiser.zero_grad()
                nn.functional.softplus(logits * torch.tensor([[-1], [1]])).mean().backward()
                optimiser.step()
                model.memory.detach()
            each.append(logits.detach())
        return average_precision_score(np.repeat([1, 0], len(time)), torch.cat(each, 1).flatten())

    curve = []
    while len(curve) < EPOCHS and (not curve or max(curve) in curve[-PATIENCE:]):
        model.memory.reset_state()
        model.recent.reset_state()
        curve.append(tuple(map(passed, ("train", "val", "test")))[1:])
    return float(max(curve)[1])
