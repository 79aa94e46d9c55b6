"""Small tables in time, whose label needs an event's size and its age."""

from datetime import datetime

import numpy as np
import polars as pl

import gkat

START, DAYS = datetime(2024, 1, 1), 100
QUICK = {"progress": False, "epochs": 2, "settings": {"rounds": 20, "forest": 5, "passes": 1}}
NODES, EDGES = ("users", "items"), ("orders", "logins")


def dated(days):
    seconds = pl.Series(np.round(np.asarray(days) * 86_400)).cast(int)
    return pl.select(START + pl.duration(seconds=seconds)).to_series()


def tables(seed=0, users=40, orders=600, examples=300):
    rng = np.random.default_rng(seed)
    joined = np.sort(rng.uniform(0, DAYS * 0.8, users)) * (np.arange(users) > users // 2)

    def events(count):
        user = rng.integers(users, size=count)
        return user, rng.uniform(joined[user] + 0.01, DAYS)

    def ids(numbers, letter="u"):
        return [f"{letter}{number}" for number in numbers]

    (buyer, bought), (user, login), (asked, when) = map(events, (orders, 150, examples))
    amount, when = rng.lognormal(3, 1, orders).round(2), np.ceil(when)
    recent = (buyer == asked[:, None]) & (bought < when[:, None]) & (bought > when[:, None] - 14)
    frames = {
        "users": {
            "user_id": ids(range(users)),
            "joined": dated(joined),
            "age": rng.integers(18, 80, users),
            "renewed": dated(rng.uniform(joined, DAYS)),
        },
        "items": {"item_id": ids(range(8), "i"), "colour": ["red", "blue"] * 4},
        "orders": {
            "user_id": ids(buyer),
            "item_id": ids(rng.integers(8, size=orders), "i"),
            "time": dated(bought),
            "amount": amount,
            "channel": rng.choice(["web", "app"], orders),
        },
        "logins": {
            "user_id": ids(user),
            "device_id": ids(rng.integers(25, size=150), "d"),
            "time": dated(login),
        },
        "examples": {
            "user_id": ids(asked),
            "time": dated(when).dt.date(),
            "big": np.where((recent & (amount > 45)).any(axis=1), "yes", "no"),
        },
    }
    frames = {name: pl.DataFrame(columns) for name, columns in frames.items()}
    return frames | {
        "examples": frames["examples"].unique(["user_id", "time"], maintain_order=True)
    }


def read(frames, **options):
    nodes, edges = (
        {name: frames[name] for name in own if name in frames} for own in (NODES, EDGES)
    )
    return gkat.read(nodes=nodes or None, edges=edges, examples=frames["examples"], **options)


def files(frames):
    """Writes them into the working folder, and gives their flags."""
    for name, frame in frames.items():
        frame.write_csv(f"{name}.csv")
    flags = dict.fromkeys(NODES, "--nodes") | dict.fromkeys(EDGES, "--edges")
    return " ".join(f"{flags.get(name, '--examples')} {name}.csv" for name in frames)


def messages(seed=0, people=30, count=700):
    """Each writes mostly to a friend, who changes every twenty days."""
    rng = np.random.default_rng(seed)
    source, day = rng.integers(people, size=count), np.sort(rng.uniform(0, DAYS, count))
    step = rng.integers(1, people, (people, 5))[source, (day // 20).astype(int)]
    step = np.where(rng.random(count) < 0.85, step, rng.integers(1, people, count))
    ends = {"source": source, "target": (source + step) % people}
    return pl.DataFrame({k: [f"p{i}" for i in v] for k, v in ends.items()} | {"time": dated(day)})
