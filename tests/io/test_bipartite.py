"""Source 1 and target 1 are one node or two, as the file or the user says."""

import polars as pl
import pytest

from gkat.data import Encoder
from gkat.errors import InputError
from gkat.io import read, read_as
from tests.datasets import through_json

ROWS = "".join(f"{i % 4 + 1},{i % 5 + 1}\n" for i in range(12))
USERS = "user_id,age,y\n1,30,a\n2,41,b\n3,35,a\n4,52,b\n5,20,a\n"


def sizes(data):
    return data.num_nodes, data.num_edges


def test_konect_declares_two_sets(tables, tmp_path):
    rows = "% 6 3 4\n1 1\n1 2\n2 1\n2 3\n3 3\n3 4\n"
    assert sizes(tables(edges="% bip unweighted\n" + rows)) == (7, 6)
    (tmp_path / "out.clubs").write_text("% bip unweighted\n" + rows)
    assert sizes(read(tmp_path / "out.clubs")) == (7, 6)
    assert tables(edges="% asym unweighted\n" + rows).num_nodes == 4


@pytest.mark.parametrize(
    "header", ["user_id,item_id", "userId,movieId", "Authors,Paper", ":START_ID(A),:END_ID(B)"]
)
def test_names_show_two_sets(tables, header):
    data = tables(edges=f"{header}\n{ROWS}")
    assert sizes(data) == (9, 12) and "--no-bipartite" in " ".join(data.notes)
    assert tables(edges=f"{header}\n{ROWS}", bipartite=False).num_nodes == 5


@pytest.mark.parametrize("header", ["", "left,right\n"])
def test_values_that_suggest_two_sets_get_a_message(tables, header):
    with pytest.raises(InputError, match=r"--bipartite .* --no-bipartite"):
        tables(edges=header + ROWS)
    assert sizes(tables(edges=header + ROWS, bipartite=True)) == (9, 12)
    assert tables(edges=header + ROWS, bipartite=False).num_nodes == 5


@pytest.mark.parametrize("header", ["source,target", "user_id,friend_id", "user1,user2"])
def test_names_show_one_set(tables, header):
    assert tables(edges=f"{header}\n{ROWS}").num_nodes == 5
    assert tables(edges=f"{header}\n{ROWS}", bipartite=True).num_nodes == 9


def test_a_lesser_doubt_is_noted(tables):
    data = tables(edges="pump_id,valve_id\n1,7\n7,9\n")
    assert data.num_nodes == 3 and "--bipartite" in " ".join(data.notes)


def test_items_do_not_take_the_rows_of_users(tables):
    data = tables(USERS, f"user_id,item_id\n{ROWS}", target="y")
    assert data.keys.to_list() == [f"{side}:{i}" for side in ("nodes", "item") for i in range(1, 6)]
    assert data.targets["y"].to_list() == [*"ababa", *[None] * 5]
    assert data.num_edges == 12


def test_the_flag_gives_each_side_its_table(files):
    a, b, e = files(a="id,size\n1,1\n2,2\n3,3\n4,5\n5,8\n", b=USERS[5:-7], e=f"from,to\n{ROWS}")
    with pytest.raises(InputError, match="pass --bipartite"):
        read(nodes=[a, b], edges=e, target="y")
    data = read(nodes=[a, b], edges=e, target="y", bipartite=True, directed=True)
    assert [set(data.nodes.types.gather(side)) for side in data.edge_index] == [{"b"}, {"a"}]


def test_labels_and_friends_join_the_users(files):
    users, labels, rates, knows = files(
        users="user_id,age\n1,30\n2,41\n3,35\n4,52\n",
        labels="user_id,y\n1,a\n2,b\n",
        rates=f"user_id,item_id\n{ROWS}",
        knows="user_1,user_2\n1,2\n",
    )
    data = read(nodes=[users, labels], edges=[rates, knows], target="y")
    assert sizes(data) == (9, 13) and data.targets["y"].drop_nulls().to_list() == ["a", "b"]


def test_one_table_may_list_both_sets(tables):
    assert sizes(tables("id\nu\nv\ns\n", "from,to\nu,s\nv,s\n", bipartite=True)) == (3, 2)


def test_a_model_remembers_the_two_sets(files):
    nodes, edges = files(users=USERS, rates=f"from,to\n{ROWS}")
    data = read(nodes=nodes, edges=edges, target="y", bipartite=True)
    encoder = through_json(Encoder.fit(data, 0)[0])
    again = read_as(encoder.schema, nodes=pl.read_csv(nodes), edges=edges)
    assert again.keys.to_list() == data.keys.to_list()
    assert (encoder.transform(again).x == encoder.transform(data).x).all()


def test_many_graphs_have_one_set(files):
    graphs, edges = files(g="graph,y\ng,1\n", e="graph,user,item\ng,1,1\ng,1,2\n")
    assert read(graphs=graphs, edges=edges).num_nodes == 2
    with pytest.raises(InputError, match="--bipartite does not apply"):
        read(graphs=graphs, edges=edges, bipartite=True)


PEOPLE = "id,y\n1,a\n2,b\n3,a\n4,b\n5,a\n"


@pytest.mark.parametrize("header", ["employee,team_lead", "customer_id,shop_owner_id"])
def test_a_role_is_no_type(tables, header):
    assert tables(PEOPLE, f"{header}\n{ROWS}").num_nodes == 5


def test_equal_words_are_one_node(tables):
    data = tables(
        edges="reviewer,artist,stars\nann,bo,1\nbo,cy,2\n",
        edge_source="reviewer",
        edge_target="artist",
    )
    assert data.num_nodes == 3 and "--bipartite" in " ".join(data.notes)


def test_names_do_not_overrule_a_table_that_has_the_ids_of_both(tables):
    edges = f"buyer_id,merchant_id\n{ROWS}"
    with pytest.raises(InputError, match="has the ids of both"):
        tables(PEOPLE, edges)
    assert [tables(PEOPLE, edges, bipartite=two).num_nodes for two in (False, True)] == [5, 9]


def test_items_that_nobody_rated_do_not_hide_two_sets(tables):
    ratings = "".join(f"{i % 10 + 1} {3 * (i % 41) % 50 + 1} 4\n" for i in range(80))
    with pytest.raises(InputError, match="--bipartite"):
        tables(edges=ratings)


def test_a_list_of_managers_is_one_set(tables):
    rows = "".join(f"{i},{max(i // 2, 1)}\n" for i in range(1, 30))
    assert tables(edges="employee_id,manager_id\n" + rows).num_nodes == 29


def test_tables_with_the_same_ids_may_be_one_for_each_side(files):
    years = "id,year\n" + "".join(f"{i},199{i}\n" for i in range(1, 6))
    users, movies, rates = files(users=PEOPLE, movies=years, rates=f"user_id,item_id\n{ROWS}")
    assert sizes(read(nodes=[users, movies], edges=rates)) == (10, 12)
    a, b, rates = files(a=PEOPLE, b=years, rates=ROWS)
    with pytest.raises(InputError, match="name each table's id column like"):
        read(nodes=[a, b], edges=rates, bipartite=True)
    files(a=PEOPLE.replace("id", "column_1"), b=years.replace("id", "column_2"))
    data = read(nodes=[a, b], edges=rates, target="y", bipartite=True, directed=True)
    assert [set(data.nodes.types.gather(side)) for side in data.edge_index] == [{"a"}, {"b"}]


def test_a_table_serves_the_side_that_it_did_in_training(files):
    turned = "".join(f"{row[::-1]}\n" for row in ROWS.split())
    nodes, old, new = files(things=PEOPLE, old=ROWS, new=turned)
    data = read(nodes=nodes, edges=old, target="y", bipartite=True, directed=True)
    schema = through_json(Encoder.fit(data, 0)[0]).schema
    for each in data, read_as(schema, nodes=nodes, edges=new):
        assert set(each.nodes.types.gather(each.edge_index[1])) == {"things"}


def test_a_loop_at_every_source_is_no_chance(tables):
    rows = "".join(f"{i},{j}\n" for i in range(20) for j in (i, i + 20, (i + 1) % 20))
    assert tables(edges=rows).num_nodes == 40
