"""Which links train, validate and test. All the rows of a link are held out together."""

import numpy as np

from gkat.data.dataset import TEST, TRAIN, UNUSED, VAL, Dataset
from gkat.data.ids import by_id
from gkat.data.pairs import pair_keys
from gkat.data.splits import assign_split, by_time
from gkat.errors import InputError
from gkat.notes import note
from gkat.words import counted

FEWEST_LINKS = 10
_SHARES = {TRAIN: 0.8, VAL: 0.1, TEST: 0.1}


def split_links(data: Dataset, seed: int) -> np.ndarray:
    """A part for each row. A row that repeats a link of an earlier part keeps its own."""
    assert data.pairs is not None
    index, linked, name = data.pairs.edges.index, data.pairs.linked, data.row_origin.name
    # In the order of the ids, so that the order of the rows does not count.
    keys = pair_keys(np.argsort(by_id(data.node_keys))[index], data.num_nodes, data.directed)
    distinct, pair = np.unique(keys, return_inverse=True)
    apart, rng = index[0] != index[1], np.random.default_rng(seed)
    if loops := int((~apart).sum()):
        note(f"A link joins two nodes, so {counted(loops, 'self-loop')} cannot be learnt from.")
    if (links := len(np.unique(pair[linked & apart]))) < FEWEST_LINKS:
        raise InputError(
            f"{name} has {counted(links, 'link')}, too few to hold some out and to draw non-links "
            f"for. Link prediction needs at least {FEWEST_LINKS}."
        )
    if data.timeline is not None and data.split is None:
        split = by_time(data.timeline, apart, data.row_origin, _SHARES)
    elif data.groups is not None:
        split = assign_split(data, np.where(apart, 0.0, np.nan), False, seed)
    else:
        split = np.where(apart, TRAIN if data.split is None else data.split, UNUSED)

    def hold_out(part: int, share: float) -> None:
        for kind in (linked, ~linked):
            among = np.unique(pair[(split == TRAIN) & kind])
            drawn = np.zeros(len(distinct), bool)
            drawn[rng.permutation(among)[: round(share * len(among))]] = True
            split[drawn[pair] & (split == TRAIN)] = part

    if drawn := data.split is None and data.timeline is None and data.groups is None:
        hold_out(TEST, _SHARES[TEST])
    if not (split[linked] == VAL).any():
        hold_out(VAL, _SHARES[VAL] / (1 - _SHARES[TEST]))
        if not drawn:
            note("The split has no validation links, so a ninth of the training links validate.")
    if (links := len(np.unique(pair[linked & (split == TRAIN)]))) < FEWEST_LINKS / 2:
        raise InputError(
            f"{name} has only {counted(links, 'link')} in the train part of its split."
        )
    return split
