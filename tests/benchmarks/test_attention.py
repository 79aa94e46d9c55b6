import pytest
import torch

import gkat
from benchmarks.attention import arms
from benchmarks.attention.sets import SETS, Set
from benchmarks.attention.table import table
from gkat.io import as_dataset
from tests.builders import one_graph

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def results(name, **arms):
    runs = zip(*arms.values(), strict=True)
    return {
        (name, "attention", run): {arm: {"test": s} for arm, s in zip(arms, scores, strict=True)}
        for run, scores in enumerate(runs)
    }


def test_gains_are_paired_and_a_group_counts_once():
    known = results("a", network=[1, 5, 9], control=[2, 7, 12], constant=[2, 4, 9])
    known |= results("b", network=[1, 1, 1], control=[2, 3, 4], constant=[2, 0, 1])
    *_, line = table([Set(name, None, group="both") for name in "ab"], known).splitlines()
    cells = [cell.strip() for cell in line.split("|")[1:-1]]
    assert cells[:5] == ["both, RMSE", "3", "3.0000", "5.0000", "**+2.0000** ± 0.5774"]
    assert cells[6] == "+0.0000 ± 0.5774"


def test_the_control_has_labels_and_no_attention(monkeypatch):
    monkeypatch.setitem(SETS, "toy", Set("toy", lambda *_: as_dataset(one_graph()), "accuracy"))
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    line = arms.run_arms("toy", 0, None, [1, 3], {"epochs": 1, "label_inputs": True})
    settings = line["control"]["settings"]
    assert settings.items() >= arms.NO_ATTENTION.items() and settings["label_inputs"]
    assert line["depth"] in (1, 3)


def test_constant_scores_stay_zero_in_training():
    settings = {"label_attention": True, "multi_scale": 1, "layers": 2}
    with arms.constant_scores():
        model = gkat.fit(one_graph(), settings=settings, epochs=1, progress=False)
    weights = model._run.model.members[0].state()
    scoring = [own for name, own in weights.items() if "lin_key" in name or "lin_query" in name]
    assert len(scoring) == 5 and not any(own.any() for own in scoring)
