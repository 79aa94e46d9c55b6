import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gkat.data import ids as id_index

IDS = st.lists(st.text("ab", max_size=4) | st.none(), max_size=30)


@pytest.mark.parametrize("hashes", [None, 3])
@given(ids=IDS, wanted=IDS)
def test_each_id_gets_its_first_row_even_if_hashes_collide(hashes, ids, wanted):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_index, "BLOCK", 7)
        if hashes:
            whole = pl.Series.hash
            patch.setattr(pl.Series, "hash", lambda self: whole(self) % hashes)
        rows = id_index.IdIndex(pl.Series(ids, dtype=pl.String)).find(
            pl.Series(wanted, dtype=pl.String)
        )
    assert rows.tolist() == [ids.index(i) if i is not None and i in ids else -1 for i in wanted]


@given(st.lists(st.tuples(*[st.text("abc", max_size=2)] * 2), min_size=1, max_size=30))
def test_the_order_of_appearance_holds_across_blocks(edges):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(id_index, "BLOCK", 2)
        seen = id_index.in_order_of_appearance(*map(pl.Series, zip(*edges, strict=True)))
    assert seen.to_list() == list(dict.fromkeys(end for edge in edges for end in edge))
