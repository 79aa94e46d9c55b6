"""What the picture of an explanation shows: its effects, or its weights."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gkat.errors import InputError
from gkat.explain.explanation import VIRTUAL, Explanation
from gkat.report.explanation_text import VIRTUAL_NODE, decimals, effect_name, effect_noun, signed

_COMPARABLE = 6
_EVENTS = (
    "A tick is an event, and a band is a group of them. A stem is one event's effect, drawn "
    "against the largest of those."
)
_NAMES = {
    "attention": "attention",
    "smoothing": "APPNP weight",
    "influence": "influence",
    "walks": "share of the walks",
}


@dataclass(frozen=True, eq=False, repr=False)
class Shading:
    """A bar for each of the `names`."""

    title: str
    meaning: list[str]
    names: list[str]
    values: np.ndarray
    places: np.ndarray
    """The node or the atom that each shades, or VIRTUAL for none."""
    columns: dict[str, list[str]]
    """Texts beside the bars."""
    signed: bool = False
    others: dict[int, str] = field(default_factory=dict)
    """More nodes to draw, with their ids."""
    labels: dict[int, str] = field(default_factory=dict)
    paths: list[list[int]] = field(default_factory=list)

    @staticmethod
    def of_effects(found: Explanation) -> "Shading":
        assert found.effects is not None
        table, meaning = found.effects.table, [*found.effects.meaning]
        columns = {"effect": signed(table["effect"])}
        if len(set(nouns := list(map(effect_noun, table.rows(named=True))))) > 1:
            columns["is"] = nouns
        if table["label"].is_not_null().any():
            columns["label"] = table["label"].fill_null("").to_list()
        columns |= _times(table)
        labels, others = dict(table.drop_nulls("label")["place", "label"].rows()), {}
        if found.comparable is not None and len(alike := found.comparable.head(_COMPARABLE)):
            others = dict(alike["place", "id"].rows())
            labels |= dict(alike["place", "label"].rows())
            meaning.append(
                "Known labels are in italics, and the comparable labelled nodes are drawn too."
            )
        if found.past:
            meaning.append(_EVENTS)
        names = list(map(effect_name, table.rows(named=True)))
        title = f"effect, in {found.effects.unit}"
        values, places = (table[name].to_numpy() for name in ("effect", "place"))
        return Shading(title, meaning, names, values, places, columns, True, others, labels)

    @staticmethod
    def of_weights(found: Explanation) -> "Shading":
        if (own := found.attended) is None:
            raise InputError("This prediction has no attention weights to draw.")
        table, places = own.table, own.places
        columns = {"weight": [f"{weight:.{decimals(own)}f}" for weight in table["weight"]]}
        if found.hops is not None:
            columns["hops"] = ["–" if hops is None else str(hops) for hops in table["hops"]]
        columns |= _times(table)
        if found.smiles:
            names = [f"{element} {atom}" for atom, element in table["atom", "element"].rows()]
            places = table["atom"].fill_null(VIRTUAL).to_numpy()
        else:
            names = list(map(str, table["node"]))
        names = [
            VIRTUAL_NODE if place == VIRTUAL else n for place, n in zip(places, names, strict=True)
        ]
        labels = {} if found.comparable is None else dict(found.comparable["place", "label"].rows())
        weights = table["weight"].to_numpy()
        return Shading(
            _NAMES[own.kind],
            own.meaning,
            names,
            weights,
            places,
            columns,
            labels=labels,
            paths=own.paths,
        )


def _times(table: pl.DataFrame) -> dict[str, list[str]]:
    return {"time": table["time"].fill_null("").to_list()} if "time" in table.columns else {}
