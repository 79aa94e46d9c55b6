import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from sklearn.metrics.pairwise import haversine_distances

import gkat
from gkat.cli import main
from gkat.data import TRAIN, Encoder

SIZE = 300
QUICK = {"epochs": 3, "progress": False, "settings": {"label_attention": True, "channels": 16}}


def points(size=SIZE, seed=0):
    """Across the date line and near the pole, where degrees are no distances."""
    rng = np.random.default_rng(seed)
    lat, east = rng.uniform(70, 89, size), rng.uniform(120, 240, size)
    lon = (east + 180) % 360 - 180
    return pl.DataFrame({"Longitude": lon, "lat": lat, "y": np.sin(east / 12) + np.sin(lat / 4)})


def pairs(data):
    return set(zip(*(data.ids.gather(side) for side in data.edge_index), strict=True))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("points") / "run"
    gkat.fit(points(), target="y", knn="Longitude, lat", out=folder, **QUICK)
    return folder


def test_rows_are_linked_to_their_nearest_on_the_sphere():
    data = gkat.read(points(), knn=["longitude", "lat"], knn_k=3, target="y")
    distances = 6371 * haversine_distances(np.radians(points().select("lat", "Longitude")))
    wanted = np.zeros((SIZE, SIZE), bool)
    np.put_along_axis(wanted, distances.argsort(axis=1)[:, 1:4], True, axis=1)
    assert sorted(map(tuple, data.edge_index.T)) == list(map(tuple, np.argwhere(wanted | wanted.T)))
    found = data.edges.merged.columns["distance"]
    np.testing.assert_allclose(found, distances[tuple(data.edge_index)], rtol=1e-6)


def test_ties_follow_the_ids_and_make_no_hubs():
    table = pl.DataFrame({"id": range(SIZE), "x": np.arange(SIZE) % 2, "z": 0.0})
    data, shuffled = (gkat.read(nodes=own, knn="x,z") for own in (table, table.reverse()))
    assert pairs(data) == pairs(shuffled)
    assert np.bincount(data.edge_index[0]).max() < 20


def test_a_row_without_coordinates_has_no_edges():
    table = points()
    table[4, "lat"] = None
    data = gkat.read(table, knn="lat,Longitude")
    assert 4 not in data.edge_index and any("missing in 1 row" in note for note in data.notes)


def test_under_a_split_by_time_later_rows_move_no_edge():
    table = points().with_columns(year=1900 + pl.int_range(SIZE))
    data = gkat.read(table, knn="lat,Longitude", target="y", split_by="year")
    train = Encoder.fit(data, 0)[1] == TRAIN
    assert pairs(data.as_of(train)) == pairs(gkat.read(table.filter(train), knn="lat,Longitude"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"knn": "lat,lng"}, "lng"),
        ({"knn": "lat,lat"}, "twice"),
        ({"knn": "lat,Longitude,y"}, "no third coordinate"),
        ({"knn": "lat,y", "target": "y"}, "a target and a coordinate"),
        ({"knn": "lat", "knn_k": 0}, "--knn-k is a whole number"),
        ({"knn": "lat", "edges": points()}, "--edges does not apply"),
        ({"knn": "lat", "nodes": points()}, "one table"),
        ({"knn_k": 3}, "without --knn"),
        ({"knn": "lat,lon", "path": points().select(lat="Longitude", lon="lat")}, "not swapped"),
        ({"knn": "lat", "path": pl.DataFrame({"lat": ["1", "north"]})}, "north"),
    ],
)
def test_bad_coordinates_are_named(options, words):
    with pytest.raises(gkat.InputError, match=words):
        gkat.read(**{"path": points()} | options)


@pytest.mark.filterwarnings("error::UserWarning")
def test_rows_of_training_are_predicted_as_they_were_in_any_company(run):
    model, wanted = gkat.load(run), pl.read_csv(run / "predictions.csv")
    assert model.predict(points()).write_csv() == (run / "predictions.csv").read_text()
    some = model.predict(points()[[200, 7, 31]].drop("y"))
    assert some["id"].to_list() == ["0", "1", "2"]
    np.testing.assert_allclose(some["y_pred"], wanted["y_pred"][[200, 7, 31]], atol=1e-6)


def test_new_rows_find_their_neighbours_among_those_of_training(run, tmp_path, monkeypatch):
    model, new = gkat.load(run), points(12, seed=1)
    found = model.predict(new.drop("y"))
    errors = (own["y_pred"] - new["y"] for own in (found, model.predict(new, known_labels="none")))
    linked, alone = (np.abs(own).mean() for own in errors)
    assert linked < min(0.3, alone)
    together = model.predict(pl.concat([points(), new]))[SIZE:]
    np.testing.assert_allclose(together["y_pred"], found["y_pred"], atol=0.1)
    assert len(model.embed(new)) == 12 and (model.explain(new, 3)["hops"] > 0).any()

    monkeypatch.chdir(tmp_path)
    new.write_csv("new.csv")
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(run), "--nodes", "new.csv", "--out", "p.csv"])
    assert_frame_equal(pl.read_csv("p.csv").drop("id"), found.drop("id"))


def test_a_dense_batch_is_not_cut_off_from_the_labels(run):
    model, new = gkat.load(run), points(1, seed=2)
    batch = pl.concat(new.with_columns(pl.col("lat") + i / 1e4) for i in range(20))
    source, target = model._inputs(batch, "auto").task.encoded.edge_index
    assert np.bincount(target[source < SIZE], minlength=SIZE + 20)[SIZE:].min() >= 4


def test_ids_tell_an_old_row_from_a_new_one_at_its_place(tmp_path, capsys):
    table = points(80).with_columns(id=pl.format("s{}", pl.int_range(80)))
    gkat.fit(table, target="y", knn="lat,Longitude", model="trees", out=tmp_path / "run")
    rounded, renamed = pl.col("lat").round(4), "n" + pl.col("id")
    for change, count in (rounded, 0), (renamed.alias("id"), 80), (pl.col("id").reverse(), 80):
        table.with_columns(change).write_csv(file := tmp_path / "new.csv")
        with pytest.raises(SystemExit, match="0"):
            main(f"predict {tmp_path}/run {file} --out {tmp_path}/p.csv --overwrite".split())
        assert f"Linked  {count} new rows" in capsys.readouterr().out


def test_other_edges_than_in_training_are_refused(run):
    edges = pl.DataFrame({"source": [0], "target": [1]})
    given = gkat.read(nodes=points().with_row_index("id"), edges=edges)
    for data in given, gkat.read(points(), knn="lat,Longitude", knn_k=2):
        with pytest.raises(gkat.InputError, match="links each row to its 8 nearest"):
            gkat.load(run).predict(data)


def test_pyg_data_with_only_pos_is_linked_within_each_graph():
    data = pytest.importorskip("torch_geometric.data")
    pos = torch.rand(12, 20, 3, generator=torch.Generator().manual_seed(0))
    clouds = [
        data.Data(pos=own * (1 + i % 2), y=torch.tensor([i % 2])) for i, own in enumerate(pos)
    ]
    read = gkat.read(clouds, knn_k=2)
    nearest = torch.cdist(pos[1], pos[1]).argsort()[:, 1] + 20
    assert set(enumerate(nearest.tolist(), 20)) <= set(map(tuple, read.edge_index.T.tolist()))
    assert np.equal(*read.batch[read.edge_index]).all()
    model = gkat.fit(read, model="trees", progress=False)
    assert model.predict(clouds).equals(model.predict(read))
    linked = [
        data.Data(pos=own.pos, y=own.y, edge_index=torch.tensor([[0], [1]])) for own in clouds
    ]
    with pytest.raises(gkat.InputError, match="no edge_index"):
        gkat.fit(linked, model="trees", progress=False).predict(clouds)
