"""Write the made-up tables that the manual uses into the working folder.

An account is `fraud` if it favours the shops that sell gift cards, which its own columns do not
show. A card is `stolen` if its last charges came in a burst; their number, shops and amounts are
those of any card. A customer mostly buys from one of twelve shelves, and likes those products best.
The molecules are put together from fragments, and their `logp` is RDKit's estimate.
"""

from datetime import date
from itertools import product

import numpy as np
import polars as pl

TRADES = ["food", "fuel", "clothes", "books", "gift cards"]
CORES = [
    *("c1ccc({})cc1", "c1ccnc({})c1", "c1ccc({})s1", "c1ccc({})o1", "C1CCC({})CC1", "C1CCN({})C1"),
    *("C1COCCN1{}", "c1ccc2cc({})ccc2c1", "C1CC1{}", "c1cnc({})nc1", "C1CCC({})O1", "CCC{}"),
]
GROUPS = ["C", "CC", "CCCC", "CO", "CCO", "CN", "CCl", "C(F)(F)F", "C(=O)O", "C(=O)N", "CC#N", "CS"]


def write_bank(prefix, accounts, seed):
    rng, shops, first_day = np.random.default_rng(seed), accounts // 10, date(2024, 1, 1)
    fraud, trade = rng.random(accounts) < 0.2, np.resize(TRADES, shops)
    opened = np.datetime64(first_day) + rng.integers(700, size=accounts)
    account_ids = np.array([f"A{seed}{i:04}" for i in range(accounts)])
    shop_ids = np.array([f"S{seed}{i:03}" for i in range(shops)])

    payer = np.repeat(np.arange(accounts), 6)
    cards = rng.random(len(payer)) < np.where(fraud[payer], 0.6, 0.1)
    sellers, others = np.flatnonzero(trade == "gift cards"), np.flatnonzero(trade != "gift cards")
    shop = np.where(cards, rng.choice(sellers, len(payer)), rng.choice(others, len(payer)))
    tables = {
        "accounts": {
            "account_id": account_ids,
            "opened": opened,
            "country": rng.choice(["DE", "FR", "NL", "PL"], accounts),
            "age": rng.integers(18, 80, accounts),
            "status": np.where(fraud, "fraud", "honest"),
        },
        "shops": {"shop_id": shop_ids, "trade": trade, "rating": rng.integers(10, 50, shops) / 10},
        "payments": {
            "account_id": account_ids[payer],
            "shop_id": shop_ids[shop],
            "amount": rng.lognormal(3, 1, len(payer)).round(2),
            "date": opened[payer] + rng.integers(30, size=len(payer)),
        },
    }
    if prefix:  # Their status comes out only later.
        pl.DataFrame(tables["accounts"]).write_csv("confirmed_accounts.csv")
        del tables["accounts"]["status"]
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(f"{prefix}{name}.csv")


def write_cards(cards=330, unchecked=30, charges=12, burst=5):
    """Each card is checked a minute after its last charge. The latest checks have no outcome."""
    rng, minutes = np.random.default_rng(4), 24 * 60
    ids, stolen = np.array([f"K{i:03}" for i in range(cards)]), rng.random(cards) < 0.2
    checked = np.datetime64("2025-03-01T00:00") + np.sort(rng.integers(180 * minutes, size=cards))
    ages = rng.integers(1, 40 * minutes, (cards, charges))
    ages[stolen, :burst] = rng.integers(2, 20, (stolen.sum(), burst))
    ages[:, 0] = 1
    table = {
        "card_id": ids.repeat(charges),
        "shop_id": [f"S1{i:03}" for i in rng.integers(60, size=ages.size)],
        "amount": rng.lognormal(3, 1, ages.size).round(2),
        "time": (checked[:, None] - ages).ravel().astype(str),
    }
    pl.DataFrame(table).sort("time", maintain_order=True).write_csv("charges.csv")
    checks = pl.DataFrame({"card_id": ids, "time": checked.astype(str), "stolen": stolen * 1})
    checks.head(-unchecked).write_csv("checks.csv")
    checks.tail(unchecked).drop("stolen").write_csv("new_checks.csv")


def write_purchases(customers=300, products=240, shelves=12):
    rng = np.random.default_rng(3)
    own = np.arange(customers)[:, None] % shelves == np.arange(products) % shelves
    appeal = rng.uniform(0.3, 1.7, products)
    customer, item = np.nonzero(rng.random(own.shape) < appeal * np.where(own, 0.35, 0.01))
    stars = 1.5 + 2 * own[customer, item] + appeal[item] + rng.normal(0, 0.5, len(item))
    table = {
        "customer": [f"C{i:03}" for i in customer],
        "product": [f"P{i:03}" for i in item],
        "date": np.datetime64("2025-01-01") + rng.integers(365, size=len(item)),
        "stars": stars.round().clip(1, 5).astype(int),
    }
    pl.DataFrame(table).sort("date", maintain_order=True).write_csv("purchases.csv")


def write_molecules():
    from rdkit import Chem
    from rdkit.Chem import Crippen

    smiles = [core.format(group) for core, group in product(CORES, GROUPS)]
    logp = [round(Crippen.MolLogP(Chem.MolFromSmiles(text)), 2) for text in smiles]
    pl.DataFrame({"smiles": smiles, "logp": logp}).write_csv("molecules.csv")
    names, smiles = ["phenetole", "a typo", "picoline"], ["CCOc1ccccc1", "C1CC", "Cc1ccccn1"]
    pl.DataFrame({"name": names, "smiles": smiles}).write_csv("candidates.csv")


write_bank("", accounts=600, seed=1)
write_bank("new_", accounts=200, seed=2)
write_cards()
write_purchases()
try:
    write_molecules()
except ImportError:
    print("The tables of molecules are left out: they need RDKit, which the chem extra installs.")
