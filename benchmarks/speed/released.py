"""A kernel's measurement with the package as it was first released, taken from git."""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from benchmarks.speed.measure import Unmeasured

COMMIT = "9fc9d2f"
_ROOT = Path(__file__).parents[2]
_SCRIPT = "import json, benchmarks.kernels as k; print(json.dumps(k.measure({!r}, {}, 1)))"


def measure(name, nodes):
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "src.zip")
        if subprocess.run(["git", "archive", "-o", archive, f"{COMMIT}:src"], cwd=_ROOT).returncode:
            raise Unmeasured(f"needs commit {COMMIT}")
        with zipfile.ZipFile(archive) as files:
            files.extractall(folder)
        command = [sys.executable, "-c", _SCRIPT.format(name, nodes)]
        printed = subprocess.check_output(
            command, cwd=_ROOT, env=os.environ | {"PYTHONPATH": folder}
        )
    return json.loads(printed)
