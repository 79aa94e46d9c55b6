"""Generated data in which one thing causes the label. Each gives the data, and for some rows the
ids of the effects that would be right."""

import numpy as np
import polars as pl

import gkat


def shared_device(folder, accounts=10_000):
    """Rings of four to eight share a device. So do honest couples, and a fraud's shops say a
    little too. With the devices and shops it has 20,000 nodes."""
    rng, shops, device = np.random.default_rng(0), 1500, np.arange(accounts)
    sizes = np.append(rng.integers(4, 9, accounts // 100), np.full(accounts // 10, 2))
    device[: sizes.sum()] = np.repeat(sizes.cumsum() - sizes, sizes)
    fraud = np.arange(accounts) < sizes[: accounts // 100].sum()
    names, payer = rng.permutation(accounts), np.arange(accounts).repeat(6)
    seedy = rng.random(len(payer)) < np.where(fraud[payer], 0.3, 0.1)
    shop = rng.integers(shops // 10, size=len(payer)) * 10 + ~seedy * rng.integers(
        1, 10, len(payer)
    )
    ids, devices = np.char.add("A", names.astype(str)), np.char.add("D", names[device].astype(str))
    nodes = {
        "accounts": {
            "id": ids,
            "age": rng.integers(18, 80, accounts),
            "country": rng.choice(["DE", "FR", "NL"], accounts),
            "fraud": fraud.astype(int),
        },
        "shops": {"id": [f"S{i}" for i in range(shops)], "rating": rng.random(shops)},
        "devices": {"id": (own := np.unique(devices)), "system": rng.choice(["a", "b"], len(own))},
    }
    edges = {
        "pays": {
            "account": ids[payer],
            "shop": np.char.add("S", shop.astype(str)),
            "amount": rng.lognormal(3, 1, len(payer)),
        },
        "uses": {"account": ids, "device": devices},
    }
    nodes, edges = ({name: pl.DataFrame(t) for name, t in own.items()} for own in (nodes, edges))
    causes = {row: {devices[row]} for row in np.flatnonzero(fraud)}
    return gkat.read(nodes=nodes, edges=edges, target="fraud"), causes


def one_column(folder, size=5000):
    """One of twenty columns, which are all correlated, and alike among neighbours."""
    rng, community = np.random.default_rng(0), np.arange(size) % 50
    x = (
        rng.normal(size=(size, 20))
        + 0.5 * rng.normal(size=(size, 1))
        + 0.5 * rng.normal(size=(50, 20))[community]
    )
    source = rng.integers(size, size=4 * size)
    edges = pl.DataFrame(
        {"source": source, "target": (source + 50 * rng.integers(1, 99, len(source))) % size}
    )
    flagged = x[:, 7] + 0.3 * rng.normal(size=size) > 1.2
    nodes = pl.DataFrame(x, [f"c{i}" for i in range(20)]).with_columns(
        id=np.arange(size), y=flagged
    )
    causes = {row: {"c7"} for row in np.flatnonzero(flagged)}
    return gkat.read(nodes=nodes, edges=edges, target="y"), causes


def substructure(pattern, folder, size=1200):
    """Real drugs, with a label that says whether one has the group."""
    from rdkit import Chem

    smiles = pl.read_csv(folder / "molecules" / "Lipophilicity.csv")["smiles"].unique(
        maintain_order=True
    )
    group = Chem.MolFromSmarts(pattern)
    atoms = [Chem.MolFromSmiles(text).GetSubstructMatches(group) for text in smiles]
    has = np.array(list(map(bool, atoms)))
    rows = np.argsort(np.random.default_rng(0).random(len(has)) / (1 + 2 * has))[:size]
    table = pl.DataFrame({"smiles": smiles.gather(rows), "active": has[rows].astype(int)})
    causes = {
        i: {str(a) for match in atoms[row] for a in match} for i, row in enumerate(rows) if has[row]
    }
    return gkat.read(table, target="active"), causes
