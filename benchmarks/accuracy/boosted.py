"""The peer that a practitioner writes first: LightGBM on a node's and its neighbours' columns.

It shares no code with gkat's own trees.
"""

import time

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

WIDEST, FOLDS, LABEL_STEPS = 64, 10, (1, 2, 4, 16)


def fit(problem, peer):
    start, (target,), y = time.process_time(), problem.targets, problem.data.y[:, 0]
    x, classes = features(problem), len(target.classes or ())
    options = {
        "n_estimators": peer.epochs,
        "learning_rate": peer.lr,
        "colsample_bytree": 0.5,
        "subsample": 0.8,
        "subsample_freq": 1,
        "random_state": problem.seed,
        "n_jobs": 1,
        "verbose": -1,
    }
    model = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(**options)
    # It refuses to validate on a class that it has not trained on.
    val = problem.val[np.isin(y[problem.val], y[problem.train])] if classes else problem.val
    stopping = lightgbm.early_stopping(peer.patience, verbose=False)
    model.fit(
        x[problem.train], y[problem.train], eval_X=x[val], eval_y=y[val], callbacks=[stopping]
    )
    if classes:
        predicted = np.zeros((len(x), classes))
        predicted[:, model.classes_.astype(int)] = model.predict_proba(x)
    else:
        predicted = target.values(model.predict(x))
    best = model.best_iteration_
    course = {"epochs": min(best + peer.patience, peer.epochs), "best_epoch": best, "capped": False}
    return {"seconds": time.process_time() - start, **problem.scores([predicted]), **course}


def features(problem):
    """Own columns; their mean, extremes and two-hop mean nearby; the degree; and label means."""
    data, x = problem.data, problem.data.x
    source, target = data.edge_index
    links = sparse.csr_array((np.ones(len(source)), (target, source)), (data.num_nodes,) * 2)
    degree = links.sum(axis=1)
    mean = sparse.diags_array(1 / degree.clip(1)) @ links
    if x.shape[1] > WIDEST:
        x = TruncatedSVD(WIDEST, random_state=problem.seed).fit_transform(x)
    x = x.toarray() if sparse.issparse(x) else x
    extremes = np.full((2, *x.shape), np.nan)
    for out, reduce in zip(extremes, (np.minimum, np.maximum), strict=True):
        out[degree > 0] = reduce.reduceat(x[links.indices], links.indptr[:-1][degree > 0])
    near = mean @ x
    return np.column_stack([x, near, *extremes, mean @ near, degree, _label_means(problem, mean)])


def _label_means(problem, mean):
    """A training node gets those of the other folds."""
    y, classes = problem.data.y[:, :1], problem.targets[0].classes
    values = np.hstack([np.ones_like(y), y == np.arange(len(classes)) if classes else y])

    def spread(shown):
        signal, found = np.zeros_like(values), []
        signal[shown] = values[shown]
        for step in range(1, max(LABEL_STEPS) + 1):
            signal = mean @ signal
            if step in LABEL_STEPS:
                found.append(signal[:, 1:] / np.where(signal[:, :1] > 0, signal[:, :1], np.nan))
        return np.hstack(found)

    out, rng = spread(problem.train), np.random.default_rng(problem.seed)
    for fold in np.array_split(rng.permutation(problem.train), FOLDS):
        out[fold] = spread(np.setdiff1d(problem.train, fold))[fold]
    return out
