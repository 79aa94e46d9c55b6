"""Finding, picking and stacking columns by name, whatever its case and padding."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from gkat.data.parse.text import spell
from gkat.errors import InputError
from gkat.words import listed, shown

IDS = ("id", "nodeid", "node", "vertexid", "vertex")
ID_LIKE = re.compile(r"(?i:(?:^|[\W_])(?:id|uid|uuid|guid|key)$|^id[\W_])|[a-z]I[Dd]$")
GRAPHS = ("graph", "graphid", "graphname", "graphindicator")
WEIGHTS = ("weight", "weights", "edgeweight")
_NEO4J = re.compile(
    r"(?i)(?<=\w):(?:int|long|short|byte|float|double|boolean|string|date|datetime)$"
    r"|(?<=[:_]ID)\(\w+\)$"
)
_TIMES = {
    *("time", "timestamp", "ts", "timestep", "step", "date", "datetime", "when", "created"),
    *("year", "quarter", "month", "week", "day", "hour", "period", "epoch"),
}


def fold(name: str) -> str:
    """`Node ID`, `node_id` and `nodeId` fold to the same text."""
    return re.sub(r"[\s_.:-]+", "", unicodedata.normalize("NFKC", name).casefold())


def untyped(name: str) -> str:
    """Without what Neo4j's headers add: `weight:float` is `weight`, `:END_ID(Film)` `:END_ID`."""
    return _NEO4J.sub("", name)


def find(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    matches = [column for column in columns if fold(column) == fold(name)]
    matches = matches or [column for column in columns if fold(untyped(column)) == fold(name)]
    return matches[0] if len(matches) == 1 else None


def find_any(names: Iterable[str], columns: Sequence[str]) -> str | None:
    return next((column for name in names if (column := find(name, columns))), None)


def found(names: Iterable[str], columns: Sequence[str], but: Sequence[str] = ()) -> list[str]:
    """The columns that these names stand for, each once."""
    return list(dict.fromkeys(c for name in names if (c := find(name, columns)) and c not in but))


def expanded(names: Iterable[str], columns: Sequence[str]) -> tuple[str, ...]:
    """A name with `*` or `?` that is no column's becomes those that it matches, if any does."""
    each: list[str] = []
    for name in names:
        pattern = None if find(name, columns) else name.casefold().replace("[", "[[]")
        each += [c for c in columns if pattern and fnmatchcase(c.casefold(), pattern)] or [name]
    return tuple(dict.fromkeys(each))


def only(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """As `select`, which would take some names for patterns."""
    return pl.DataFrame([frame[name] for name in names])


def without(frame: pl.DataFrame, names: Container[str | None]) -> pl.DataFrame:
    return pl.DataFrame([column for column in frame if column.name not in names])


def blanked(column: pl.Series, rows: np.ndarray) -> pl.Series:
    """Null where `rows` is true."""
    return column.zip_with(pl.Series(~rows), column.clear(len(column)))


def unused(name: str, taken: Sequence[str]) -> str:
    numbered = (f"{name}_{i + 2}" for i in range(len(taken)))
    return next(each for each in (name, *numbered) if each not in taken)


def says_time(name: str) -> bool:
    """`created_at` and `year` do; `day_of_week` and `time_zone` do not."""
    parts = words(name)
    last = parts[-2] if len(parts) > 1 and parts[-1] in ("at", "on", "utc") else "".join(parts[-1:])
    return (last in _TIMES and "of" not in parts) or (len(parts) > 1 and parts[-1] == "at")


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def stems(name: str) -> set[str]:
    """The same for `company_id` and `companies`."""
    plain = (word for word in words(name) if word not in ("id", "node", "nodes", "key", "no"))
    return {word.removesuffix("s").removesuffix("e").rstrip("iy") for word in plain}


def require(name: str, columns: Sequence[str], option: str, where: str) -> str:
    """The column that an option names, or an error that suggests the nearest."""
    if (column := find(name, columns)) is not None:
        return column
    raise InputError(f"{where} has no column {shown(name)} for {option}. {suggest(name, columns)}")


def check_roles(columns: Sequence[str], where: str, roles: str) -> None:
    """No column is given two of the `roles`."""
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"{where}: column {shown(twice[0])} can be only one of {roles}.")


def suggest(name: str, columns: Sequence[str]) -> str:
    folded = {fold(column): column for column in columns}
    if near := difflib.get_close_matches(fold(name), folded, n=1):
        return f"Did you mean {shown(folded[near[0]])}?"
    return f"Its columns are {listed(columns)}." if columns else "It has no other columns."


def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `c2` before `c10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else p for i, p in enumerate(parts)], text


def stack(frames: Sequence[pl.DataFrame], parsed: bool = False) -> pl.DataFrame:
    """Columns that differ only in spelling are one, and a table that lacks one has nulls there.

    A column whose type differs between tables becomes text, in which `parsed` numbers keep `.0`.
    """
    types: dict[str, set[pl.DataType]] = defaultdict(set)
    alike = []
    for frame in frames:
        seen = list(types)
        spelt = {name: find(name, seen) or name for name in frame.columns}
        alike.append(frame.rename(spelt) if len(set(spelt.values())) == frame.width else frame)
        for name, dtype in alike[-1].schema.items():
            types[name].add(dtype)
    for i, frame in enumerate(alike):
        mixed = (column for column in frame if len(types[column.name]) > 1)
        alike[i] = frame.with_columns(
            c.cast(pl.String) if parsed and c.dtype.is_float() else spell(c) for c in mixed
        )
    return pl.concat(alike, how="diagonal")
