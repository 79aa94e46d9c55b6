"""Lengths of time, for a person to read."""

import math

UNITS = {"year": 365.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86_400}
_ROUND = [*(own / 86_400 for own in (1, 10, 60, 600, 3600, 21_600)), 1, 7, 30, 90]
_ROUND += [365 * years for years in (1, 3, 10, 30, 100)]


def spelt_duration(length: float, dated: bool, digits: int = 2) -> str:
    """`length` is in days, or in the unit of times that are plain numbers."""
    if not dated:
        return _rounded(length, digits)
    unit = next((name for name, days in UNITS.items() if length >= 0.9999 * days), "second")
    size = _rounded(length / UNITS[unit], digits)
    return f"{size} {unit}{'s' * (size != '1')}"


def round_durations(low: float, high: float, dated: bool, most: int) -> list[float]:
    """Two to `most` ticks for a logarithmic axis. The first and the last enclose the range."""
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    ladder = _ROUND if dated else [10.0**power for power in powers]
    first = max((own for own in ladder if own <= low), default=low)
    last = min((own for own in ladder if own >= high and own > first), default=2 * high)
    ticks, gap = [first], (last / first) ** (1 / most)
    for own in ladder:
        ticks += [own] * (ticks[-1] * gap <= own <= last / gap)
    return [*ticks, last]


def _rounded(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= value < 1e12 else f"{value:.{digits}g}"
