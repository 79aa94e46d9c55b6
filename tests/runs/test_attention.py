"""The attention of a whole run: what it may learn from, and what is reported of it."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file

import gkat
from gkat.report.worth import worth_sentences

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZE = 480
RNG = np.random.default_rng(0)
KIND = RNG.integers(2, size=SIZE)
# Two kinds of node share a ring, and their labels are opposite waves along it.
NODES = pl.DataFrame(
    {
        "id": range(SIZE),
        "kind": KIND,
        "y": np.sin(np.arange(SIZE) / 8) * (2 * KIND - 1),
        "split": RNG.permutation(np.resize(["train", "train", "train", "val", "test"], SIZE)),
    }
).with_columns(sign=pl.col("y") > 0)
EDGES = pl.DataFrame(list(nx.circulant_graph(SIZE, [1, 2, 3]).edges), ["from", "to"], orient="row")
FIXED = {"layers": 2, "attention": 0, "channels": 16, "structure": 1, "smoothing": 0}
FIXED |= {"dropout": 0.1, "input_dropout": 0.0, "weight_decay": 0.0, "consistency": 0.0}
FIXED |= {"averaging": 2.0, "patience": 10, "norm": False, "heads": 4}
LABELS = FIXED | {"label_attention": True}
CELLS = FIXED | {"multi_scale": 1, "label_inputs": False}


def data(nodes=NODES, target="y"):
    return gkat.read(nodes=nodes.select("id", "kind", "split", target), edges=EDGES, target=target)


def fit(nodes=NODES, target="y", **options):
    return gkat.fit(data(nodes, target), progress=False, **options)


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention") / "run"
    return fit(epochs=15, settings={"layers": 1}, out=folder), folder


@pytest.mark.parametrize("target", ["y", "sign"])
@pytest.mark.parametrize("settings", [LABELS, LABELS | {"batch_nodes": 64}, CELLS])
def test_held_out_labels_change_no_weight(settings, target, tmp_path):
    """Validation chooses nothing: one epoch, one candidate, and too few rows for a temperature."""

    def weights(*parts):
        own = pl.col(target)
        changed = pl.when(pl.col("split").is_in(parts)).then(own.reverse()).otherwise(own)
        folder = tmp_path / "-".join(["run", *parts])
        fit(
            NODES.with_columns(changed),
            target,
            model="gkat",
            settings=settings,
            epochs=1,
            out=folder,
        )
        state = load_file(folder / "model.safetensors")
        return {k: v for k, v in state.items() if not k.startswith(("validation.", "seen."))}

    first = weights()
    torch.testing.assert_close(weights("val", "test"), first, rtol=0, atol=0)
    assert not all(map(torch.equal, weights("train").values(), first.values()))


def test_the_trial_finds_label_attention_and_says_what_it_was_worth(chosen):
    model, folder = chosen
    worth = model.metrics["attention"]["worth"]
    assert model.settings["label_attention"] and worth["method"] == "trained"
    assert worth["without"] - worth["with"] > worth["standard_error"] > 0

    train, val = (NODES.filter(split=part)["y"] for part in ("train", "val"))
    constant = ((val - train.mean()) ** 2).mean()
    assert worth["with"] == pytest.approx(
        model.metrics["blend"]["gkat"]["val"]["rmse"] ** 2 / constant, rel=0.1
    )
    page = (folder / "report.html").read_text()
    assert (
        "The best model with attention did" in page
        and f"{worth['with']:.3f} with attention" in page
    )


@pytest.mark.parametrize(
    ("method", "without", "verdict"),
    [
        ("trained", 0.521, "did better than"),
        ("trained", 0.519, "did about as well as"),
        ("trained", 0.479, "did worse than"),
        ("switched off", 0.521, "relies on"),
        ("switched off", 0.481, "no clear difference"),
        ("switched off", 0.479, "does better without"),
    ],
)
def test_a_verdict_needs_two_standard_errors(method, without, verdict):
    worth = {"method": method, "with": 0.5, "without": without, "standard_error": 0.01}
    run = SimpleNamespace(metrics={"attention": {"worth": worth | {"models": ["a", "b"]}}})
    assert verdict in worth_sentences(run)[0]


def test_without_a_rival_the_model_s_own_attention_is_switched_off():
    model = fit(settings=LABELS, epochs=10)
    worth = model.metrics["attention"]["worth"]
    assert worth["method"] == "switched off" and worth["with"] < worth["without"]
    assert fit(settings=FIXED, epochs=1).metrics["attention"] == {"worth": None, "hops": {}}


def test_each_head_s_reach_is_given_in_hops(chosen):
    hops = fit(settings=CELLS, epochs=1).metrics["attention"]["hops"]
    assert list(hops) == ["Layer 1"] and hops["Layer 1"] == sorted(hops["Layer 1"])
    assert hops["Layer 1"][-1] > 10

    one = FIXED | {"attention": 1, "label_inputs": False}
    near = fit(settings=one, kernel="adjacency", kernel_options={"self_loops": False}, epochs=1)
    assert near.metrics["attention"]["hops"] == {"Layer 2": pytest.approx([1] * 4)}

    model, folder = chosen
    for mean in model.metrics["attention"]["hops"]["Labels"]:
        assert 1 <= mean < 4 and f"<td>{mean:.1f}</td>" in (folder / "report.html").read_text()


def test_label_attention_has_the_heads_that_are_set():
    hops = fit(settings=LABELS | {"heads": 3}, epochs=1).metrics["attention"]["hops"]
    assert len(hops["Labels"]) == 3


def test_an_explanation_lists_labelled_nodes(chosen):
    node = NODES.filter(split="test")["id"][0]
    table = chosen[0].explain(data(), node)
    assert table["weight"].sum() == pytest.approx(1)
    others = set(table["node"].cast(int)) - {node}
    assert others and others <= set(NODES.filter(split="train")["id"])
