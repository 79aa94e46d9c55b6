"""The labelled nodes that one prediction drew on."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from gkat.explain.effects.base import Scale
from gkat.explain.explanation import VIRTUAL, Attended

_MOST, _STEPS = 10, 4


def comparable(
    attended: Attended | None,
    links: csr_array,
    hops: np.ndarray,
    known: np.ndarray | None,
    scale: Scale,
) -> pl.DataFrame:
    """Those with most of the attention or, if none has any, those that random walks from the node
    visit most. `by` says which."""
    labelled = np.zeros(len(hops), bool) if known is None else ~np.isnan(known[:, scale.target])
    labelled[centre := int(hops.argmin())], weights = False, np.zeros(len(hops))
    if attended is not None and attended.kind == "attention":
        real = attended.places != VIRTUAL
        weights[attended.places[real]] = attended.table["weight"].to_numpy()[real]
    by = "attention" if weights[labelled].any() else "walks"
    if by == "walks":
        both, here, weights = links + links.T, np.eye(1, len(hops), centre)[0], np.zeros(len(hops))
        for _ in range(_STEPS):
            here = both @ (here / both.sum(axis=1).clip(1))
            weights += here / _STEPS
    shares = np.abs(weights) * labelled
    places = np.argsort(-shares, kind="stable")[: min(_MOST, np.count_nonzero(shares))]
    columns = {
        "label": pl.Series(scale.labels(known, places), dtype=pl.String),
        "weight": weights[places],
        "hops": pl.Series(hops[places]).cast(pl.Int64, strict=False),
        "by": pl.repeat(by, len(places), eager=True),
    }
    return pl.DataFrame(columns | {"place": places})
