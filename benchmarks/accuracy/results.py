"""The results file: a line of JSON for each (row, model, run). Processes may share it."""

import fcntl
import json
import os
from contextlib import contextmanager
from pathlib import Path

RESULTS = Path(__file__).with_name("results.jsonl")


def read(file):
    lines = file.read_text().splitlines() if file.exists() else []
    return {_key(result): result for result in map(json.loads, filter(str.strip, lines))}


def add(file, result):
    """Append the result, in place of any earlier one for its job."""

    def stays(old):
        # Runs on the settings of an earlier tuning do not belong with those of this one.
        first_run = _key(result) == (old["row"], old["model"], 0)
        outdated = first_run and old.get("settings") != result.get("settings")
        return _key(old) != _key(result) and not outdated

    file.parent.mkdir(parents=True, exist_ok=True)
    with _locked(file.parent):
        kept = [*filter(stays, read(file).values()), result]
        # Written aside and renamed, so that neither a reader nor a crash meets half a file.
        draft = file.with_name(f".{file.name}.new")
        with draft.open("w") as out:
            out.writelines(json.dumps(one) + "\n" for one in kept)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)


def _key(result):
    return result["row"], result["model"], result["run"]


@contextmanager
def _locked(folder):
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
