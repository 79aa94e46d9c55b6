"""One run's data as the peers get it: our split and our encoded features."""

import numpy as np
from scipy.sparse import issparse
from scipy.stats import spearmanr
from sklearn import metrics

from gkat.data import TEST, TRAIN, VAL, Encoder
from gkat.tasks import task_type

DEGREES = 32
METRICS = {
    "accuracy": lambda y, predicted: (predicted.argmax(axis=1) == y).mean(),
    "auc": lambda y, predicted: metrics.roc_auc_score(y, predicted[:, 1]),
    "ap": lambda y, predicted: metrics.average_precision_score(y, predicted[:, 1]),
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "spearman": lambda y, predicted: spearmanr(y, predicted).statistic,
}


class Problem:
    def __init__(self, row, data, run):
        encoder, self.split = Encoder.fit(data, run)
        self.row, self.seed, self.targets = row, run, encoder.targets
        self.task = task_type(encoder.schema).of(data, encoder)
        self.data, self.objectives = self.task.encoded, self.task.objectives
        self.featureless = encoder.node_width == 0
        self.train, self.val = (np.flatnonzero(self.split == part) for part in (TRAIN, VAL))

    def dense_features(self):
        """Where there are none, the degree: one-hot up to a bound, and its logarithm."""
        if not self.featureless:
            return self.data.x.toarray() if issparse(self.data.x) else self.data.x
        degree = np.bincount(self.data.edge_index[1], minlength=self.data.num_nodes)
        one_hot = np.eye(DEGREES + 1)[degree.clip(max=DEGREES)]
        return np.column_stack([one_hot, np.log1p(degree)]).astype(np.float32)

    def validate(self, predictions):
        """The row's metric, from predictions for the validation rows alone. Higher is better."""
        return self.row.sign * self._score(predictions, self.val)

    def scores(self, predictions):
        parts = {"val": self.val, "test": np.flatnonzero(self.split == TEST)}
        return {k: self._score([p[rows] for p in predictions], rows) for k, rows in parts.items()}

    def _score(self, predictions, rows):
        """The mean over the targets."""
        each = []
        for target, predicted, y in zip(
            self.targets, predictions, self.data.y[rows].T, strict=True
        ):
            known = ~np.isnan(y)
            truth = y[known] if target.classes else target.values(y[known])
            each.append(METRICS[self.row.metric](truth, predicted[known]))
        return float(np.mean(each))
