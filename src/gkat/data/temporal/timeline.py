"""When each table's rows and the examples came, counted on one axis, and where the split cuts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from gkat.data.dataset import PARTS, Dataset, Timeline
from gkat.data.temporal.periods import is_in_order

BINS = 96
_STRAY, _STRETCH, _SAMPLE = 0.01, 2, 100_000


def describe_timeline(
    data: Dataset, split: np.ndarray | None, late: Mapping[int, int]
) -> dict[str, Any]:
    """`late` counts each part's examples that the label delay left out. A `place` is a share of
    the axis."""
    assert data.examples is not None and data.timeline is not None
    line = data.timeline
    each = ((own.spec.name, own.time[np.isfinite(own.time)]) for own in data.examples.tables)
    lanes = {name: times for name, times in each if len(times)}
    start, end = _axis(line.times, list(lanes.values()))

    def lane(times: np.ndarray) -> dict[str, Any]:
        return {
            "rows": len(times),
            **_period(line, times),
            "counts": np.histogram(times, BINS, (start, end))[0].tolist(),
            "earlier": int((times < start).sum()),
            "later": int((times > end).sum()),
        }

    parts = [] if split is None else list(_parts(line, split, late, start, end))
    in_order = split is not None and is_in_order(split, line.times)
    return {
        "dated": line.dated,
        "start": start,
        "end": end,
        **_period(line, np.array([start, end])),
        "tables": [{"name": name, **lane(times)} for name, times in lanes.items()],
        "examples": lane(line.times),
        "parts": parts,
        "cuts": [
            {"part": own["name"], "time": own["first"], "place": own["places"][0]}
            for own in (parts[1:] if in_order else ())
        ],
    }


def _parts(
    line: Timeline, split: np.ndarray, late: Mapping[int, int], start: float, end: float
) -> Iterator[dict[str, Any]]:
    for name, part in PARTS.items():
        if len(times := line.times[split == part]):
            places = [float((own - start) / (end - start)) for own in (times.min(), times.max())]
            more = {"places": places, "late": late.get(part, 0)}
            yield {"name": name, "rows": len(times), **_period(line, times), **more}


def _period(line: Timeline, times: np.ndarray) -> dict[str, str]:
    return {"first": line.shown(times.min()), "last": line.shown(times.max())}


def _axis(examples: np.ndarray, lanes: list[np.ndarray]) -> tuple[float, float]:
    """All the times, unless a few stray ones such as 1900-01-01 would squeeze the rest."""
    whole = np.array([(own.min(), own.max()) for own in (examples, *lanes)])
    samples = (own[:: len(own) // _SAMPLE + 1] for own in lanes)
    bulk = [np.quantile(own, (_STRAY, 1 - _STRAY), method="nearest") for own in samples]
    most = np.array([whole[0], *bulk])
    ends = most if np.ptp(whole) > _STRETCH * np.ptp(most) > 0 else whole
    start, end = float(ends.min()), float(ends.max())
    # Each bin needs edges that differ, even where all rows have one time.
    return start, max(end, start + max(float(start == end), 4 * BINS * np.spacing(abs(start))))
