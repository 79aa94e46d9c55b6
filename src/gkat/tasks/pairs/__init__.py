"""Tasks about pairs of nodes: a target for each edge, and links."""
