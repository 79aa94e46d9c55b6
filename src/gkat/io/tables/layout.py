"""Finding a table's separator and first row from the top of its file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from gkat.data.limits import COLUMNS, check_columns
from gkat.words import counted

WHITESPACE = " "
WORD = r'"[^"]*"|\S+'
IsHeader = Callable[[Sequence[str]], bool]
Record = tuple[int, list[str]]

_SEPARATORS = "\t;|,"  # A tie goes to the earlier: commas also stand inside numbers.
SAMPLE = 200
_TITLE_ROWS = 30
_TOP = 1 << 20


@dataclass(frozen=True)
class Layout:
    separator: str
    line: int
    """The physical line of the table's first row, which may or may not be a header."""
    cells: list[str]
    named: bool
    """Whether that row has names that the caller knows."""
    titles: int = 0
    """How many rows above it are neither blank nor comments."""


class QuoteError(ValueError):
    """Its argument is the line of the record whose quotes do not pair up."""


def comment_pattern(separator: str) -> str:
    """`# text` is a comment. `#tag,other` is a row, since ids may start with `#`."""
    inside = r"\s" if separator == WHITESPACE else re.escape(separator)
    return rf"[ \t]*(?:[#%]+ .*|[#%][^{inside}\n]*|```.*)$"


def records(lines: Sequence[str], separator: str, start: int = 1) -> Iterator[Record]:
    """Each row that is neither blank nor a comment, with its physical line."""
    comment = re.compile(comment_pattern(separator))
    padded = re.compile(rf'(?<=[^"]") +(?={re.escape(separator)}|$)')
    position = 0

    def rest() -> Iterator[str]:
        nonlocal position
        while position < len(lines):
            position += 1
            yield padded.sub("", lines[position - 1]) + "\n"

    reader = csv.reader(rest(), delimiter=separator, skipinitialspace=True, strict=True)
    while position < len(lines):
        line, text = start + position, lines[position]
        if comment.match(text):
            position += 1
            continue
        if separator == WHITESPACE:
            cells = [word.strip('"') for word in re.findall(WORD, text)]
            position += 1
        else:
            try:
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error:
                raise QuoteError(line) from None
        if any(cells):
            yield line, cells


def sniff(raw: bytes, name: str, is_header: IsHeader) -> Layout | None:
    """The layout of a table, or None if the file has no rows."""
    lines = _top(raw, name)
    separators = _SEPARATORS
    if told := re.fullmatch(r'"?sep=([\t;|,:~^])"?\W*', lines[0], re.IGNORECASE):
        separators, lines[0] = told[1], ""
    samples = {separator: _sample(lines, separator) for separator in separators + WHITESPACE}
    scores = {s: _score(rows, is_header) for s, rows in samples.items() if s != WHITESPACE}
    separator = max(scores, key=lambda s: scores[s])
    (named, share), words = scores[separator], samples[WHITESPACE]
    if share < 0.5 and not named:
        separator = WHITESPACE if _score(words, is_header)[1] >= 0.5 else separators[-1]
    elif separator == "\t" and not named and _even(words) and not _even(samples["\t"]):
        separator = WHITESPACE  # Tabs in some rows and spaces in others.
    if not (rows := samples[separator]):
        return None
    start = first_row(rows, is_header)
    line, cells = rows[start]
    if is_header(cells):
        return Layout(separator, line, cells, True, start)
    # numpy and SNAP write the header as a comment.
    if line > 1 and lines[line - 2].startswith("#"):
        for _, names in _sample([lines[line - 2].lstrip("# ")], separator):
            if len(names) == len(cells) and is_header(names):
                return Layout(separator, line - 1, names, True, start)
    return Layout(separator, line, cells, False, start)


def title_note(name: str, place: str, titles: int) -> str:
    skipped = f"{counted(titles, 'title row')} above it {'was' if titles == 1 else 'were'} skipped"
    return f"{name}: the table starts on {place}; {skipped}."


def _top(raw: bytes, name: str) -> list[str]:
    """The first lines, whole. One with too many cells is refused before it is split."""
    lines: list[str] = []
    start = 0
    while start <= len(raw) and len(lines) < 5 * SAMPLE and (start < _TOP or len(lines) < 5):
        end = raw.find(b"\n", start)
        end = len(raw) if end < 0 else end
        line, start = raw[start:end], end + 1
        if len(line) >= COLUMNS:
            bare = re.sub(rb'"[^"]*"', b"x", line)
            marks = max(map(bare.count, _SEPARATORS.encode()))
            marks = marks or re.subn(rb"\S +(?=\S)", b"", bare[: 40 * COLUMNS])[1]
            check_columns(marks + 1, f"{name}, line {len(lines) + 1}")
        lines.append(line.decode(errors="ignore"))
    return lines


def _sample(lines: Sequence[str], separator: str) -> list[Record]:
    rows: list[Record] = []
    try:
        for row in islice(records(lines, separator), SAMPLE):
            rows.append(row)
    except QuoteError as error:
        # Keep the bad line as a row, so that reading the table reports it.
        rows.append((error.args[0], lines[error.args[0] - 1].split(separator)))
    return rows


def _width(rows: list[Record]) -> int:
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _even(rows: list[Record]) -> bool:
    return len({len(cells) for _, cells in rows}) == 1


def _score(rows: list[Record], is_header: IsHeader) -> tuple[bool, float]:
    """Whether this separator shows a known header, and the share of rows that it splits alike."""
    if not rows:
        return False, 0.0
    rows = rows[first_row(rows, is_header) :]
    width = _width(rows)
    share = sum(len(cells) == width for _, cells in rows) / len(rows)
    return is_header(rows[0][1]), share if width > 1 else 0.0


def first_row(rows: list[Record], is_header: IsHeader) -> int:
    """The index of the first row below any titles."""
    width = _width(rows)
    filled = [sum(map(bool, cells)) for _, cells in rows]
    for i, (line, cells) in enumerate(rows[:_TITLE_ROWS]):
        # A known name in the midst of full rows is a value, such as the language code `id`.
        apart = i == 0 or line > rows[i - 1][0] + 1 or filled[i - 1] < filled[i]
        grouped = i == 1 and len(set(rows[0][1])) < len(set(cells))
        if (apart or grouped) and 2 * filled[i] >= max(filled) and is_header(cells):
            return i
    wide = [
        len(cells) >= width - 1 and n >= min(width, 2)
        for (_, cells), n in zip(rows, filled, strict=True)
    ]
    return wide.index(True) if True in wide[:_TITLE_ROWS] else 0
