"""What every task with an id for each row must do. A new level is one line in DATA.

`tests/pairs` has the tasks about pairs, and `tests/temporal` those in time.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

import gkat
from gkat.data import TRAIN, Encoder
from gkat.io import as_dataset
from gkat.loaders.graphs import GRAPHS
from gkat.tasks import IN_TIME, PAIRS, TASKS, task_type
from gkat.tasks.baselines import predict_baselines
from tests.builders import many_graphs, one_graph


def sized(graphs):
    for graph in graphs:
        for node, degree in graph.degree:
            graph.nodes[node]["size"] = float(degree)
    return graphs


DATA = {"node": one_graph, "graph": lambda: sized(many_graphs())}


def fitted(data):
    encoder, split = Encoder.fit(data, 0)
    return task_type(encoder.schema).of(data, encoder), split


@pytest.fixture(
    params=[level for level, task in TASKS.items() if task.layout not in (PAIRS, IN_TIME)],
    scope="module",
)
def case(request):
    task, split = fitted(as_dataset(DATA[request.param]()))
    assert (task.level, task.layout in GRAPHS) == (request.param, True)
    return task, split


def test_a_level_from_a_later_version_gets_a_message():
    schema = as_dataset(one_graph()).schema
    with pytest.raises(gkat.InputError, match="no task for the level 'face'"):
        task_type(replace(schema, target=replace(schema.target, level="face")))


def test_examples_come_in_the_order_asked(case):
    task, rows = case[0], np.array([5, 0, 2])
    index, y = task.examples(rows)
    assert index.shape[-1] == 3 and y[:, 0].tolist() == [1, 0, 0]
    assert index[..., 1] == task.examples(rows[1:])[0][..., 0]


def test_each_prediction_stands_beside_its_id(case):
    task = case[0]
    predictions = task.objectives.decode(torch.eye(2)[task.y[:, 0].astype(int)])
    table = task.prediction_table(predictions, [np.arange(len(task.y)) / 2])
    assert table.columns == ["id", "y_pred", "y_prob_0", "y_prob_1", "y_std"]
    assert table["y_pred"].to_list() == [int(own) % 2 for own in table["id"]]
    part = task.prediction_table([predictions[0][3:4]], [np.array([1.5])], slice(3, 4))
    assert part.equals(table[3])


def test_each_embedding_stands_beside_its_id(case):
    task = case[0]
    states = np.arange(2.0 * len(task.y)).reshape(-1, 2)
    for level in None, task.level:
        table = task.embedding_table(lambda pool: states, level)
        assert table.row(3) == (task.data.keys[3], 6, 7)
    with pytest.raises(gkat.InputError, match="level is"):
        task.embedding_table(lambda pool: states, "atom")


def test_a_scope_has_the_example_and_a_name_for_each_node(case):
    scope = case[0].scope(3, None)
    assert scope.task.y[scope.row] == case[0].y[3] == 1
    assert len(scope.names) == scope.task.encoded.num_nodes
    assert scope.task.encoded.edge_index.max() < len(scope.names)


def test_its_baselines_learn(case):
    task, split = case
    found = dict(predict_baselines(task.baselines(), task.objectives, task.y, split, 0))
    held_out = split != TRAIN
    assert (found["features"][0].argmax(1) == task.y[:, 0])[held_out].mean() > 0.9


def test_data_of_another_level_is_refused(case):
    task = case[0]
    for level in DATA.keys() - {task.level}:
        with pytest.raises(gkat.InputError, match="The model predicts for"):
            task.of(as_dataset(DATA[level]()), task.encoder)


def test_without_times_every_row_sees_the_whole_graph(case):
    task, split = case
    assert task.graph_for(split == TRAIN) is task


def test_under_a_split_by_time_rows_see_no_later_edge():
    nodes = pl.DataFrame({"id": range(10), "day": range(10), "y": [0, 1] * 5})
    edges = pl.DataFrame({"source": [0] * 9, "target": range(1, 10), "day": range(1, 10)})
    task, split = fitted(gkat.read(nodes=nodes, edges=edges, target="y", split_by="time:day"))
    assert task.graph_for(split == TRAIN).encoded.edge_index.max() == 5
    assert task.encoded.edge_index.max() == 9


def test_an_unreadable_row_keeps_its_place_and_has_no_prediction():
    pytest.importorskip("rdkit")
    molecules = pl.DataFrame({"smiles": ["C", "?", "CC", "CCC"], "n": [0.5, 1, 2, 3]})
    task = fitted(gkat.read(molecules, target="n"))[0]
    table = task.prediction_table([np.arange(4.0)], [np.ones(4)])
    assert table.rows()[:3] == [("C", 0, 1), ("?", None, None), ("CC", 2, 1)]


def test_a_clash_of_column_names_is_found_before_training():
    task = fitted(as_dataset(one_graph()))[0]
    nodes = replace(task.data.nodes, ids=task.data.ids.alias("y_std"))
    task = replace(task, data=replace(task.data, nodes=nodes))
    task.check_columns(spread=False)
    with pytest.raises(gkat.InputError, match="would be called 'y_std'"):
        task.check_columns(spread=True)
