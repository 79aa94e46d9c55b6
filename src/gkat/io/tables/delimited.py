"""A delimited text file as a frame of trimmed text cells, each row with its physical line."""

import csv
import re
from dataclasses import replace

import numpy as np
import polars as pl

from gkat.data.limits import check_table_size
from gkat.data.origin import Origin, first
from gkat.data.parse.numbers import decimal_mark
from gkat.data.parse.text import is_missing
from gkat.errors import InputError
from gkat.io.source import Source
from gkat.io.tables.comments import Sample, note_comments
from gkat.io.tables.decode import blocks, decode
from gkat.io.tables.layout import (
    WHITESPACE,
    WORD,
    IsHeader,
    Layout,
    QuoteError,
    comment_pattern,
    records,
    sniff,
    title_note,
)
from gkat.io.tables.rows import Table, trimmed
from gkat.notes import note
from gkat.words import counted, shown

Rows = tuple[pl.DataFrame, np.ndarray]
_BLOCK = 1 << 23
_LINE_ENDS = re.compile(rb"\n+")


def read_delimited(
    source: Source, contents: list[bytes], is_header: IsHeader, blanks: bool
) -> Table:
    """Takes the file's bytes out of `contents`, so that a large file is not held twice."""
    name = source.name
    raw = decode(contents.pop(), name)
    csv.field_size_limit(max(csv.field_size_limit(), min(len(raw), 2**31 - 1)))
    layout = sniff(raw, name, is_header)
    if layout is None:
        raise InputError(f"{name} has no rows.")
    if layout.titles:
        note(title_note(name, f"line {layout.line}", layout.titles))
    offset = 0
    for _ in range(layout.line - 1):
        offset = raw.index(b"\n", offset) + 1
    above, sample = raw[:offset].decode().split("\n")[:-1], Sample([layout.cells, *layout.below])
    leading = 0
    while above and not layout.named and sample.starts(_as_row(above[-1], layout, False)[1]):
        leading += len(above.pop().encode()) + 1
        layout = replace(layout, line=layout.line - 1)
    raw = raw[offset - leading :]
    if layout.row_names:
        raw = b'""' + layout.separator.encode() + raw
        layout = replace(layout, cells=["", *layout.cells])
    elif layout.named:
        raw = raw.lstrip(b"# ")
        layout = replace(layout, cells=[layout.cells[0].lstrip("# "), *layout.cells[1:]])
    check_table_size(_count(raw, "\n"), len(layout.cells), name, source.role)
    empty = _empty_cells(raw, layout) if blanks and len(layout.cells) == 1 else []
    comments = {i: text for i, text in enumerate(above, 1) if text.lstrip().startswith(("#", "%"))}
    raw, skipped, kept = _without_comments(raw, layout, leading)
    note_comments(name, comments | skipped, "line")
    if layout.separator == WHITESPACE:
        frame, lines = _split_words(raw, layout, name)
    else:
        frame, lines = _split_blocks(raw, layout) or _split_irregular(raw, layout, name)
    del raw

    used = [c.alias(f"column_{i + 1}") for i, c in enumerate(frame) if c.null_count() < len(c)]
    if not used:
        raise InputError(f"{name} has no rows.")
    frame = pl.DataFrame(used)
    origin = Origin(name, lines, layout.separator, decimal_mark(frame))
    table = Table(frame, origin, preamble=list(comments.values()), doubtful=kept)
    table = table.without_empty_rows()
    if empty:
        table = table.with_blanks(np.array(empty))
    return table.with_header() if layout.named else table


def _without_comments(
    raw: bytes, layout: Layout, leading: int
) -> tuple[bytes, dict[int, str], list[int]]:
    """With each comment blank. Then their text by line, and the lines of rows that look alike.

    The `leading` bytes are known to be rows.
    """
    separator, sample = layout.separator, Sample(layout.below)
    # Among numbers, `#7` is no id.
    signed = r"(?<=\n)[ \t]*[#%].*$|" if sample.numeric[:1] == [True] else ""
    comment = f"^(?P<comment>{signed}{comment_pattern(separator)})".encode()
    if not any(sign in raw for sign in (b"#", b"%", b"`")) or not re.search(comment, raw, re.M):
        return raw, {}, []
    # Within quotes, a line that starts with # is text.
    quoted = rf'|(?:^|(?<={re.escape(separator)})) *"(?:[^"]++|"")*+"'.encode() * (b'"' in raw)
    padded = f"{separator} ".encode() in raw[: raw.find(b"\n")]
    skipped, kept, line, done = {}, [], layout.line, 0

    def replaced(match: re.Match[bytes]) -> bytes:
        nonlocal line, done
        if match["comment"] is None or (layout.named and not match.start()):
            return match[0]
        line, done = line + raw.count(b"\n", done, match.end()), match.end()
        text = match["comment"].decode().strip(" ")
        row, cells = _as_row(text, layout, padded)
        if match.start() < leading or sample.fits(cells):
            kept.append(line)
            return row.encode()
        skipped[line] = text
        return b""

    return re.sub(comment + quoted, replaced, raw, flags=re.M), skipped, kept


def _as_row(text: str, layout: Layout, padded: bool) -> tuple[str, list[str]]:
    """A comment with its first cell quoted, and its cells unless it reads like a sentence."""
    name, mark, rest = text.partition(layout.separator)
    row = '"' + name.replace('"', '""') + '"' + mark + rest
    cells = [cell.strip() for cell in next(csv.reader([row], delimiter=layout.separator))]
    prose = not padded and f"{layout.separator} " in text
    return row, [""] if prose or len(cells) != len(layout.cells) else cells


def _empty_cells(raw: bytes, layout: Layout) -> list[int]:
    lines = enumerate(raw.rstrip().split(b"\n"), layout.line)
    return [line for line, text in lines if text.strip() in (b"", b'""')]


def _count(raw: bytes, sign: str) -> int:
    """Several times faster than `bytes.count`."""
    codes, step = np.frombuffer(raw, np.uint8), 1 << 18
    starts = range(0, len(raw), step)
    return sum(int(np.count_nonzero(codes[i : i + step] == ord(sign))) for i in starts)


def _split_blocks(raw: bytes, layout: Layout) -> Rows | None:
    """By blocks, since parsing and trimming each copy the text."""
    frames: list[pl.DataFrame] = []
    lines, start, line = [], 0, layout.line
    while start < len(raw):
        end = _after_row(raw, start + _BLOCK)
        quotes = _count(raw[start:end], '"') if raw.find(b'"', start, end) >= 0 else 0
        while quotes % 2 and end < len(raw):  # A quoted cell runs on.
            end, inside = _after_row(raw, end), end
            quotes += raw.count(b'"', inside, end)
        block = raw[start:end]
        rows = _split_regular(block, replace(layout, line=line))
        if rows is None or (frames and rows[0].width != frames[0].width):
            return None
        frames.append(rows[0])
        lines.append(rows[1])
        start, line = end, line + _count(block, "\n")
    return pl.concat(frames), np.concatenate(lines)


def _after_row(raw: bytes, position: int) -> int:
    """Where the next line that is not blank begins."""
    found = _LINE_ENDS.search(raw, position)
    return found.end() if found else len(raw)


def _split_regular(raw: bytes, layout: Layout) -> Rows | None:
    """Parse with polars, or give None unless every line and separator is accounted for."""
    separator = layout.separator
    mark, quoted = separator.encode(), b'"' in raw
    if quoted and (mark + b' "' in raw or b'\n "' in raw):
        return None
    try:
        frame = pl.read_csv(raw, has_header=False, separator=separator, infer_schema=False)
    except (pl.exceptions.PolarsError, ValueError):
        return None

    def within_cells(text: str) -> np.ndarray:
        counts = pl.all().str.count_matches(text, literal=True)
        return frame.select(pl.sum_horizontal(counts)).to_series().to_numpy().astype(np.int64)

    lines = np.arange(layout.line, layout.line + frame.height)
    breaks, marks = 0, _count(raw, separator)
    if quoted:
        inner = within_cells("\n")
        lines += inner.cumsum() - inner
        breaks, marks = inner.sum(), marks - within_cells(separator).sum()
    # polars pads a short row with nulls, which would hide a missing cell.
    blank = len(re.findall(rb"\n(?=\n)", raw)) if frame.to_series().has_nulls() else 0
    physical = _count(raw, "\n") + (not raw.endswith(b"\n"))
    if frame.height + breaks != physical or marks != (frame.height - blank) * (frame.width - 1):
        return None
    spaces = (sign.encode() for sign in ' \t\v\f"' if sign != separator)
    return trimmed(frame) if any(s in raw for s in spaces) or not raw.isascii() else frame, lines


def _split_irregular(raw: bytes, layout: Layout, name: str) -> Rows:
    """The slow way, row by row: it takes padded quotes, and finds the bad line."""
    width = len(layout.cells)
    needed = max((i + 1 for i, cell in enumerate(layout.cells) if cell), default=0)
    rows, lines, short = [], [], dict[int, int]()
    try:
        for line, cells in records(raw.decode().split("\n"), layout.separator, layout.line):
            if any(cells[width:]):
                line, count = next(iter(short.items()), (line, len(cells)))
                raise _ragged(name, line, count, layout)
            if len(cells) < needed:
                short[line] = len(cells)
            rows.append((cells + [""] * width)[:width])
            lines.append(line)
    except QuoteError as error:
        raise InputError(
            f"{name}, line {error.args[0]}: a quoted cell is not closed, or text follows its "
            'closing quote. Close it, and write a quote inside it as "".'
        ) from None
    schema = {str(i): pl.String for i in range(width)}
    frame = trimmed(pl.DataFrame(rows, schema=schema, orient="row"))
    if short:
        _check_short(frame.filter(~np.isin(lines, list(short)))[1:], short, layout, name)
    return frame, np.array(lines, np.int64)


def _check_short(whole: pl.DataFrame, short: dict[int, int], layout: Layout, name: str) -> None:
    """Any cell of a short row may be the lost one, unless many rows stop at the same place, before
    several columns that are mostly empty anyway."""
    line, count = next(iter(short.items()))
    rest = whole.get_columns()[count:]
    alike = len(short) > 2 and len(set(short.values())) == 1 and len(rest) > 1
    if not (layout.named and alike and all(2 * is_missing(c).sum() > len(c) for c in rest)):
        raise _ragged(name, line, count, layout)
    note(
        f"{name}: {counted(len(short), 'row')} from line {line} on end before column "
        f"{shown(layout.cells[count])}. The cells that they lack are taken to be empty."
    )


def _split_words(raw: bytes, layout: Layout, name: str) -> Rows:
    width, frames, lines, line = len(layout.cells), [], [], layout.line
    for _, block in blocks(raw):
        rows = _single_spaced(block, replace(layout, line=line))
        frame, numbers = rows or _spaced(block, line, layout, name)
        frame.columns = [str(i) for i in range(width)]
        frames.append(frame)
        lines.append(numbers)
        line += _count(block, "\n") + 1
    return pl.concat(frames), np.concatenate(lines)


def _single_spaced(raw: bytes, layout: Layout) -> Rows | None:
    """Most such files have one space between words, which polars reads far faster."""
    plain = not any(sign in raw for sign in (b'"', b"\t", b",", b"{")) and raw.isascii()
    if not plain or not (rows := _split_regular(raw, layout)):
        return None
    missing = {column.null_count() for column in rows[0]}
    blank = rows[0].to_series().is_null()
    even = len(missing) == 1 and all(c.null_count() == len(c) for c in rows[0].filter(blank))
    return rows if even and rows[0].width == len(layout.cells) else None


def _spaced(raw: bytes, line: int, layout: Layout, name: str) -> Rows:
    text = pl.Series([raw.decode()]).str.split("\n")[0]
    keep = ~text.str.contains(r"^\s*$")
    lines = keep.arg_true().to_numpy().astype(np.int64) + line
    words = text.filter(keep).str.extract_all(WORD)
    width = len(layout.cells)
    if (row := first(words.list.len() != width)) is not None:
        raise _ragged(name, lines[row], len(words[row]), layout)
    cells = words.explode().drop_nulls().str.strip_chars().str.strip_chars('"')
    frame = pl.DataFrame({str(i): cells.gather_every(width, i) for i in range(width)})
    return trimmed(frame), lines


def _ragged(name: str, line: int, count: int, layout: Layout) -> InputError:
    separator = "spaces" if layout.separator == WHITESPACE else shown(layout.separator)
    advice = (
        f"Quote cells that hold {separator}."
        if count > len(layout.cells)
        else "Complete the row, or remove it."
    )
    return InputError(
        f"{name}, line {line}: the row has {counted(count, 'cell')}, but line {layout.line} has "
        f"{len(layout.cells)} (separated by {separator}). {advice}"
    )
