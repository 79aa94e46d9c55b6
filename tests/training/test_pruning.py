import numpy as np
import pytest

import gkat
from gkat.training.config import TrainConfig
from gkat.training.state import Epoch
from gkat.training.stopping import has_ended, is_hopeless
from tests.builders import one_graph

CONFIG = TrainConfig(model="given", patience=10, tolerance=0.02, grace=5)


def first_epoch(errors, stops):
    history = [
        Epoch(n + 1, 0, e, int(np.argmin(errors[: n + 1])) + 1) for n, e in enumerate(errors)
    ]
    return next((n for n in range(1, len(errors) + 1) if stops(history[:n])), None)


@pytest.mark.parametrize(
    ("errors", "tolerance", "last"),
    [
        (0.5 - 0.001 * np.arange(50), 0.02, 6),
        (0.5 - 0.001 * np.arange(50), 0.0, None),
        (0.5 * 0.99 ** np.arange(50), 0.02, None),
        (1.0 - 0.001 * np.arange(50), 0.02, None),  # It has yet to leave its first plateau.
        (np.ones(50), 0.02, 11),
    ],
)
def test_training_ends_once_it_gains_little(errors, tolerance, last):
    config = CONFIG.changed(tolerance=tolerance)
    assert first_epoch(errors, lambda history: has_ended(history, config)) == last


@pytest.mark.parametrize(
    ("errors", "last"),
    [
        (0.4 + 0.3 / np.arange(1, 21), 5),
        (0.15 + 0.8 / np.arange(1, 21), None),
        (0.95 - 0.06 * np.arange(15), None),  # slow, but not slowing
    ],
)
def test_only_a_candidate_that_cannot_catch_up_is_pruned(errors, last):
    assert first_epoch(errors, lambda history: is_hopeless(history, CONFIG, 0.2)) == last


def test_a_run_prunes_and_says_so(capsys, tmp_path):
    gkat.fit(one_graph(), model="gkat", epochs=14, out=tmp_path)
    assert ", pruned\n" in capsys.readouterr().out
