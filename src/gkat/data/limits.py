"""The largest input that is read. `docs/data.md` states these numbers."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from gkat.errors import InputError
from gkat.ulimit import memory_limit
from gkat.words import amount, counted

NODES = 500_000_000
EDGES = 4_000_000_000
COLUMNS = 100_000
FEATURES = 20_000_000
CLASSES = 100_000
UNPACKED = 100 * 10**9
# A file may unpack to an allowance plus this many times its size. Real tables shrink 3 to 50 times.
RATIO = 200
ALLOWANCE = 500 * 10**6
# A dense matrix of mostly zeros is both common and very compressible.
ARRAY_ALLOWANCE = 2 * 10**9

# Lower bounds in bytes: a hidden state, the merging of edges, a text cell, a row of weights.
_NODE, _EDGE, _CELL, _FEATURE = 256, 64, 16, 256


def check_graph_size(nodes: int, edges: int, where: str, mapped: bool = False) -> None:
    """Edges that are `mapped` from a file take no memory."""
    nodes, edges = int(nodes), int(edges)
    _check(nodes, NODES, "nodes", where)
    _check(edges, EDGES, "edges", where)
    edges *= not mapped
    sizes = [counted(count, noun) for count, noun in ((nodes, "node"), (edges, "edge")) if count]
    check_memory(nodes * _NODE + edges * _EDGE, f"{where} has {' and '.join(sizes)}")


def check_table_size(rows: int, columns: int, where: str, role: str | None = None) -> None:
    """A row is an edge if `role` is `edges`, and at least one node in any other role."""
    check_columns(columns, where)
    if role is not None:
        check_graph_size(*((0, rows) if role == "edges" else (rows, 0)), where)
    size = f"{counted(rows, 'row')} of {counted(columns, 'column')}"
    check_memory(rows * columns * _CELL, f"{where} has {size}")


def check_columns(columns: int, where: str) -> None:
    _check(columns, COLUMNS, "columns", where, "Keep those that matter, or use a sparse matrix.")


def check_features(features: int, where: str) -> None:
    """The width of a matrix, or the number of distinct feature ids."""
    _check(features, FEATURES, "features", where, "Leave out the rare ones.")
    check_memory(int(features) * _FEATURE, f"{where} has {features:,} features")


def check_classes(classes: int, rows: int, where: str) -> None:
    _check(classes, CLASSES, "classes", where, "Join the rare ones, or pass --task regression.")
    check_memory(4 * classes * rows, f"{where} has {classes:,} classes for {rows:,} rows")


def check_unpacked(size: int, packed: int, where: str, advice: str, arrays: bool = False) -> None:
    """`packed` bytes hold `size` bytes. `advice` says how to pass such data uncompressed."""
    allowance = ARRAY_ALLOWANCE if arrays else ALLOWANCE
    if size > allowance + RATIO * packed:
        raise InputError(
            f"{where} unpacks to more than the limit, which is {amount(allowance)} plus {RATIO} "
            f"times its size. If the data is really that large, {advice}."
        )
    if size > UNPACKED:
        raise InputError(f"{where} holds more than the limit of {amount(UNPACKED)}. Use a part.")
    check_memory(size, f"{where} holds {amount(size)} or more")


def check_memory(needed: int, subject: str) -> None:
    if (limit := memory()) is not None and needed > limit:
        raise InputError(
            f"{subject}, which takes at least {amount(needed)} of memory, and this machine's limit "
            f"is {amount(limit)}. Use a part of the data, or a larger machine."
        )


@cache
def memory() -> int | None:
    """The machine's, the container's or ulimit's, not what is free: a run must be repeatable."""
    sizes = [memory_limit() or 0]
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min((size for size in [*sizes, *group_limits(Path("/"))] if size > 0), default=None)


def group_limits(root: Path) -> Iterator[int]:
    """Those of this process's control group, as a container or a job has, and of all above it."""
    groups = {PurePosixPath()}
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):
                own = PurePosixPath(name.lstrip("/"))
                groups |= {own, *own.parents}
    for group in groups:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(ValueError, OSError):
                yield int((root / "sys/fs/cgroup" / file).read_text())


def _check(
    count: int, limit: int, noun: str, where: str, advice: str = "Use a part of the graph."
) -> None:
    if count > limit:
        raise InputError(f"{where} has {count:,} {noun}, and the limit is {limit:,}. {advice}")
