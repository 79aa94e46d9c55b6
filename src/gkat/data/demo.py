"""A generated node task that only the graph can solve: whose money comes from a shell company?

Each company pays a few people, who pass money on, three transfers deep. A person is `suspect`
if the nearest company is a shell. Their own columns are drawn alike either way, and most
have no company among their neighbours.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

STORY = "Which people's money comes from a shell company, up to three transfers away?"
TARGET = "status"
ACCOUNTS, TRANSFERS = "accounts.csv", "transfers.csv"
NEW_ACCOUNTS, NEW_TRANSFERS = "new_accounts.csv", "new_transfers.csv"
NEW_ANSWERS = "new_answers.csv"
PEOPLE_BY_HOP = (2, 4, 5)
COUNTRIES = ("DE", "ES", "FR", "NL", "PL")


def generate(companies: int, seed: int, prefix: str = "A") -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table of accounts, in which companies have no label, and the table of transfers."""
    rng = np.random.default_rng(seed)
    size = companies * (1 + sum(PEOPLE_BY_HOP))
    # Shuffled, so that neither ids nor row order give a label away.
    members = rng.permutation(size).reshape(companies, -1)
    hops = np.split(members, np.cumsum((1, *PEOPLE_BY_HOP[:-1])), axis=1)

    payers, payees = [], []
    for near, far in pairwise(hops):
        choice = rng.integers(near.shape[1], size=far.shape)
        payers.append(np.take_along_axis(near, choice, axis=1).ravel())
        payees.append(far.ravel())
    # Everyday payments join the circles. Between outermost people, they move no nearest company.
    outermost = rng.permutation(hops[-1].ravel())
    pairs = len(outermost) // 3
    payers.append(outermost[:pairs])
    payees.append(outermost[pairs : 2 * pairs])

    shell = np.arange(companies) % 2 == 0
    kind, status = np.full(size, "person", dtype=object), np.full(size, None, dtype=object)
    kind[members[:, 0]] = np.where(shell, "shell company", "employer")
    status[members[:, 1:]] = np.where(shell, "suspect", "clean")[:, None]
    ids = np.array([f"{prefix}{number:05}" for number in range(size)])
    accounts = pl.DataFrame(
        {
            "account": ids,
            "kind": kind.tolist(),
            "country": rng.choice(COUNTRIES, size),
            "balance": rng.lognormal(7, 0.5, size).round(2),
            TARGET: pl.Series(status.tolist(), dtype=pl.String),
        }
    )
    source, target = np.concatenate(payers), np.concatenate(payees)
    order = rng.permutation(len(source))
    return accounts, pl.DataFrame({"source": ids[source[order]], "target": ids[target[order]]})


def files() -> dict[str, bytes]:
    """The demo's CSV files: a graph to train on, and another whose labels are kept apart."""
    accounts, transfers = generate(200, seed=0)
    new_accounts, new_transfers = generate(100, seed=1, prefix="B")
    tables = {
        ACCOUNTS: accounts,
        TRANSFERS: transfers,
        NEW_ACCOUNTS: new_accounts.drop(TARGET),
        NEW_TRANSFERS: new_transfers,
        NEW_ANSWERS: new_accounts.select("account", TARGET).drop_nulls(),
    }
    return {name: table.write_csv().encode() for name, table in tables.items()}


def score(predictions: Path, answers: Path) -> tuple[float, float]:
    """The accuracy of the predictions, and that of always naming the commonest class."""
    # Bytes, because polars would take a path with brackets or stars for a pattern.
    predicted, truth = (pl.read_csv(path.read_bytes()) for path in (predictions, answers))
    both = truth.join(predicted, on="account")
    right = int((both[TARGET] == both[f"{TARGET}_pred"]).sum())
    return right / len(truth), int(truth[TARGET].unique_counts().to_numpy().max()) / len(truth)
