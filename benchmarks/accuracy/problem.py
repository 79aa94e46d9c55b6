"""One run's data as the peers get it: our split, our encoded features and our scores."""

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from gkat.data import TRAIN, VAL, Encoder
from gkat.tasks import task_type
from gkat.tasks.metrics import evaluate

DEGREES = 32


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
        """The row's metric, from predictions for the validation rows alone. Higher is better.

        `evaluate` works out every metric, which takes as long as a small graph's epoch.
        """
        (predicted,), (target,), y = predictions, self.targets, self.data.y[self.val, 0]
        if self.row.metric == "rmse":
            return -root_mean_squared_error(target.values(y), predicted)
        if self.row.metric == "auc":
            return roc_auc_score(y, predicted[:, 1])
        return (predicted.argmax(axis=1) == y).mean()

    def scores(self, predictions):
        return self.row.scores(evaluate(predictions, self.data.y, self.split, self.objectives))
