"""Numbers and booleans as people write them."""

import re

import polars as pl

from gkat.data.names import ID_LIKE, words
from gkat.data.origin import Origin, first
from gkat.data.parse.text import GROUPED, is_missing, spell
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted, shown

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n"), 0.0
)
# What only a decimal comma explains, and what only a decimal point does. `1,234` is neither.
_PROOF = {
    mark: rf"^[+-]?(?:[0-9]*{this}(?:[0-9]{{1,2}}|[0-9]{{4,}})|(?:0|[0-9]{{4,}}){this}[0-9]+"
    rf"|[0-9]{{1,3}}(?:[ '{other}][0-9]{{3}})+{this}[0-9]+|[0-9]{{1,3}}(?:{other}[0-9]{{3}}){{2,}}"
    rf"|[0-9]{this}[0-9]+[eE][+-]?[0-9]+)$"
    for mark, this, other in ((",", ",", r"\."), (".", r"\.", ","))
}
# As Python writes a list, and as OpenStreetMap joins the values of one tag.
_LIST = r"^[\[{(].*[,;].*[\]})]$|^\[.*\]$|\d ?[;|] ?\d"
_LABEL = re.compile(
    r"(?!.*(?:aid|valid|grid|acid|[ql]uid|solid|humid|[ai]pid|covid|brid|bid|void)$).*id"
    r"|no|nr|number|code|ref|zip|zipcode|postcode|phone"
)
"""The last word of a name such as `osmid` or `account_no`, and not of `amount_paid`."""
ENOUGH = 20
"""With fewer rows than this, a pattern in a column may be chance."""


def is_code(column: pl.Series) -> bool:
    """Digits with leading zeros, such as postcodes, name things and do not measure them."""
    return column.dtype == pl.String and bool(column.str.contains(r"^0[0-9]+$").any())


def decimal_mark(frame: pl.DataFrame) -> str | None:
    """The one decimal mark for which the top of a table gives proof."""
    if not frame.width:
        return None
    marks = _proven(pl.concat(frame.head(1000).get_columns()).unique())
    return marks[0] if len(marks) == 1 else None


def shows_comma(text: pl.Series) -> bool:
    return bool(text.str.contains(_PROOF[","]).any())


def _proven(text: pl.Series) -> list[str]:
    return [mark for mark, proof in _PROOF.items() if text.str.contains(proof).any()]


def parse_numbers(column: pl.Series, origin: Origin) -> tuple[pl.Series, pl.Series]:
    """The values, null where missing, and a flag on each other cell that is not a number."""
    # In Python's graph objects, which have no name, True is 1. In a table it is a word.
    counts = column.dtype == pl.Boolean and origin.name == Origin.name
    if _is_measure(column) or counts or column.dtype == pl.Null:
        # By way of its digits, a Float32's or a Decimal's 0.1 is the 0.1 of a text file.
        exact = column.dtype.is_integer() or column.dtype in (pl.Float64, pl.Boolean)
        values = (column if exact else spell(column)).cast(pl.Float64)
        return _finite(values), pl.repeat(False, len(column), eager=True)
    text = spell(column)
    values = text.cast(pl.Float64, strict=False)
    plain = values.null_count() == text.null_count()
    if plain and origin.decimal != "," and origin.separator != ";":
        return _finite(values), pl.repeat(False, len(column), eager=True)
    tidy = (
        text.str.normalize("NFKC")
        .str.replace_all("[−–]", "-")
        .str.replace_all("’", "'")
        .str.replace_all(r"^(-|\()?[$€£¥] ?| ?[$€£¥]$", "${1}")
        .str.replace(r"^\((.+)\)$|^(.*[0-9])-$", "-${1}${2}")
    )
    percent = tidy.str.ends_with("%")
    tidy = tidy.str.replace(r" ?%$", "")
    mark = _column_mark(tidy, origin)
    groups = r"[ '.]" if mark == "," else r"[ ',]"
    grouped = tidy.str.contains(
        rf"^[+-]?[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+(?:[{mark}][0-9]*)?$"
    )
    tidy = tidy.str.replace_all(groups, "").zip_with(grouped.fill_null(False), tidy)
    values = tidy.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    values = (values / 100).zip_with(percent.fill_null(False), values)
    return _finite(values), values.is_null() & ~is_missing(text)


def _is_measure(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype == pl.Duration


def _column_mark(text: pl.Series, origin: Origin) -> str:
    marks = _proven(text)
    if len(marks) == 1:
        return marks[0]
    row = first(text.str.contains(GROUPED))
    if row is None:
        return "," if marks else "."
    if not marks and origin.decimal:
        return origin.decimal
    value = text[row]
    if "." in value:
        # Only a semicolon file with whole numbers beside it makes `1.234` look like thousands.
        clear = origin.separator != ";" or not text.str.contains(r"^[+-]?[1-9][0-9]{0,2}$").any()
    else:
        clear = origin.separator in (",", None)
    if clear and not marks:
        return "."
    if text.str.contains(r"^[+-]?[0-9][0-9.,]*$").mean() < 0.5:  # type: ignore[operator]
        return "."
    raise origin.error(
        row,
        f"{shown(value)} in column {shown(text.name)} may have a decimal mark or a thousands "
        f"separator. Write it as {value.replace(',', '.')}0 or {value[:-4] + value[-3:]}.",
    )


def _finite(values: pl.Series) -> pl.Series:
    return values.set(~values.is_finite().fill_null(True), None)


def require_numbers(column: pl.Series, origin: Origin, advice: str = "") -> pl.Series:
    values, bad = parse_numbers(column, origin)
    if (row := first(bad)) is not None:
        cause = f"column {shown(column.name)} holds numbers, but {shown(spell(column)[row])}"
        advice = advice or "Correct the cell, or empty it."
        raise origin.error(row, f"{cause} is not one. {advice}")
    return values


def input_numbers(column: pl.Series, origin: Origin, advice: str = "") -> pl.Series:
    """As `require_numbers`, but a cell with several values is a missing one."""
    values, bad = parse_numbers(column, origin)
    if not bad.any():
        return values
    text = spell(column)
    lists = bad & text.str.contains(_LIST)
    require_numbers(text.set(lists, None), origin, advice)
    note(
        f"Column {shown(column.name)} holds a list in place of a number in "
        f"{counted(int(lists.sum()), 'row')}, such as {shown(text.filter(lists).min())}. "
        "A list is treated as a missing value."
    )
    return values


def infer_numbers(column: pl.Series, origin: Origin) -> pl.Series | None:
    """The column's values if it measures something. A stray word among them is an error.

    Ids, row numbers and constants measure nothing, so with an odd cell they are text.
    """
    if _is_measure(column) or column.null_count() == len(column):
        return parse_numbers(column, origin)[0]
    if column.dtype != pl.String or is_code(column):
        return None
    sample = column.drop_nulls().gather_every(len(column) // 5000 + 1)
    sample = sample.filter(~is_missing(sample))
    if 2 * sample.str.contains(r"^[^\pL]*\d[^\pL]*(?:[eE][+-]?\d+)?$").sum() < len(sample):
        return None
    try:
        values, bad = parse_numbers(column, origin)
    except InputError:  # A mark may be read in two ways.
        plain = column.str.replace(GROUPED, "").cast(pl.Float64, strict=False)
        if sample.n_unique() == 1 or _measures_nothing(column, _finite(plain).drop_nulls()):
            return None
        raise
    if not bad.any():
        return values
    known = values.drop_nulls()
    # A few repeated whole numbers beside a word, such as 1, 2, 3 and `4+`, are categories.
    measured = known.n_unique() > min(20, len(known) // 2) or (known != known.round()).any()
    if not measured or len(known) < 3 * bad.sum() or _measures_nothing(column, known):
        return None
    advice = "Correct or empty the cell; --ignore leaves an input column out."
    return input_numbers(column, origin, advice)


def _measures_nothing(column: pl.Series, known: pl.Series) -> bool:
    """Whether a column is of ids, row numbers or one value, by the numbers that are clear."""
    if ID_LIKE.search(column.name):
        return True
    if 4 * len(known) < 3 * (~is_missing(column)).sum():
        return False
    if known.n_unique() == 1:
        return True
    if (known != known.round()).any():
        return False
    # An undirected edge stands twice, and the odd cells leave holes.
    sizes, most = known.unique_counts(), known.n_unique() + len(column) - len(known)
    counts_rows = (sizes <= 2).all() and known.is_between(0, most).all()
    last = "".join(words(column.name)[-1:])
    return bool(_LABEL.fullmatch(last)) or (counts_rows and len(column) >= ENOUGH)


def require_booleans(column: pl.Series, origin: Origin) -> pl.Series:
    values, bad = parse_booleans(column, digits=True)
    if (row := first(bad)) is not None:
        cause = f"column {shown(column.name)} holds true or false, or 0 or 1, not"
        raise origin.error(row, f"{cause} {shown(column[row])}. Correct the cell, or empty it.")
    return values


def parse_booleans(column: pl.Series, digits: bool = False) -> tuple[pl.Series, pl.Series]:
    """As `parse_numbers`, for true and false or yes and no; with `digits`, for 1 and 0 too."""
    text = spell(column).str.normalize("NFKC").str.to_lowercase()
    words = _BOOLEANS | ({"1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0} if digits else {})
    values = text.replace_strict(words, default=None, return_dtype=pl.Float64)
    return values, values.is_null() & ~is_missing(text)
