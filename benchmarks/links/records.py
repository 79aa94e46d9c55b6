"""The peer for edge targets: LightGBM on the record of each end."""

import time

import lightgbm
import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

import gkat
from gkat.data import TEST, TRAIN, VAL, Encoder

FOLDS = 10


def run_records(flags, seed):
    """A training row's columns come from the other folds or, by time, from earlier periods."""
    data = gkat.read(**flags)
    split, start = Encoder.fit(data, seed)[1], time.process_time()
    index, y = data.pairs.edges.index, data.targets.to_series().cast(int).to_numpy()
    train, every = split == TRAIN, np.ones(len(y), bool)
    fold = np.random.default_rng(seed).integers(FOLDS, size=len(y))
    if timed := data.timeline is not None:
        times = data.timeline.times
        fold = np.quantile(times[train], np.arange(1, 2 * FOLDS) / (2 * FOLDS)).searchsorted(times)
    x = _records(index, y, train, every)
    x[split == VAL] = _records(index, y, train, (split <= VAL) | (not timed))[split == VAL]
    for own in np.unique(fold):
        rows, known = train & (fold == own), train & (fold < own if timed else fold != own)
        x[rows] = _records(index, y, known, train & (fold <= own) if timed else every)[rows]
    fitted = []
    for leaves in (7, 15, 31, 63):
        model = lightgbm.LGBMClassifier(
            n_estimators=2000,
            learning_rate=0.03,
            num_leaves=leaves,
            colsample_bytree=0.5,
            verbose=-1,
        )
        stop = [lightgbm.early_stopping(50, verbose=False)]
        model.fit(x[train], y[train], eval_set=[(x[split == VAL], y[split == VAL])], callbacks=stop)
        fitted.append(model.predict_proba(x)[:, 1])
    best = max(fitted, key=lambda p: roc_auc_score(y[split == VAL], p[split == VAL]))
    scores = {
        name: {
            "auc": roc_auc_score(y[split == part], best[split == part]),
            "pr_auc": average_precision_score(y[split == part], best[split == part]),
        }
        for name, part in (("val", VAL), ("test", TEST))
    }
    return scores | {"seconds": time.process_time() - start}


def _records(index, y, known, seen):
    """For both ends, as a rater and as the rated: ratings, known ones, and negative ones."""
    size, columns = index.max() + 1, []
    for side in index:
        count, bad = (np.bincount(side[known], own, size) for own in (None, y[known]))
        share = (bad + 0.1) / (count + 1)
        columns += [np.bincount(side[seen], minlength=size), count, bad, count - bad, share]
    return np.hstack(np.column_stack(columns)[index])
