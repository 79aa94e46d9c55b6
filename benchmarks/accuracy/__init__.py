"""The default model against tuned peers, on real data.

    python -m benchmarks.accuracy --data FOLDER [--rows ...] [--models ...] [--runs N]
    python -m benchmarks.accuracy --table

Models. `default` is `gkat.fit` with no options, `no-attention` is the same with its attention off,
and `no-labels` the same on nodes without training labels as inputs. `trees` is LightGBM on
neighbour and label features for nodes, and a forest for molecules. `message-passing` is PyG's GCN,
SAGE or GAT for nodes, whichever validates best in run 0, and GIN for graphs and molecules. `rival`
is SGFormer or Polynormer for nodes, GPS for graphs, and chemprop for molecules. `labelled` gives
those two the training labels as inputs, and they keep them if run 0 validates better so. `tuned` is
`gkat.tune` on run 0, with its settings reused on the other runs. It brings in `tuned-peers`: as
many trials for each of the row's two peers.

Method. A run is a seed, and a split or fold where the data has several. Every model gets that run's
split and is scored by the same code. The peers for nodes and graphs get our encoded features, and
keep the epoch with the best validation score. Where there are no features they get degrees, and on
nodes the training labels too, hidden at random as ours are. No test label takes part in any choice.

Cost. A run is one process on one thread. Its time is CPU time, without reading the data, starting
up or compiling; ours includes the cheap baselines that every `gkat.fit` scores. A run may take 20
minutes. A PyG peer is stopped there, and any run that gets there is marked.

The peers' settings are in `settings.py`, which says where each departs from its source:
- GCN, SAGE, GAT: Luo, Shi and Wu 2024, "Classic GNNs are strong baselines" (LUOyk1999/tunedGNN).
- SGFormer: Wu et al. 2023 (qitianwu/SGFormer, medium/run.sh).
- Polynormer: Deng, Yue and Zhang 2024 (cornell-zhang/Polynormer, run.sh).
- GIN: the grid of Errica et al. 2020 (diningphil/gnn-comparison, config_GIN.yml).
- GPS: Rampášek et al. 2022 (rampasek/GraphGPS, the GPS+RWSE settings for ZINC and molhiv).
- chemprop: its own defaults. It runs as a program, so it can live in its own environment.

Each result goes into --out as it finishes, and a job that is there is not run again. After a change
of code, --again runs the chosen jobs afresh. Two commands may share one file.
"""
