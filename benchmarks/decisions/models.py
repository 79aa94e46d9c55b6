"""Default models, trained once into a working folder."""

from functools import partial

import gkat
from benchmarks.accuracy.rows import ROWS


def _lipophilicity_by_scaffold(folder, run):
    path = folder / "molecules" / "Lipophilicity.csv"
    return gkat.read(path, target="exp", id="smiles", split_by="scaffold")


def _ratings_by_time(folder, run):
    path = folder / "temporal" / "bitcoin_otc.csv.gz"
    return gkat.read(edges=path, target="rating", task="regression", split_by="time", directed=True)


def _county(year, folder, run):
    place = folder / "tables" / "us_county"
    return gkat.read(
        nodes=place / f"nodes_{year}.csv", edges=place / "edges.csv", target="election"
    )


READERS = {name: row.load for name, row in ROWS.items()} | {
    "lipophilicity-scaffold": _lipophilicity_by_scaffold,
    "bitcoin-time": _ratings_by_time,
    **{f"county-{year}": partial(_county, year) for year in (2012, 2016)},
}


def trained(data, run, seed=0, **options):
    if not (run / "metrics.json").exists():
        gkat.fit(data, seed=seed, progress=False, **options).save(run, overwrite=True)
    return gkat.load(run)
