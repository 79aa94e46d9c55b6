"""Finding a table's separator and first row from the top of its file."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from gkat.data.limits import COLUMNS, check_columns
from gkat.words import counted

WHITESPACE = " "
_ENCLOSED = (
    r""""[^"]*"|\{['"].*\}(?:\s|$)"""
    r"|\([^()]*,[^()]*\)(?:\s|$)|\[[^\[\]]*,[^\[\]]*\](?:\s|$)"
)
WORD = rf"{_ENCLOSED}|\S+"
"""Python writes dicts, tuples and lists with spaces inside, and does not quote them."""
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
    below: Sequence[list[str]] = ()
    """The next rows."""
    row_names: bool = False
    """Whether the first row is a header that skips the first column, as R writes it."""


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
            cells = [word.rstrip().strip('"') for word in re.findall(WORD, text)]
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
    separator, rows = _separator(lines, separators, is_header)
    if not rows:
        return None
    start = first_row(rows, is_header)
    (line, cells), below = rows[start], [cells for _, cells in rows[start + 1 :]]
    layout = Layout(separator, line, cells, is_header(cells), start, below)
    if _has_row_names(layout, lines[line - 1]):
        return replace(layout, named=True, row_names=True)
    if layout.named:
        return layout
    if cells[0].startswith("#") and is_header([cells[0].lstrip("#"), *cells[1:]]):
        return replace(layout, named=True)
    # numpy and SNAP write the header as a comment.
    if line > 1 and lines[line - 2].startswith("#"):
        for _, names in _sample([lines[line - 2].lstrip("# ")], separator):
            if len(names) == len(cells) and is_header(names):
                return Layout(separator, line - 1, names, True, start, [cells, *below])
    return layout


def _separator(lines: list[str], marks: str, is_header: IsHeader) -> tuple[str, list[Record]]:
    samples = {separator: _sample(lines, separator) for separator in marks + WHITESPACE}
    scores = {s: _score(rows, is_header) for s, rows in samples.items() if s != WHITESPACE}
    unquoted = re.sub(r'"[^"\n]*"', "", "\n".join(lines))
    separator = max(scores, key=lambda s: (scores[s], s in unquoted))
    (named, share), words = scores[separator], samples[WHITESPACE]
    if named:
        return separator, samples[separator]
    if share < 0.5:
        spaced = _score(words, is_header)[1] >= 0.5
        separator = WHITESPACE if spaced else marks[-1]
    elif separator == "\t":
        if _even(words) and not _even(samples["\t"]):  # Tabs in some rows and spaces in others.
            separator = WHITESPACE
    elif _inside(separator, words, lines) or (
        _even(words) and is_header(words[0][1]) and separator not in lines[words[0][0] - 1]
    ):
        separator = WHITESPACE
    return separator, samples[separator]


def _inside(separator: str, words: list[Record], lines: list[str]) -> bool:
    """Whether it stands only within quotes, brackets or the numbers of a row of several words."""
    texts = [lines[line - 1] for line, _ in words]
    decimal = r"|(?<=\s)-?\d+,\d+(?:\s|$)" if _width(words) > 2 and _even(words) else ""
    bare = (re.sub(rf"(?:^|(?<=\s))(?:{_ENCLOSED}){decimal}", " ", text) for text in texts)
    return any(separator in text for text in texts) and not any(separator in text for text in bare)


def _has_row_names(layout: Layout, text: str) -> bool:
    below, width = layout.below, len(layout.cells) + 1
    quoted = text.count('"') == 2 * len(layout.cells) and not any(map(str.isdigit, layout.cells))
    return (
        (layout.named or (quoted and width > 2))
        and all(len(cells) == width for cells in below)
        and any(cells[-1] for cells in below)
        and len({cells[0] for cells in below}) == len(below)
        # Otherwise the header may as well lack its last name.
        and (quoted or [cells[0] for cells in below] == [str(i + 1) for i in range(len(below))])
    )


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
    # `#made by hand` above the table is a comment, though `#tag other` is a row.
    width = _width([row for row in rows if not row[1][0].startswith(("#", "%"))])
    while width and rows[0][1][0].startswith(("#", "%")) and len(rows[0][1]) != width:
        del rows[0]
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
