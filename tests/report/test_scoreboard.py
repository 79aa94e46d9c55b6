import numpy as np
from rich.cells import cell_len

from gkat.data import TEST, TRAIN, VAL, Target
from gkat.report.scores import score_lines
from gkat.tasks import objectives_of
from gkat.tasks.bootstrap import Resamples
from gkat.tasks.metrics import PARTS, evaluate, with_intervals

SIGN, SIZE = Target("sign", ["no", "yes"]), Target("size", None)
EVEN, RARE = np.resize([0.0, 1], 30), np.resize([0.0] * 9 + [1], 30)
SPLIT = np.repeat([TRAIN, VAL, TEST], 10)


def lines(columns, targets, model, split=SPLIT, **baselines):
    def scores(predictions):
        drawn = {name: Resamples.of(sum(split == part), 0) for name, part in PARTS.items()}
        return evaluate(predictions, np.transpose(columns), split, objectives_of(targets), drawn)

    rivals = {name: scores(own) for name, own in baselines.items()}
    return score_lines(with_intervals(scores(model) | {"baselines": rivals}))


def probabilities(yes):
    return np.stack([1 - yes, yes], axis=1)


def test_the_model_stands_beside_each_baseline():
    rivals = {"constant": [probabilities(EVEN * 0)], "label_propagation": [probabilities(EVEN)]}
    assert lines([EVEN], [SIGN], [probabilities(EVEN)], **rivals) == [
        "Val, 10 rows    model  constant  label propagation     model's 95%",
        "  accuracy     1.0000    0.5000             1.0000  1.000 to 1.000",
        "  auc          1.0000    0.5000             1.0000  1.000 to 1.000",
        "Test, 10 rows   model  constant  label propagation     model's 95%",
        "  accuracy     1.0000    0.5000             1.0000  1.000 to 1.000",
        "  auc          1.0000    0.5000             1.0000  1.000 to 1.000",
    ]


def test_a_rare_class_is_judged_by_pr_auc():
    text = lines([RARE], [SIGN], [probabilities(RARE * 0)], features=[probabilities(RARE / 4)])
    assert text[3].split()[:3] == ["pr_auc", "0.1000", "1.0000"]
    assert text[-1] == (
        "On validation the features baseline beats the model: pr_auc 1.0000 against 0.1000."
    )


def test_only_a_lower_error_on_validation_wins():
    worse_on_val = EVEN + np.where(SPLIT == VAL, 3000, 0)
    assert "beats" not in lines([EVEN], [SIZE], [EVEN + 2], features=[worse_on_val])[-1]
    text = lines([EVEN], [SIZE], [worse_on_val], constant=[EVEN + 5], features=[EVEN + 2])
    assert text[-1].endswith("features baseline beats the model: rmse 2.000 against 3,000.")


def test_several_targets_have_their_own_rows_and_names_stay_text():
    targets = [Target("[red]\x1b[2J\n毒性", ["no", "yes"]), SIZE, Target("empty", ["no", "yes"])]
    empty = np.where(SPLIT == TRAIN, EVEN, np.nan)
    model, rival = ([probabilities(RARE), EVEN + off, probabilities(EVEN)] for off in (2, 1))
    *table, verdict = lines([RARE, EVEN, empty], targets, model, features=rival)
    assert all(line.isprintable() for line in table)
    assert len({cell_len(line) for line in table if "'empty'" not in line}) == 1
    rows = [line.split()[:4] for line in table]
    assert [r"'[red]\x1b[2J\n毒性'", "pr_auc", "1.0000", "1.0000"] in rows
    assert ["'size'", "rmse", "2.000", "1.000"] in rows
    assert ["'empty'", "accuracy", "-", "-"] in rows
    assert verdict.endswith("beats the model on 1 of 3 targets: 'size' (features).")


def test_parts_without_labels():
    text = lines([EVEN], [SIZE], [EVEN], np.full(30, TRAIN), constant=[EVEN])
    assert text == ["Val: no labelled rows", "Test: no labelled rows"]
