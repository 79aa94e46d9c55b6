"""The record of what is read: digests of many inputs, which no change to a reader may alter.

`record.jsonl` was first written by release 0.1.0. To add cases, or to mend a reader that is wrong,
rewrite the cases whose names start with a prefix, and review the difference::

    GKAT_DATA=path/to/data python -m tests.record typed/ real/nodes

A case is a function from a folder to the keywords of `gkat.read`, or to a networkx or PyG object
under the key `graph`. `harvested.py` has the inputs of the readers' own tests, `saved.py` the same
tables saved in many ways, `typed.py` frames and objects, and `real.py` public data sets.
"""

import json
from pathlib import Path

from tests.record import harvested, real, saved, typed

CASES = harvested.CASES | saved.CASES | typed.CASES | real.CASES
_FILE = Path(__file__).with_name("record.jsonl")


def load_record():
    lines = map(json.loads, _FILE.read_text(encoding="utf-8").splitlines())
    return {name: line["digests"] for line in lines for name in line["cases"]}


def save_record(record):
    """Cases that read alike share a line."""
    groups = {}
    for name in CASES:
        if name in record:
            groups.setdefault(json.dumps(record[name]), []).append(name)
    lines = ({"cases": names, "digests": json.loads(key)} for key, names in groups.items())
    _FILE.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
