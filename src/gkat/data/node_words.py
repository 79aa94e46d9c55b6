"""The type of node that the name of a column or a table speaks of."""

from gkat.data.names import ID_LIKE, words

_THINGS = (
    "user person people customer client member buyer seller author actor student teacher patient "
    "doctor player voter reviewer reader listener viewer visitor employee friend inventor",
    "item product movie film book isbn song track album anime game video recipe sku asin app ad",
    "article paper publication document doc post news page question patent",
    "shop store merchant business restaurant venue hotel place location poi",
    "group club team course class event project repo repository community",
    "tag keyword word term topic genre skill ingredient",
    "drug compound chemical",
    "gene protein",
    "disease symptom phenotype",
    "account",
    "artist",
    "device",
)
"""Words that stand in different lines name different types of node."""
_LINE = {word: i for i, line in enumerate(_THINGS) for word in line.split()}
_TAILS = {"id", "ids", "idx", "index", "key", "no", "number", "code", "name", "title", "symbol"}


def thing(name: str) -> int | None:
    """Equal for `user_id` and `customers`. The last word counts: a `team_lead` is no team."""
    said = [word for word in words(name) if word not in _TAILS and not word.isdigit()]
    last = "".join(said[-1:])
    return _LINE.get(last, _LINE.get(last.removesuffix("s")))


def names_nodes(cell: str) -> bool:
    """Whether it is more like the header of a column of ids than like an id."""
    said = words(cell)
    known = thing(cell) is not None or ID_LIKE.search(cell) or _TAILS.issuperset(said)
    return bool(known and said) and not any(map(str.isdigit, said))
