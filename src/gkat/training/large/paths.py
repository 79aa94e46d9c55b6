"""A block's two paths for some of the nodes, as training and prediction both take them."""

from typing import Any, NamedTuple

import torch
from numpy import ndarray
from torch import Tensor

from gkat.nn.block import Hop
from gkat.nn.hops import gated_hop
from gkat.ops.softmax import sparse_attention
from gkat.ops.sparse import Pattern, SparseMatrix
from gkat.training.large.graph import Rows


class Reach(NamedTuple):
    """`Rows` as tensors, with columns that are places in some table of nodes."""

    matrix: SparseMatrix
    edge_attr: Tensor | None

    @staticmethod
    def of(rows: Rows, places: ndarray, device: torch.device, columns: int | None) -> "Reach":
        """Gradients need the entries by column too. With no number of `columns` that is spared."""
        ptr, col = torch.from_numpy(rows.ptr), torch.from_numpy(places)
        if columns is None:
            pattern = Pattern(ptr, col, ptr[:1], col[:0], col[:0])
        else:
            pattern = Pattern.by_row(ptr, col, columns)
        pattern = Pattern(*(part.to(device) for part in pattern))
        edge_attr = None if rows.edge_attr is None else torch.from_numpy(rows.edge_attr).to(device)
        return Reach(SparseMatrix(pattern, torch.from_numpy(rows.values).to(device)), edge_attr)


def hear(hop: Hop, messages: Tensor, reach: Reach) -> Tensor:
    """`hop.forward`, given `hop.lin` of the columns' states."""
    gates = hop.gates(reach.edge_attr)
    if gates is not None:  # a self-loop has no gate
        gates = gates.index_fill(0, reach.matrix.pattern.ptr[:-1], 1.0)
    return gated_hop(messages, reach.matrix, gates)


def attend(conv: Any, x: Tensor, reach: Reach) -> Tensor:
    """`GKATConv.forward` for the first nodes of `x`, given where their walks went."""
    pattern, visits = reach.matrix
    q, k, v = conv.lin_query(x[: pattern.shape[0]]), conv.lin_key(x), conv.lin_value(x)
    with torch.autocast(x.device.type, enabled=False):
        weight = visits @ conv.kernel.step_weights()[0]
        q, k, v = (part.unflatten(1, (conv.heads, -1)) for part in (q, k, v))
        out, _ = sparse_attention(q, k, v, SparseMatrix(pattern, weight))
    return out.flatten(1).to(v.dtype)
