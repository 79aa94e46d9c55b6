"""A JSON object that lists the features of each node: `{"7": [12, 845], ...}`."""

import json
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.data.limits import check_features
from gkat.data.names import natural
from gkat.data.origin import first
from gkat.data.parse.text import is_missing
from gkat.errors import InputError
from gkat.io.graph_files import is_matrix
from gkat.io.source import existing
from gkat.io.tables.decode import decode
from gkat.io.tables.unpack import read_bytes
from gkat.notes import note
from gkat.words import counted, shown

_EXAMPLE = 'such as {"node": [3, 17]}'


@dataclass(frozen=True, eq=False)
class FeatureIds:
    name: str
    text: str
    nodes: pl.Series
    lists: list[Any]

    def error(self, row: int, cause: str) -> InputError:
        keys = "|".join(
            re.escape(json.dumps(self.nodes[row], ensure_ascii=escaped))
            for escaped in (False, True)
        )
        ends = [match.end() for match in re.finditer(rf"(?:{keys})\s*:", self.text)]
        line = f", line {self.text.count(chr(10), 0, ends[-1]) + 1}" if ends else ""
        return InputError(f"{self.name}{line}: {cause}")

    def matrix(self, nodes: pl.Series, num_nodes: int) -> tuple[csr_array, tuple[str, ...]]:
        """A 0/1 matrix and the id behind each column. `nodes` numbers each key; null drops it."""
        flat = list(chain.from_iterable(self.lists))
        lengths = np.fromiter(map(len, self.lists), np.int64, len(self.lists))
        owner = np.repeat(np.arange(len(lengths)), lengths)
        if not set(map(type, flat)) <= {int, str}:
            for i, value in enumerate(flat):
                if type(value) is float and value.is_integer():
                    flat[i] = int(value)
                elif type(value) not in (int, str):
                    raise self.error(
                        int(owner[i]),
                        f"node {shown(self.nodes[int(owner[i])])} lists {json.dumps(value)[:40]}, "
                        "but a feature id is a whole number or text. "
                        "Measurements belong in columns of the node table.",
                    )
        ids = pl.Series(list(map(str, flat)), dtype=pl.String).str.normalize("NFC")
        words = ids.str.contains(r"\D")
        if 5 * words.sum() < len(ids) and (cell := first(words & is_missing(ids))) is not None:
            cause = f"{shown(ids[cell])} is not a feature id. Remove it from the list."
            raise self.error(int(owner[cell]), cause)
        distinct = ids.unique()
        check_features(len(distinct), self.name)
        names = sorted(distinct, key=natural)
        if len(set(lengths)) == 1 and lengths[0] > len(names):
            raise InputError(
                f"{self.name} seems to hold a vector of {lengths[0]} values for each node. "
                f"List the ids of the features that each node has, {_EXAMPLE}."
            )
        row = nodes.fill_null(-1).to_numpy()[owner]
        column = ids.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        entries = np.ones((row >= 0).sum(), np.float32), (row[row >= 0], column[row >= 0])
        matrix = csr_array(entries, shape=(num_nodes, len(names)))
        if repeats := int(matrix.data.sum() - matrix.nnz):
            note(f"{self.name} has {counted(repeats, 'repeat')} within lists. An id counts once.")
        matrix.data[:] = 1
        return matrix, tuple(names)


def read_features(given: Any) -> Any:
    """`FeatureIds` from a path. A matrix stays as it is, and so does None."""
    return given if given is None or is_matrix(given) else _read(existing(given))


def _read(path: Path) -> FeatureIds:
    text = decode(read_bytes(path), str(path)).decode()
    try:
        # Pairs and not a dict, which would hide a repeated key.
        pairs = json.loads(text, object_pairs_hook=tuple)
        if re.search(r"\\u[dD][89a-fA-F]", text):  # Half a surrogate pair is not text.
            json.dumps(pairs, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 10, 0) : error.pos + 20]
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON near {shown(near)} "
            f"({error.msg}). JSON allows no comments, code fences or trailing commas."
        ) from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON: {error}.") from None
    if not isinstance(pairs, tuple) or not pairs:
        raise InputError(f"{path} must hold one object from node ids to lists, {_EXAMPLE}.")
    keys, lists = zip(*pairs, strict=True)
    features = FeatureIds(str(path), text, pl.Series(keys).str.strip_chars(), list(lists))
    if set(map(type, lists)) != {list}:
        wrong = next(i for i, value in enumerate(lists) if not isinstance(value, list))
        cause = f"node {shown(keys[wrong])} needs a list of feature ids, {_EXAMPLE}."
        raise features.error(wrong, cause)
    if (row := first(~features.nodes.is_first_distinct())) is not None:
        raise features.error(row, f"node {shown(keys[row])} is listed twice. Join its lists.")
    return features
