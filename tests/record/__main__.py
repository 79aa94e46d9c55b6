"""Rewrite the cases whose names start with any of the arguments, or all of them."""

import os
import sys
import tempfile
from pathlib import Path

from tests.record import CASES, load_record, save_record
from tests.record.digests import digests

record = load_record()
for name, case in CASES.items():
    if name.startswith(tuple(sys.argv[1:]) or ""):
        with tempfile.TemporaryDirectory() as folder:
            data = [Path(os.environ["GKAT_DATA"])] if name.startswith("real/") else []
            record[name] = digests(case(Path(folder), *data))
save_record(record)
