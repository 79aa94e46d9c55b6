"""The names by which columns say that they hold an edge's source and its target."""

from collections.abc import Sequence

from gkat.data.names import fold, untyped, words

_PAIRS = (
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("payer", "payee"),
    ("origin", "destination"),
    ("citing", "cited"),
    ("parent", "child"),
    ("originator", "beneficiary"),
    ("orig", "dest"),
    ("debtor", "creditor"),
    ("caller", "callee"),
    ("follower", "followee"),
)
_SIDES = {word: side for pair in _PAIRS for word, side in zip(pair, (-1, 1), strict=True)}
# `valid_from` and `valid_to` bound a period, not an edge.
_PERIODS = {"valid", "effective", "active", "period", "date", "time", "timestamp", "day", "year"}
_USUAL = (
    *((a + tail, b + tail) for tail in ("", "id", "node", "nodeid") for a, b in _PAIRS),
    *((stem + a, stem + b) for stem in ("id", "node", "vertex") for a, b in ("12", "ab")),
    ("startid", "endid"),
    ("u", "v"),
)


def find_endpoints(columns: Sequence[str]) -> tuple[str, str] | None:
    folded = {fold(untyped(column)): column for column in reversed(columns)}
    return next(((folded[a], folded[b]) for a, b in _USUAL if a in folded and b in folded), None)


def side(name: str) -> int:
    """-1 if the words of a name say source, as in `from_account`; 1 for target; otherwise 0."""
    return sum({_SIDES.get(word, 0) for word in words(name)})


def worded_endpoints(columns: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs such as `from_account` and `to_account`, which differ only in the word for the side."""
    sources, targets = (
        {rest: name for name in columns if side(name) == at and (rest := _rest(name)) is not None}
        for at in (-1, 1)
    )
    return [(name, targets[rest]) for rest, name in sources.items() if rest in targets]


def numbered_endpoints(columns: Sequence[str]) -> tuple[str, str] | None:
    """The only pair such as `protein1` and `protein2`, or `gene_a` and `gene_b`, with no third."""
    named = {tuple(words(name)): name for name in columns}
    pairs = [
        (name, named[*parts[:-1], second])
        for parts, name in named.items()
        for first, second, third in ("123", "abc")
        if len(parts) > 1 and parts[-1] == first and parts[0] != "column"
        if (*parts[:-1], second) in named and (*parts[:-1], third) not in named
    ]
    return pairs[0] if len(pairs) == 1 else None


def names_endpoints(cells: Sequence[str]) -> bool:
    return bool(find_endpoints(cells) or worded_endpoints(cells))


def _rest(name: str) -> tuple[str, ...] | None:
    rest = tuple(word for word in words(name) if word not in _SIDES)
    # `src_1` is more likely a node's id than a column's name.
    return None if any(word in _PERIODS or word.isdigit() for word in rest) else rest
