"""A generated bank. Its frauds show only in the events, and honest accounts come close to each.

An account is reviewed a few times, and is a fraud from the day of its deed on. Some frauds leave
no trace, so no model is perfect.
"""

from datetime import datetime

import numpy as np
import polars as pl

KINDS = "devices", "large", "bursts"
DAYS, REVIEWS, FRAUDS, TRACELESS = 360, 2, 0.08, 0.1


def tables(kinds, accounts, seed, payments_each=30):
    """The frames by name. `payments_each` is a mean."""
    rng, ids = np.random.default_rng(seed), np.arange(accounts)
    opened = rng.uniform(0, DAYS - 60, accounts)
    deed = opened + rng.uniform(0.05, 0.6, accounts) * (DAYS - opened)
    fraud = rng.random(accounts) < FRAUDS
    kind = np.where(fraud & (rng.random(accounts) > TRACELESS), rng.choice(kinds, accounts), "")

    def some_day(owners):
        return opened[owners] + rng.random(len(owners)) * (DAYS - opened[owners])

    usual = rng.normal(3.2, 0.7, accounts)
    payer = ids.repeat(rng.poisson(rng.gamma(3, payments_each / 3, accounts)) + 1)
    parts = [(payer, some_day(payer), 0.0)]
    large, splurges = ids[kind == "large"], ids[rng.random(accounts) < 0.1]
    parts += [(large, deed[large], 3.2), (splurges, some_day(splurges), 1.2)]
    bursts, sprees = ids[kind == "bursts"], ids[rng.random(accounts) < 0.2]
    for owners, starts, hours in ((bursts, deed[bursts], 1), (sprees, some_day(sprees), 24)):
        sizes = rng.integers(4, 9, len(owners))
        spans = (rng.lognormal(0, 0.8, len(owners)) * hours / 24).repeat(sizes)
        parts += [(owners.repeat(sizes), starts.repeat(sizes) - spans * rng.random(len(spans)), 0)]
    payer, paid = (np.concatenate([part[i] for part in parts]) for i in (0, 1))
    size = np.concatenate([usual[own] + more for own, _, more in parts])
    shops = max(accounts // 20, 5)

    user, device = _devices(rng, accounts, ids[kind == "devices"], deed)
    login = np.where(device < 2 * accounts, some_day(user), deed[user] - rng.random(len(user)))
    reviewed = ids.repeat(REVIEWS)
    day = np.ceil(opened[reviewed] + rng.uniform(0.3, 1, len(reviewed)) * (DAYS - opened[reviewed]))
    frames = {
        "accounts": {
            "account_id": _named("A", ids),
            "opened": _dated(opened).dt.date(),
            "country": rng.choice(["DE", "FR", "NL", "PL"], accounts),
            "age": rng.integers(18, 80, accounts),
        },
        "shops": {
            "shop_id": _named("S", np.arange(shops)),
            "trade": rng.choice(["food", "fuel", "clothes", "books"], shops),
        },
        "payments": {
            "account_id": _named("A", payer),
            "shop_id": _named("S", rng.integers(shops, size=len(payer))),
            "amount": rng.lognormal(size, 0.5).round(2),
            "time": _dated(np.maximum(paid, opened[payer])),
        },
        "logins": {
            "account_id": _named("A", user),
            "device_id": _named("D", device),
            "time": _dated(login),
        },
        "examples": {
            "account_id": _named("A", reviewed),
            "time": _dated(day),
            "fraud": (fraud[reviewed] & (deed[reviewed] < day)).astype(int),
            "split": np.select(
                [day <= np.quantile(day, q) for q in (0.6, 0.8)], ["train", "val"], "test"
            ),
        },
    }
    return {name: pl.DataFrame(columns) for name, columns in frames.items()}


def _devices(rng, accounts, ring_members, deed):
    """Own devices, those of households of two to four, and those of rings of three to nine."""
    user = np.arange(accounts).repeat(rng.poisson(4, accounts) + 1)
    household = rng.permutation(np.arange(accounts).repeat(rng.integers(2, 5, accounts))[:accounts])
    shared = (rng.random(len(user)) < 0.3) & (household[user] % 2 == 0)
    device = np.where(shared, accounts + household[user], user)
    members = ring_members[deed[ring_members].argsort()]  # A ring's members come together.
    rings = np.arange(len(members)).repeat(rng.integers(3, 10, len(members)))[: len(members)]
    return np.concatenate([user, members]), np.concatenate([device, 2 * accounts + rings])


def _named(prefix, numbers):
    return prefix + pl.Series(numbers).cast(pl.String)


def _dated(days):
    return pl.select(datetime(2024, 1, 1) + pl.duration(seconds=pl.Series(days * 86_400).cast(int))).to_series()


def write(folder, frames, suffix="csv"):
    """The flags that name the files."""
    flags = {"accounts": "--nodes", "shops": "--nodes", "examples": "--examples"}
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in frames.items():
        getattr(frame, f"write_{suffix}")(folder / f"{name}.{suffix}")
    return [own for n in frames for own in (flags.get(n, "--edges"), folder / f"{n}.{suffix}")]
