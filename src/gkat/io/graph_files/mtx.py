"""Matrix Market, with whatever the banner leaves out taken from the lines below it."""

import re

import numpy as np
import polars as pl

from gkat.data.limits import check_graph_size
from gkat.data.origin import Origin, first
from gkat.errors import InputError
from gkat.io.graph_files.matrix import Entries, note_zeros, numbered
from gkat.io.graph_files.records import GraphFile
from gkat.notes import note
from gkat.words import counted, shown

_BANNER = re.compile(rb"(?im)^[ \t%]*Matrix ?Market\b(.*)")
_HEADER = re.compile(rb"(?i)(?:\s++|(?:[%#]|MatrixMarket)[^\n]*+)*+([^\n%#]*)[^\n]*\n?")
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_COMMENTED_SIZES = re.compile(rb"(?m)^[ \t]*%+[ \t]*(\d+[ \t]+\d+[ \t]+(\d{1,18}))[ \t]*$")
_AS_EDGES = "If the file is a plain list of edges, save it as .txt, with no banner, for --edges."


def read_mtx(raw: bytes, name: str, bipartite: bool | None = None) -> GraphFile:
    raw = _with_sizes(raw)
    header = _HEADER.match(raw)
    assert header is not None
    banners = (m[1].decode().lower().split() for m in _BANNER.finditer(raw, 0, header.end()))
    banner = next(banners, [])
    if "complex" in banner:
        raise InputError(
            f"{name} holds complex numbers, which cannot be weights. Save their absolute values."
        )
    symmetry = next((word for word in banner if word in _SYMMETRIES), None)
    triangle = symmetry not in (None, "general")

    line = raw.count(b"\n", 0, header.start(1)) + 1
    sizes = _sizes(header[1].decode(), banner, f"{name}, line {line}")
    height, width = sizes[:2]
    if triangle and height != width:
        raise InputError(
            f"{name}, line {line}: a {symmetry} matrix is square, but this one is {height:,} by "
            f"{width:,}. Correct the sizes. {_AS_EDGES}"
        )
    if height != width and bipartite is False:
        raise InputError(
            f"{name} is {height:,} by {width:,}, so its rows and its columns are two sets of "
            "nodes. Leave out --no-bipartite."
        )
    size = height + width if bipartite or height != width else height
    words, origin = _words(raw[header.end() :].decode(), name, line + 1)
    skew = symmetry == "skew-symmetric"
    if len(sizes) == 3:
        _check_count(len(words), sizes[2], f"{name}, line {line}")
        check_graph_size(size, len(words), name)
        entries, start = _coordinates(words, height, width, origin)
    else:
        entries, start = _array(words, height, width, triangle, skew, origin, line), 1
        check_graph_size(size, len(words), name)

    if height != width:
        return entries.two_sets(height, width, start)
    mirrored = entries.is_symmetric(height)
    # Some files say symmetric, and list both triangles all the same.
    one_triangle = triangle and not (mirrored and (entries.rows != entries.columns).any())
    if skew:
        note(f"{name} is skew-symmetric. Both ways, an edge has the value that is listed.")
    if bipartite:
        return (entries.mirrored() if one_triangle else entries).two_sets(height, width, start)
    if symmetry is None and not mirrored:
        note(
            f"{name} has no banner that says whether it is symmetric. With --directed, each entry "
            "runs only from its row to its column."
        )
    return entries.graph(
        numbered(start, size).to_frame(),
        directed=symmetry == "general" and not mirrored,
        both_ways=one_triangle,
    )


def _with_sizes(raw: bytes) -> bytes:
    """Network Repository writes the sizes as a comment. They count if the entries bear them out."""
    header = _HEADER.match(raw)
    assert header is not None
    start = header.start(1)
    for sizes in _COMMENTED_SIZES.finditer(raw, 0, start):
        if int(sizes[2]) == len(re.findall(rb"(?m)^[ \t]*\d", raw[start:])):
            return raw[: sizes.start()] + raw[sizes.start(1) :]
    return raw


def _sizes(text: str, banner: list[str], where: str) -> list[int]:
    """Rows, columns and entries; an array has no count of entries."""
    words = text.replace(",", " ").split()
    counts = (3,) if "coordinate" in banner else (2,) if "array" in banner else (2, 3)
    if len(words) not in counts or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        wanted = "rows and columns" if counts == (2,) else "rows, columns and entries"
        found = f"not {shown(text.strip())}" if words else "but it ends here"
        raise InputError(f"{where}: the file needs its counts of {wanted}, {found}. {_AS_EDGES}")
    sizes = [int(word) for word in words]
    if not all(sizes[:2]):
        raise InputError(f"{where}: the matrix has no rows or no columns. {_AS_EDGES}")
    return sizes


def _check_count(found: int, declared: int, where: str) -> None:
    if found != declared:
        raise InputError(
            f"{where}: the sizes call for {counted(declared, 'value')}, but the file lists "
            f"{found:,}. Fetch the whole file again, or correct the sizes. {_AS_EDGES}"
        )


def _words(body: str, name: str, line: int) -> tuple[pl.Series, Origin]:
    """The words of each line that has any."""
    text = pl.Series([body]).str.split("\n")[0]
    if "%" in body or "#" in body:
        text = text.str.replace(r"[%#].*", "")
    # Commas separate only if they follow the row, since `1 2 0,5` has a decimal comma.
    words = text.str.extract_all(r"[^\s,]+" if re.match(r"\s*\d+ ?, ?\d+", body) else r"\S+")
    filled = words.list.len() > 0
    lines = filled.arg_true().to_numpy().astype(np.int64) + line
    return words.filter(filled), Origin(name, lines, decimal=".")


def _numbers(text: pl.Series, origin: Origin) -> np.ndarray:
    values = text.cast(pl.Float64, strict=False)
    if values.has_nulls():
        # Fortran writes 1.5D+03.
        values = text.str.replace("[dD]", "e").cast(pl.Float64, strict=False)
    if (row := first(~values.is_finite().fill_null(False))) is not None:
        raise origin.error(
            row, f"the value {shown(text[row])} is not a finite number such as 2.5. Correct it."
        )
    return values.to_numpy()


def _coordinates(words: pl.Series, height: int, width: int, origin: Origin) -> tuple[Entries, int]:
    """The entries, and the number of the first row."""
    lengths = words.list.len()
    # The banners of Network Repository say `pattern` with values, and `real` without.
    count = 3 if len(words) and lengths[0] >= 3 else 2
    if (row := first(lengths != count)) is not None:
        parts = "a row and a column" if count == 2 else "a row, a column and one real value"
        raise origin.error(
            row, f"the entry {shown(' '.join(words[row]))} must be {parts}. Correct it."
        )
    sides = [words.list.get(i).cast(pl.Int64, strict=False) for i in (0, 1)]
    from_zero = any((side == 0).any() for side in sides) and all(
        (side < size).all() for side, size in zip(sides, (height, width), strict=True)
    )
    start = 0 if from_zero else 1
    for i, (noun, size) in enumerate((("row", height), ("column", width))):
        last = start + size - 1
        if (row := first(~sides[i].is_between(start, last).fill_null(False))) is not None:
            raise origin.error(
                row,
                f"the {noun} is {shown(words[row][i])}, but {noun}s run from {start} to {last:,}. "
                "Correct the entry, or the sizes above the entries.",
            )
    if from_zero:
        note(f"{origin.name} counts rows and columns from 0, and so do the ids.")
    rows, columns = (side.to_numpy() - start for side in sides)
    if count == 2:
        return Entries(rows, columns, None, origin), start
    values = _numbers(words.list.get(2), origin)
    kept = values != 0
    note_zeros(origin.name, int((~kept).sum()))
    return Entries(rows[kept], columns[kept], values[kept], origin.take(kept)), start


def _array(
    words: pl.Series, height: int, width: int, triangle: bool, skew: bool, origin: Origin, line: int
) -> Entries:
    """Every value, column by column; of a symmetric matrix, only the lower triangle."""
    lengths = words.list.len()
    if (row := first(lengths != 1)) is not None:
        raise origin.error(
            row,
            f"line {line} gives no count of entries, so each line must hold one value of a dense "
            f"matrix, but this one holds {lengths[row]:,}. {_AS_EDGES}",
        )
    total = (height - skew) * (height - skew + 1) // 2 if triangle else height * width
    _check_count(len(words), total, f"{origin.name}, line {line}")
    values = _numbers(words.list.first(), origin)
    kept = np.flatnonzero(values)
    if triangle:
        columns, rows = (side[kept] for side in np.triu_indices(height, skew))
    else:
        columns, rows = np.divmod(kept, height)
    return Entries(rows, columns, values[kept], origin.take(kept))
