"""The files that the tests of release 0.1.0 passed to its readers, with their keywords.

`inputs.json.xz` maps each name to its `arguments` and its `files`, which are text or base64.
"""

import base64
import json
import lzma
from functools import partial
from pathlib import Path

_PATHS = ("path", "edges", "nodes", "graphs", "features")


def _case(entry, folder):
    for name, content in entry["files"].items():
        raw = content.encode() if isinstance(content, str) else base64.b64decode(content["base64"])
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(raw)
    return {k: _paths(v, folder) if k in _PATHS else v for k, v in entry["arguments"].items()}


def _paths(names, folder):
    if isinstance(names, dict):
        return {key: folder / name for key, name in names.items()}
    return [folder / name for name in names] if isinstance(names, list) else folder / names


_ENTRIES = json.loads(lzma.decompress(Path(__file__).with_name("inputs.json.xz").read_bytes()))
CASES = {f"tests/{name}": partial(_case, entry) for name, entry in _ENTRIES.items()}
