"""Stores small runs on made-up data, with what the installed gkat makes of them.

    python -m tests.stored.write tests/stored/format-7 [NAME]...

Run it once for each new format. A case that the folder already holds is left alone.
"""

import json
import shutil
import sys
from contextlib import chdir, suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import gkat
from tests.stored.case import Case, counting_steps
from tests.temporal import shop

NODES = 32


def pairs(rng, sources, targets, count):
    """Random edges, a few of them repeated."""
    source, target = rng.choice(sources, count), rng.choice(targets, count)
    return np.r_[source, source[:3]], np.r_[target, target[:3]]


def with_missing(rng, values):
    return [None if rng.random() < 0.12 else value for value in list(values)]


def write(prefix, suffix="csv", labels=(), **tables):
    """Writes the tables, without their labels if they are the new ones, and gives their names."""
    for name, table in tables.items():
        table = table.drop(labels, strict=False) if prefix else table
        getattr(table, f"write_{suffix}")(f"{prefix}{name}.{suffix}")
    return {name: f"{prefix}{name}.{suffix}" for name in tables}


def people(rng, prefix):
    ids = [f"{prefix}p{i:02}" for i in range(NODES)]
    age, town = rng.integers(18, 80, NODES), rng.choice(["Oslo", "Łódź", "東京"], NODES)
    nodes = {
        "id": ids,
        "age": with_missing(rng, age.tolist()),
        "income": np.exp(rng.normal(8, 3, NODES)).round(2),
        "town": [*town[:-1].tolist(), "Lima" if prefix else "Oslo"],
        "role": with_missing(rng, np.where(age > 55, "c", np.where(town == "Oslo", "a", "b"))),
        "height": (150 + age / 3 + rng.normal(0, 3, NODES)).round(1),
        "score": with_missing(rng, np.exp(rng.normal(0, 2, NODES)).round(3).tolist()),
    }
    source, target = pairs(rng, ids, ids, 70)
    edges = {
        "source": source,
        "target": target,
        "weight": rng.uniform(0.2, 3, len(source)).round(2),
        "fee": rng.normal(size=len(source)).round(2),
        "channel": rng.choice(["web", "shop"], len(source)),
    }
    labels = ["role", "height", "score"]
    return write(prefix, labels=labels, nodes=pl.DataFrame(nodes), edges=pl.DataFrame(edges))


def categories(rng, prefix):
    """No numbers: a search keeps a digest of encoded inputs, whose last bits follow the CPU."""
    ids = [f"{prefix}p{i:02}" for i in range(NODES)]
    town = rng.choice(["Oslo", "Lima", "Pune"], NODES)
    role = np.where((town == "Oslo") ^ (rng.random(NODES) < 0.1), "a", "b")
    nodes = pl.DataFrame({"id": ids, "town": town, "role": role})
    edges = pl.DataFrame(pairs(rng, ids, ids, 70), ["source", "target"]).unique(maintain_order=True)
    return write(prefix, labels="role", nodes=nodes, edges=edges)


def molecules(rng, prefix):
    heads = ["C", "CC", "OC", "NC(=O)", "Cl/C=C/", "C[C@H](N)"] if not prefix else ["BrC", "N#C"]
    tails = ["c1ccccc1", "C1CCNCC1", "C(=O)[O-].[Na+]", "c1ccsc1", "CO"]
    smiles = [head + tail for head in heads for tail in tails]
    smiles.insert(4, "C1CC(")
    table = {
        "compound_id": [f"{prefix}m{i}" for i in range(len(smiles))],
        "smiles": smiles,
        "heat": rng.uniform(280, 350, len(smiles)).round(1),
        "supplier": rng.choice(["x", "y"], len(smiles)),
        "logp": [round(len(text) / 5 + rng.normal(0, 0.2), 2) for text in smiles],
    }
    return {"path": write(prefix, labels="logp", molecules=pl.DataFrame(table))["molecules"]}


def circuits(rng, prefix):
    graphs, nodes, edges = [], [], []
    for number in range(8 if prefix else 24):
        name, size, faulty = f"{prefix}c{number}", int(rng.integers(3, 7)), number % 2
        graphs.append((name, round(rng.uniform(1, 5), 1), "yes" if faulty else "no"))
        nodes += [(name, i, str(rng.choice(["and", "or", "not"]))) for i in range(size)]
        wires = [(i, (i + 1) % size) for i in range(size - 1 + faulty)]
        edges += [(name, *wire, round(rng.uniform(1, 9), 1)) for wire in wires]
    return write(
        prefix,
        labels="faulty",
        graphs=pl.DataFrame(graphs, ["circuit_id", "volts", "faulty"], orient="row"),
        nodes=pl.DataFrame(nodes, ["graph", "id", "gate"], orient="row"),
        edges=pl.DataFrame(edges, ["graph", "source", "target", "length"], orient="row"),
    )


def several_tables(rng, prefix):
    accounts, shops = [f"{prefix}a{i}" for i in range(30)], [f"{prefix}s{i}" for i in range(10)]
    balance = rng.normal(100, 30, 30).round(2)
    payer, shop = pairs(rng, accounts, shops, 40)
    sender, receiver = pairs(rng, accounts, accounts, 25)
    tables = {
        "accounts": {"account_id": accounts, "balance": balance, "status": balance > 100},
        "shops": {"shop_id": shops, "rating": rng.uniform(1, 5, 10).round(1)},
        "payments": {"to_shop": shop, "from_account": payer, "amount": rng.integers(1, 90, 43)},
        "transfers": {"sender": sender, "receiver": receiver, "weight": rng.integers(1, 4, 28)},
    }
    frames = {name: pl.DataFrame(columns) for name, columns in tables.items()}
    names = list(write(prefix, labels="status", **frames).values())
    return {"nodes": names[:2], "edges": names[2:]}


def dated(rng, prefix):
    def days(count, form):
        start = datetime(2024, 1, 1)
        return [f"{start + timedelta(hours=int(h)):{form}}" for h in rng.integers(0, 8000, count)]

    ids, active = [f"{i:03}" for i in range(NODES)], rng.random(NODES) < 0.5
    nodes = {
        "id": ids,
        "joined": days(NODES, "%Y-%m-%d"),
        "renewed": with_missing(rng, days(NODES, "%d.%m.%Y")),
        "seen": days(NODES, "%Y-%m-%d %H:%M:%S"),
        "active": active,
        "verified": with_missing(rng, rng.choice(["yes", "no"], NODES).tolist()),
        "postcode": rng.choice(["007", "010", "120"], NODES),
        "share": [f"{share}%" for share in rng.integers(0, 100, NODES)],
        "left": np.where(active ^ (rng.random(NODES) < 0.2), "no", "yes"),
    }
    source, target = pairs(rng, ids, ids, 90)
    edges = {"src": source, "dst": target, "sent": days(93, "%Y-%m-%d")}
    edges["urgent"] = rng.choice(["TRUE", "FALSE"], 93)
    return write(prefix, labels="left", nodes=pl.DataFrame(nodes), edges=pl.DataFrame(edges))


def typed(rng, prefix):
    ids, hours = np.arange(NODES) * 3 + (500 if prefix else 7), rng.integers(0, 8000, NODES)
    size, start = rng.normal(size=NODES), datetime(2024, 1, 1, tzinfo=UTC)
    nodes = {
        "id": ids,
        "size": pl.Series(np.where(rng.random(NODES) < 0.1, np.nan, size), dtype=pl.Float32),
        "visits": pl.Series(with_missing(rng, rng.integers(0, 9, NODES).tolist()), dtype=pl.Int8),
        "price": [Decimal(int(cents)) / 100 for cents in rng.integers(100, 999, NODES)],
        "colour": pl.Series(rng.choice(["red", "green"], NODES), dtype=pl.Categorical),
        "member": with_missing(rng, (rng.random(NODES) < 0.5).tolist()),
        "born": [date(1990, 1, 1) + timedelta(days=int(h)) for h in rng.permutation(hours)],
        "seen": [start + timedelta(hours=int(h)) for h in hours],
        "waited": [timedelta(seconds=int(s)) for s in rng.integers(1, 900, NODES)],
        "opens": [time(int(h), 30) for h in rng.integers(8, 11, NODES)],
        "position": rng.normal(size=(NODES, 2)).tolist(),
        "tags": [[["x"], ["x", "y"]][i] for i in rng.integers(0, 2, NODES)],
        "home": [{"floor": int(i), "city": "AB"[i % 2]} for i in rng.integers(0, 9, NODES)],
        "paid": size > 0,
        "grade": rng.choice([1.0, 2.0, 2.5], NODES),
    }
    source, target = pairs(rng, ids, ids, 70)
    edges = {"source": source.astype(float), "target": target.astype(np.int32)}
    edges |= {"weight": rng.uniform(0.2, 3, 73).astype(np.float32), "new": rng.random(73) < 0.5}
    tables = {"nodes": pl.DataFrame(nodes), "edges": pl.DataFrame(edges)}
    return write(prefix, "parquet", ["paid", "grade"], **tables)


def feature_ids(rng, prefix):
    files, path = categories(rng, prefix), Path(f"{prefix}features.json")
    words = 90 if prefix else 80
    ids = pl.read_csv(files["nodes"])["id"]
    path.write_text(json.dumps({i: rng.choice(words, 6, replace=False).tolist() for i in ids}))
    return files | {"features": str(path)}


def club(rng, prefix):
    ids, nodes = [f"{prefix}n{i}" for i in range(NODES)], []
    for name in ids:
        age = int(rng.integers(18, 80))
        values = {"age": age, "taste": rng.normal(size=2).round(2).tolist(), "paid": age % 2 == 0}
        nodes.append((name, values if prefix else values | {"side": "ab"[age > 45]}))
    links = zip(*pairs(rng, ids, ids, 70), rng.integers(1, 5, 73).tolist(), strict=True)
    edges = [(source, target, {"weight": weight}) for source, target, weight in links]
    Path(f"{prefix}graph.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    return {"path": f"{prefix}graph.json"}


def tensors(rng, prefix):
    x = rng.normal(size=(NODES, 5)).astype(np.float32)
    arrays = {"x": x, "edge_index": np.stack(pairs(rng, NODES, NODES, 70))}
    arrays["edge_attr"] = rng.normal(size=(73, 2)).astype(np.float32)
    np.savez(f"{prefix}graph.npz", **arrays, **({} if prefix else {"y": x[:, :3].argmax(1)}))
    return {"path": f"{prefix}graph.npz"}


def listings(rng, prefix):
    """One table with coordinates, free text, and more categories than a network is given."""
    count = 12 if prefix else 320
    north, view = rng.uniform(50, 51, count), rng.choice(["sea", "park", "wall"], count)
    table = {
        "lat": north.round(4),
        "lon": rng.uniform(4, 6, count).round(4),
        "street": [f"s{i % 150}" for i in range(count)],
        "advert": [f"flat {i} with {own} view" for i, own in enumerate(view)],
        "rent": (10 * north + (view == "sea") + rng.normal(0, 0.2, count)).round(2),
    }
    return {"path": write(prefix, labels="rent", listings=pl.DataFrame(table))["listings"]}


def ties(rng, prefix):
    """Two relations among people, mostly within four circles. No two weights are equal."""
    ids = np.array([f"{prefix}p{i:02}" for i in range(NODES)])
    source = rng.integers(NODES, size=150)
    target = (source + rng.choice([4, 8, 12, 16, 20, 24, 1], 150)) % NODES
    edges = {
        "source": ids[[5, *source[1:]]],
        "target": ids[[9, *target[1:]]],
        "relation": ["calls", *rng.choice(["calls", "writes"], 149)],
        "weight": rng.uniform(0.2, 3, 150).round(3),
        "tone": with_missing(rng, np.where(target % 3, "warm", "cold").tolist()),
    }
    nodes = pl.DataFrame({"id": ids, "age": rng.integers(18, 80, NODES)})
    return write(prefix, labels="tone", nodes=nodes, edges=pl.DataFrame(edges))


def orders(rng, prefix):
    frames = shop.tables(int(rng.integers(99)), users=20, orders=200, examples=120)
    names = write(prefix, labels="big", **frames)
    nodes, edges = ([names[name] for name in own] for own in (shop.NODES, shop.EDGES))
    return {"nodes": nodes, "edges": edges, "examples": names["examples"]}


def messages(rng, prefix):
    return write(prefix, edges=shop.messages(int(rng.integers(99)), people=12, count=150))


def small(epochs=3, settings=None, **more):
    return {"epochs": epochs, "settings": {"channels": 8} | (settings or {}), **more}


ROLE = {"target": "role", "ignore": ["height", "score"]}
ONE_CANDIDATE = {"layers": 2, "attention": 1, "passes": 2, "dropout": 0.3, "weight_decay": 1e-3}
BATCHES = ONE_CANDIDATE | {"batch_nodes": 16, "fanout": 2}
NO_ATTENTION = ONE_CANDIDATE | {"attention": 0, "input_dropout": 0.1, "patience": 20}
APPNP = {"layers": 0, "structure": 1, "smoothing": 10, "consistency": 1.0, "label_inputs": False}
LOCAL = {"layers": 1, "structure": 6, "smoothing": 0, "consistency": 0.0, "label_inputs": True}
LABELS = NO_ATTENTION | LOCAL | {"label_attention": True, "quantiles": True, "averaging": 3.0}
CELLS = NO_ATTENTION | LOCAL | {"layers": 3, "multi_scale": 1, "averaging": 3.0, "norm": True}
GRAPHS = {"layers": 2, "batch_size": 8}
FAULTY = {"target": "faulty"}
FEW = {"rounds": 12, "forest": 3}
BLENDED = ONE_CANDIDATE | FEW
POINTS = {"target": "rent", "knn": "lat,lon"}
STATUS = {"target": "status", "directed": True}
TYPED_LAYERS = ONE_CANDIDATE | {"typed": True}
TYPED_WALKS = NO_ATTENTION | APPNP | {"typed": True, "smoothing": 4}
TYPED = {"target": ["paid", "grade"], "task": "classification"}

CASES = {
    "molecules": (molecules, Case({"target": "logp", "inputs": ["heat"]}, small(3, GRAPHS), "m7")),
    "many-graphs": (circuits, Case(FAULTY, small(3, GRAPHS), "c3")),
    "ensemble": (people, Case(ROLE, small(3, ONE_CANDIDATE, ensemble=2, seed=3), "p05")),
    "several-tables": (
        several_tables,
        Case(STATUS, small(3, ONE_CANDIDATE), "a3"),
    ),
    "dates-and-booleans": (
        dated,
        Case({"target": "left", "split_by": "joined"}, small(3, ONE_CANDIDATE), "007"),
    ),
    "polars-frames": (typed, Case(TYPED, small(3, ONE_CANDIDATE), 10, form="polars")),
    "pandas-frames": (typed, Case(TYPED, small(3, ONE_CANDIDATE), 10, form="pandas")),
    "feature-ids": (feature_ids, Case({"target": "role"}, small(3, ONE_CANDIDATE), "p05")),
    "paper": (people, Case(ROLE, small(model="paper"), "p05")),
    "graphormer": (
        circuits,
        Case(FAULTY, small(3, GRAPHS | {"heads": 2}, model="graphormer"), "c3"),
    ),
    "appnp": (people, Case(ROLE, small(3, NO_ATTENTION | APPNP), "p05")),
    "diffusion-kernel": (
        people,
        Case(ROLE, small(3, ONE_CANDIDATE, kernel="diffusion", kernel_options={"t": 2.0}), "p05"),
    ),
    "mini-batches": (people, Case(ROLE | {"directed": True}, small(3, BATCHES), "p05")),
    "regression": (
        people,
        Case(
            {"target": ["height", "score"], "ignore": ["role"]},
            small(3, NO_ATTENTION | LOCAL),
            "p05",
        ),
    ),
    "label-attention": (people, Case(ROLE | {"directed": True}, small(3, LABELS), "p05")),
    "label-attention-batches": (
        people,
        Case(
            {"target": ["height", "role"], "ignore": ["score"]}, small(3, LABELS | BATCHES), "p05"
        ),
    ),
    "multi-scale": (people, Case(ROLE, small(3, CELLS), "p05")),
    "stopped-label-attention": (people, Case(ROLE, small(3, LABELS), "p05", stop_at=4)),
    "stopped-multi-scale": (people, Case(ROLE, small(3, CELLS), "p05", stop_at=4)),
    "auto": (people, Case(ROLE | {"directed": True}, small(3, BLENDED, ensemble=2), "p05")),
    "auto-molecules": (molecules, Case({"target": "logp"}, small(3, GRAPHS | FEW), "m7")),
    "auto-graphs": (circuits, Case(FAULTY, small(3, GRAPHS | FEW), "c3")),
    "auto-points": (listings, Case(POINTS, small(3, BLENDED | {"leaves": 4, "forest": 0}), 5)),
    "auto-tuned": (categories, Case({"target": "role"}, small(3, BLENDED, trials=3), "p05")),
    "auto-stopped": (people, Case(ROLE, small(3, BLENDED), "p05", stop_at=4)),
    "links": (
        ties,
        Case(
            {"task": "links", "relation": "calls", "directed": True},
            small(2, {"rounds": 12}),
            ["p05", "p09"],
            asked={"top": 2},
        ),
    ),
    "edges": (ties, Case({"target": "tone"}, small(2, {"rounds": 12}), ["p05", "p09"])),
    "stopped-edges": (
        ties,
        Case({"target": "tone"}, small(3, {"passes": 1}, model="gkat"), ["p05", "p09"], stop_at=5),
    ),
    "threshold-and-folds": (
        people,
        Case(ROLE, small(3, BLENDED, threshold="b:f1", folds=2), "p05", asked={"interval": 0.7}),
    ),
    "intervals": (
        listings,
        Case(POINTS, small(3, BLENDED | {"leaves": 4, "forest": 0}), 5, asked={"interval": 0.9}),
    ),
    "examples": (
        orders,
        Case({"target": "big", "label_delay": "7d"}, small(2, FEW | {"passes": 1}), "u3"),
    ),
    "stopped-examples": (
        orders,
        Case({"target": "big"}, small(3, {"passes": 1}, model="gkat"), "u3", stop_at=7),
    ),
    "links-in-time": (
        messages,
        Case(
            {"task": "links", "edge_time": "time"},
            small(2, FEW | {"passes": 1}),
            ["p3", "p5"],
            asked={"top": 2},
        ),
    ),
    "typed-layers": (several_tables, Case(STATUS, small(3, TYPED_LAYERS, model="gkat"), "a3")),
    "typed-walks": (several_tables, Case(STATUS, small(3, TYPED_WALKS, model="gkat"), "a3")),
    "gkat": (people, Case(ROLE, small(3, ONE_CANDIDATE, model="gkat"), "p05")),
    "trees-molecules": (
        molecules,
        Case({"target": "logp"}, {"model": "trees", "settings": FEW}, None),
    ),
    "trees": (
        people,
        Case(
            {"target": ["height", "role"], "ignore": ["score"]},
            {"model": "trees", "settings": FEW},
            None,
        ),
    ),
    "networkx": (club, Case({"target": "side"}, small(3, ONE_CANDIDATE), "n5", form="networkx")),
    "pyg": (tensors, Case({}, small(3, ONE_CANDIDATE), 5, form="pyg")),
    "tuned": (categories, Case({"target": "role"}, small(3, ONE_CANDIDATE, trials=3), "p05")),
    # Each of four candidates takes six steps. With this seed the second, which is stopped, wins.
    "stopped": (people, Case(ROLE, small(3, {"passes": 2}, seed=4), "p05", stop_at=11)),
    "stopped-mini-batches": (
        people,
        Case(ROLE | {"directed": True}, small(3, BATCHES), "p05", stop_at=6),
    ),
    "stopped-ensemble": (
        circuits,
        Case(FAULTY, small(3, GRAPHS | {"layers": 1}, ensemble=2), "c3", stop_at=9),
    ),
}


def train(case):
    with counting_steps(case.stop_at), suppress(KeyboardInterrupt):
        case.train("run")
    assert Path("run/checkpoint.safetensors").exists() == bool(case.stop_at)


def record(case):
    """Keeps what the run in the working folder gives, and what resuming it ends in."""
    model, expected = gkat.load("run"), Path("expected")
    expected.mkdir()
    for name, table in case.tables(model).items():
        table.write_parquet(expected / f"{name}.parquet", statistics=False)
    case.recorded = {"settings": model.settings}
    if case.stop_at:
        with TemporaryDirectory() as temporary, counting_steps() as steps:
            resumed = shutil.copytree("run", Path(temporary, "run"))
            case.train(resumed, resume=True)
            for name in ("predictions.csv", "metrics.json"):
                shutil.copy(resumed / name, expected / f"resumed-{name}")
        case.recorded["steps"] = len(steps)
    case.save()


def main(folder, *names):
    for name in names or CASES:
        if (place := Path(folder, name)).exists():
            continue
        place.mkdir(parents=True)
        with chdir(place):
            make, case = CASES[name]
            case.read = make(np.random.default_rng(0), "") | case.read
            case.new = make(np.random.default_rng(1), "new-")
            train(case)
            record(case)


if __name__ == "__main__":
    main(*sys.argv[1:])
