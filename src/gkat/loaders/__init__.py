"""From a task to batches: one whole graph, packed graphs, or sampled neighbourhoods."""
