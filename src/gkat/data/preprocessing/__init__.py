"""From a `Dataset` to the arrays that a model takes, the same way at every call."""
