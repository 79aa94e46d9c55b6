"""One graph that does not fit in memory: sampled mini-batches, and prediction layer by layer."""
