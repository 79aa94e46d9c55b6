"""A small bank in which a stolen card shows only in a burst of charges."""

import numpy as np
import polars as pl

BURST, CHARGES = 5, 10
QUICK = {"epochs": 2, "passes": 3, "channels": 8, "heads": 2, "rounds": 40, "forest": 10}


def make_tables(cards=120, shops=60, seed=0):
    """Each card is checked twice, and the second time a minute after its last charge."""
    rng, day = np.random.default_rng(seed), 24 * 60
    ids, stolen = np.array([f"K{i}" for i in range(cards)]), np.arange(cards) % 3 == 0
    checked = np.datetime64("2025-03-01T00:00") + np.arange(cards) * day
    ages = rng.integers(60, 30 * day, (cards, CHARGES))
    ages[stolen, :BURST] = 1 + 3 * np.arange(BURST)
    ages[:, 0] = 1
    charges = {
        "card_id": ids.repeat(CHARGES),
        "shop_id": [f"S{i}" for i in rng.integers(shops, size=ages.size)],
        "amount": rng.lognormal(3, 1, ages.size).round(2),
        "time": (checked[:, None] - ages).ravel().astype(str),
    }
    checks = {
        "card_id": np.tile(ids, 2),
        "time": np.concatenate([checked, checked - 10 * day]).astype(str),
        "stolen": np.concatenate([stolen, 0 * stolen]),
    }
    nodes = {
        "cards": {"card_id": ids, "limit": rng.integers(1, 9, cards) * 500},
        "shops": {
            "shop_id": [f"S{i}" for i in range(shops)],
            "trade": np.resize(["a", "b"], shops),
        },
    }
    return {
        "nodes": {name: pl.DataFrame(own) for name, own in nodes.items()},
        "edges": {"charges": pl.DataFrame(charges)},
        "examples": pl.DataFrame(checks),
    }


def make_messages(rows=240, people=30, seed=0):
    """Everyone mostly writes to the next person, at times that are plain numbers."""
    rng = np.random.default_rng(seed)
    source = rng.integers(people, size=rows)
    target = (source + np.where(rng.random(rows) < 0.8, 1, rng.integers(2, people, rows))) % people
    return pl.DataFrame({"source": source, "target": target, "time": 5 * np.arange(rows)})
