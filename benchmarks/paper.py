"""The paper's experiments: train on generated graphs, test on the authors' own.

    python -m benchmarks.paper --data FOLDER [--tasks ...] [--models ...] [--seeds N]

Every model gets the same graphs, inputs, optimiser and epochs. Each result is kept in --out as it
finishes, and the same command goes on from there: delete that file after a change of code.
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import gkat
from benchmarks.common import data_parser, kept_results, markdown, mean_and_spread
from benchmarks.peers import LAYERS, Peer, matched_width, parameters
from gkat import synthetic
from gkat.data import TRAIN, VAL, Encoder
from gkat.kernels import LearnedWalk, RandomWalk
from gkat.models.gkat import GKATConfig, GKATEstimator
from gkat.models.neural import NeuralEstimator
from gkat.nn import GKAT, PaperGKAT
from gkat.tasks.graph import GraphTask
from gkat.training.problem import Problem

CYCLES = "induced-cycles"
TASKS = [CYCLES, *synthetic.MOTIFS]
SPLIT = np.repeat([TRAIN, VAL], [1536, 512])
DEEPER = [f"{name}-{layers}" for layers in (4, 8) for name in LAYERS]
MODELS = ["paper", *(f"{name}-2" for name in LAYERS), "ours", *DEEPER]
TRAINING = GKATConfig(lr=0.005, weight_decay=0.0, batch_size=32, averaging=2.0, structure=16)
BUDGETS = {CYCLES: {"epochs": 100, "patience": 20}, "motif": {"epochs": 60, "patience": 10}}


def graphs(folder, task, seed):
    """Generated graphs to train and validate on, and the authors' to test on."""
    if task == CYCLES:
        pair = synthetic.induced_cycles(seed=seed), gkat.read(folder / "INDUCED_CYCLE.zip")
        return [replace(d, node_matrix=np.bincount(d.edge_index[1])[:, None] * 1.0) for d in pair]
    theirs = gkat.read(folder / f"MOTIF_{task.upper().replace('-', '_')}.zip")
    return synthetic.motifs(task, seed=seed), synthetic.neighbour_degrees(theirs)


def build(model, task, inputs):
    kernel = RandomWalk(steps=5 if task == CYCLES else 3, walks=None)
    paper = PaperGKAT(inputs, 2, kernel=kernel, graph_level=True)
    if model == "paper":
        return paper
    if model == "ours":
        kernel = LearnedWalk(4, steps=4, sides="query", walks=None)
        return GKAT(inputs, 2, channels=32, layers=2, kernel=kernel, structure=16, graph_level=True)
    name, layers = model.split("-")
    # Deeper peers keep the width of the two-layer ones, and so are larger.
    return Peer(name, inputs, 2, int(layers), matched_width(name, inputs, 2, 2, parameters(paper)))


def run(folder, task, model, seed):
    torch.set_num_threads(1)
    ours, theirs = graphs(folder, task, seed)
    encoder, split = Encoder.fit(replace(ours, split=SPLIT), seed)
    generated, test = GraphTask.of(ours, encoder), GraphTask.of(theirs, encoder)

    class Given(GKATEstimator if model == "ours" else NeuralEstimator):
        @classmethod
        def candidates(cls, problem):
            return [TRAINING.changed(**BUDGETS.get(task, BUDGETS["motif"]))]

        def build(self, encoder, **shared):
            torch.manual_seed(seed)
            return build(model, task, encoder.node_width)

    problem = Problem.of(generated, split)
    estimator = Given(*Given.candidates(problem), encoder)
    history = estimator.fit(problem, lambda epoch: None)

    def right(data):
        return estimator.predict(data, None, problem.memory)[0].argmax(1) == data.y[:, 0]

    scores = {
        "val": float(right(generated)[split == VAL].mean()),
        "test": float(right(test).mean()),
    }
    return scores | {"parameters": parameters(estimator.network), "epochs": len(history)}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--seeds", type=int, help="by default 3 for cycles and 2 for motifs")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="of one thread each")
    parser.add_argument("--out", type=Path, default="results/paper.jsonl")
    options = parser.parse_args()
    rows = [(t, m) for t in options.tasks for m in options.models if t == CYCLES or m in MODELS[:4]]
    seeds = {row: range(options.seeds or (3 if row[0] == CYCLES else 2)) for row in rows}
    jobs = [(*row, seed) for row in rows for seed in seeds[row]]
    results = kept_results(
        partial(run, options.data / "graphs"), jobs, options.out, options.workers
    )

    print(markdown(("task", "model", "parameters", "validation, %", "test, %", "epochs")))
    for row in rows:
        runs = [results[*row, seed] for seed in seeds[row]]
        scores = [mean_and_spread([one[key] for one in runs]) for key in ("val", "test")]
        epochs = round(np.mean([one["epochs"] for one in runs]))
        print(markdown((*row, f"{runs[0]['parameters']:,}", *scores, epochs), rule=False))


if __name__ == "__main__":
    main()
