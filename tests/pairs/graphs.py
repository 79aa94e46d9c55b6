"""Made-up edge tables with something to learn, and quick ways to learn it."""

import numpy as np
import polars as pl

import gkat
from gkat.data import Encoder
from gkat.tasks import task_type

QUICK = {"progress": False, "epochs": 2, "settings": {"rounds": 25, "tree_lr": 0.2, "channels": 8}}
TREES = {"progress": False, "model": "trees", "settings": {"rounds": 25, "tree_lr": 0.2}}


def frame(pairs, names=("source", "target"), prefixes="nn"):
    columns = zip(names, prefixes, np.transpose(pairs), strict=True)
    return pl.DataFrame({name: [f"{p}{i}" for i in side] for name, p, side in columns})


def communities(size=80, groups=8, inside=0.6, across=0.005, seed=0):
    """Node i is in group `i % groups`."""
    same = np.arange(size)[:, None] % groups == np.arange(size) % groups
    linked = np.random.default_rng(seed).random((size, size)) < np.where(same, inside, across)
    return frame(np.argwhere(np.triu(linked, 1)))


def tastes(users=60, items=40, groups=5, seed=0):
    """Users and items are numbered alike, and a user picks from its own group."""
    same = np.arange(users)[:, None] % groups == np.arange(items) % groups
    picked = np.random.default_rng(seed).random(same.shape) < np.where(same, 0.6, 0.005)
    return frame(np.argwhere(picked), ("user", "item"), ["", ""])


def payments(rows=900, size=60, seed=0):
    """A payment is fraud if it is large, or goes to one of a few accounts that nothing marks."""
    rng = np.random.default_rng(seed)
    pairs, amount = rng.integers(size, size=(rows, 2)), rng.exponential(50, rows).round(2)
    fraud = (pairs[:, 1] % 7 == 0) | (amount > 120)
    table = frame(pairs, ("payer", "payee"))
    return table.with_columns(amount=amount, fraud=fraud.astype(int), day=np.arange(rows) // 10)


def group(ids, groups=8):
    return ids.str.strip_chars_start("n").cast(int) % groups


def prepared(seed=0, **flags):
    """The task on all the data, the split of its rows, and the task and split of its examples."""
    data = gkat.read(**flags)
    encoder, split = Encoder.fit(data, seed)
    task = task_type(data.schema).of(data, encoder)
    return task, split, *task.for_training(split, seed)
