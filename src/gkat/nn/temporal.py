"""The network for rows as of a time: attention over walks to earlier events, beside summaries."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gkat.kernels.temporal_walk import TemporalWalk, Walked
from gkat.nn.inputs import dropped, head_width
from gkat.nn.pair_model import Squashed
from gkat.ops.softmax import sparse_attention
from gkat.ops.softmax.reference import sparse_softmax
from gkat.ops.sparse import Pattern, SparseMatrix

TIMING = 12
"""Values that tell an event's age, its spacing, its order, and how the walk came to it."""
_LAYERS = 2


class Group(NamedTuple):
    """The events that walks of one length have reached by one relation."""

    relation: int
    timing: Tensor
    rows: Sequence[tuple[int, Tensor]]
    """The table and the inputs of the event, and then of the node at each of its other ends."""


class Events(NamedTuple):
    """The graph as this network reads it. The starts are all rows' first anchors, and so on."""

    anchors: Sequence[tuple[int, Tensor, Tensor | None]]
    """The table, the inputs and any text of each node that the rows are about."""
    groups: Sequence[Group]
    walked: Sequence[Walked]
    pattern: Pattern
    order: Tensor
    """Of the pattern's entries, among the starts and then the walks."""


class Scaled(Squashed):
    """For columns with missing values, which stay NaN."""

    def fit(self, x: Tensor) -> None:
        super().fit(x.where(~x.isnan(), x.nanmedian(dim=0).values.nan_to_num(0.0)))


class TemporalModel(nn.Module):
    """Called as `model(x, events, summaries)`, where `x` has the examples' own inputs.

    Args:
        widths: Of `x` and of the summaries.
        tables: The width of each table's inputs, and of its text.
        anchors: How many nodes a row is about.
        kernel: Without one there is no attention.
    """

    def __init__(
        self,
        widths: tuple[int, int],
        tables: Sequence[tuple[int, int]],
        anchors: int,
        out_channels: int,
        channels: int,
        kernel: TemporalWalk | None,
        dropout: float,
        input_dropout: float,
    ) -> None:
        super().__init__()
        hidden, self.dropout, self.input_dropout = 4 * channels, dropout, input_dropout
        self.scale, self.lin_summaries = Scaled(widths[1]), nn.Linear(widths[1], hidden)
        self.lin_x = nn.Linear(widths[0], hidden, bias=False) if widths[0] else None
        self.encoders = nn.ModuleList(nn.Linear(width, channels) for width, _ in tables)
        self.texts = nn.ModuleDict(
            {
                str(i): nn.Linear(text, channels, bias=False)
                for i, (_, text) in enumerate(tables)
                if text
            }
        )
        self.attention = None if kernel is None else _EventAttention(channels, hidden, kernel)
        self.lin_anchors = nn.Linear(anchors * channels, hidden)
        self.lin_hidden = nn.Linear(hidden, hidden // 2)
        self.head = nn.Linear(hidden // 2, out_channels)

    def embed(self, x: Tensor, events: Events, summaries: Tensor) -> Tensor:
        z, h = self._start(x, events, summaries)
        if self.attention is not None:
            h = self.attention(h, z, self._tokens(events), events)
        z = z + self.lin_anchors(torch.cat(h.split(len(z)), 1))
        return F.silu(self.lin_hidden(dropped(F.silu(z), self.dropout, self.training)))

    def forward(self, x: Tensor, events: Events, summaries: Tensor) -> Tensor:
        return self.head(self.embed(x, events, summaries))

    def weights(self, x: Tensor, events: Events, summaries: Tensor) -> list[Tensor]:
        """Each layer's [starts + walks, heads] shares of its start's attention."""
        assert self.attention is not None
        (z, h), shares = self._start(x, events, summaries), list[Tensor]()
        self.attention(h, z, self._tokens(events), events, shares)
        return shares

    def _start(self, x: Tensor, events: Events, summaries: Tensor) -> tuple[Tensor, Tensor]:
        scaled = self.scale(summaries).nan_to_num(0.0)
        z, states = self.lin_summaries(dropped(scaled, self.input_dropout, self.training)), []
        with torch.autocast(x.device.type, enabled=False):  # Text is sparse.
            z = z if self.lin_x is None else z + x @ self.lin_x.weight.T
            for table, own, text in events.anchors:
                h = self.encoders[table](dropped(own, self.input_dropout, self.training))
                states.append(h if text is None else h + text @ self.texts[str(table)].weight.T)  # type: ignore[operator]
        return z, torch.cat(states)

    def _tokens(self, events: Events) -> list[Tensor]:
        assert self.attention is not None
        tokens = []
        for relation, timing, rows in events.groups:
            h = self.attention.timing[relation](timing)
            for table, own in rows:
                h = h + self.encoders[table](own)
            tokens.append(self.attention.relations[relation](F.silu(h)))
        return tokens


class _EventAttention(nn.Module):
    """Each start attends to itself and to its walks' events, which do not attend to each other."""

    def __init__(self, channels: int, hidden: int, kernel: TemporalWalk) -> None:
        super().__init__()
        self.kernel, self.shape = kernel, (kernel.heads, head_width(channels, kernel.heads))

        def maps(count: int, width: int, out: int = channels) -> nn.ModuleList:
            return nn.ModuleList(nn.Linear(width, out) for _ in range(count))

        self.timing, self.relations = (
            maps(kernel.relations, TIMING),
            maps(kernel.relations, channels),
        )
        self.lin_context = nn.Linear(hidden, channels)
        self.queries, self.outs = maps(_LAYERS, channels), maps(_LAYERS, channels)
        self.lin_key = nn.Linear(channels, channels, bias=False)

    def forward(
        self,
        h: Tensor,
        z: Tensor,
        tokens: list[Tensor],
        events: Events,
        shares: list[Tensor] | None = None,
    ) -> Tensor:
        entries = self.kernel.weights(events.walked, h.new_ones(len(h), self.kernel.heads).float())
        mask = SparseMatrix(events.pattern, entries[events.order])
        context = self.lin_context(F.silu(z)).repeat(len(h) // max(len(z), 1), 1)
        v = torch.cat([h, *tokens])
        k, v = self.lin_key(v).unflatten(1, self.shape), v.unflatten(1, self.shape)
        for query, out in zip(self.queries, self.outs, strict=True):
            q = query(h + context).unflatten(1, self.shape)
            if shares is not None:
                shares.append(_shares(q, k, mask))
            h = h + F.silu(out(sparse_attention(q, k, v, mask)[0].flatten(1).to(h.dtype)))
        return h


def _shares(q: Tensor, k: Tensor, mask: SparseMatrix) -> Tensor:
    logits = (q[mask.pattern.row()] * k[mask.pattern.col]).sum(2) * q.shape[2] ** -0.5
    found = sparse_softmax(mask, logits)[0]
    return torch.zeros_like(found).index_copy(0, mask.pattern.col, found)
