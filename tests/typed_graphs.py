"""Small graphs with several node types and relations."""

import pytest
import torch


def hetero(nodes, edges):
    """From each node type's attributes, and each edge type's or just its `edge_index`."""
    data = pytest.importorskip("torch_geometric.data").HeteroData()
    stores = nodes | {k: v if isinstance(v, dict) else {"edge_index": v} for k, v in edges.items()}
    for key, fields in stores.items():
        for name, value in fields.items():
            data[key][name] = torch.tensor(value) if isinstance(value, list) else value
    return data


def labelled(y):
    part = torch.arange(len(y)) % 4
    return {"y": y, "train_mask": part < 2, "val_mask": part == 2, "test_mask": part == 3}


def shop(users=60, items=20):
    """A user's label is the sign of the first feature of the item that they buy. What they view,
    and the tags, say nothing."""
    generator = torch.Generator().manual_seed(0)
    bought, viewed = torch.randint(items, (2, users), generator=generator)
    x, every = torch.randn(items, 3, generator=generator), torch.arange(users)
    x[:, 0] = torch.arange(items) % 2 * 2 - 1
    words = (torch.rand(users, 70, generator=generator) < 0.03).float().to_sparse()
    buys, prices = torch.stack([every, bought]), torch.rand(users, 1, generator=generator)
    return hetero(
        {"item": {"x": x}, "user": {"x": words, **labelled(bought % 2)}, "tag": {"num_nodes": 3}},
        {
            ("user", "buys", "item"): {"edge_index": buys, "edge_attr": prices},
            ("item", "rev_buys", "user"): {"edge_index": buys.flip(0), "edge_attr": prices},
            ("user", "views", "item"): torch.stack([every, viewed]),
            ("item", "has", "tag"): torch.stack([every[:items], every[:items] % 3]),
        },
    )
