"""Graphs beyond memory, several processes, and kills, all through the `gkat` command.

scale       generated graphs of `--nodes`, with ten edges a node
dblp        SNAP's DBLP graph under `--memory 2GB`
accuracy    mini-batches against the whole graph, on Facebook pages and Amazon Photo
processes   two processes against one, each on one thread
kills       twenty `kill -9`, each followed by `--resume`
"""
