"""The accuracy benchmark's harness, on tiny generated data."""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.sparse import csr_array

pyg = pytest.importorskip("torch_geometric.nn")

from benchmarks.accuracy import (  # noqa: E402
    boosted,
    chemprop,
    forest,
    graph_peers,
    node_peers,
    node_training,
    peer_tuning,
    peers,
    results,
)
from benchmarks.accuracy.convolutions import CONVOLUTIONS, Adjacency  # noqa: E402
from benchmarks.accuracy.problem import Problem  # noqa: E402
from benchmarks.accuracy.rows import ROWS  # noqa: E402
from benchmarks.accuracy.runner import run_all  # noqa: E402
from benchmarks.accuracy.settings import PEERS  # noqa: E402
from benchmarks.accuracy.sparse import Sparse  # noqa: E402
from benchmarks.accuracy.table import RowResults, tables  # noqa: E402
from gkat.data import TEST  # noqa: E402
from tests.datasets import from_arrays  # noqa: E402


def communities(features=True, nodes=90):
    """Two classes that link mostly among themselves, with sparse features that hint at them."""
    random, label = np.random.default_rng(0), np.arange(nodes) % 2
    chance = np.where(label[:, None] == label, 0.15, 0.005)
    linked = np.triu(random.random((nodes, nodes)) < chance, 1)
    words = random.random((nodes, 40)) < np.where(np.arange(40) % 2 == label[:, None], 0.15, 0.01)
    return from_arrays(
        nodes,
        np.stack((linked | linked.T).nonzero()),
        pl.Series("id", range(nodes)),
        pl.DataFrame({"label": label}),
        node_matrix=csr_array(words.astype(np.float32)) if features else None,
    )


def rings_and_paths(count=40, bonds=False):
    """With `bonds` all are rings, and an edge feature alone gives the class."""
    label, sizes = np.arange(count) % 2, 4 + np.arange(count) % 7
    pairs = [
        (start + i, start + (i + 1) % size)
        for start, size, ring in zip(sizes.cumsum() - sizes, sizes, label | bonds, strict=True)
        for i in range(size - 1 + ring)
    ]
    ends, batch = np.array(pairs).T, np.repeat(np.arange(count), sizes)
    ends = np.hstack([ends, ends[::-1]])
    return from_arrays(
        len(batch),
        ends,
        pl.Series("id", range(count)),
        pl.DataFrame({"label": label}),
        edge_columns=pl.DataFrame({"bond": label[batch[ends[0]]] * 1.0} if bonds else {}),
        batch=batch,
    )


def small(row, name, **changes):
    sizes = {"channels": 32, "layers": 2, "epochs": 20, "local_epochs": 5, "batch_size": 8}
    return PEERS[row].named(name).but(**sizes | {"lr": 0.01, "dropout": 0.1} | changes)


@pytest.fixture(autouse=True)
def _one_thread(threads):
    threads(1)
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("row", "name", "data"),
    [
        ("cora", "gcn", communities()),
        ("chameleon", "sage", communities()),
        ("minesweeper", "gat", communities()),
        ("cora", "sgformer", communities()),
        ("photo", "polynormer", communities()),
        ("lastfm", "sage", communities(features=False)),
        ("nci1", "gin", rings_and_paths()),
        ("nci1", "gps", rings_and_paths()),
        ("bbbp", "gin", rings_and_paths(bonds=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_peer_learns(row, name, data):
    result = peers.fit(Problem(ROWS[row], data, 0), small(row, name))
    assert min(result["val"], result["test"]) > 0.8
    assert not result["capped"]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_the_layers_equal_pygs(name, sparse):
    data = communities()
    x = torch.tensor(data.nodes.matrix.toarray())
    ours = CONVOLUTIONS[name](40, 5)
    theirs = type(ours).__base__(40, 5)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter)
    theirs.load_state_dict(ours.state_dict())
    edges = data.edge_index[:, ::3]  # one way only, so that a missed transpose shows
    outputs = (
        ours(Sparse(data.nodes.matrix) if sparse else x, Adjacency(edges, len(x))),
        theirs(x, torch.tensor(edges)),
    )
    torch.testing.assert_close(*outputs)
    gradients = [
        torch.autograd.grad(y.sin().sum(), list(layer.parameters()))
        for y, layer in zip(outputs, (ours, theirs), strict=True)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_grouping_graphs_by_size_leaves_attention_as_it_was():
    ours = graph_peers.GroupedAttention(8, 2, batch_first=True)
    x, padding = torch.randn(5, 9, 8), torch.arange(9) >= torch.tensor([[3], [9], [1], [4], [6]])
    whole = torch.nn.MultiheadAttention.forward(ours, x, x, x, padding)[0]
    torch.testing.assert_close(ours(x, x, x, padding, False)[0][~padding], whole[~padding])


def test_polynormers_global_attention_is_trained(monkeypatch):
    use_global, reached = node_peers.Polynormer.use_global, []

    def watch(network, on):
        for layer in network.model.global_attn:
            layer.k.weight.register_hook(lambda grad: reached.append(bool(grad.any())))
        use_global(network, on)

    monkeypatch.setattr(node_peers.Polynormer, "use_global", watch)
    peer = small("photo", "polynormer", epochs=3)
    peers.fit(Problem(ROWS["photo"], communities(), 0), peer)
    assert reached == [True] * 3 * peer.global_layers


def test_no_test_label_reaches_a_peer():
    problem, predictions = Problem(ROWS["lastfm"], communities(features=False), 0), []
    flipped = copy.deepcopy(problem)
    flipped.data.y[problem.split == TEST] = 1 - problem.data.y[problem.split == TEST]
    for one in (problem, flipped):
        torch.manual_seed(0)
        predictions.append(node_training.train(one, small("lastfm", "gcn"), math.inf)[1])
    np.testing.assert_array_equal(*predictions)


def test_boosted_trees_learn_from_the_neighbours_labels_and_from_no_test_label():
    problem = Problem(ROWS["lastfm"], communities(features=False, nodes=200), 0)
    assert boosted.fit(problem, PEERS["lastfm"].trees)["test"] > 0.9
    before = boosted.features(problem)
    problem.data.y[problem.split == TEST] = 1 - problem.data.y[problem.split == TEST]
    np.testing.assert_array_equal(boosted.features(problem), before)


def test_the_forest_learns_from_smiles():
    smiles = pl.Series(["C" * (1 + i // 2) + "ON"[i % 2] for i in range(40)])
    problem = Problem(ROWS["bbbp"], rings_and_paths(), 0)
    assert forest.fit(smiles, problem, PEERS["bbbp"].trees.but(epochs=10))["test"] > 0.9


def test_a_peer_keeps_labels_as_inputs_only_if_they_validate_better(tmp_path):
    file = tmp_path / "results.jsonl"
    results.add(file, line("cora", "sgformer", 0, val=0.4))
    ran = [job.key[1:] for job in harness(file, ["message-passing", "labelled"])[0]]
    assert [run for model, run in ran if model == "labelled-sage"] == [0]
    assert [run for model, run in ran if model == "labelled-sgformer"] == [0, 1, 2]


def test_a_peer_stops_at_the_time_cap():
    problem = Problem(ROWS["cora"], communities(), 0)
    course = node_training.train(problem, small("cora", "gcn"), deadline=0)[2]
    assert course == {"epochs": 1, "best_epoch": 1, "capped": True}


@pytest.mark.parametrize("row", ["cora", "bbbp", "esol"])
def test_peers_stop_on_the_score_that_is_reported(row):
    data, guess = communities(), np.random.default_rng(0).random(90)
    if row == "esol":
        data = replace(data, targets=pl.DataFrame({"y": np.linspace(3, 9, 90)}))
    else:
        guess = np.column_stack([1 - guess, guess])
    problem = Problem(ROWS[row], data, 0)
    reported = problem.scores([guess])["val"]
    assert problem.validate([guess[problem.val]]) == pytest.approx(ROWS[row].sign * reported)


def test_chemprop_gets_our_split_in_the_targets_own_units():
    y = np.linspace(3, 9, 40)
    problem = Problem(ROWS["esol"], replace(rings_and_paths(), targets=pl.DataFrame({"y": y})), 1)
    table = chemprop.molecule_table(pl.Series(["C" * (i + 1) for i in range(40)]), problem)
    rows = table["smiles"].str.len_chars().to_numpy() - 1
    np.testing.assert_allclose(table["y"], y[rows])
    for name, parts in {"train": [0], "val": [1], "test": [1, 2]}.items():
        given = sorted(rows[table["split"] == name])
        assert given == list(np.flatnonzero(np.isin(problem.split, parts)))


def test_tuning_a_peer_starts_from_its_own_settings_and_follows_validation():
    pytest.importorskip("optuna")
    peer, tried = PEERS["esol"].rival, []

    def run(peer):
        tried.append(peer)
        return {"val": abs(len(tried) - 3), "test": -len(tried), "seconds": 1}

    result = peer_tuning.tune(run, peer, 7, sign=-1)
    assert tried[0] == peer and len(set(tried)) == 7
    assert peer.but(**result["settings"]) == tried[2]


@pytest.mark.parametrize("name", ["induced-cycles", "proteins", "county-income", "dili"])
def test_a_row_of_each_kind_loads_with_its_three_parts(name, real_data):
    assert set(Problem(ROWS[name], ROWS[name].load(real_data, 0), 0).split) >= {0, 1, 2}


def line(row, model, run, val=0.5, test=0.5, **rest):
    cost = {"seconds": 10, "epochs": 9, "best_epoch": 5, "capped": False, "machine": "a machine"}
    scores = {"val": val, "test": test, "baselines": {}}
    return {"row": row, "model": model, "run": run, **scores, **cost, **rest}


def harness(file, groups, broken=(), **options):
    """The jobs that ran and those that failed. SAGE validates best, and GAT tests best."""
    ran = []

    def run(job):
        if job.key[1:] in broken:
            raise RuntimeError("broken")
        ran.append(job)
        found = {"trials": job.trials, "settings": job.settings or {"lr": job.trials}}
        scores = {"sage": (0.9, 0.1234), "gat": (0.6, 0.9)}.get(job.model, ())
        return line(*job.key, *scores, **found if job.trials else {})

    return ran, run_all(run, [ROWS["cora"]], groups, file, **{"trials": 4} | options)


def test_the_runner_chooses_on_validation_and_resumes(tmp_path, capsys):
    file = tmp_path / "results.jsonl"
    ran, failed = harness(file, ["message-passing", "default"], [("default", 1)], workers=2)
    assert [job.key for job in failed] == [("cora", "default", 1)]
    later = sorted(job.key[1:] for job in ran if job.run)
    assert later == [("default", 2), ("sage", 1), ("sage", 2)]
    said = capsys.readouterr().err
    assert "default run 1 failed" in said and "0.9000" in said and "0.1234" not in said

    ran, _ = harness(file, ["message-passing", "default"])
    assert [job.key for job in ran] == [("cora", "default", 1)]
    ran, _ = harness(file, ["default"], again=True, runs=2)
    assert [job.key[1:] for job in ran] == [("default", 0), ("default", 1)]
    assert len(file.read_text().splitlines()) == 8


def test_tuning_brings_in_the_peers_and_reuses_run_0(tmp_path):
    file = tmp_path / "results.jsonl"
    ran = [job for job in harness(file, ["tuned"])[0] if job.trials]
    assert [job.model for job in ran[::3]] == ["tuned", "tuned-sage", "tuned-sgformer"]
    assert [(job.trials, job.settings) for job in ran] == [(4, None), *[(4, {"lr": 4})] * 2] * 3
    harness(file, ["tuned"], again=True, runs=1, trials=6)
    assert [key[2] for key in results.read(file) if key[1] == "tuned"] == [0]


def test_writers_may_share_a_file(tmp_path):
    file = tmp_path / "results.jsonl"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: results.add(file, line("cora", "gcn", run)), range(24)))
    assert len(results.read(file)) == 24


def known(row, **scores):
    return {
        (row, model, run): line(row, model, run, test=test)
        for model, tests in scores.items()
        for run, test in enumerate(tests)
    }


@pytest.mark.parametrize(
    ("row", "default", "verdict"),
    [
        ("nci1", [0.82] * 3, "above (+1.0 ± 1.2)"),
        ("nci1", [0.80] * 3, "level (-1.0 ± 1.2)"),
        ("nci1", [0.78, 0.80, 0.82], "below (-1.0 ± 0.0)"),
        ("nci1", [0.78] * 3 + [0.9] * 7, "below (-3.0 ± 1.2)"),
        ("nci1", [0.795], "above (+0.5, 1 of 3 runs)"),
        ("nci1", [], "not run"),
        ("esol", [0.6] * 3, "above (+0.100 ± 0.000)"),
        ("esol", [0.75] * 3, "below (-0.050 ± 0.000)"),
        ("esol", [0.9] * 3, "below (-0.200 ± 0.000)"),
    ],
)
def test_verdicts(row, default, verdict):
    rival = {PEERS[row].rival.name: [0.79, 0.81, 0.83]}
    one = RowResults(ROWS[row], known(row, default=default, gin=[0.7] * 3, **rival))
    assert one.against_peers("default") == verdict


def test_the_tables_show_gaps_and_pair_the_ablations_runs():
    scores = {"default": [0.8, 0.9, 0.1], "no-attention": [0.7, 0.8], "polynormer": [0.1] * 3}
    have = known("lastfm", gcn=[0.1] * 3, **scores)
    for run in range(3):
        have["lastfm", "default", run]["baselines"]["label_propagation"] = {"test": 0.88}
    main, ablation = (
        [cell.strip() for cell in text.split("|")[2:-1]]
        for text in tables([ROWS["lastfm"]], have).splitlines()
        if text.startswith("| lastfm")
    )
    # GCN is not the peer until SAGE and GAT have had their turn.
    assert main[4:8] == ["not run", "not run", "Polynormer 10.0 ± 0.0 (10 s)", "88.0 ± 0.0"]
    assert main[-1] == "above (+50.0 ± 25.2)"
    assert ablation[3:5] == ["85.0 ± 7.1", "75.0 ± 7.1"]
