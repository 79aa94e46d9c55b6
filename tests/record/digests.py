"""Short digests: exact for text and whole numbers, and tolerant of the last bits of floats."""

import hashlib
import json

import numpy as np
from scipy.sparse import coo_array

from tests.record.adapter import fetch

# Relative to an array's norm. The last bit of a float32 is 1e-7 of its value.
_TOLERANCE = 1e-6


def digests(arguments):
    found = {name: value for name, value in fetch(arguments).items() if value is not None}
    if "encoder" in found:
        # Standardising hides a wrong scale, so the means and scales are recorded too.
        numbers = []
        found["encoder"] = _without_floats(found["encoder"], numbers)
        found["scales"] = np.array(numbers)
    for name in found.keys() & {"ids", "encoder"}:
        found[name] = _hash(json.dumps(found[name], sort_keys=True, default=str).encode())
    for name in found.keys() & {"edge_index", "batch", "split"}:
        found[name] = _hash(np.ascontiguousarray(found[name], "<i8").tobytes())
    for name in found.keys() & {"edge_weight", "x", "edge_attr", "y", "scales"}:
        found[name] = _summary(found[name])
    return found


def differences(found, recorded):
    """The names whose digests differ, each with both."""
    pairs = {name: (found.get(name), recorded.get(name)) for name in found | recorded}
    return {name: pair for name, pair in pairs.items() if not _alike(*pair)}


def _alike(a, b):
    if not (isinstance(a, dict) and isinstance(b, dict)):
        return a == b
    error = max(abs(a[key] - b[key]) for key in ("norm", "projection"))
    return a["shape"] == b["shape"] and error <= _TOLERANCE * (1 + b["norm"])


def _hash(raw):
    return hashlib.sha256(raw).hexdigest()[:12]


def _without_floats(value, numbers):
    if isinstance(value, dict):
        return {key: _without_floats(value[key], numbers) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [_without_floats(item, numbers) for item in value]
    if isinstance(value, float):
        numbers.append(value)
        return "a float"
    return value


def _summary(array):
    """The norm and a random projection, after asinh, so that no large value hides the others."""
    entries = coo_array(array if array.ndim == 2 else array[:, None])
    values = np.arcsinh(np.nan_to_num(entries.data.astype(np.float64), nan=-77.0))
    weights = _weights(entries.row.astype(np.int64) * entries.shape[1] + entries.col)
    sums = {"norm": np.sqrt((values * values).sum()), "projection": (values * weights).sum()}
    return {"shape": list(array.shape)} | {key: round(float(s), 8) for key, s in sums.items()}


def _weights(places):
    """From -1 to 1, by SplitMix64: numpy's own generators may change between releases."""
    bits = (places.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(11)) / 2.0**52 - 1
