"""How often 90% intervals hold the truth, and what starting from another network gains."""

import numpy as np
import polars as pl

from benchmarks.decisions.models import READERS, trained

RUNS = {
    "california": 1,
    "county-election": 3,
    "county-income": 3,
    "county-unemployment": 3,
    "lipophilicity": 2,
    "lipophilicity-scaffold": 1,
    "bitcoin-time": 1,
    "county-2012": 1,
}
LATER = {"county-2012": "county-2016"}


def coverage(name, run, folder, work):
    """Of all test rows, and of the thirds with the narrowest and the widest intervals."""
    data = READERS[name](folder, run)
    model = trained(data, work / f"{name}-{run}", run)
    ((target, scores),) = model.metrics["test"]["targets"].items()
    if data.timeline is not None:  # Only training scores each part on its own period.
        return {"rows": scores["rows"], "coverage": scores["conformal"]["coverage"]}
    tested = pl.read_csv(work / f"{name}-{run}" / "split.csv")["split"] == "test"
    data = READERS[LATER[name]](folder, run) if name in LATER else data
    table = model.predict(data, interval=0.9).with_columns(data.targets[target].cast(pl.Float64))
    low, high, truth = table.filter(tested)[f"{target}_low", f"{target}_high", target].to_numpy().T
    covered, thirds = (low <= truth) & (truth <= high), np.array_split(np.argsort(high - low), 3)
    found = {"rows": len(truth), "coverage": covered.mean()}
    found |= {"narrow": covered[thirds[0]].mean(), "wide": covered[thirds[2]].mean()}
    return found | {"ratio": (high - low)[thirds[2]].mean() / (high - low)[thirds[0]].mean()}


def transfer(name, run, folder, work):
    """The network alone, from scratch and from Lipophilicity's."""
    trained(READERS["lipophilicity"](folder, 0), start := work / "lipophilicity-0")
    data, found = READERS[name](folder, run), {}
    for way, init in (("scratch", None), ("init", start)):
        metrics = trained(data, work / f"{name}-{way}-{run}", run, model="gkat", init=init).metrics
        found[way], found[f"{way} epochs"] = metrics["test"]["rmse"], metrics["epochs"]
    return found
