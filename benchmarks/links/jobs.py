"""One model on one run of one data set."""

import tempfile
from pathlib import Path

from benchmarks.links.ours import run_ours, top_of_dblp
from benchmarks.links.peers import PEERS, run_peer
from benchmarks.links.records import run_records
from benchmarks.links.rows import ROWS

DBLP = "dblp"


def models_of(name):
    if name == DBLP or not ROWS[name].seconds:
        return ["gkat"]
    return ["gkat", *(["records"] if name.startswith("bitcoin") else PEERS)]


def run(data, name, model, number):
    with tempfile.TemporaryDirectory() as folder:
        if name == DBLP:
            return top_of_dblp(data, Path(folder))
        flags = ROWS[name].flags(data, Path(folder), number)
        if model == "gkat":
            return run_ours(name, flags, Path(folder), number)
        if model == "records":
            return run_records(flags, number)
        return run_peer(model, ROWS[name], flags, number)
