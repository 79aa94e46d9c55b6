"""The attention of one example, by the row of the tables that each walk ends at."""

import numpy as np
import torch

from gkat.models.attribution import Attention
from gkat.models.temporal.batches import Sampler
from gkat.nn.temporal import TemporalModel


@torch.no_grad()
def events_attended(network: TemporalModel, sampler: Sampler, row: int) -> Attention:
    """The tables' rows are numbered one after the other. The nodes that the walks start from have
    equal shares, and an event that several walks reach gets their sum."""
    history, rows = sampler.task.history, np.array([row])
    firsts = np.cumsum([0, *map(len, history.tables)])
    anchors = sampler.task.anchors(rows)
    exists = np.concatenate([nodes >= 0 for _, nodes in anchors])
    ends, starts = (
        [firsts[table] + nodes.clip(0) for table, nodes in anchors],
        [np.arange(len(exists))],
    )
    for step in sampler.steps(rows):
        events = np.zeros(len(step.entry), np.int64)
        for number, relation in enumerate(history.relations):
            own = step.route == number
            events[own] = firsts[relation.table] + relation.lists.event[step.entry[own]]
        ends, starts = [*ends, events], [*starts, step.start]
    share = torch.from_numpy(exists[np.concatenate(starts), None] / exists.sum()).float()
    index, layers = torch.from_numpy(np.concatenate(ends)), {}
    for layer, weights in enumerate(network.weights(*sampler.batch(rows).inputs), 1):
        blank = torch.zeros(int(firsts[-1]), weights.shape[1])
        layers[layer] = blank.index_add(0, index, weights.cpu().float() * share)
    return Attention(layers, "events")
