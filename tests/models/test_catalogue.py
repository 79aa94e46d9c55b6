import json

import networkx as nx
import pytest

import gkat
from gkat.cli.training import KERNEL_HELP, assigned
from gkat.kernels.catalogue import KERNELS
from tests.reference import random_forest


@pytest.fixture(scope="module")
def forest():
    graph = nx.Graph(random_forest(40, 37).edge_index.T.tolist())
    nx.set_node_attributes(graph, {node: int(d > 1) for node, d in graph.degree}, "label")
    return graph


CHOICES = [{"kernel": name} for name in KERNELS if name != "grid"] + [
    {"kernel": "grid", "kernel_options": {"shape": (19, 2)}},
    {"kernel": "Diffusion", "kernel_options": {"t": 2, "walks": 4}},
    {"model": "paper"},
    {"model": "paper", "kernel": "learned_walk"},
    {"model": "graphormer", "kernel_options": {"radius": 2}},
]


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_every_choice_trains_and_opens_again(forest, choice, tmp_path):
    model = gkat.fit(forest, epochs=2, progress=False, **choice)
    model.save(tmp_path / "run")
    assert gkat.load(tmp_path / "run").predict(forest).equals(model.predict(forest))
    recipe = json.loads((tmp_path / "run" / "config.json").read_text())["recipe"]
    assert recipe["model"] == choice.get("model", "auto")
    recipe = recipe.get("members", [recipe])[0]
    assert recipe["kernel"] == choice.get("kernel", recipe["kernel"]).lower().replace("_", "-")


def test_the_help_names_every_kernel():
    assert all(name in KERNEL_HELP for name in KERNELS)
    static = set(gkat.kernels.__all__) - {"Kernel", "TemporalWalk"}  # --kernel gives no times.
    assert {kind.__name__ for kind in KERNELS.values()} == static


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"kernel": "difusion"}, "Did you mean 'diffusion'"),
        ({"model": "gat"}, "auto, gkat, trees, paper, graphormer"),
        ({"kernel": "grid"}, "--kernel-option shape="),
        ({"kernel_options": {"step": 2}}, "Did you mean 'steps'"),
        ({"kernel_options": {"steps": "many"}}, "steps must be an integer"),
        ({"kernel_options": {"spread": "no"}}, "true or false"),
        ({"model": "graphormer", "kernel": "tree"}, "takes the shortest-path kernel"),
    ],
)
def test_a_bad_choice_is_named(forest, choice, words):
    with pytest.raises(gkat.InputError, match=words):
        gkat.fit(forest, progress=False, **choice)


def test_options_as_typed():
    typed = ["walks=none", "spread = FALSE", "t=1e-1", "shape=28,28", "sides=query"]
    wanted = {"walks": None, "spread": False, "t": 0.1, "shape": (28, 28), "sides": "query"}
    assert assigned(typed, "--set", "layers=4") == wanted
    with pytest.raises(gkat.InputError, match="KEY=VALUE"):
        assigned(["steps"], "--set", "layers=4")
